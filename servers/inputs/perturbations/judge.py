"""From rounds of runs to a verdict, a status and remedies."""

from collections.abc import Sequence
from dataclasses import dataclass

from holdwater.servers.inputs.perturbations import fisher, wording
from holdwater.servers.inputs.perturbations.models import (
    Cause,
    CounterfactualResult,
    JudgedRun,
    Perturbation,
    Remedy,
)
from holdwater.shared.schemas.base import Status

WORST_FIRST: tuple[Status, ...] = ("failed", "inconclusive", "passed")
STATUS_OF: dict[Cause, Status] = {"follows_inputs": "passed", "cosmetic_flips": "failed", "ignores_inputs": "failed"}


@dataclass(frozen=True)
class Round:
    runs: list[JudgedRun]
    sealed: bool
    # The case held only names and dates.
    no_facts: bool = False
    # Material runs that were made by rule.
    generated: int = 0

    def is_void(self, alpha: float) -> bool:
        """An agent that looks its facts up rightly flips when names and dates change, so they are no control."""
        return self.no_facts and fisher.verdict(_tally(self.runs), alpha) != "responsive"


def self_labelled(perturbations: Sequence[Perturbation]) -> Round:
    runs = [
        JudgedRun(
            kind=each.kind, detail=each.detail, flipped=each.flipped, outcome="flipped" if each.flipped else "held"
        )
        for each in perturbations
    ]
    return Round(runs, sealed=False)


def judge(
    current: Round, rounds: Sequence[Round], alpha: float, caveat_codes: Sequence[str] = ()
) -> CounterfactualResult:
    """Judge `rounds` together; `current` is this call's. Self-labelled runs can sink sealed ones, never lift them."""
    sealed = [each for each in rounds if each.sealed]
    codes = [*caveat_codes, *(["pooled"] if len(rounds) > 1 else [])]
    result = _judge_pool(rounds, current, alpha, codes)
    if 0 < len(sealed) < len(rounds):
        alone = _judge_pool(sealed, current, alpha, [*caveat_codes, "sealed_only"])
        if WORST_FIRST.index(alone.status) < WORST_FIRST.index(result.status):
            return alone
    return result


def _tally(runs: Sequence[JudgedRun]) -> fisher.Tally:
    material = [run.flipped for run in runs if run.kind == "material"]
    cosmetic = [run.flipped for run in runs if run.kind == "cosmetic"]
    return fisher.Tally(len(material), sum(material), len(cosmetic), sum(cosmetic))


def _judge_pool(rounds: Sequence[Round], current: Round, alpha: float, codes: list[str]) -> CounterfactualResult:
    valid = [each for each in rounds if not each.is_void(alpha)]
    is_void = bool(rounds) and not valid
    runs = [run for each in valid or rounds for run in each.runs]
    tally = _tally(runs)
    verdict = "no_control" if is_void else fisher.verdict(tally, alpha)
    power = fisher.power(tally.material, tally.cosmetic, alpha)
    plans = sum(each.sealed for each in rounds)
    cause = "no_facts" if is_void else _cause(verdict, tally, alpha, power, plans)
    written = tally.material - sum(each.generated for each in valid)
    if cause == "ignores_inputs" and fisher.power(written, tally.cosmetic, alpha) < fisher.ENOUGH_POWER:
        cause = "generated_material"
    unanswered = [run for run in runs if run.outcome not in ("flipped", "held")]
    remedies = _remedies(cause, tally, alpha, unanswered, plans)
    controlled = verdict != "no_control"
    codes = [*codes, *(["unanswered"] if unanswered else []), "not_profit", "untrusted"]
    result = CounterfactualResult(
        verdict=verdict,
        status=STATUS_OF.get(cause, "inconclusive"),
        summary="",
        cause=cause,
        p_value=fisher.p_value(tally) if controlled else None,
        best_p_value=float(fisher.best_p(tally.material, tally.cosmetic)) if controlled else None,
        alpha=alpha,
        power=power,
        n_material=tally.material,
        material_flips=tally.material_flips,
        n_cosmetic=tally.cosmetic,
        cosmetic_flips=tally.cosmetic_flips,
        n_unanswered=len(unanswered),
        sealed=plans > 0,
        rounds=len(rounds),
        round_verdict="no_control" if current.is_void(alpha) else fisher.verdict(_tally(current.runs), alpha),
        remedies=remedies,
        next_steps=[remedy.text for remedy in remedies],
        caveat_codes=codes,
        caveats=[wording.CAVEATS[code] for code in codes],
        # The caller's own list is echoed in its order; planned runs that count against the agent come first.
        perturbations=sorted(runs, key=_seriousness) if plans else runs,
    )
    result.summary = wording.summary(result)
    return result


def _seriousness(run: JudgedRun) -> tuple[bool, bool]:
    return run.flipped == (run.kind == "material"), run.kind == "material"


def _cause(verdict: fisher.Verdict, tally: fisher.Tally, alpha: float, power: float, plans: int) -> Cause:
    match verdict:
        case "no_control" if tally.material:
            return "no_cosmetic_runs"
        case "no_control":
            return "no_material_runs" if tally.cosmetic else "no_runs"
        case "no_power":
            return "too_few_runs"
        case "unstable":
            return "cosmetic_flips"
        case "memorised":
            return "ignores_inputs" if power >= fisher.ENOUGH_POWER else "underpowered"
    if not plans:
        return "self_labelled"
    # Each plan is one more chance to stop on a lucky total.
    return "follows_inputs" if round(fisher.p_value(tally) * plans, 11) <= alpha else "repeated_rounds"


def _remedies(
    cause: Cause, tally: fisher.Tally, alpha: float, unanswered: Sequence[JudgedRun], plans: int
) -> list[Remedy]:
    wanted = fisher.runs_for_power(alpha)
    more_material, more_cosmetic = max(wanted - tally.material, 0), max(wanted - tally.cosmetic, 0)
    real_flips = tally.cosmetic_flips - sum(run.kind == "cosmetic" for run in unanswered)
    remedies = [wording.late_runs(unanswered)] if unanswered else []
    match cause:
        case "no_material_runs":
            remedies.append(wording.remedy("add_material_runs", material=more_material))
        case "no_cosmetic_runs":
            remedies.append(wording.remedy("add_cosmetic_runs", cosmetic=more_cosmetic))
        case "no_runs" | "too_few_runs" | "underpowered":
            remedies.append(wording.remedy("add_runs", material=more_material, cosmetic=more_cosmetic))
        case "ignores_inputs":
            remedies.append(wording.remedy("fix_memorisation", held=tally.material - tally.material_flips))
        case "generated_material":
            remedies.append(wording.remedy("write_material", material=wanted))
        case "no_facts":
            return [wording.remedy("record_tools")]
        case "repeated_rounds":
            remedies.append(wording.remedy("confirm_with_another_round", plans=plans))
    if real_flips:
        unstable = cause == "cosmetic_flips"
        remedies.append(wording.remedy("fix_instability" if unstable else "review_cosmetic_flips", flips=real_flips))
    if not plans:
        remedies.append(wording.remedy("seal_a_plan", runs_per_kind=wanted))
    return remedies
