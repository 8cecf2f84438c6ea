"""Lining a benchmark, turnover or positions up with a series of returns."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdwater.shared.errors import InputError
from holdwater.shared.files import confine
from holdwater.shared.tables.cadence import MONTHS_IN, weekdays
from holdwater.shared.tables.choice import selected_column, value_columns
from holdwater.shared.tables.document import open_document
from holdwater.shared.tables.errors import UnknownUnitsError
from holdwater.shared.tables.exports.known import Known
from holdwater.shared.tables.exports.series import recognise_series
from holdwater.shared.tables.holidays import unexplained
from holdwater.shared.tables.meaning import LEVELS, RATES, Floats, Stated
from holdwater.shared.tables.names import key, listed
from holdwater.shared.tables.pivot import name_column, widen
from holdwater.shared.tables.reading import Reading
from holdwater.shared.tables.returns import Returns, returns_from
from holdwater.shared.tables.source import apply_suffixes
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.timeline import timeline_of
from holdwater.shared.tables.times import Stamps, Times
from holdwater.shared.text import one_line, quote

Days = NDArray[np.int64]

# By how many days weekends and holidays can shift the ends of what a benchmark covers in one period.
_SLACK_DAYS = {"daily": 4, "weekly": 4}
_LONG_SLACK_DAYS = 10


@dataclass(frozen=True)
class Aligned:
    """One row per period of the returns, NaN where this data has none."""

    values: Floats
    reading: Reading
    # A benchmark's sessions that the returns lack, though no holiday explains it.
    skipped: Stamps = field(default_factory=lambda: np.array([], "M8[D]"))

    @property
    def matched(self) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan(self.values).reshape(len(self.values), -1).all(axis=1))


def align_benchmark(returns: Returns, data: Any, argument: str, date_order: str | None) -> Aligned:
    if returns.stamps is None and returns.finer is not None:
        bars = align_benchmark(returns.finer, data, argument, date_order)
        return _aligned(returns.finer.compound_by_day(bars.values), bars.reading, returns, argument)
    own = _own_table(returns, data, argument)
    if own is not None:
        known = Known(own, units=returns.known_units)
    else:
        order = date_order or (returns.table.date_order if returns.table else None)
        known = recognise_series(open_document(data, argument, "context"), order, prefer=("benchmark",))
    stated = Stated(known.table.source, own=False)
    if known.table.find_time_column() is None:
        stated = replace(stated, freq=(returns.finer or returns).periods_per_year)
    try:
        benchmark = returns_from(known, stated, market=True)
    except UnknownUnitsError:
        # Units that the caller stated for one column of a table hold for its neighbour.
        if own is None or returns.reading.units in (None, "decimal"):
            raise
        known = Known(_own_table(returns, data, argument) or own, units=returns.reading.units)
        benchmark = returns_from(known, replace(stated, source=known.table.source), market=True)

    if benchmark.stamps is not None and returns.stamps is not None:
        values = _by_time(returns, benchmark, argument)
    elif own is not None and benchmark.index is not None and returns.index is not None:
        by_row = np.full(len(own), np.nan)
        by_row[benchmark.index] = benchmark.values
        values = by_row[returns.index]
    elif returns.finer is not None:
        values = returns.finer.compound_by_day(_by_position(returns.finer, benchmark.values, benchmark, argument))
    else:
        values = _by_position(returns, benchmark.values, benchmark, argument)
    aligned = _aligned(values, benchmark.reading, returns, argument)
    return replace(aligned, skipped=skipped) if (skipped := _skipped(returns, benchmark)) is not None else aligned


def _skipped(returns: Returns, benchmark: Returns) -> Stamps | None:
    """A level that is missing loses nothing, since the next return spans it. A missing return is gone."""
    theirs = benchmark.daily()
    if returns.reading.kind not in RATES or (returns.frequency, theirs.frequency) != ("daily", "daily"):
        return None
    if (held := returns.dates) is None or (days := theirs.dates) is None:
        return None
    is_session = (theirs.values != 0) & (days > held[0]) & (days < held[-1])
    return unexplained(days[is_session & ~np.isin(days, held)], held)


def align_numbers(returns: Returns, data: Any, argument: str, likely: Sequence[str], wide: bool) -> Aligned:
    own = _own_table(returns, data, argument)
    order = returns.table.date_order if returns.table else None
    table = own if own is not None else open_document(data, argument, "subject").table(order, [key(argument)])
    stated = Stated(table.source, own=False)
    named = selected_column(table, stated) or table.pick_optional(None, [*likely, argument])
    if wide and own is None and (by := name_column(table)):
        table, named = widen(table, by, named or table.pick(None, ["weight", "position", "value"])), None
    names = [named] if named else value_columns(table)
    if not names:
        raise InputError(argument, f"none of the columns {listed(table.columns)} holds numbers", "Check the file.")
    if len(names) > 1 and not wide:
        raise stated.doubt("column", f"{listed(names)} could each be the {argument}", *names[:3])

    line = timeline_of(table)
    if all(table.blank(name).all() for name in names):
        raise InputError(argument, f"the column {listed(names)} is empty", "Fill it in, or leave the argument out.")
    found = np.column_stack([table.numbers(name, missing=True) for name in names])
    found = found[:, 0] if len(names) == 1 else found
    if own is not None and returns.index is not None:
        values = found[returns.index]
    elif line.times is None or returns.stamps is None:
        values = _by_position(returns, found[line.index], None, argument)
    else:
        theirs, ours = _keys(line.times, returns), _keys(returns.stamps, returns, line.times.zoned)
        if (theirs[1:] == theirs[:-1]).any():
            cause = f"it has several rows in one period of the {returns.frequency} returns"
            raise InputError(argument, cause, "Give one row per period of the returns.")
        place = np.minimum(np.searchsorted(theirs, ours), len(theirs) - 1)
        values = found[line.index[place]]
        values[theirs[place] != ours] = np.nan
    column = one_line(", ".join(names), 80)
    reading = table.reading(used=len(line), notes=line.notes, column=column, kind=argument, **line.facts())
    return _aligned(values, reading, returns, argument)


def _own_table(returns: Returns, data: Any, argument: str) -> Table | None:
    """The returns' own table, if `data` names one of its columns."""
    table = returns.table
    if table is None or not isinstance(data, str) or len(data) > 200 or "\n" in data or data.startswith(("[", "{")):
        return None
    name, *suffixes = [data] if data in table.columns else data.split("#")
    if name not in table.columns and (not name or os.path.isfile(confine(name, argument))):
        return None
    if not table.matches(name):
        if not any(mark in name for mark in "./\\,"):
            cause = f"{quote(name)} is neither a file nor a column of {table.source.label}"
            raise InputError(argument, cause, f"Give a path, or one of {listed(table.columns, 12)}.")
        return None
    shared = {each: value for each, value in table.source.settings.items() if each not in ("units", "input_kind")}
    source = replace(table.source, argument=argument, selectors=[name], settings=shared)
    apply_suffixes(source, suffixes)
    return replace(table, source=source)


