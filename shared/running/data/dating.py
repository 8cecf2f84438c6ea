"""Dates for a table that has no column of them."""

import re
from functools import cached_property

import numpy as np

from holdwater.shared.running.data.columns import DAY, FIRST_ROW, NO_DATE, ROW_STEP, Column, Floats, Ints
from holdwater.shared.running.data.documents import date_in_path
from holdwater.shared.running.run import Run

FEWEST_ROWS = 30
PARTS = (r"(?i)y(ea)?r?|yyyy", r"(?i)m(on(th)?|m|o)?", r"(?i)d(ay|d)?")


class Dater:
    def __init__(self, run: Run, dated: list[Ints]) -> None:
        """`dated` holds the dates of the tables that have their own."""
        self._run, self._dated = run, dated

    def dates(self, path: str, columns: list[Column]) -> Ints | None:
        size = len(columns[0].values)
        if (spelled := _from_parts(columns)) is not None:
            return spelled
        numeric = [each.values for each in columns if each.kind in ("float", "int")]
        if size >= FEWEST_ROWS and (own := self._as_the_script_does(numeric)) is not None:
            return own
        if any(each.kind == "text" for each in columns):
            day = date_in_path(path)
            return np.full(size, np.datetime64(day, "ns").astype(np.int64)) if day else None
        if size < FEWEST_ROWS:
            return None
        alike = [each for known in self._dated for each in (known, np.unique(known)) if len(each) == size]
        if alike:
            return alike[0]
        is_alone = not self._dated and not any(dates is not None for dates, _ in self._seen)
        is_reversed = any(_same(values[::-1], seen) for values in numeric for _, seen in self._seen)
        return FIRST_ROW + ROW_STEP * np.arange(size) if is_alone and not is_reversed else None

    @cached_property
    def _seen(self) -> list[tuple[bytes | None, Floats]]:
        statements = sorted(self._run.statements.values(), key=lambda each: each.started)
        shots = [shot for each in statements for shot in each.snapshots]
        return [(shot.dates, np.frombuffer(raw)) for shot in shots for raw in shot.columns.values()]

    def _as_the_script_does(self, numeric: list[Floats]) -> Ints | None:
        """The dates that the script put beside these very numbers, in this order or the other."""
        for values in numeric[:8]:
            for dates, seen in self._seen:
                for step in (1, -1):
                    if dates is not None and len(dates) == 8 * len(values) and _same(values[::step], seen):
                        return np.frombuffer(dates, np.int64)[::step]
        return None


def _same(one: Floats, other: Floats) -> bool:
    return len(one) == len(other) and (one != one[0]).any() and np.allclose(one, other, 1e-9, 0, equal_nan=True)


def _from_parts(columns: list[Column]) -> Ints | None:
    numeric = [each for each in columns if each.kind in ("float", "int")]
    years, months, days = (
        next((each.values for each in numeric if re.fullmatch(part, each.name)), None) for part in PARTS
    )
    if years is None or months is None:
        return None
    days = np.ones(len(years)) if days is None else days
    is_date = (years > 1700) & (years < 2199) & (months >= 1) & (months <= 12) & (days >= 1)
    firsts = np.where(is_date, (years - 1970) * 12 + months - 1, 0).astype(np.int64).astype("M8[M]").astype("M8[ns]")
    times = firsts.astype(np.int64) + np.where(is_date, days - 1, 0).astype(np.int64) * DAY
    return np.where(is_date, times, NO_DATE) if is_date.mean() > 0.9 else None
