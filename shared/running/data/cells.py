"""Recognises a column of text as numbers or dates, and spells new numbers as the old ones were."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from holdwater.shared.running.data.columns import NO_DATE, Column, Floats, Ints
from holdwater.shared.tables.cells import MISSING, is_value, is_written_date
from holdwater.shared.tables.numbers import CellError, evident_mark, parse_numbers
from holdwater.shared.tables.times import parse_times

TIME_NAME = re.compile(r"(?i)date|time|日期|时间|^(ts|t|dt|day|month|index.*|unnamed.*|\d*)$")
MONTH = re.compile(r"\d{4}[-/.]?\d\d|\d\d?[-/.]\d{4}|[^\W\d]+[- ]\d{4}")
DRESSED = re.compile(r"(?s)(\D*?)([-−]?)([^\d.,]*)([\d.,](?:[\d.,' \xa0\u202f]*\d)?)(\D*)")
MOST_ODD_CELLS = 5
SAMPLED = 9


def column_of(name: str, cells: Sequence[str], separator: str = ",") -> Column:
    """A few cells that are neither, such as a spreadsheet's errors or a row of totals, count as missing."""
    spelled = np.array(cells, dtype=object)
    text = pl.Series(cells, dtype=pl.String)
    has_digits = text.str.contains(r"\d")
    present = text.filter(~text.str.strip_chars().str.to_lowercase().is_in(MISSING))
    sample = [each.strip() for each in present.gather_every(len(present) // SAMPLED + 1)]
    if sum(map(is_value, sample)) * 2 < len(sample):
        return Column(name, "text", spelled)
    text = text.set(~has_digits, None)
    if sum(map(is_written_date, sample)) * 2 > len(sample) or all(
        re.match(r"\d{8}[ T]\d", each) for each in sample or [""]
    ):
        times = _times(text)
        return Column(name, "text", spelled) if times is None else Column(name, "time", times, spelled)
    mark = "comma" if separator == ";" and any("," in each for each in sample) else "point"
    numbers = _tolerantly(lambda each: parse_numbers(each, lambda: mark).values, text)
    if numbers is None:
        return Column(name, "text", spelled)
    is_whole = not any("." in each for each in sample) and bool(np.all(np.nan_to_num(numbers, posinf=0) % 1 == 0))
    return with_dates(Column(name, "int" if is_whole else "float", numbers))


def with_dates(column: Column) -> Column:
    """The same column as dates, if its name allows that and its numbers spell them."""
    present = column.values[np.isfinite(column.values)]
    if not TIME_NAME.search(column.name) or not len(present):
        return column
    steps, usual = np.sign(np.diff(present)), float(np.median(present))
    is_ordered = len(steps) > 0 and max(np.mean(steps >= 0), np.mean(steps <= 0)) > 0.9
    is_named = re.search(r"(?i)date|time", column.name) is not None
    # A spreadsheet's day numbers and epoch counts look like prices, volumes and row numbers.
    is_likely = is_ordered and (usual > 3e8 or (is_named and usual > 20_000)) if not 18e4 < usual < 22e6 else True
    times = _times(pl.Series(column.values, nan_to_null=True)) if is_likely else None
    return column if times is None else Column(column.name, "time", times)


def _tolerantly(parse: Callable[[pl.Series], Any], cells: pl.Series) -> Any:
    for _ in range(min(MOST_ODD_CELLS, len(cells) // 10) + 1):
        try:
            return parse(cells)
        except CellError as error:
            cells = cells.clone().scatter(error.index, None)
    return None


def _times(cells: pl.Series) -> Ints | None:
    """Where day and month could be either way round, the right reading is the one that runs in order."""
    readings = []
    for order in ("mdy", "dmy"):
        found = _tolerantly(lambda each, order=order: parse_times(each, order), cells)  # type: ignore[misc]
        if found is None:
            break
        readings.append(found.utc)
        if found.order != order:
            break
    if not readings:
        return None
    stamps = min(readings, key=lambda each: np.abs(np.diff(each[~np.isnat(each)]).astype(float)).sum())
    if MONTH.fullmatch(str(cells.drop_nulls()[0]).strip().removesuffix(".0")):
        stamps = stamps.astype("M8[M]").astype("M8[us]")  # As pandas dates a month.
    # A sentinel such as 9999-12-31 means "never", and would overflow.
    is_real = (stamps > np.datetime64("1700-01-01")) & (stamps < np.datetime64("2199-01-01"))
    return np.where(is_real, stamps.astype(np.int64) * 1000, NO_DATE)


class Speller:
    """For one column. The script may strip separators and signs as text, so new numbers have them too."""

    def __init__(self, column: Column, cells: Sequence[str]) -> None:
        self.column, self.cells = column, cells
        text = pl.Series(cells, dtype=pl.String).filter(np.isfinite(column.values))
        self._is_plain = not text.str.contains(r"[^-+\d.eE]").any() and not text.str.contains(r"\..*\.").any()
        self._mark = "," if not self._is_plain and evident_mark(text) == "comma" else "."
        grouping = "[.' \xa0\u202f]" if self._mark == "," else "[,' \xa0\u202f]"
        self._group = "" if self._is_plain else text.str.extract(rf"\d({grouping})\d{{3}}").drop_nulls().first() or ""

    def spell(self, rows: Ints, numbers: Floats) -> list[str]:
        """Fifteen digits keep an altered price from ever equalling a real one."""
        if not self._is_plain:
            return [self._dressed(int(row), float(number)) for row, number in zip(rows, numbers, strict=True)]
        is_whole = self.column.kind == "int" and bool(np.all(np.nan_to_num(numbers) % 1 == 0))
        text = (("%.0f\0" if is_whole else "%.15g\0") * len(numbers)) % tuple(numbers.tolist())
        return text.replace("nan", "").split("\0")[:-1]

    def _dressed(self, row: int, number: float) -> str:
        parts = DRESSED.fullmatch(self.cells[row])
        if np.isnan(number) or parts is None:
            return "" if np.isnan(number) else f"{number:.15g}".replace(".", self._mark)
        before, _, currency, digits, after = parts.groups()
        shown = float(re.sub(rf"[^\d{self._mark}]", "", digits).replace(",", ".") or 0)
        old = abs(self.column.values[row])
        scale = 10.0 ** round(np.log10(old / shown)) if shown and old > 0 else 1.0
        digits = f"{abs(number) / scale:_.15g}".replace(".", self._mark).replace("_", str(self._group))
        return f"{before.strip('(+')}{'-' * (number < 0)}{currency.strip('(+')}{digits}{after.strip(')')}"
