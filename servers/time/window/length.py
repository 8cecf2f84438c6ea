"""Whether a stretch of unseen months is long enough, for both the knowledge window and the track record."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field

from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say, sentences
from holdwater.shared.schemas.base import EvidenceResult, Model, Status
from holdwater.shared.schemas.evidence import Evidence
from holdwater.shared.schemas.prose import Prose
from holdwater.shared.schemas.trials import MAX_TRIALS, TrialsInForce
from holdwater.shared.stats.counts import first_count
from holdwater.shared.stats.normal import normal_tail
from holdwater.shared.stats.power import corrected_t, months_needed, whole_months
from holdwater.shared.text import counted, escape_markdown

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit

LengthVerdict = Literal["no_holdout", "underpowered", "sufficient"]
LOWEST_T_IN_AUDIT = 2.0
LOWEST_SHARPE = 0.01

TargetSharpe = Annotated[float, Field(ge=LOWEST_SHARPE, le=100, description="Annual Sharpe to detect.")]
TThreshold = Annotated[float, Field(gt=0, le=10, description="t for one trial.")]
EffectiveTrials = Annotated[float | None, Field(ge=1, le=MAX_TRIALS, description="Unused in an audit.")]

MEANING: dict[LengthVerdict, str] = {
    "no_holdout": say("Nothing here tests the strategy on time that was unseen."),
    "underpowered": say("That is too short to tell either way, and no judgement on the strategy."),
    "sufficient": say("That is about length alone: it does not say that the strategy works."),
}


class Statement(Model):
    """A cause or a remedy. `text` is the English wording of `code` and `figures`."""

    code: str
    figures: dict[str, int | float | str] = Field(default_factory=dict)
    text: Prose


def state(code: str, wording: str, /, **figures: int | float | str) -> Statement:
    """`wording` is a message's id, as for `say`."""
    return Statement(code=code, figures=figures, text=say(wording, **figures))


class LengthResult(EvidenceResult):
    verdict: LengthVerdict
    target_sharpe: float = Field(description="As used: in an audit, no higher than the observed Sharpe.")
    t_threshold: float
    trials: int | None = Field(description="A lower bound. Null when unknown.")
    trials_charged: int | float | None = Field(description="Null in the best case of an unknown count.")
    effective_trials: float | None = Field(description="As asserted by the caller.")
    best_case: bool = Field(description="The verdict rests on a trial count that is unknown.")
    causes: list[Statement]
    remedies: list[Statement]

    def markdown_for(self, field: str) -> list[str] | None:
        if field == "causes":
            return [f"- {escape_markdown(cause.text)}" for cause in self.causes]
        return [] if field == "remedies" else None  # Their text leads the next steps.


@dataclass(frozen=True)
class InAudit:
    """What an audit holds the caller to."""

    observed_sharpe: float | None = None
    earlier: Sequence[Evidence] = ()  # The window check's evidence that still counts.

    @classmethod
    def of(cls, audit: "Audit") -> Self:
        return cls(audit.observed_sharpe, [entry.evidence for entry in audit.standing("window")])


@dataclass
class Bar:
    """The test that a length is held to."""

    sharpe: float
    t: float
    trials: TrialsInForce
    charged: float
    caveats: list[str] = field(default_factory=list)

    def months(self, trials: float, power: float = 0.5) -> int:
        return max(whole_months(months_needed(self.sharpe, self.t, trials, power)), 1)

    def charge_in_words(self) -> str:
        count = self.trials.count
        if count is None:
            return say("in the best case of a single trial (the count is unknown)")
        discounted = "" if self.charged == count else say(", charged as {charged:,g}", charged=self.charged)
        if not self.trials.known:
            return say(
                "in the best case of the {count:,} trials seen{discounted} (the count is unknown)",
                count=count,
                discounted=discounted,
            )
        return say("at {trials}{discounted}", trials=counted(count, "trial"), discounted=discounted)


