"""Judging a return series that is already in memory."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from holdwater.servers.time.returns import flags as rulebook
from holdwater.servers.time.returns import shape
from holdwater.servers.time.returns.costs import BPS, charge_costs
from holdwater.servers.time.returns.flags import Facts, Rule
from holdwater.servers.time.returns.relative import against_benchmark
from holdwater.servers.time.returns.result import (
    DECLARED_NET,
    FIXED_LIST,
    LOWER_BOUND,
    NO_PROMISE,
    Deflation,
    Flag,
    Relative,
    ReturnsResult,
    ReturnsVerdict,
    Significance,
    TrialPoint,
)
from holdwater.servers.time.returns.score import excess_concentration, score
from holdwater.shared.i18n import say, sentences
from holdwater.shared.schemas.base import CheckName
from holdwater.shared.schemas.evidence import Evidence, Span, Strength, fingerprint
from holdwater.shared.schemas.trials import TrialsInForce
from holdwater.shared.series import Series
from holdwater.shared.stats.combination import LOWEST_T
from holdwater.shared.stats.drift import FEWEST_PERIODS_A_YEAR, chance_with_drift
from holdwater.shared.stats.serial import Floats, is_flat, mean_test
from holdwater.shared.stats.sharpe import SharpeEstimate, compound, lo_t, required_t
from holdwater.shared.tables import Returns, per_period_rate
from holdwater.shared.text import counted

TRIAL_LADDER = (1, 2, 5, 10, 20, 50, 100, 1000, 10000)
NOTABLE_INFLATION = 1.5
NOTABLE_CONCENTRATION = 1.5
HIGH_TURNOVER = 4.0
# A stated variance this close to the zero-skill one is that figure rounded, not an attempt to lower it.
VARIANCE_ROUNDING = 0.99


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What a series is judged against. Arrays have one row per return."""

    benchmark: Floats | None = None  # NaN where it has no matching period.
    turnover: float | Floats | None = None  # One-way, per period, as a fraction of capital.
    costs_bps: float | None = None
    returns_are_net: bool = False
    trials_sr_variance: float | None = None  # Annual.
    risk_free_rate: float = 0.0  # Annual.
    in_audit: bool = False
    flags: Sequence[Flag] = ()  # The caller's own findings. They count in the verdict, the score and the bands.


@dataclass(frozen=True)
class Judged:
    result: ReturnsResult
    evidence: Evidence
    series: dict[str, Series]


