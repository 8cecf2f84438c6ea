"""The rules that turn figures into a verdict.

Each flag applies over a range of trial counts and is worded for all of it. So the bands that an audit keeps and a
fresh call at a higher count come from one list, and cannot disagree.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from holdwater.servers.time.returns.costs import DEFAULT_BPS
from holdwater.servers.time.returns.result import Costs, Flag, Period, Relative, ReturnsVerdict
from holdwater.shared.i18n import joined, say, sentences
from holdwater.shared.schemas.base import Status
from holdwater.shared.schemas.evidence import Band
from holdwater.shared.schemas.trials import ASK_FOR_TRIALS, TrialsInForce
from holdwater.shared.stats.combination import ALPHA, LOWEST_T
from holdwater.shared.stats.counts import first_count
from holdwater.shared.stats.normal import normal_tail
from holdwater.shared.stats.serial import Floats, MeanTest, is_flat
from holdwater.shared.stats.sharpe import SharpeEstimate, required_t
from holdwater.shared.text import counted

FEWEST_OBSERVATIONS = 30
PASSING_DSR, FAILING_DSR = 0.95, 0.5
IMPLAUSIBLE_SHARPE, IMPOSSIBLE_SHARPE, IMPLAUSIBLE_HIT_RATE = 3.0, 5.0, 0.65
SLOW_BARS, HIGHEST_SLOW_HIT_RATE = 53, 0.9
LEAST_BENCHMARK_COVER = 0.9

STATUS: dict[ReturnsVerdict, Status] = {
    "major_red_flags": "failed",
    "some_red_flags": "inconclusive",
    "no_red_flags": "passed",
}
# The settings that, if loosened, could lift each flag.
OWED_TO = {
    **dict.fromkeys(("mean_not_positive", "low_t", "losing_third"), ("risk_free_rate",)),
    **dict.fromkeys(("below_luck", "not_clear_of_luck"), ("risk_free_rate", "trials_sr_variance")),
    **dict.fromkeys(("costs_erase_edge", "weak_after_costs"), ("risk_free_rate", "cost")),
    **dict.fromkeys(("weak_alpha", "alpha_undefined", "wandering_mean"), ("risk_free_rate", "cost", "benchmark")),
}
ALL_PASSED = say("It clears the deflated Sharpe, t, stability, cost, benchmark and plausibility tests.")
MORE_DATA = say("Freeze the strategy and extend the record. Trying more variants on the same data raises the bar.")
FIND_THE_LEAK = say(
    "Look for look-ahead with check_path and probe_backtest, and for stale prices or unrealistic fills."
)


@dataclass(frozen=True)
class Facts:
    """The figures that the rules read."""

    test: MeanTest
    estimate: SharpeEstimate
    periods_per_year: float
    variance: float | None  # Of the trials' Sharpe ratios, per period, as used.
    variance_too_low: bool
    costs: Costs
    net_mean: float
    thirds: list[Period]
    relative: Relative | None
    hit_rate: float
    highest_hit_rate: float
    chance_with_drift: float  # That one worthless series, whose mean wanders as this one's may, does as well.
    worst: float
    dated: bool
    regular: bool

    @property
    def sharpe(self) -> float:
        return self.test.sharpe * math.sqrt(self.periods_per_year)

    @property
    def testable(self) -> bool:
        return self.test.n >= FEWEST_OBSERVATIONS

    @property
    def weakest_t(self) -> float:
        """Of the mean as given, after costs, and over the benchmark: a search may have been run on any of them."""
        others = (self.costs.net_t_stat, self.relative.alpha_t if self.relative else None)
        return min([self.test.t, *(each for each in others if each is not None)])

    def deflated(self, trials: int) -> float:
        return self.estimate.deflated(trials, self.variance)


@dataclass(frozen=True)
class Rule:
    """A flag that is raised from `start` trials on, and gives way to a worse one at `stop`."""

    flag: Flag
    start: int = 1
    stop: int | None = None
    counts: bool = False  # It says that the edge is not clear of luck, which no higher count can mend.

    def applies(self, trials: int) -> bool:
        return self.start <= trials and (self.stop is None or trials < self.stop)


def rules_for(facts: Facts, extra: Sequence[Flag] = ()) -> list[Rule]:
    rules = [Rule(flag) for flag in extra]
    if facts.testable:
        rules += [*_edge(facts), *map(Rule, _plausibility(facts)), *map(Rule, _stability(facts)), *_alpha(facts)]
        rules += _drift(facts, min((rule.start for rule in rules if rule.counts), default=None))
    else:
        reason = say(
            "{observations}: under {fewest_observations}, a series is too short to test.",
            observations=counted(facts.test.n, "observation"),
            fewest_observations=FEWEST_OBSERVATIONS,
        )
        rules.append(Rule(_flag("RA04", "too_short", reason, say("Audit a longer series.")), counts=True))
    rules += map(Rule, _not_assessed(facts))
    return sorted(rules, key=lambda rule: rule.flag.severity != "major")


def flags_at(rules: Sequence[Rule], trials: int) -> list[Flag]:
    return [rule.flag for rule in rules if rule.applies(trials)]


def search_flags(facts: Facts, rules: Sequence[Rule], trials: TrialsInForce) -> list[Flag]:
    """For a result that is clear of luck as the best of a fixed list, and no otherwise."""
    if any(rule.counts and rule.applies(trials.charged) for rule in rules) or not facts.test.sd:
        return []
    reason = trials.search.shortfall(facts.weakest_t)
    return [_flag("RA03", "adaptive_search", reason, trials.search.ways_on())] if reason else []


def unknown_trials_flag(seen: int | None) -> Flag:
    case = say("the {seen:,} trials seen so far", seen=seen) if seen else say("a single trial")
    reason = say(
        "The number of trials is unknown, so the deflated Sharpe ratio is the best case, that of {case}.", case=case
    )
    return _flag("RA03", "trials_unknown", reason, ASK_FOR_TRIALS)


def verdict_of(flags: Sequence[Flag]) -> ReturnsVerdict:
    if any(flag.severity == "major" for flag in flags):
        return "major_red_flags"
    return "some_red_flags" if flags else "no_red_flags"


def reason_of(flags: Sequence[Flag]) -> str:
    """The flags that decide the verdict."""
    deciding = [flag for flag in flags if flag.severity == "major"] or flags
    return sentences(*(flag.reason for flag in deciding)) or ALL_PASSED


def bands_of(rules: Sequence[Rule]) -> list[Band]:
    starts = sorted({1} | {rule.start for rule in rules} | {rule.stop for rule in rules if rule.stop})
    bands: list[Band] = []
    for start, following in zip(starts, [*starts[1:], None], strict=True):
        flags = flags_at(rules, start)
        verdict, reason = verdict_of(flags), reason_of(flags)
        if bands and bands[-1].reason == reason:
            bands.pop()
        owed_to = sorted({setting for flag in flags for setting in OWED_TO.get(flag.code, ())})
        up_to = following and following - 1
        bands.append(Band(up_to=up_to, verdict=verdict, status=STATUS[verdict], reason=reason, owed_to=owed_to))
    return bands


def _flag(check: str | None, code: str, reason: str, step: str | None = None, *, major: bool = False) -> Flag:
    return Flag(check=check, code=code, severity="major" if major else "some", reason=reason, next_step=step)


def _from(trials: int) -> str:
    return say("even at a single trial") if trials == 1 else say("from {trials:,} trials on", trials=trials)


def _edge(facts: Facts) -> Iterator[Rule]:
    test, costs = facts.test, facts.costs
    if test.mean <= 0:
        reason = say(
            "The mean return is not positive ({mean:.2%} a year over cash).", mean=test.mean * facts.periods_per_year
        )
        step = say("There is no edge to confirm. If you change the strategy, count the change as another trial.")
        yield Rule(_flag("RA02", "mean_not_positive", reason, step, major=True), counts=True)
        return
    if not test.sd:
        return  # RA09 fails it.
    fails = first_count(lambda trials: facts.deflated(trials) < FAILING_DSR)
    weak = first_count(lambda trials: facts.deflated(trials) < PASSING_DSR)
    if fails:
        reason = say(
            "The deflated Sharpe ratio is under {failing_dsr} {fails}: the best of that many worthless "
            "strategies would be expected to do better.",
            failing_dsr=FAILING_DSR,
            fails=_from(fails),
        )
        yield Rule(_flag("RA03", "below_luck", reason, MORE_DATA, major=True), fails, counts=True)
    if weak:
        reason = say(
            "The deflated Sharpe ratio is under {passing_dsr} {weak}.", passing_dsr=PASSING_DSR, weak=_from(weak)
        )
        yield Rule(_flag("RA03", "not_clear_of_luck", reason, MORE_DATA), weak, fails, counts=True)
    if test.t < LOWEST_T:
        yield Rule(_flag("RA02", "low_t", say("The mean has t = {t:.2f}, under 2.", t=test.t), MORE_DATA), counts=True)
    if test.n_effective < FEWEST_OBSERVATIONS:
        reason = say(
            "Autocorrelation leaves {n_effective:.1f} effective observations, under {fewest_observations}.",
            n_effective=test.n_effective,
            fewest_observations=FEWEST_OBSERVATIONS,
        )
        yield Rule(
            _flag("RA02", "few_effective", reason, say("Audit a longer series, of returns that do not overlap."))
        )

    step = say("Check the turnover and cost against real fills. A variant that trades less is another trial.")
    if facts.net_mean <= 0:
        reason = say(
            "Costs of {costs_bps:g} bps erase the edge, which breaks even at {break_even_bps:.3g}.",
            costs_bps=costs.costs_bps,
            break_even_bps=costs.break_even_bps,
        )
        yield Rule(_flag("RA01", "costs_erase_edge", reason, step, major=True))
    elif (net_t := costs.net_t_stat) is not None and net_t < test.t >= LOWEST_T:
        # The deflated ratio is of the returns as given, so what costs leave must clear the search as well.
        start = first_count(lambda trials: net_t < required_t(trials))
        if start:
            reason = say(
                "After costs the mean has t = {net_t:.2f}, which is within luck's reach {start}.",
                net_t=net_t,
                start=_from(start),
            )
            yield Rule(_flag("RA01", "weak_after_costs", reason, step), start, weak, counts=True)


def _drift(facts: Facts, first_doubt: int | None) -> Iterator[Rule]:
    """For the counts at which every other test of luck is passed."""
    start = first_count(lambda trials: trials * math.log1p(-facts.chance_with_drift) < math.log1p(-ALPHA))
    if start and (first_doubt is None or start < first_doubt):
        reason = say(
            "Noise that comes in good and bad spells, as these returns may, does as well too often {start}.",
            start=_from(start),
        )
        yield Rule(_flag("RA02", "wandering_mean", reason, MORE_DATA), start, first_doubt, counts=True)


def highest_hit_rate(values: Floats, periods_per_year: float) -> float:
    """On slow bars an honest edge wins most periods, so the rate must also be beyond what its Sharpe ratio explains."""
    if periods_per_year > SLOW_BARS or is_flat(moving := values[values != 0]):
        return IMPLAUSIBLE_HIT_RATE
    # Given the Sharpe ratio of normal returns, the hit rate has a standard error of at most 0.3 / sqrt(n).
    explained = normal_tail(-float(moving.mean() / moving.std())) + 0.9 / math.sqrt(len(moving))
    return max(IMPLAUSIBLE_HIT_RATE, min(explained, HIGHEST_SLOW_HIT_RATE))


def _plausibility(facts: Facts) -> Iterator[Flag]:
    if not facts.test.sd and facts.test.mean > 0:
        reason = say("Every period earns the same, so the Sharpe ratio is infinite.")
        yield _flag("RA09", "impossible_sharpe", reason, say("Check that this is the column of returns."), major=True)
    elif facts.sharpe > IMPOSSIBLE_SHARPE:
        reason = say(
            "A Sharpe ratio of {sharpe:.2f}, over 5 on daily or slower bars, almost always means a fault.",
            sharpe=facts.sharpe,
        )
        yield _flag("RA09", "impossible_sharpe", reason, FIND_THE_LEAK, major=True)
    elif facts.sharpe > IMPLAUSIBLE_SHARPE:
        reason = say(
            "A Sharpe ratio of {sharpe:.2f}, over 3 on daily or slower bars, is implausible.", sharpe=facts.sharpe
        )
        yield _flag("RA09", "implausible_sharpe", reason, FIND_THE_LEAK)
    if facts.hit_rate > facts.highest_hit_rate:
        reason = say(
            "A hit rate of {hit_rate:.1%}, over {highest:.0%}, suggests a leak or rare losses not yet seen.",
            highest=facts.highest_hit_rate,
            hit_rate=facts.hit_rate,
        )
        yield _flag("RA09", "implausible_hit_rate", reason, FIND_THE_LEAK)


def _stability(facts: Facts) -> Iterator[Flag]:
    losing = [third.label for third in facts.thirds if not (third.annual_mean or 0) > 0]
    if losing and facts.test.mean > 0:
        reason = say("Not every third is positive: it made nothing in {losing}.", losing=joined(" or ", losing))
        yield _flag(
            "RA05", "losing_third", reason, say("Find what changed then. Dropping that period is another trial.")
        )
    if facts.worst <= -1:
        yield _flag(
            "RA07",
            "ruin",
            say("One period lost all the capital."),
            say("Check the leverage, and the data on that day."),
        )


def _alpha(facts: Facts) -> Iterator[Rule]:
    relative, n = facts.relative, facts.test.n
    if relative is None or not facts.test.sd:
        return
    if relative.n_obs < max(FEWEST_OBSERVATIONS, LEAST_BENCHMARK_COVER * n):
        reason = say("The benchmark covers only {n_obs:,} of the {n:,} periods.", n_obs=relative.n_obs, n=n)
        yield Rule(_flag("RA08", "benchmark_too_short", reason, say("Give a benchmark for the whole of the returns.")))
    elif (t := relative.alpha_t) is None:
        reason = say("Alpha cannot be tested: the benchmark is constant, or the returns are an exact function of it.")
        yield Rule(_flag("RA08", "alpha_undefined", reason, say("Give the returns of the market that was traded.")))
    elif start := first_count(lambda trials: t < required_t(trials)):
        short = say("under 2") if t < LOWEST_T else say("which is within luck's reach {start}", start=_from(start))
        reason = say(
            "Alpha over the benchmark has t = {t:.2f}, {short} (beta {beta:.2f}).", t=t, short=short, beta=relative.beta
        )
        yield Rule(_flag("RA08", "weak_alpha", reason, MORE_DATA), start, counts=True)


def _not_assessed(facts: Facts) -> Iterator[Flag]:
    costs = facts.costs
    if costs.basis == "not_assessed":
        step = say("Pass turnover or positions, with costs_bps; or returns_are_net if costs are already deducted.")
        yield _flag("RA01", "costs_not_assessed", say("Costs were not assessed: the turnover is unknown."), step)
    elif costs.costs_bps == 0 and costs.break_even_bps and costs.break_even_bps < DEFAULT_BPS:
        reason = say(
            "Trading was taken to be free, and the edge breaks even at {break_even_bps:.3g} bps.",
            break_even_bps=costs.break_even_bps,
        )
        yield _flag("RA01", "zero_costs", reason, say("Pass a real costs_bps: spread and slippage as well as fees."))
    if facts.relative is None:
        reason = say("No benchmark was given, so skill cannot be told from market exposure.")
        yield _flag("RA08", "no_benchmark", reason, say("Pass benchmark: the returns or prices of the market traded."))
    if not facts.dated:
        reason = say("The returns have no dates, so gaps and the frequency could not be checked.")
        yield _flag(None, "undated", reason, say("Give the returns with a column of dates."))
    elif not facts.regular:
        reason = say("The dates are not regular, so periods may be missing and the annual figures wrong.")
        yield _flag(
            None, "irregular_dates", reason, say("Give a return for every period, with 0 where nothing was held.")
        )
    if facts.variance_too_low:
        reason = say(
            "trials_sr_variance is below what worthless strategies of this length show, which lowers the hurdle."
        )
        step = say("Leave trials_sr_variance out. For correlated variants, audit_sweep measures the discount.")
        yield _flag("RA03", "variance_below_zero_skill", reason, step)