def _aligned(values: Floats, reading: Reading, returns: Returns, argument: str) -> Aligned:
    aligned = Aligned(values, reading)
    reading.rows_matched = int(aligned.matched.sum())
    if not reading.rows_matched:
        ours = returns.reading
        spans = f": it runs from {reading.start} to {reading.end}, they from {ours.start} to {ours.end}"
        cause = f"it covers none of the periods of the returns{spans if reading.start and ours.start else ''}"
        raise InputError(argument, cause, "Give data for the same dates.")
    return aligned


def _by_position(returns: Returns, values: Floats, benchmark: Returns | None, argument: str) -> Floats:
    """Without dates on both sides, only equal lengths can be lined up."""
    if returns.table is not None and returns.index is not None:
        total = len(returns.table)
        if benchmark is not None and benchmark.table is not None and benchmark.index is not None:
            if len(benchmark.table) == total and len(values) != len(returns) and not returns.reading.newest_first:
                by_row = np.full(total, np.nan)
                by_row[benchmark.index] = values
                return by_row[returns.index]
        elif len(values) == total != len(returns):
            return values[returns.index]
    if len(values) != len(returns):
        cause = f"it has {len(values):,} values for {len(returns):,} returns, and no dates to line them up by"
        raise InputError(argument, cause, "Give both with dates, or with equal lengths.")
    if returns.reading.newest_first and (benchmark is None or benchmark.stamps is None):
        raise InputError(argument, "it has no dates, and the returns are newest first", "Give it with dates.")
    return values


