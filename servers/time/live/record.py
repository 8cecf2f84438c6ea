"""The live returns: read, and joined to those that the audit already holds."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from holdwater.servers.time.live.calendars import step_of
from holdwater.servers.time.live.frozen import Frozen
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say
from holdwater.shared.series import Series
from holdwater.shared.tables import Reading, read_returns
from holdwater.shared.tables.document import open_document
from holdwater.shared.tables.meaning import LEVELS, Stated, kind_of
from holdwater.shared.text import counted

DAYS = "M8[D]"
# Two pieces of an equity curve that lie further apart are on different scales.
FARTHEST_STEP = 0.5
UNDATED = "live returns need dates, to tell them from the backtest's", "Add a date column."


@dataclass(frozen=True)
class Given:
    returns: Series
    reading: Reading | None
    # Of an equity curve: its first and last value, with their days.
    ends: Series | None = None

    @property
    def first_day(self) -> np.datetime64:
        dates = self.returns.dates if len(self.returns.values) or self.ends is None else self.ends.dates
        assert dates is not None
        return np.datetime64(dates[0], "D")


def read_live(data: Any, date_order: str | None) -> Given:
    try:
        read = read_returns(data, "returns", date_order=date_order, role="context", has_settings=False)
    except InputError as error:
        if (alone := _one_row(data, date_order)) is None:
            raise error from None
        return alone
    if (series := read.series()).dates is None:
        raise InputError("returns", *UNDATED)
    if (last := series.dates[-1].astype(DAYS)) > np.datetime64("today") + 31:
        raise InputError("returns", f"they run to {last}, which has not come yet", "Correct the dates.")
    ends = None
    if read.reading.kind in LEVELS and read.base is not None and read.table and read.index is not None:
        levels = read.table.numbers(read.table.pick(read.reading.column, []), missing=True)[read.index[[0, -1]]]
        ends = Series(levels / [max(1 + read.values[0], 1e-12), 1], np.array([read.base, last]).astype(DAYS))
    return Given(Series(series.values, series.dates.astype(DAYS)), read.daily().reading, ends)


def _one_row(data: Any, date_order: str | None) -> Given | None:
    """Today's return has no frequency of its own, and today's value of the account no return."""
    try:
        read = read_returns(data, "returns", freq="daily", date_order=date_order, role="context", has_settings=False)
    except InputError:
        table = open_document(data, "returns", "context").table(date_order)
        if len(table) == len(names := table.numeric_columns()) == 1 and table.find_time_column():
            numbers = table.marked_numbers(names[0])
            if kind_of(names[0], numbers, Stated(table.source, own=False)) in LEVELS:
                ends = Series(numbers.values[[0, 0]], table.times().dates[[0, 0]].astype(DAYS))
                return Given(Series(np.empty(0), np.empty(0, DAYS)), None, ends)
        return None
    if read.dates is None:
        raise InputError("returns", *UNDATED)
    return Given(Series(read.values, read.dates.astype(DAYS)), read.reading) if len(read) == 1 else None


def chained(given: Given, frozen: Frozen) -> tuple[Given, Series | None]:
    """A piece of an equity curve goes on from the last one. Gives it, and the two ends of every piece so far."""
    held = frozen.held.get("levels")
    if (ends := given.ends) is None or ends.dates is None or given.returns.dates is None:
        return given, held
    values, dates, start = given.returns.values, given.returns.dates, ends.dates[0]
    rows = frozen.held.get("live")
    known = np.empty(0, DAYS) if rows is None or rows.dates is None else rows.dates
    if len(dates) and dates[0] == start and start in known:  # It begins in the middle of a day that is held whole.
        values, dates = values[1:], dates[1:]
    if held is None or held.dates is None:
        return replace(given, returns=Series(values, dates)), ends
    before = np.flatnonzero(held.dates[1::2] < start)
    if len(before) and ends.values[0] not in held.values[::2][held.dates[::2] != held.dates[1::2]]:
        at = 2 * before[held.dates[1::2][before].argmax()] + 1
        step = ends.values[0] / held.values[at] - 1
        if abs(step) < FARTHEST_STEP and not ((known > held.dates[at]) & (known <= start)).any():
            is_within = bool(len(dates)) and dates[0] == start
            first = (1 + step) * (1 + values[0]) - 1 if is_within else step
            values, dates = np.append(first, values[int(is_within) :]), np.append(start, dates[int(is_within) :])
            ends = Series(np.array([held.values[at], ends.values[1]]), np.array([held.dates[at], ends.dates[1]]))
    assert ends.dates is not None
    kept = np.repeat((held.dates[::2] < ends.dates[0]) | (held.dates[1::2] > ends.dates[1]), 2)
    pieces = Series(np.append(held.values[kept], ends.values), np.append(held.dates[kept], ends.dates))
    return Given(Series(values, dates), given.reading, ends), pieces


def joined(frozen: Frozen, given: Given | None, notes: list[str]) -> Series | None:
    """A record only grows: rows that a later call leaves out stay in it, and those that it repeats are corrected."""
    held = frozen.held.get("live")
    if given is None or given.returns.dates is None or not len(given.returns.values):
        return held
    dates, values = given.returns.dates, given.returns.values
    if frozen.last_seen is not None and (is_old := dates <= frozen.last_seen).any():
        if is_old.all():
            cause = (
                f"they end on {dates[-1]}, and this strategy was made with the days up to {frozen.last_seen} in view"
            )
            raise InputError("returns", cause, "Give results from after that day.")
        rows = counted(int(is_old.sum()), "row")
        notes.append(say("Left out {rows} up to {day}, which are not live.", rows=rows, day=str(frozen.last_seen)))
        dates, values = dates[~is_old], values[~is_old]
    if held is None or held.dates is None:
        return Series(values, dates)
    if len(dates) > 3 and len(held.dates) > 3 and step_of(dates) != step_of(held.dates):
        raise InputError("returns", "the record so far has another frequency", "Give it in the same periods as before.")
    is_repeated = np.isin(held.dates, dates)
    again = values[np.searchsorted(dates, held.dates[is_repeated])]
    if changed := int((np.abs(again - held.values[is_repeated]) > 1e-5).sum()):
        notes.append(say("This call changes {rows} that an earlier one gave.", rows=counted(changed, "row")))
    if given.ends and given.ends.dates is not None:  # A return between two levels spans the days without one.
        is_repeated |= (held.dates > given.ends.dates[0]) & (held.dates <= dates[-1])
    if kept := int((~is_repeated).sum()):
        notes.append(say("The record includes {rows} from earlier calls.", rows=counted(kept, "row")))
    dates, values = np.append(held.dates[~is_repeated], dates), np.append(held.values[~is_repeated], values)
    record = Series(values[np.argsort(dates)], np.sort(dates))
    if changed and frozen.settled:
        _refuse_a_better_past(frozen, held, record)
    return record


def _refuse_a_better_past(frozen: Frozen, held: Series, record: Series) -> None:
    assert frozen.settled and held.dates is not None and record.dates is not None
    # A row that was given on its own day may still have been open.
    shared = np.intersect1d(held.dates, record.dates)
    shared = shared[shared < np.datetime64(frozen.settled.at[:10]) - 1]
    if not len(shared):
        return
    is_new = ~np.isin(record.dates, held.dates)
    before = np.log1p(held.values[held.dates <= shared[-1]].clip(-0.999999)).sum()
    after = np.log1p(record.values[(record.dates <= shared[-1]) & ~is_new].clip(-0.999999)).sum()
    # A day that is new between two held ones may have been part of the later one's return.
    added = np.log1p(record.values[(record.dates > shared[0]) & (record.dates < shared[-1]) & is_new].clip(-0.999999))
    if (gain := after + min(float(added.sum()), 0.0) - before) > frozen.returns.values.std():
        cause = f"they make the rows that {frozen.settled.id} holds {np.expm1(gain):.1%} better"
        repair = f"If those were wrong, withdraw {frozen.settled.id} with retire_evidence, and give these again."
        raise InputError("returns", cause, repair)


def over(first: Series | None, second: Series | None) -> Series | None:
    """The rows of `first`, and of `second` those before and after them."""
    if first is None or first.dates is None or second is None or second.dates is None:
        return first or second
    early, late = second.dates < first.dates[0], second.dates > first.dates[-1]
    values = np.concatenate([second.values[early], first.values, second.values[late]])
    return Series(values, np.concatenate([second.dates[early], first.dates, second.dates[late]]))