def judge_returns(
    returns: Returns, trials: TrialsInForce, terms: Terms | None = None, check: CheckName = "returns"
) -> Judged:
    """`returns` must be daily or slower: compound intraday ones with `Returns.daily` first."""
    terms = terms or Terms()
    values, dates, per_year = returns.values, returns.dates, returns.periods_per_year
    risk_free = per_period_rate(terms.risk_free_rate, per_year, "risk_free_rate")
    excess = values - risk_free
    facts = _gather(returns, excess, risk_free, terms)
    # Holding nothing beats cash at a negative rate, so such a rate moves the figures but not the verdict.
    judged = facts if risk_free >= 0 else _gather(returns, values, 0.0, terms)
    test, rules = facts.test, rulebook.rules_for(judged, terms.flags)

    flags = rulebook.flags_at(rules, trials.charged) + rulebook.search_flags(judged, rules, trials)
    if not trials.known:
        flags.append(rulebook.unknown_trials_flag(trials.count))
    verdict, deflated = rulebook.verdict_of(flags), facts.deflated(trials.charged) if facts.testable else None
    years = shape.years(values, dates, per_year, risk_free)
    concentration = shape.concentration(excess, test, per_year)
    drawdown = shape.drawdown(values, dates)
    points, parts = score(facts, flags, deflated if trials.known else None, years, concentration)
    first_doubt = min((rule.start for rule in rules if rule.counts), default=None)
    result = ReturnsResult(
        verdict=verdict,
        status=rulebook.STATUS[verdict],
        summary="",
        score=points,
        sharpe=facts.sharpe,
        deflated_sharpe=deflated,
        t_stat=test.t,
        n_obs=test.n,
        effective_n_obs=test.n_effective,
        periods_per_year=per_year,
        start=None if dates is None else str(dates[0]),
        end=None if dates is None else str(dates[-1]),
        trials=trials.count,
        trials_charged=trials.count and trials.charged,
        search=trials.search if trials.count else None,
        best_case=not trials.known,
        passes_up_to_trials=first_doubt and first_doubt - 1,
        fails_at_trials=min((rule.start for rule in rules if rule.flag.severity == "major"), default=None),
        total_return=compound(values),
        annual_return=compound(values, per_year / test.n),
        annual_volatility=test.sd * math.sqrt(per_year),
        max_drawdown=drawdown.depth,
        hit_rate=facts.hit_rate,
        annual_risk_free_rate=terms.risk_free_rate,
        reasons=[
            say("{check}: {reason}", check=each.check, reason=each.reason) if each.check else each.reason
            for each in flags
        ]
        or [rulebook.ALL_PASSED],
        flags=flags,
        costs=facts.costs,
        significance=_significance(facts, excess),
        deflation=_deflation(facts, trials.charged) if facts.testable else None,
        by_trials=_by_trials(facts, rules, trials.charged) if facts.testable else [],
        thirds=facts.thirds,
        years=years,
        concentration=concentration,
        drawdown=drawdown,
        benchmark=facts.relative,
        score_parts=parts,
        next_steps=list(dict.fromkeys(flag.next_step for flag in flags if flag.next_step)),
    )
    result.summary = _summary(result)
    result.caveats = list(_caveats(result, terms))
    series = {"returns": returns.series()}
    if terms.benchmark is not None:
        series["benchmark"] = Series(np.nan_to_num(terms.benchmark), dates)
    evidence = _evidence(result, facts, rules, series["returns"], check)
    if math.isfinite(judged.weakest_t):
        evidence.strength = Strength(t=judged.weakest_t, verdict="some_red_flags")
    return Judged(result, evidence, series)


def series_basis(series: Series) -> str:
    """The same for a series saved again with other digits, or with its dates relabelled."""
    return fingerprint((np.round(series.values, 8) + 0.0).tobytes())


def _gather(returns: Returns, excess: Floats, risk_free: float, terms: Terms) -> Facts:
    values, per_year = returns.values, returns.periods_per_year
    test = mean_test(excess)
    estimate = SharpeEstimate.of(excess, test)
    variance = None if terms.trials_sr_variance is None else terms.trials_sr_variance / per_year
    too_low = variance is not None and variance < VARIANCE_ROUNDING * estimate.zero_skill_variance
    costs, net = charge_costs(excess, per_year, terms.turnover, terms.costs_bps, terms.returns_are_net)
    moving = np.count_nonzero(values)
    market = None if terms.benchmark is None else terms.benchmark - risk_free
    relative = None if market is None else against_benchmark(net, market, per_year)
    return Facts(
        test=test,
        estimate=estimate,
        periods_per_year=per_year,
        variance=max(variance, estimate.zero_skill_variance) if variance is not None and terms.in_audit else variance,
        variance_too_low=too_low,
        costs=costs,
        net_mean=float(net.mean()),
        thirds=shape.thirds(values, returns.dates, per_year, risk_free),
        relative=relative,
        hit_rate=np.count_nonzero(values > 0) / moving if moving else math.nan,
        highest_hit_rate=rulebook.highest_hit_rate(values, per_year),
        chance_with_drift=_chance_with_drift(net, market, relative) if per_year >= FEWEST_PERIODS_A_YEAR else 0.0,
        worst=float(values.min()),
        dated=returns.dates is not None,
        regular=returns.regular,
    )


