"""The series in the unchanged run that could be the strategy's returns, and the Sharpe ratio of its positions."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from holdwater.servers.code.probe.sinks.base import Sink
from holdwater.servers.code.probe.sinks.decisions import Book
from holdwater.servers.code.probe.sinks.products import Product
from holdwater.servers.code.probe.sinks.survey import last_value_of
from holdwater.shared.observing.flow import Flow
from holdwater.shared.running.data.columns import DAY, NO_DATE, Floats, Ints
from holdwater.shared.running.data.tables import correlation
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
        yield from _columns(named, base["statements"][site.number]["snapshots"][-1], set())
    for sink in sorted(sinks, key=lambda each: -each.started)[:2]:
        if isinstance(sink, Book) and sink.record["equity"]:
            stamps, equity = zip(*sink.record["equity"], strict=True)
            yield "the engine's equity", np.array(equity), np.array(stamps) if stamps[-1] > 10**10 else None
        elif isinstance(sink, Product) and sink.kind != "priced":
            last = slice(-sink.shapes[-1][0] * sink.shapes[-1][1], None) if _repeats(sink) else slice(None)
            profits, times = (
                (sink.positions * sink.returns)[last],
                (sink.labels if sink.labels[-1] != NO_DATE else sink.times)[last],
            )
            is_dated = sink.timing is not None or sink.labels[-1] != NO_DATE
            yield "position times return", profits, times if is_dated else None
    statements = base["statements"]
    earlier = {
        raw
        for number, each in statements.items()
        if number not in later
        for shot in each["snapshots"]
        for raw in shot.get("columns", {}).values()
    }
    inputs = {
        name
        for number, each in statements.items()
        if number not in later
        for shot in each["snapshots"]
        for name in shot.get("columns", {})
    }
    for number in sorted(later & set(statements), key=lambda each: -statements[each]["ended"]):
        site = base.sites[number]
        if statements[number]["snapshots"] and site.kind != "loop":
            snapshot = statements[number]["snapshots"][-1]
            old = {
                name for name, raw in snapshot.get("columns", {}).items() if raw in earlier or (name and name in inputs)
            }
            yield from _columns(f"{site.text or 'value'}, line {site.line}", snapshot, old)


def _is_the_market(series: Series, sinks: Sequence[Sink]) -> bool:
    """Buy-and-hold, kept beside the strategy's returns as their benchmark."""
    timing = sinks[0].market.time(series.values, search=False) if any(each.active for each in sinks) else None
    return timing is not None and isinstance(timing.signs, float) and bool(timing.known.mean() > 0.97)


def _repeats(sink: Product) -> bool:
    """Its evaluations cover the same rows, as in a sweep, rather than one stretch after another."""
    return len(sink.shapes) > 1 and len(np.unique(sink.returns[sink.informative])) < 0.7 * sink.informative.sum()


def _columns(name: str, snapshot: dict[str, Any], left_out: set[str]) -> Iterator[tuple[str, Floats, Ints | None]]:
    columns = {column: raw for column, raw in snapshot.get("columns", {}).items() if column not in left_out}
    for column, raw in reversed(columns.items()) if len(columns) <= 6 else ():
        dates = (
            None
            if snapshot["dates"] is None or len(snapshot["dates"]) != len(raw)
            else np.frombuffer(snapshot["dates"], np.int64)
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
    if times is None:
        return Series(values)
    days, groups = np.unique(times // DAY, return_inverse=True)
    return Series(np.expm1(np.bincount(groups, np.log1p(values))), days.astype("M8[D]"))


def sharpe_ratios(sink: Sink | None) -> tuple[float | None, float | None]:
    """Annual and before costs: as written, and with each position held one bar later."""
    if not isinstance(sink, Product) or not sink.is_bar_by_bar or sink.timing is None:
        return None, None
    chosen = np.flatnonzero(sink.timing.known & np.isfinite(sink.positions))
    if _repeats(sink):
        chosen = chosen[chosen >= len(sink.returns) - sink.shapes[-1][0] * sink.shapes[-1][1]]
    cells = sink.timing.end[chosen]
    held = np.zeros(len(sink.market.values))
    held[cells] = sink.positions[chosen]
    days, groups = np.unique(sink.times[chosen] // DAY, return_inverse=True)
    if len(days) < FEWEST_PERIODS:
        return None, None
    per_year = (len(days) - 1) / ((days[-1] - days[0]) / 365.25)

    def sharpe(positions: Floats) -> float | None:
        profits = np.bincount(groups, positions * sink.returns[chosen])
        return round(float(profits.mean() / profits.std(ddof=1) * np.sqrt(per_year)), 2) if profits.std() > 0 else None

    return sharpe(held[cells]), sharpe(held[cells - 1] * (sink.market.bar[cells] > 0))
