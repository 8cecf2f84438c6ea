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
            f"Left out as no evidence: {result.n_untestable:,} that chance passes over half the time."
        )
        result.next_steps += _how_to_test(result.claims)
        if any(each.shape is None and each.left_out_because == UNTESTABLE for each in scored):
            result.caveats.append(
                "From a stated chance, a testable horizon or move is an estimate, for a claim that can come true at "
                "any time in its horizon. Prices would measure it."
            )
    if any(each.shape is None for each in tested):
        result.caveats.append("Stated chances are checked only against the claims themselves. Prices would test them.")
    if result.n_measured and tested and not result.chance_validation:
        result.caveats.append("The history is too short to validate the chance model on its halves.")
    result.caveats += ["A pass is not profit, and holds only if no failed claim was left out.", *reading.warnings()]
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
        ways = [f"a horizon of {counted(claim.testable_horizon, 'bar')} or less"] if claim.testable_horizon else []
        ways += [f"a move of {claim.testable_move:.2%} or more"] if claim.testable_move else []
        if ways:
            return [f"A claim like that in {claim.place} could be tested at {', or at '.join(ways)}."]
    return []


def _flags(result: ForecastResult, scored: Sequence[Scored], tested: Sequence[Scored]) -> list[Flag]:
    flags = []
    for rule in [each for each in result.rules if each.finding == "no_more_than_stratum"][:MOST_RULES_FLAGGED]:
        message = (
            f"{quote(rule.rule)} is {rule.lift:+.2f} points from chance, but other claims of the same role, horizon "
            f"and state are {rule.stratum_lift:+.2f}: the lift may be the stratum's."
        )
        flags.append(Flag(code="no_more_than_stratum", message=message))
    if unstable := [check for check in result.chance_validation if not check.agrees]:
        worst = max(unstable, key=lambda check: abs(check.error))
        message = (
            f"For {worst.role} claims over {worst.horizon} bars, chance fitted on the {worst.fitted_on} of history is "
            f"{worst.predicted:.0%}, and the other half gives {worst.observed:.0%}."
        )
        flags.append(Flag(code="chance_model_unstable", message=message))
    if unplaced := sum(each.end is None for each in tested):
        message = f"Overlap is unknown for {counted(unplaced, 'claim')} with no date or no horizon."
        flags.append(Flag(code="overlap_unknown", message=message))
    if result.n_unscored > MOST_UNSCORED_SHARE * result.n_claims:
        message = f"{result.n_unscored:,} of {counted(result.n_claims, 'claim')} could not be scored."
        flags.append(Flag(code="poor_coverage", message=message))
    if differing := sum(each.claim.outcome not in (None, each.outcome) for each in scored if each.shape):
        message = f"The prices contradict {counted(differing, 'stated outcome')}; the prices were used."
        flags.append(Flag(code="stated_outcomes_differ", message=message))
    return flags


def _conclude(result: ForecastResult, tested: Sequence[Scored]) -> None:
    judged = [rule for rule in result.rules if rule.corrected_p is not None]
    if not judged:
        result.summary = (
            f"Nothing could be tested: of {counted(result.n_claims, 'claim')}, {result.n_untestable:,} are passed by "
            f"chance more than half the time and {result.n_unscored:,} could not be scored; no rule is left with "
            f"{FEWEST_EFFECTIVE_CLAIMS} independent claims."
        )
        result.next_steps.append("Gather more claims, or bolder ones. The claims list says why each was left out.")
        return
    best = judged[0]
    result.p_value = best.corrected_p
    figures = (
        f"{quote(best.rule)} came true {best.hit_rate:.1%} of the time against {best.chance:.1%} by chance "
        f"({best.lift:+.2f} ± {best.standard_error:.2f} points; p = {best.corrected_p:.3g} over "
        f"{counted(len(judged), 'rule')})."
    )
    survivors = [rule for rule in judged if rule.finding == "survives"]
    if best.finding == "too_few_peers":
        result.summary = (
            f"{figures} It was not shown to beat the other claims in its strata, so the chance may be wrong."
        )
        result.next_steps.append(
            "Give prices to measure chance on, or more claims of the same role, horizon and state."
        )
        return
    if not survivors:
        result.verdict, result.status = "no_edge", "failed"
        borrowed = " That is no more than its stratum's lift." if best.finding == "no_more_than_stratum" else ""
        result.summary = f"No rule was shown to beat chance. At best, {figures}{borrowed}"
        result.next_steps.append("Do not rely on these rules. Test any new one on claims made from now on.")
        return
    result.verdict, result.summary = (
        "survives",
        f"{len(survivors):,} of {counted(len(judged), 'rule')} beat chance. {figures}",
    )
    doubts = [_doubt(rule, result, tested) for rule in survivors]
    if None in doubts:
        result.status = "passed"
        result.next_steps.append("Trade the surviving rules in a backtest with costs, and call audit_returns.")
    elif doubts[0]:
        result.summary += f" It cannot pass: {doubts[0][0]}."
        result.next_steps.append(doubts[0][1])


def _doubt(rule: RuleLift, result: ForecastResult, tested: Sequence[Scored]) -> tuple[str, str] | None:
    """Why a surviving rule cannot pass, and what would settle it."""
    codes = {flag.code for flag in result.flags}
    own = [each for each in tested if each.claim.rule == rule.rule]
    if any(each.end is None for each in own):
        return "overlap between its claims is unknown", "Give every claim a date and a horizon."
    if "poor_coverage" in codes:
        return "too many claims are unscored", "Resolve the unscored claims, or give prices that cover them."
    if "errors_cancel" in codes and rule.stratum_lift is None:
        return "chance is wrong by stratum", "Correct the chances, or add other rules' claims to compare with."
    roles = {each.role for each in own if each.shape}
    errors = (abs(check.error) for check in result.chance_validation if not check.agrees and check.role in roles)
    if rule.lift <= max(errors, default=0):
        return "its lift is within the chance model's own error", "Give prices from a period like that of the claims."
    return None