def _chance_with_drift(net: Floats, market: Floats | None, relative: Relative | None) -> float:
    """For the mean after costs or for alpha, whichever is less sure. A t under 2 is in doubt already."""
    tested = [(net, mean_test(net).t)]
    if market is not None and relative and relative.beta is not None and relative.alpha_t is not None:
        tested.append(((net - relative.beta * market)[~np.isnan(market)], relative.alpha_t))
    return max((chance_with_drift(each, t) for each, t in tested if t >= LOWEST_T and not is_flat(each)), default=0.0)


def _significance(facts: Facts, excess: Floats) -> Significance:
    test, estimate = facts.test, facts.estimate
    return Significance(
        newey_west_t=test.newey_west_t,
        lo_t=lo_t(excess, test),
        lags=test.lags,
        autocorrelation=test.autocorrelation,
        adjusted_sharpe=facts.sharpe / math.sqrt(test.inflation),
        sharpe_standard_error=estimate.standard_error * math.sqrt(facts.periods_per_year),
        skew=estimate.skew,
        kurtosis=estimate.kurtosis,
    )


def _deflation(facts: Facts, trials: int) -> Deflation:
    estimate, per_year = facts.estimate, facts.periods_per_year
    hurdle, years_each = estimate.hurdle(trials, facts.variance), facts.test.inflation / per_year
    return Deflation(
        hurdle_sharpe=hurdle * math.sqrt(per_year),
        probabilistic_sharpe=estimate.probability_above(0),
        trials_sr_variance=(estimate.zero_skill_variance if facts.variance is None else facts.variance) * per_year,
        zero_skill_variance=estimate.zero_skill_variance * per_year,
        selection_t=required_t(trials),
        min_track_record_years=estimate.minimum_track_record() * years_each,
        min_track_record_years_deflated=estimate.minimum_track_record(hurdle) * years_each,
    )


def _by_trials(facts: Facts, rules: Sequence[Rule], charged: int) -> list[TrialPoint]:
    """The verdict had the count been known to be each of these, among them each count at which it changes."""

    def verdict(trials: int) -> ReturnsVerdict:
        return rulebook.verdict_of(rulebook.flags_at(rules, trials))

    changes = {rule.start for rule in rules if rule.start > 1 and verdict(rule.start) != verdict(rule.start - 1)}
    return [
        TrialPoint(trials=trials, deflated_sharpe=facts.deflated(trials), verdict=verdict(trials))
        for trials in sorted({*TRIAL_LADDER, *changes, charged})
    ]


def _summary(result: ReturnsResult) -> str:
    figures = say(
        "{periods} at {periods_per_year:g} a year",
        periods=counted(result.n_obs, "period"),
        periods_per_year=result.periods_per_year,
    )
    if result.sharpe is not None and result.deflated_sharpe is not None:
        charge = say("as a best case (the trial count is unknown)")
        if not result.best_case and result.trials:
            discounted = (
                say(", charged as {trials_charged:,}", trials_charged=result.trials_charged)
                if result.trials_charged != result.trials
                else ""
            )
            charge = say("at {trials}{discounted}", trials=counted(result.trials, "trial"), discounted=discounted)
        figures = say(
            "Sharpe {sharpe:.2f} over {figures}; deflated Sharpe {deflated_sharpe:.3f} {charge}",
            sharpe=result.sharpe,
            figures=figures,
            deflated_sharpe=result.deflated_sharpe,
            charge=charge,
        )
    summary = sentences(say("{figures}.", figures=figures), rulebook.reason_of(result.flags))
    if result.best_case and result.verdict != "major_red_flags" and result.fails_at_trials:
        if result.passes_up_to_trials:
            summary = sentences(
                summary,
                say("It stays clear of luck up to {trials}.", trials=counted(result.passes_up_to_trials, "trial")),
            )
            summary = sentences(summary, say("That is for a fixed list."))
        summary = sentences(summary, say("It would fail at {trials}.", trials=counted(result.fails_at_trials, "trial")))
    return summary


