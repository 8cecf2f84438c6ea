"""Judging a sweep that is already in memory."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from holdwater.servers.time.returns.flags import FEWEST_OBSERVATIONS
from holdwater.servers.time.returns.result import Flag
from holdwater.servers.time.returns.shape import Dates
from holdwater.servers.time.sweep import course, wording
from holdwater.servers.time.sweep.dependence import dependence, effective_trials
from holdwater.servers.time.sweep.overfitting import overfitting
from holdwater.servers.time.sweep.result import SweepResult, SweepVerdict, Variant
from holdwater.servers.time.sweep.significance import (
    FEWEST_ACTIVE,
    Significance,
    significance,
    testable_columns,
)
from holdwater.servers.time.sweep.windows import by_window, edge_window
from holdwater.shared.i18n import say, sentences
from holdwater.shared.schemas.base import Status
from holdwater.shared.schemas.evidence import Band, Discount, Evidence, Replay, Strength, TrialCount, fingerprint
from holdwater.shared.schemas.trials import Search, TrialsInForce
from holdwater.shared.stats.climb import Climb, over_benchmark
from holdwater.shared.stats.combination import with_unseen
from holdwater.shared.stats.serial import Floats, is_flat, mean_test
from holdwater.shared.stats.sharpe import SharpeEstimate, annual_sharpe
from holdwater.shared.text import counted, one_line, quote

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
    # What is wrong with a variant's series, given its column. Any fault blocks a pass.
    faults: Callable[[int], Sequence[Flag]] = lambda column: ()
    is_taken_as_daily: bool = False


def judge_sweep(
    sweep: Sweep, counts_for: Callable[[bool], Sequence[TrialCount]], resamples: int = 1000
) -> tuple[SweepResult, Evidence, int | None]:
    """The result, its evidence, and the column that they are about. `counts_for` is told whether a climb was seen."""
    n, width = sweep.values.shape
    if sweep.benchmark is not None and is_flat(sweep.benchmark):
        sweep = replace(sweep, benchmark=None)
    excess = over_benchmark(sweep.values, sweep.benchmark)
    columns = testable_columns(sweep.values, excess, sweep.benchmark)
    usable = set(columns)
    columns = [column for column in course.order_of(sweep.names) if column in usable]
    obstacle = _obstacle(sweep, columns)
    is_whole = columns == list(range(width))
    plain = sweep.values if is_whole else sweep.values[:, columns]
    excess = plain if sweep.benchmark is None else excess if is_whole else excess[:, columns]
    climb = None if obstacle else course.replayed(excess, plain)
    counts = counts_for(climb is not None and climb.descent.climbed)
    trials = TrialsInForce.of(counts)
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
    if obstacle:
        result.summary = say("Nothing was tested, which is not a pass: {obstacle}.", obstacle=obstacle)
        result.next_steps = [say("Give a longer record, of variants that trade and differ from the benchmark.")]
        return result, _evidence(sweep, result, result.summary), sweep.selected

    found = significance(excess, resamples, sweep.periods_per_year)
    unmeasured = (result.trials or 1) - width  # An untestable variant can never survive, so it is not among these.
    best = found.best(excess, unmeasured)
    chosen = best if sweep.selected is None else columns.index(sweep.selected)
    names = [one_line(sweep.names[column], LONGEST_NAME) for column in columns]
    effective = effective_trials(excess)
    if sweep.benchmark is not None:
        # Subtracting one benchmark from every variant makes them look alike. That must not buy a discount.
        effective = max(effective, effective_trials(plain))
    discount = Discount(variants=len(columns), effective=effective)  # Untestable variants get none.
    if climb is not None:
        discount.replay = Replay(tries=width, bar=float(climb.bars[chosen]))
    _fill_in(result, found, discount, names, excess, best, chosen)
    result.overfitting = overfitting(excess, sweep.periods_per_year)
    result.pbo = result.overfitting.probability if result.overfitting else None
    result.dependence = dependence(excess)
    result.windows = by_window(excess, chosen, sweep.dates, sweep.periods_per_year)
    result.edge_window = edge_window(excess[:, chosen], sweep.dates, sweep.periods_per_year)

    result.runner_up = course.runner_up(excess, names, chosen, sweep.periods_per_year)
    result.neighbours = course.neighbours(excess, names, chosen, sweep.periods_per_year)

    result.search = search = Search.of(counts, result.trials or 1, discount)
    doubts = [(flag.reason, flag.next_step or "") for flag in sweep.faults(columns[chosen])]
    if sweep.benchmark is None:
        doubts.append(wording.NO_BENCHMARK)
    t = found.test.t if climb is None else climb.t
    holds = [False] * len(names) if doubts else _holding_water(found, climb, search, width, result.trials or 1)
    if climb is not None:
        result.course = course.course(climb, excess, names, holds, chosen, sweep.periods_per_year)
    _list_survivors(result, found, names, excess, holds)

    if doubts:
        discount.replay = None  # What it found may be mere exposure, which must not vouch for the returns.
    bands = _bands(result, discount, sentences(*(reason for reason, _ in doubts)))
    reason = bands[0 if result.verdict == "survives" else -1].reason
    if shortfall := search.shortfall(float(t[chosen])):
        reason = shortfall if result.verdict == "survives" and not doubts else reason
        doubts.insert(0, (shortfall, search.ways_on()))
    if result.verdict == "survives" and doubts:
        result.verdict, result.status = "not_testable", "inconclusive"
    result.summary = wording.summary(result, [reason for reason, _ in doubts])
    result.next_steps = list(wording.next_steps(result, [step for _, step in doubts]))
    result.caveats = list(wording.caveats(result, sweep.benchmark is not None, climb))
    evidence = _evidence(sweep, result, reason)
    evidence.bands, evidence.discount = bands, discount
    evidence.strength = Strength(t=float(t[chosen]), verdict="not_testable")
    return result, evidence, columns[chosen]


def _holding_water(found: Significance, climb: Climb | None, search: Search, width: int, count: int) -> list[bool]:
    """Each variant must pass as the best of a fixed list, and clear its own bar too if the search was none."""
    holds = np.isin(np.arange(len(found.test.t)), found.survivors(count - width))
    if search.bar is not None and climb is None:
        holds &= found.test.t >= search.bar
    elif search.bar is not None and climb is not None:
        holds &= climb.t >= [with_unseen(float(bar), width, count) for bar in climb.bars]
    return [bool(each) for each in holds]


def _obstacle(sweep: Sweep, columns: Sequence[int]) -> str | None:
    if len(sweep.values) < FEWEST_OBSERVATIONS:
        return say(
            "{observations} are under the {fewest_observations} needed",
            observations=counted(len(sweep.values), "observation"),
            fewest_observations=FEWEST_OBSERVATIONS,
        )
    why = say(
        "is constant, a copy of the benchmark, or active in fewer than {fewest_active} periods",
        fewest_active=FEWEST_ACTIVE,
    )
    if not columns:
        return say("every variant {why}", why=why)
    return (
        say("the selected variant {why}", why=why)
        if sweep.selected is not None and sweep.selected not in columns
        else None
    )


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


def _list_survivors(
    result: SweepResult, found: Significance, names: Sequence[str], excess: Floats, holds: Sequence[bool]
) -> None:
    unmeasured = (result.trials or 1) - result.n_variants
    for column in (each for each in found.survivors(unmeasured) if holds[each]):
        t, p_value = float(found.test.t[column]), found.p_value(column, unmeasured)
        sharpe = annual_sharpe(excess[:, column], result.periods_per_year)
        result.survivors.append(Variant(name=names[column], sharpe=sharpe, t_stat=t, p_value=p_value))
    result.n_survivors = len(result.survivors)


def _charged(count: int, discount: Discount) -> int:
    return count - discount.variants + math.ceil(discount.effective)


def _bands(result: SweepResult, discount: Discount, doubt: str) -> list[Band]:
    """For a fixed list. With a `doubt`, what would have passed is inconclusive."""
    name, limit = quote(result.selected), result.fails_at_trials
    among = say("among {variants}", variants=counted(result.n_variants, "variant"))
    if limit == result.n_variants:
        reason = say(
            "{name} cannot be told from the luck of choosing {among} (t = {t_stat:.2f}).",
            name=name,
            among=among,
            t_stat=result.t_stat,
        )
        return [Band(up_to=None, verdict="no_edge", status="failed", reason=reason)]
    passing = say("{name} is beyond the luck of choosing {among}.", name=name, among=among)
    if limit:
        passing = say(
            "{name} is beyond the luck of choosing {among}, up to {n:,} trials.", name=name, among=among, n=limit - 1
        )
    if edge := result.edge_window:
        passing = sentences(
            passing, say("Its edge lives in one window, {start} to {end}.", start=edge.start, end=edge.end)
        )
    bands = [Band(up_to=limit and _charged(limit - 1, discount), verdict="survives", status="passed", reason=passing)]
    if doubt:
        bands = [Band(up_to=bands[0].up_to, verdict="not_testable", status="inconclusive", reason=doubt, owed_to=[])]
    if limit:
        reason = say(
            "{name} stands out {among}, but from {limit:,} trials on it cannot be told from luck.",
            name=name,
            among=among,
            limit=limit,
        )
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
