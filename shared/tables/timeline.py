"""Putting a table's rows in time order, and accounting for every row that is left out."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdwater.shared.i18n import plural, say
from holdwater.shared.tables.cadence import Cadence, day_starts, weekdays
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.times import DAY, Times, show_time
from holdwater.shared.text import counted

_GAPS_SHOWN = 5


@dataclass(frozen=True)
class Timeline:
    """`index` holds positions in the table, oldest first. Without dates, that is the table's own order."""

    table: Table
    index: NDArray[np.intp]
    times: Times | None = None
    column: str | None = None
    newest_first: bool = False
    notes: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.index)

    def take(self, which: NDArray[np.intp] | NDArray[np.bool_] | slice) -> Timeline:
        return replace(self, index=self.index[which], times=self.times.take(which) if self.times else None)

    def without(self, absent: NDArray[np.bool_], why: str) -> Timeline:
        """Leaves out the rows under a mask, in time order, and says so."""
        if not absent.any():
            return self
        if absent.all():
            raise self.table.source.error(f"every row {why}", "Check the column, and that the export finished.")
        places = self.table.places(self.index[absent])
        said = plural(
            "Left out {places}: it {why}.", "Left out {places}: each {why}.", absent.sum(), places=places, why=why
        )
        return replace(self.take(~absent), dropped=[*self.dropped, said])

    def refuse_holes(self, absent: NDArray[np.bool_], column: str) -> None:
        """A missing return between two others could have been any loss. At either end it only shortens the series."""
        if not absent.any() or absent.all():
            return
        first, last = int(absent.argmin()), len(absent) - int(absent[::-1].argmin())
        if (holes := np.flatnonzero(absent[first:last]) + first).size:
            cause = f"is a gap in the returns (NaN or empty in {counted(holes.size, 'row')})"
            raise self.table.error(self.index[holes[0]], column, cause, "Fill it in, with 0 if nothing was held.")

    def gaps(self, cadence: Cadence) -> list[str]:
        if self.times is None:
            return []
        worst = sorted(cadence.gaps.items(), key=lambda gap: -gap[1])
        lines = [
            say(
                "About {periods} missing between {local} and {other_local} (before {index}).",
                periods=counted(missing, "period"),
                local=show_time(self.times.local[n - 1]),
                other_local=show_time(self.times.local[n]),
                index=self.table.place(self.index[n]),
            )
            for n, missing in worst[:_GAPS_SHOWN]
        ]
        if len(worst) > _GAPS_SHOWN:
            lines.append(say("And {further_gaps}.", further_gaps=counted(len(worst) - _GAPS_SHOWN, "further gap")))
        if not cadence.regular and not lines:
            lines.append(say("The dates are unevenly spaced."))
        return lines

    def facts(self) -> dict[str, Any]:
        """What a `Reading` says about order and extent."""
        facts: dict[str, Any] = {"newest_first": self.newest_first, "dropped": self.dropped}
        if self.times is not None:
            first, last = show_time(self.times.local[0]), show_time(self.times.local[-1])
            facts |= {"date_order": self.times.order, "start": first, "end": last}
        return facts


def timeline_of(table: Table, *, distinct: bool = True) -> Timeline:
    """With `distinct`, two rows at one time are refused. Otherwise they keep their order."""
    column = table.find_time_column()
    line = Timeline(table, np.arange(len(table)))
    if column is None:
        return line
    times = table.times(column, missing=True)
    line = replace(line, times=times, column=column)
    if (undated := np.isnat(times.local)).any():
        for name in table.numeric_columns():
            valued = undated & ~table.blank(name)
            if valued.any() and not (valued[-1] and valued.sum() == 1 and _ends_in_its_sum(table, name)):
                raise table.error(int(valued.argmax()), column, "has no date", "Fill it in, or remove the row.")
        line = line.without(undated, say("has no date"))
    line = _sorted(line)
    return _one_row_a_time(_on_local_dates(line)) if distinct else line


def _ends_in_its_sum(table: Table, column: str) -> bool:
    values = table.numbers(column, missing=True)
    return bool(np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-3, atol=0))


def _sorted(line: Timeline) -> Timeline:
    assert line.times is not None
    steps = np.diff(line.times.utc).view(np.int64)
    if (steps >= 0).all():
        return line
    if (steps <= 0).all():
        return replace(line.take(slice(None, None, -1)), newest_first=True)
    first = int((steps < 0 if (steps > 0).mean() > 0.5 else steps > 0).argmax()) + 1
    note = f"The rows are out of order, first at {line.table.place(line.index[first])}, and were sorted by time."
    return replace(line.take(np.argsort(line.times.utc, kind="stable")), notes=[*line.notes, note])


def _on_local_dates(line: Timeline) -> Timeline:
    """Midnights east of Greenwich, once converted to UTC, fall on the evening before, and Mondays on Sundays."""
    times = line.times
    if times is None or not times.zoned or len(line) < 10 or times.local[0] != times.utc[0]:
        return line
    to_midnight = -times.utc[:5000].view(np.int64) % DAY
    if to_midnight.max() > DAY * 11 / 24 or np.ptp(to_midnight) > DAY / 24:
        return line
    local = (times.utc + np.timedelta64(12, "h")).astype("M8[D]").astype("M8[us]")
    if weekdays(local).max() > 4 or weekdays(times.utc).max() < 6:
        return line
    note = "The timestamps are local midnights written in UTC, and were given their local dates."
    return replace(line, times=replace(times, local=local), notes=[*line.notes, note])


def _one_row_a_time(line: Timeline) -> Timeline:
    assert line.times is not None and line.column is not None
    stamps, days = line.times.utc, line.times.dates
    # Daily data with a stray second row on some day is not intraday data.
    if len(day_starts(days)) > 0.8 * len(days):
        stamps = days
    repeats = np.flatnonzero(stamps[1:] == stamps[:-1])
    if repeats.size:
        first, second = sorted(line.index[repeats[0] : repeats[0] + 2])
        cause = f"is a duplicate of the date in {line.table.place(first)} ({counted(repeats.size, 'duplicate')} in all)"
        raise line.table.error(second, line.column, cause, "Give one row per period, for one strategy.")
    return line
