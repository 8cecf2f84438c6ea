"""Judging a sweep that is already in memory."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from holdwater.servers.time.returns.flags import FEWEST_OBSERVATIONS, LOWEST_T
from holdwater.servers.time.returns.shape import Dates
from holdwater.servers.time.sweep.dependence import dependence, effective_trials
from holdwater.servers.time.sweep.overfitting import overfitting
from holdwater.servers.time.sweep.result import SweepResult, SweepVerdict, Variant
from holdwater.servers.time.sweep.windows import by_window, edge_window
from holdwater.shared.schemas.base import Status
from holdwater.shared.schemas.evidence import Band, Discount, Evidence, fingerprint
from holdwater.shared.schemas.trials import ASK_FOR_TRIALS, TrialsInForce
from holdwater.shared.stats.bootstrap import MaxTest, max_test
from holdwater.shared.stats.counts import first_count
from holdwater.shared.stats.serial import FLAT, Floats, is_flat, mean_test
from holdwater.shared.stats.sharpe import SharpeEstimate, annual_sharpe
from holdwater.shared.text import counted, one_line, quote

ALPHA = 0.05
FEWEST_ACTIVE = 10
# What is left of a rounded copy of the benchmark is far below this share of its deviation.
MERE_COPY = 1e-3
LONGEST_NAME = 120
STATUS: dict[SweepVerdict, Status] = {"no_edge": "failed", "not_testable": "inconclusive", "survives": "passed"}


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """Daily or slower returns, a column per variant."""

    names: Sequence[str]
    values: Floats
    periods_per_year: float
    dates: Dates = None
    benchmark: Floats | None = None
    selected: int | None = None


@dataclass(frozen=True)
class Significance:
    """The bootstrap's answer, and what it becomes when more was tried than was given."""

    test: MaxTest
    p_values: Floats

    def p_value(self, column: int, unmeasured: int = 0) -> float:
        own = float(self.p_values[column])
        return _with_others(own, self._chance(column), unmeasured) if unmeasured else own

    def best(self, excess: Floats, unmeasured: int = 0) -> int:
        """The highest Sharpe ratio among the survivors, or among all if none survives."""
        ratios = excess.mean(axis=0) / excess.std(axis=0)
        return max(self.survivors(unmeasured) or range(len(ratios)), key=ratios.__getitem__)

    def survivors(self, unmeasured: int = 0) -> list[int]:
        """Largest t first."""
        order = np.argsort(-self.test.t, kind="stable").tolist()
        return list(
            takewhile(lambda each: self.test.t[each] >= LOWEST_T and self.p_value(each, unmeasured) <= ALPHA, order)
        )

    def reality_check_p_value(self, unmeasured: int) -> float:
        return _with_others(self.test.reality_check_p_value(), self._chance(int(self.test.t.argmax())), unmeasured)

    def tolerates(self, column: int) -> float:
        """How many further trials the variant survives: -1 if it does not survive as it is."""
        if self.test.t[column] < LOWEST_T or self.p_values[column] > ALPHA:
            return -1
        own, chance = float(self.p_values[column]), self._chance(column)
        first = first_count(lambda unmeasured: _with_others(own, chance, unmeasured) > ALPHA)
        return math.inf if first is None else first - 1

    def _chance(self, column: int) -> float:
        return self.test.chance_for_one(float(self.test.t[column]))


def _with_others(p_value: float, chance: float, others: int) -> float:
    """Trials that were not given are charged as independent of those that were, and of each other."""
    return p_value - (1 - p_value) * math.expm1(others * math.log1p(-min(chance, 1 - 1e-16)))


def over_benchmark(values: Floats, benchmark: Floats | None) -> Floats:
    """Each variant less the benchmark; less that multiple of it, if its beta is over 1, since leverage is no edge."""
    if benchmark is None:
        return values
    centred = benchmark - benchmark.mean()
    beta = np.ones(values.shape[1]) if is_flat(benchmark) else centred @ values / (centred @ centred)
    return np.asarray(values - np.outer(benchmark, np.maximum(beta, 1)))


def testable_columns(values: Floats, excess: Floats, benchmark: Floats | None) -> list[int]:
    size = np.maximum(values.max(axis=0), -values.min(axis=0))
    usable = np.ptp(excess, axis=0) > np.maximum(size * (FLAT if benchmark is None else MERE_COPY), 1e-14)
    usable &= np.count_nonzero(values, axis=0) >= FEWEST_ACTIVE
    if benchmark is not None:
        usable &= np.count_nonzero(values != benchmark[:, None], axis=0) >= FEWEST_ACTIVE
    return np.flatnonzero(usable).tolist()


