"""The series in the unchanged run that could be the strategy's returns, and the Sharpe ratio of its positions."""

from collections.abc import Iterator, Sequence

import numpy as np

from holdwater.shared.observing.flow import Flow
from holdwater.shared.observing.sinks.base import Sink
from holdwater.shared.observing.sinks.orders import Book
from holdwater.shared.observing.sinks.products import Product
from holdwater.shared.observing.sinks.survey import last_value_of
from holdwater.shared.running.child.record import Snapshot
from holdwater.shared.running.data.columns import DAY, FIRST_ROW, NO_DATE, Floats, Ints
from holdwater.shared.running.data.tables import correlation, time_of
from holdwater.shared.running.run import Run
from holdwater.shared.series import Series

MOST_SERIES = 12
FEWEST_PERIODS = 10


def candidate_series(base: Run, flow: Flow, sinks: Sequence[Sink], named: str | None) -> dict[str, Series]:
    """Only what comes of the judged sinks is offered: the script's other series prove nothing about the strategy."""
    found: dict[bytes, tuple[str, Series]] = {}
    for name, values, times in _candidates(base, flow, sinks, named):
        series = _as_returns(values, times)
        if series is not None and not _is_the_market(series, sinks):
            content = np.trim_zeros(series.values.round(10) + 0.0).tobytes()
            if content not in found or (found[content][1].dates is None and series.dates is not None):
                found[content] = name, series
            if len(found) == MOST_SERIES:
                break
    return {f"{number}: {name}": series for number, (name, series) in enumerate(found.values(), 1)}


def _candidates(
    base: Run, flow: Flow, sinks: Sequence[Sink], named: str | None
) -> Iterator[tuple[str, Floats, Ints | None]]:
    later = flow.downstream(
        each.site.statement if each.site.kind == "operation" else each.site.number for each in sinks
    )
    if named and (site := last_value_of(named, base, dated=False)) and site.number in later:
        yield from _columns(named, base.statements[site.number].snapshots[-1], set())
    for sink in sorted(sinks, key=lambda each: -each.started)[:2]:
        if isinstance(sink, Book) and (book := sink.seen_in(base)) and book.equity:
            stamps, equity = zip(*book.equity, strict=True)
            yield "the engine's equity", np.array(equity), np.array(stamps) if stamps[-1] > 10**10 else None
        elif isinstance(sink, Product) and sink.kind != "priced" and (seen := _as_in(sink, base)):
            last = slice(-sink.shapes[-1][0] * sink.shapes[-1][1], None) if _repeats(sink) else slice(None)
            profits, times = (
                (seen[0] * seen[1])[last],
                (sink.labels if sink.labels[-1] != NO_DATE else _times(sink))[last],
            )
            is_dated = sink.timing is not None or sink.labels[-1] != NO_DATE
            yield "position times return", profits, times if is_dated else None
    statements = base.statements
    earlier = {
        raw
        for number, each in statements.items()
        if number not in later
        for shot in each.snapshots
        for raw in shot.columns.values()
    }
    inputs = {
        name
        for number, each in statements.items()
        if number not in later
        for shot in each.snapshots
        for name in shot.columns
    }
    for number in sorted(later & set(statements), key=lambda each: -statements[each].ended):
        site = base.sites[number]
        if statements[number].snapshots and site.kind != "loop":
            snapshot = statements[number].snapshots[-1]
            old = {name for name, raw in snapshot.columns.items() if raw in earlier or (name and name in inputs)}
            yield from _columns(f"{site.text or 'value'}, line {site.line}", snapshot, old)


def _is_the_market(series: Series, sinks: Sequence[Sink]) -> bool:
    """Buy-and-hold, kept beside the strategy's returns as their benchmark."""
    timing = sinks[0].market.time(series.values, search=False) if any(len(each.turns) > 2 for each in sinks) else None
    return timing is not None and isinstance(timing.signs, float) and bool(timing.known.mean() > 0.97)


def _repeats(sink: Product) -> bool:
    """Its evaluations cover the same rows, as in a sweep, rather than one stretch after another."""
    return len(sink.shapes) > 1 and len(np.unique(sink.returns[sink.informative])) < 0.7 * sink.informative.sum()