def set_bar(sharpe: float, t: float, trials: TrialsInForce, effective: float | None, audit: InAudit | None) -> Bar:
    bar = Bar(sharpe, t, trials, trials.charged)
    if audit is None:
        if effective is not None:
            _check_effective(effective, trials)
            bar.charged = effective
            bar.caveats.append(
                say(
                    "effective_trials={effective:g} is asserted, not measured. "
                    "Kish's formula gives far too low a figure for this use; audit_sweep measures it.",
                    effective=effective,
                )
            )
        return bar
    if effective is not None:
        bar.caveats.append(
            say(
                "effective_trials={effective:g} was asserted and is not used: in an audit, only a discount that "
                "audit_sweep measured applies.",
                effective=effective,
            )
        )
    if t < LOWEST_T_IN_AUDIT:
        bar.t = LOWEST_T_IN_AUDIT
        bar.caveats.append(
            say("t_threshold was raised from {t:g} to {lowest:g}, the lowest that an audit accepts.", t=t, lowest=bar.t)
        )
    if audit.observed_sharpe is not None and audit.observed_sharpe < sharpe:
        bar.sharpe = max(audit.observed_sharpe, LOWEST_SHARPE)
        bar.caveats.append(
            say(
                "target_sharpe was lowered from {sharpe:g} to {lowered:.2f}: in an audit it cannot exceed the "
                "observed Sharpe, {observed_sharpe:.2f}.",
                sharpe=sharpe,
                lowered=bar.sharpe,
                observed_sharpe=audit.observed_sharpe,
            )
        )
    return bar


def hold_to_earlier(evidence: Evidence, earlier: Iterable[Evidence], setting: str) -> None:
    """Shifting the dates must not make an earlier cutoff or pick new evidence, so it is filed as the same data."""
    for each in earlier:
        if each.about == evidence.about and each.bar.get(setting, 0) > evidence.bar[setting]:
            evidence.basis = each.basis


def _check_effective(effective: float, trials: TrialsInForce) -> None:
    if trials.count is None:
        raise InputError("effective_trials", "it discounts a trial count, and none was given", "Pass trials too.")
    if effective > trials.count:
        cause = f"{effective:g} is more than the {counted(trials.count, 'trial')} that it discounts"
        raise InputError("effective_trials", cause, "Give a figure from 1 to the trial count.")


class Length(Model):
    """Months held against months needed."""

    verdict: LengthVerdict
    months: float = Field(description="To one decimal; the verdict uses the unrounded figure.")
    months_required: int = Field(description="A true target Sharpe clears the bar half the time at this length.")
    months_for_80_power: int
    t_required: float
    trials_charged: int | float | None = Field(description="Null in the best case of an unknown count.")
    power: float = Field(description="Chance that a true target Sharpe clears the bar in the months held.")
    detectable_sharpe: float | None = Field(description="Annual Sharpe that clears the bar in the months held.")
    fails_at_trials: int | None = Field(description="Smallest charged count at which the months are too few.")


def measure(months: float, bar: Bar, *, charged: bool = True) -> Length:
    trials = bar.charged if charged else 1
    required, t_required, root_years = bar.months(trials), corrected_t(bar.t, trials), math.sqrt(months / 12)
    return Length(
        verdict="no_holdout" if months == 0 else "underpowered" if months < required else "sufficient",
        months=round(months, 1),
        months_required=required,
        months_for_80_power=bar.months(trials, power=0.8),
        t_required=t_required,
        trials_charged=trials if bar.trials.count or not charged else None,
        power=normal_tail(t_required - bar.sharpe * root_years) if months else 0,
        detectable_sharpe=t_required / root_years if months else None,
        fails_at_trials=first_count(lambda count: months < bar.months(count)) if charged else None,
    )


def status_of(verdict: LengthVerdict, best_case: bool) -> Status:
    if verdict == "no_holdout":
        return "failed"
    return "passed" if verdict == "sufficient" and not best_case else "inconclusive"


def power_caveat(length: Length) -> str:
    return say(
        "At {months} a true Sharpe at the target clears the bar only half the time; 80% power takes "
        "{months_for_80_power:,}.",
        months=counted(length.months_required, "month"),
        months_for_80_power=length.months_for_80_power,
    )


def count_caveats(length: Length, bar: Bar) -> list[str]:
    is_adaptive = bar.trials.search.kind != "fixed"
    label = [say("The months required are for a fixed list of variants. An adaptive search needs more.")]
    return _on_the_count(length, bar) + label * is_adaptive


def _on_the_count(length: Length, bar: Bar) -> list[str]:
    if bar.trials.known:
        return [say("The trial count is a lower bound.")]
    if length.verdict != "sufficient":
        return [say("The trial count is unknown, so this is the best case. It falls short at any count.")]
    limit = (
        say("It fails from {fails_at_trials:,} trials.", fails_at_trials=length.fails_at_trials)
        if length.fails_at_trials
        else say("No count would fail it.")
    )
    return [sentences(say("The trial count is unknown, so this is the best case and cannot pass."), limit)]


def measure_the_search(trials: int) -> Statement:
    return state(
        "measure_correlation",
        "If the {trials:,} trials move together, give their returns to audit_sweep, which measures how many "
        "independent ones they amount to. Do not lower the count by hand.",
        trials=trials,
    )