def significance(excess: Floats, resamples: int) -> Significance:
    test = max_test(excess, resamples)  # The seed is fixed, so that nobody can shop for one.
    return Significance(test, test.p_values())


def judge_sweep(sweep: Sweep, trials: TrialsInForce, resamples: int = 1000) -> tuple[SweepResult, Evidence, int | None]:
    """The result, its evidence, and the column that they are about."""
    n, width = sweep.values.shape
    excess = over_benchmark(sweep.values, sweep.benchmark)
    columns = testable_columns(sweep.values, excess, sweep.benchmark)
    result = SweepResult(
        verdict="not_testable",
        status="inconclusive",
        summary="",
        selected=None if sweep.selected is None else one_line(sweep.names[sweep.selected], LONGEST_NAME),
        n_variants=width,
        n_untestable=width - len(columns),
        trials=max(trials.count or 0, width) if trials.count or width > 1 else None,
        best_case=not trials.known,
        n_obs=n,
        periods_per_year=sweep.periods_per_year,
        resamples=resamples,
    )
    if obstacle := _obstacle(sweep, columns):
        result.summary = f"Nothing was tested, which is not a pass: {obstacle}."
        result.next_steps = ["Give a longer record, of variants that trade and differ from the benchmark."]
        return result, _evidence(sweep, result, result.summary), sweep.selected

    excess = excess if len(columns) == width else excess[:, columns]
    found = significance(excess, resamples)
    unmeasured = (result.trials or 1) - width  # An untestable variant can never survive, so it is not among these.
    best = found.best(excess, unmeasured)
    chosen = best if sweep.selected is None else columns.index(sweep.selected)
    names = [one_line(sweep.names[column], LONGEST_NAME) for column in columns]
    # Variants that could not be tested were not measured either, so they get no discount.
    discount = Discount(variants=len(columns), effective=effective_trials(excess))
    _fill_in(result, found, discount, names, excess, best, chosen)
    result.overfitting = overfitting(excess, sweep.periods_per_year)
    result.pbo = result.overfitting.probability if result.overfitting else None
    result.dependence = dependence(excess)
    result.windows = by_window(excess, chosen, sweep.dates, sweep.periods_per_year)
    result.edge_window = edge_window(excess[:, chosen], sweep.dates, sweep.periods_per_year)

    bands = _bands(result, discount)
    band = bands[0] if result.verdict == "survives" else bands[-1]
    result.summary = _summary(result)
    result.next_steps = list(_next_steps(result))
    result.caveats = list(_caveats(result, sweep))
    evidence = _evidence(sweep, result, band.reason)
    evidence.bands, evidence.discount = bands, discount
    return result, evidence, columns[chosen]


def _obstacle(sweep: Sweep, columns: Sequence[int]) -> str | None:
    if len(sweep.values) < FEWEST_OBSERVATIONS:
        return f"{counted(len(sweep.values), 'observation')} are under the {FEWEST_OBSERVATIONS} needed"
    why = f"is constant, a copy of the benchmark, or active in fewer than {FEWEST_ACTIVE} periods"
    if not columns:
        return f"every variant {why}"
    return f"the selected variant {why}" if sweep.selected is not None and sweep.selected not in columns else None


def _fill_in(
    result: SweepResult,
    found: Significance,
    discount: Discount,
    names: Sequence[str],
    excess: Floats,
    best: int,
    chosen: int,
) -> None:
    count = result.trials or 1
    unmeasured = count - result.n_variants
    tolerated = found.tolerates(chosen)
    result.verdict = "survives" if unmeasured <= tolerated else "no_edge"
    result.status = STATUS[result.verdict]
    result.best, result.selected = names[best], names[chosen]
    result.p_value = found.p_value(int(found.test.t.argmax()), unmeasured)
    result.selected_p_value = found.p_value(chosen, unmeasured)
    result.reality_check_p_value, result.block_length = found.reality_check_p_value(unmeasured), found.test.block_length
    result.effective_trials = discount.effective
    result.trials_charged = _charged(count, discount)
    result.fails_at_trials = None if tolerated == math.inf else result.n_variants + max(int(tolerated) + 1, 0)

    own = np.ascontiguousarray(excess[:, chosen])
    result.sharpe, result.t_stat = annual_sharpe(own, result.periods_per_year), float(found.test.t[chosen])
    result.deflated_sharpe = SharpeEstimate.of(own, mean_test(own)).deflated(result.trials_charged)
    for column in found.survivors(unmeasured):
        t, p_value = float(found.test.t[column]), found.p_value(column, unmeasured)
        sharpe = annual_sharpe(excess[:, column], result.periods_per_year)
        result.survivors.append(Variant(name=names[column], sharpe=sharpe, t_stat=t, p_value=p_value))
    result.n_survivors = len(result.survivors)


