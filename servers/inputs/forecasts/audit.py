"""From claims, and perhaps prices, to audit_forecasts' result."""

from collections.abc import Callable, Sequence

import numpy as np

from holdwater.servers.inputs.forecasts import ruler
from holdwater.servers.inputs.forecasts.bolder import bolder
from holdwater.servers.inputs.forecasts.claims import Claim
from holdwater.servers.inputs.forecasts.lift import Record
from holdwater.servers.inputs.forecasts.models import Flag, ForecastResult, RuleLift, ScoredClaim
from holdwater.servers.inputs.forecasts.rules import FEWEST_EFFECTIVE_CLAIMS, judge_rules
from holdwater.servers.inputs.forecasts.scoring import UNTESTABLE, HistoryOf, Scored, score
from holdwater.shared.i18n import joined, named, say, sentences
from holdwater.shared.tables import Reading
from holdwater.shared.text import UNTRUSTED, counted, quote

MOST_UNSCORED_SHARE = 0.2
MOST_CLAIMS_SHOWN, MOST_RULES_FLAGGED = 20, 5


def audit_forecasts(
    claims: Sequence[Claim], history_of: HistoryOf, by: Sequence[str], reading: Reading, place: Callable[[int], str]
) -> ForecastResult:
    scored = score(claims, history_of)
    reasons = [each.left_out_because for each in scored]
    tested = [each for each, reason in zip(scored, reasons, strict=True) if reason is None]
    shown = sorted(range(len(scored)), key=lambda row: (reasons[row] is None, reasons[row] == UNTESTABLE))
    # Room is kept for claims that could be made testable.
    shown[MOST_CLAIMS_SHOWN // 2 :] = sorted(
        shown[MOST_CLAIMS_SHOWN // 2 :], key=lambda row: reasons[row] != UNTESTABLE
    )
    result = ForecastResult(
        verdict="inconclusive",
        status="inconclusive",
        summary="",
        n_claims=len(scored),
        n_tested=len(tested),
        n_untestable=reasons.count(UNTESTABLE),
        n_unscored=len(scored) - len(tested) - reasons.count(UNTESTABLE),
        n_measured=sum(each.shape is not None and each.chance is not None for each in scored),
        n_rules=len({claim.rule for claim in claims}),
        claims=[_shown(scored[row], place(row), history_of) for row in shown[:MOST_CLAIMS_SHOWN]],
        reading=reading,
    )
    if tested:
        record = Record(tested)
        pooled = record.lift(np.arange(len(tested)))
        result.lift, result.standard_error = pooled.lift, pooled.standard_error
        result.hit_rate, result.chance = pooled.hit_rate, pooled.chance
        result.rules = judge_rules(tested, record)
        result.strata, result.flags = ruler.split(tested, record, by)
        result.chance_validation = ruler.validate_halves(tested, history_of)
    result.flags += _flags(result, scored, tested)
    _conclude(result, tested)
    if result.n_untestable:
        result.caveats.append(
            say(
                "Left out as no evidence: {n_untestable:,} that chance passes over half the time.",
                n_untestable=result.n_untestable,
            )
        )
        result.next_steps += _how_to_test(result.claims)
        if any(each.shape is None and each.left_out_because == UNTESTABLE for each in scored):
            result.caveats.append(
                say(
                    "From a stated chance, a testable horizon or move is an estimate, for a claim that can come true "
                    "at any time in its horizon. Prices would measure it."
                )
            )
    if any(each.shape is None for each in tested):
        result.caveats.append(
            say("Stated chances are checked only against the claims themselves. Prices would test them.")
        )
    if result.n_measured and tested and not result.chance_validation:
        result.caveats.append(say("The history is too short to validate the chance model on its halves."))
    result.caveats += [
        say("A pass is not profit, and holds only if no failed claim was left out."),
        *reading.warnings(),
    ]
    result.caveats.append(UNTRUSTED)
    return result


def _shown(each: Scored, place: str, history_of: HistoryOf) -> ScoredClaim:
    fields = {name: getattr(each, name) for name in ("role", "horizon", "state", "outcome", "chance")}
    shown = ScoredClaim(place=place, rule=each.claim.rule, left_out_because=each.left_out_because, **fields)
    if each.left_out_because == UNTESTABLE:
        shown.testable_horizon, shown.testable_move = bolder(each, history_of(each.claim.ticker))
    return shown


def _how_to_test(claims: Sequence[ScoredClaim]) -> list[str]:
    for claim in claims:
        ways = (
            [say("a horizon of {bars} or less", bars=counted(claim.testable_horizon, "bar"))]
            if claim.testable_horizon
            else []
        )
        ways += (
            [say("a move of {testable_move:.2%} or more", testable_move=claim.testable_move)]
            if claim.testable_move
            else []
        )
        if ways:
            return [
                say(
                    "A claim like that in {place} could be tested at {ways}.",
                    place=claim.place,
                    ways=joined(", or at ", ways),
                )
            ]
    return []


def _flags(result: ForecastResult, scored: Sequence[Scored], tested: Sequence[Scored]) -> list[Flag]:
    flags = []
    for rule in [each for each in result.rules if each.finding == "no_more_than_stratum"][:MOST_RULES_FLAGGED]:
        message = say(
            "{rule} is {lift:+.2f} points from chance, but other claims of the same role, horizon and state "
            "are {stratum_lift:+.2f}: the lift may be the stratum's.",
            rule=quote(rule.rule),
            lift=rule.lift,
            stratum_lift=rule.stratum_lift,
        )
        flags.append(Flag(code="no_more_than_stratum", message=message))
    if unstable := [check for check in result.chance_validation if not check.agrees]:
        worst = max(unstable, key=lambda check: abs(check.error))
        message = say(
            "For {role} claims over {horizon} bars, chance fitted on the {fitted_on} of history is "
            "{predicted:.0%}, and the other half gives {observed:.0%}.",
            role=named(worst.role),
            horizon=worst.horizon,
            fitted_on=named(worst.fitted_on),
            predicted=worst.predicted,
            observed=worst.observed,
        )
        flags.append(Flag(code="chance_model_unstable", message=message))
    if unplaced := sum(each.end is None for each in tested):
        message = say("Overlap is unknown for {claims} with no date or no horizon.", claims=counted(unplaced, "claim"))
        flags.append(Flag(code="overlap_unknown", message=message))
    if result.n_unscored > MOST_UNSCORED_SHARE * result.n_claims:
        message = say(
            "{n_unscored:,} of {claims} could not be scored.",
            n_unscored=result.n_unscored,
            claims=counted(result.n_claims, "claim"),
        )
        flags.append(Flag(code="poor_coverage", message=message))
    if differing := sum(each.claim.outcome not in (None, each.outcome) for each in scored if each.shape):
        message = say(
            "The prices contradict {stated_outcomes}; the prices were used.",
            stated_outcomes=counted(differing, "stated outcome"),
        )
        flags.append(Flag(code="stated_outcomes_differ", message=message))
    return flags


def _conclude(result: ForecastResult, tested: Sequence[Scored]) -> None:
    judged = [rule for rule in result.rules if rule.corrected_p is not None]
    if not judged:
        result.summary = say(
            "Nothing could be tested: of {claims}, {n_untestable:,} are passed by chance more than half the "
            "time and {n_unscored:,} could not be scored; no rule is left with {fewest_effective_claims} "
            "independent claims.",
            claims=counted(result.n_claims, "claim"),
            n_untestable=result.n_untestable,
            n_unscored=result.n_unscored,
            fewest_effective_claims=FEWEST_EFFECTIVE_CLAIMS,
        )
        result.next_steps.append(say("Gather more claims, or bolder ones. The claims list says why each was left out."))
        return
    best = judged[0]
    result.p_value = best.corrected_p
    figures = say(
        "{rule} came true {hit_rate:.1%} of the time against {chance:.1%} by chance ({lift:+.2f} ± "
        "{standard_error:.2f} points; p = {corrected_p:.3g} over {rules}).",
        rule=quote(best.rule),
        hit_rate=best.hit_rate,
        chance=best.chance,
        lift=best.lift,
        standard_error=best.standard_error,
        corrected_p=best.corrected_p,
        rules=counted(len(judged), "rule"),
    )
    survivors = [rule for rule in judged if rule.finding == "survives"]
    if best.finding == "too_few_peers":
        result.summary = sentences(
            figures, say("It was not shown to beat the other claims in its strata, so the chance may be wrong.")
        )
        result.next_steps.append(
            say("Give prices to measure chance on, or more claims of the same role, horizon and state.")
        )
        return
    if not survivors:
        result.verdict, result.status = "no_edge", "failed"
        borrowed = say("That is no more than its stratum's lift.") if best.finding == "no_more_than_stratum" else ""
        result.summary = sentences(
            say("No rule was shown to beat chance. At best, {figures}", figures=figures), borrowed
        )
        result.next_steps.append(say("Do not rely on these rules. Test any new one on claims made from now on."))
        return
    result.verdict, result.summary = (
        "survives",
        sentences(say("{n:,} of {rules} beat chance.", n=len(survivors), rules=counted(len(judged), "rule")), figures),
    )
    doubts = [_doubt(rule, result, tested) for rule in survivors]
    if None in doubts:
        result.status = "passed"
        result.next_steps.append(say("Trade the surviving rules in a backtest with costs, and call audit_returns."))
    elif doubts[0]:
        result.summary = sentences(result.summary, say("It cannot pass: {doubts}.", doubts=doubts[0][0]))
        result.next_steps.append(doubts[0][1])


def _doubt(rule: RuleLift, result: ForecastResult, tested: Sequence[Scored]) -> tuple[str, str] | None:
    """Why a surviving rule cannot pass, and what would settle it."""
    codes = {flag.code for flag in result.flags}
    own = [each for each in tested if each.claim.rule == rule.rule]
    if any(each.end is None for each in own):
        return say("overlap between its claims is unknown"), say("Give every claim a date and a horizon.")
    if "poor_coverage" in codes:
        return say("too many claims are unscored"), say("Resolve the unscored claims, or give prices that cover them.")
    if "errors_cancel" in codes and rule.stratum_lift is None:
        return say("chance is wrong by stratum"), say(
            "Correct the chances, or add other rules' claims to compare with."
        )
    roles = {each.role for each in own if each.shape}
    errors = (abs(check.error) for check in result.chance_validation if not check.agrees and check.role in roles)
    if rule.lift <= max(errors, default=0):
        return say("its lift is within the chance model's own error"), say(
            "Give prices from a period like that of the claims."
        )
    return None