def _caveats(result: ReturnsResult, terms: Terms) -> Iterator[str]:
    costs, significance = result.costs, result.significance
    if result.verdict == "no_red_flags":
        yield NO_PROMISE
    if not result.best_case:
        yield LOWER_BOUND
    if result.best_case or (result.search and result.search.kind != "fixed"):
        yield FIXED_LIST
    if terms.in_audit and any(flag.code == "variance_below_zero_skill" for flag in result.flags):
        yield say("In an audit, trials_sr_variance is raised to the zero-skill variance.")
    if result.n_obs > NOTABLE_INFLATION * result.effective_n_obs and significance.adjusted_sharpe is not None:
        yield (
            say(
                "The returns are autocorrelated (overlapping or smoothed): {n_obs:,} count as "
                "{effective_n_obs:,.0f}, and the Sharpe ratio adjusted for that is {adjusted_sharpe:.2f}.",
                n_obs=result.n_obs,
                effective_n_obs=result.effective_n_obs,
                adjusted_sharpe=significance.adjusted_sharpe,
            )
        )
    if costs.basis == "already_net":
        unused = say("costs_bps was not charged again.") if terms.costs_bps else ""
        yield sentences(DECLARED_NET, unused)
    elif costs.basis == "default":
        yield say("No costs_bps was given, so {costs_bps:g} bps was assumed.", costs_bps=costs.costs_bps)
    elif costs.basis == "stated" and not (costs.costs_bps and costs.turnover):
        yield say("The cost or the turnover given is zero, so nothing was charged.")
    if costs.turnover is not None and costs.turnover > HIGH_TURNOVER:
        yield say(
            "Turnover is {turnover:.3g} times capital each period. It must be per period, and not in shares.",
            turnover=costs.turnover,
        )
    if (excess_concentration(result.concentration) or 0) > NOTABLE_CONCENTRATION:
        best = result.concentration[-1]
        yield (
            say(
                "RA06: the best 5% of periods hold {profit_share:.0%} of the profit, where normal returns would "
                "put {normal_share:.0%}.",
                profit_share=best.profit_share,
                normal_share=best.normal_share,
            )
        )
    if (result.sharpe or 0) > 0 > (result.total_return or 0):
        yield say("The mean is positive, but volatility makes the compounded return negative.")
    if terms.risk_free_rate < 0:
        yield say("A negative risk-free rate earns no credit: the verdict is that at a rate of zero.")
    elif not terms.risk_free_rate:
        yield say("No risk-free rate was deducted.")


def _evidence(result: ReturnsResult, facts: Facts, rules: Sequence[Rule], series: Series, check: CheckName) -> Evidence:
    costs, zero_skill = result.costs, facts.estimate.zero_skill_variance
    drag = (costs.costs_bps or 0.0) * BPS * (costs.turnover or 0.0) * math.sqrt(facts.periods_per_year)
    # Every key is always there: a call that leaves a setting out is as loose as can be in that setting.
    bar = {
        "cost": round(drag / (facts.test.sd or 1), 6),  # In Sharpe ratios, so that rescaled returns do not shed it.
        "trials_sr_variance": round((facts.variance or zero_skill) / zero_skill, 6),
        "risk_free_rate": max(result.annual_risk_free_rate, 0.0),
    }
    return Evidence(
        check=check,
        verdict=result.verdict,
        status=result.status,
        reason=rulebook.reason_of(result.flags),
        basis=series_basis(series),
        bar=bar,
        shown=[flag.code for flag in result.flags if flag.code in ("sessions_missing", "gross_declared_net")],
        mended=["gross_declared_net"] if costs.costs_bps else [],
        bands=rulebook.bands_of(rules),
        span=Span(start=result.start, end=result.end) if result.start and result.end else None,
        sharpe=result.sharpe,
        costs_bps=costs.costs_bps,
        data={"chance_with_drift": float(facts.chance_with_drift)},
    )