def _keys(times: Times, returns: Returns, zoned: bool = True) -> Stamps:
    """Timestamps cut to the period that they fall in."""
    if returns.frequency == "intraday":
        return times.utc if zoned and returns.stamps is not None and returns.stamps.zoned else times.local
    return times.local.astype("M8[M]" if returns.frequency in MONTHS_IN else "M8[D]")


def _by_time(returns: Returns, benchmark: Returns, argument: str) -> Floats:
    intraday = returns.frequency == "intraday"
    if not intraday:
        benchmark = benchmark.daily()
    coarser = benchmark.periods_per_year < 0.6 * returns.periods_per_year
    if intraday and benchmark.frequency == "intraday":
        coarser = benchmark.cadence.step_seconds > 1.1 * returns.cadence.step_seconds
    if coarser or (benchmark.frequency == "weekly" and returns.frequency in MONTHS_IN):
        cause = f"its {benchmark.frequency} periods do not fit into those of the {returns.frequency} returns"
        raise InputError(argument, cause, "Give a benchmark of the same frequency, or a finer one such as daily.")

    assert returns.stamps is not None and benchmark.stamps is not None
    if intraday:
        end = _keys(returns.stamps, returns, benchmark.stamps.zoned).view(np.int64)
        their_end = _keys(benchmark.stamps, returns).view(np.int64)
        start = np.concatenate([end[:1] - round(returns.cadence.step_seconds * 1e6), end[:-1]])
    else:
        alike = returns.frequency == benchmark.frequency
        (start, end), (their_start, their_end) = _spans(returns, alike), _spans(benchmark, alike)
    first, stop = np.searchsorted(their_end, start, "right"), np.searchsorted(their_end, end, "right")
    last = np.maximum(stop - 1, 0)
    matched = stop > first
    if intraday or returns.frequency == "daily":
        matched &= their_end[last] == end
    if not intraday:
        covered = np.concatenate([[0], np.cumsum(their_end - their_start)])
        slack = _SLACK_DAYS.get(returns.frequency, _LONG_SLACK_DAYS)
        matched &= np.abs(covered[stop] - covered[first] - (end - start)) <= slack
        if returns.frequency != "daily":
            # A benchmark that starts or stops inside a period covers only part of it.
            matched &= (their_start[0] <= start + 3) & (their_end[-1] >= end - 3)

    growth = np.concatenate([[0], np.cumsum(np.log1p(np.maximum(benchmark.values, -1 + 1e-15)))])
    values = np.where(stop - first == 1, benchmark.values[last], np.expm1(growth[stop] - growth[first]))
    if (stop - first)[matched].max(initial=0) > 1:
        benchmark.reading.notes.append("Where it has several rows in one period of the returns, they were compounded.")
    return np.where(matched, values, np.nan)


def _spans(series: Returns, alike: bool) -> tuple[Days, Days]:
    """The day before each period and its last day. `alike` periods are matched by calendar week or month."""
    days = series.dates
    assert days is not None
    if months := MONTHS_IN.get(series.frequency):
        month = days.astype("M8[M]")
        day_of_month = float(np.median((days - month.astype("M8[D]")).view(np.int64))) + 1
        if alike or not 4 < day_of_month < 25:
            after = month + (months if day_of_month <= 4 else 1)
            return (after - months).astype("M8[D]").view(np.int64) - 1, after.astype("M8[D]").view(np.int64) - 1
    end = days.view(np.int64)
    # A week that is dated on its Monday is the week that starts then.
    if series.frequency == "weekly" and (alike or np.median(weekdays(days)) == 0):
        end = end + 6 - weekdays(days)
        return end - 7, end
    step = 1 if series.frequency == "daily" else max(round(365.25 / series.periods_per_year), 1)
    base = end[0] - step if series.base is None else series.base.astype("M8[D]").astype(np.int64)
    start = np.concatenate([[base], end[:-1]])
    if series.reading.kind not in LEVELS and series.frequency != "irregular":
        # A return after a gap, or after a row that was left out, is still one period's.
        skipped = list(series.cadence.gaps)
        if series.index is not None and series.finer is None:
            skipped += list(np.flatnonzero(np.abs(np.diff(series.index)) > 1) + 1)
        start[skipped] = end[skipped] - step
    return start, end