def _charged(count: int, discount: Discount) -> int:
    return count - discount.variants + math.ceil(discount.effective)


def _bands(result: SweepResult, discount: Discount) -> list[Band]:
    name, limit = quote(result.selected), result.fails_at_trials
    among = f"among {counted(result.n_variants, 'variant')}"
    if limit == result.n_variants:
        reason = f"{name} cannot be told from the luck of choosing {among} (t = {result.t_stat:.2f})."
        return [Band(up_to=None, verdict="no_edge", status="failed", reason=reason)]
    passing = f"{name} is beyond the luck of choosing {among}" + (f", up to {limit - 1:,} trials." if limit else ".")
    if edge := result.edge_window:
        passing += f" Its edge lives in one window, {edge.start} to {edge.end}."
    bands = [Band(up_to=limit and _charged(limit - 1, discount), verdict="survives", status="passed", reason=passing)]
    if limit:
        reason = f"{name} stands out {among}, but from {limit:,} trials on it cannot be told from luck."
        bands.append(Band(up_to=None, verdict="no_edge", status="failed", reason=reason))
    return bands


def _evidence(sweep: Sweep, result: SweepResult, reason: str) -> Evidence:
    # Sorted totals, so that the same sweep with its columns renamed or reordered is the same data.
    totals = np.sort(np.round(sweep.values.sum(axis=0), 6) + 0.0)
    return Evidence(
        check="sweep",
        verdict=result.verdict,
        status=result.status,
        reason=reason,
        basis=fingerprint(result.n_obs, totals.tobytes()),
        bar={"benchmark": float(sweep.benchmark is not None)},
    )


def _summary(result: SweepResult) -> str:
    beyond = f", with {result.trials:,} trials in all" if (result.trials or 0) > result.n_variants else ""
    which = "best" if result.selected == result.best else "selected"
    variant = f"The {which} variant, {quote(result.selected)} (Sharpe {result.sharpe:.2f}"
    if result.selected_p_value != result.p_value:
        variant += f", p = {result.selected_p_value:.3g}"
    parts = [f"The sweep of {counted(result.n_variants, 'variant')} has p = {result.p_value:.3g}{beyond}."]
    if result.verdict == "survives":
        parts.append(f"{variant}), survives the search ({counted(result.n_survivors, 'survivor')} in all).")
    else:
        short = f": its t is {result.t_stat:.2f}, under 2" if (result.selected_p_value or 1) <= ALPHA else ""
        parts.append(f"{variant}), cannot be told from luck{short}.")
    parts.append(f"The variants amount to about {result.effective_trials:g} independent trials.")
    if edge := result.edge_window:
        parts.append(
            f"The edge lives in one window: {edge.start} to {edge.end} holds {edge.profit_share:.0%} of the profit."
        )
    return " ".join(parts)


def _next_steps(result: SweepResult) -> Iterator[str]:
    if result.verdict == "no_edge":
        yield "Do not widen the search on this data. Fix one variant, and test it on data that the sweep never saw."
        return
    if result.best_case:
        yield ASK_FOR_TRIALS
    if edge := result.edge_window:
        yield f"Find what happened from {edge.start} to {edge.end}, and whether it can be expected again."
    yield f"Run audit_returns on {quote(result.selected)} for its costs, alpha and stability."


def _caveats(result: SweepResult, sweep: Sweep) -> Iterator[str]:
    if result.best_case and result.verdict == "survives":
        limit = f" It would fail at {result.fails_at_trials:,} trials." if result.fails_at_trials else ""
        yield f"This is the best case: it takes the variants given to be all that was tried.{limit}"
    if (unmeasured := (result.trials or 0) - result.n_variants) > 0:
        yield f"{counted(unmeasured, 'trial')} not in the table: each is charged in full, as an independent one."
    if result.n_untestable:
        yield (
            f"{counted(result.n_untestable, 'variant')} could not be tested: constant, a copy of the benchmark, or "
            f"active in fewer than {FEWEST_ACTIVE} periods."
        )
    if sweep.benchmark is None:
        yield "No benchmark was given, so the test is against zero, and mere market exposure can survive it."
    else:
        yield "Figures are of returns less the benchmark, or less beta times the benchmark where beta is over 1."
    if result.verdict == "survives" and (result.pbo or 0) > 0.5:
        yield f"With a PBO of {result.pbo:.2f}, the variants' ranking does not persist: the pick among them is luck."
    if result.p_value is not None and result.p_value <= 1 / (result.resamples + 1):
        yield f"The p-value is the smallest that {result.resamples:,} resamples can show."
    yield "The returns are taken as given: costs, and any look-ahead that the variants share, are not tested here."