def _columns(name: str, snapshot: Snapshot, left_out: set[str]) -> Iterator[tuple[str, Floats, Ints | None]]:
    columns = {column: raw for column, raw in snapshot.columns.items() if column not in left_out}
    for column, raw in reversed(columns.items()) if len(columns) <= 6 else ():
        dates = (
            None
            if snapshot.dates is None or len(snapshot.dates) != len(raw)
            else np.frombuffer(snapshot.dates, np.int64)
        )
        yield name if not column or column in name else f"{name}, column {column}", np.frombuffer(raw), dates


def _as_returns(values: Floats, times: Ints | None) -> Series | None:
    """Returns as they are, summed across assets; an equity curve by its changes; intraday compounded to days."""
    usable = np.isfinite(values) if times is None else np.isfinite(values) & (times != NO_DATE)
    values = values[usable]
    if len(np.unique(values[:5000])) < FEWEST_PERIODS:
        return None
    if times is not None:
        times, groups = np.unique(times[usable], return_inverse=True)
        values = np.bincount(groups, values).astype(float)
    if values.min() > 0 and correlation(values[1:], values[:-1]) > 0.5:
        values, times = values[1:] / values[:-1] - 1, None if times is None else times[1:]
    elif abs(np.median(values)) > 0.5 or correlation(values[1:], values[:-1]) > 0.97:
        return None
    if values.min() <= -1 or values.std() > 1:
        return None
    if times is None or times[0] >= FIRST_ROW:
        return Series(values)
    days, groups = np.unique(times // DAY, return_inverse=True)
    return Series(np.expm1(np.bincount(groups, np.log1p(values))), days.astype("M8[D]"))


def _as_in(sink: Product, run: Run) -> tuple[Floats, Floats] | None:
    """The sink may have been found on other data with the same rows."""
    seen = sink.seen_in(run)
    return seen if seen and len(seen[0]) == len(sink.positions) else None


def end_cells(sink: Product) -> Ints:
    """The cell at which each return ends. One that its value does not date, as a zero, goes by its neighbours."""
    assert sink.timing is not None
    ends, market, start = sink.timing.end.copy(), sink.market, 0
    for rows, width in sink.shapes if sink.shapes[0][0] > 1 else [(len(ends) // sink.shapes[0][1], sink.shapes[0][1])]:
        for column in ends[start : start + rows * width].reshape(rows, width).T:
            if len(known := np.flatnonzero(column >= 0)) in (0, rows):
                continue
            places, offsets = np.arange(rows), column[known] - known
            before, after = (
                offsets[(np.searchsorted(known, places) - each).clip(0, len(known) - 1)] for each in (1, 0)
            )
            guess = (places + before).clip(0, len(market.values) - 1)
            is_sure = (before == after) & (guess - market.bar[guess] == (column - market.bar[column])[known[0]])
            column[:] = np.where((column < 0) & is_sure & (guess == places + before), guess, column)
        start += rows * width
    return ends


def _times(sink: Product) -> Ints:
    if sink.timing is None:
        return sink.times
    ends = end_cells(sink)
    return np.where(ends >= 0, time_of(sink.market.instants[ends]), sink.labels)


def sharpe_ratios(sink: Sink | None, run: Run) -> tuple[float | None, float | None]:
    """Annual and before costs: as written, and with each position held one bar later."""
    if not isinstance(sink, Product) or not sink.is_bar_by_bar or (seen := _as_in(sink, run)) is None:
        return None, None
    ends = end_cells(sink)
    chosen = np.flatnonzero((ends >= 0) & np.isfinite(seen[0]) & np.isfinite(seen[1]))
    if _repeats(sink):
        chosen = chosen[chosen >= len(sink.returns) - sink.shapes[-1][0] * sink.shapes[-1][1]]
    cells = ends[chosen]
    held = np.zeros(len(sink.market.values))
    held[cells] = seen[0][chosen]
    days, groups = np.unique(time_of(sink.market.instants[cells]) // DAY, return_inverse=True)
    if len(days) < FEWEST_PERIODS or days[0] >= FIRST_ROW // DAY:
        return None, None
    per_year = (len(days) - 1) / ((days[-1] - days[0]) / 365.25)

    def sharpe(positions: Floats) -> float | None:
        profits = np.bincount(groups, positions * seen[1][chosen])
        return round(float(profits.mean() / profits.std(ddof=1) * np.sqrt(per_year)), 2) if profits.std() > 0 else None

    return sharpe(held[cells]), sharpe(held[cells - 1] * (sink.market.bar[cells] > 0))
