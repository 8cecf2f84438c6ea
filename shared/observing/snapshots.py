"""Compares the value that one line produced in two runs."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from holdwater.shared.running.child.record import Snapshot
from holdwater.shared.running.data.columns import NO_DATE, Floats, Ints, moved, number_text


@dataclass(frozen=True)
class Difference:
    """The earliest one. Without dates, `row` is its place among `rows`, and `share` of the rows differ."""

    column: str
    before: str
    after: str
    time: int | None = None
    row: int = 0
    rows: int = 0
    share: float = 1.0
    # Every column that differs before the cut; failing that, the earliest to differ.
    columns: frozenset[str] = frozenset()
    # The tables hold other rows, so no column is to blame.
    of_rows: bool = False


def compare(before: Snapshot, after: Snapshot, cut: int, only: Collection[str] = ()) -> Difference | None:
    """Of two tables. `only` narrows the comparison to some columns."""
    names = [name for name in before.columns if not only or name in only]
    is_dated = before.is_dated and after.is_dated
    found = []
    for name in names:
        old = np.frombuffer(before.columns[name])
        new = np.frombuffer(after.columns.get(name, b""))
        if name not in after.columns:
            start = int(np.frombuffer(before.dates or b"", np.int64).min()) if is_dated else None
            difference: Difference | None = Difference(
                name, "a column", "no column", start, 0, 0 if is_dated else len(old)
            )
        elif is_dated:
            dates = [np.frombuffer(each.dates or b"", np.int64) for each in (before, after)]
            difference = _dated(name, old, new, dates[0], dates[1], cut)
        else:
            difference = _undated(name, old, new)
        found += [difference] if difference else []
    if not found:
        return None
    first = min(found, key=lambda each: each.row if each.time is None else each.time)
    early = [each for each in found if (each.row == first.row if each.time is None else each.time < cut)]
    return first if first.of_rows else replace(first, columns=frozenset(each.column for each in early or [first]))


def _undated(name: str, old: Floats, new: Floats) -> Difference | None:
    size = min(len(old), len(new))
    changed = moved(old[:size], new[:size])
    if not changed.any():
        return (
            None
            if len(old) == len(new)
            else Difference(name, f"{len(old)} rows", f"{len(new)} rows", None, size, len(old), 0.0)
        )
    row = int(np.argmax(changed))
    return Difference(name, number_text(old[row]), number_text(new[row]), None, row, len(old), float(changed.mean()))


def _dated(name: str, old: Floats, new: Floats, old_dates: Ints, new_dates: Ints, cut: int) -> Difference | None:
    if len(old) != len(old_dates) or len(new) != len(new_dates):
        return _undated(name, old, new)
    if len(old) != len(new):
        old, new, old_dates, new_dates = (
            old[old_dates < cut],
            new[new_dates < cut],
            old_dates[old_dates < cut],
            new_dates[new_dates < cut],
        )
        if len(old) != len(new):
            size = min(len(old), len(new))
            ordered = [np.append(np.sort(each), cut)[: size + 1] for each in (old_dates, new_dates)]
            time = int(np.minimum(*ordered)[np.argmax(ordered[0] != ordered[1])])
            counts = [f"{int((each == time).sum())} rows" for each in (old_dates, new_dates)]
            return Difference("", counts[0], counts[1], time, of_rows=True)
        if not moved(old, new).any():
            return Difference("", "", "", cut, of_rows=True)
    times = np.maximum(old_dates, new_dates)
    changed = np.flatnonzero((moved(old, new) | (old_dates != new_dates)) & (times != NO_DATE))
    if not len(changed):
        return None
    row = changed[np.argmin(times[changed])]
    return Difference(name, number_text(old[row]), number_text(new[row]), int(times[row]))
