"""A table of named columns, which reads each on demand and names the row of anything wrong."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from holdwater.shared.errors import InputError
from holdwater.shared.i18n import joined, named, say
from holdwater.shared.tables.cells import MISSING, is_missing, is_value, is_written_date
from holdwater.shared.tables.names import DATE_NAMES, bare, is_time_name, is_unnamed, key, listed
from holdwater.shared.tables.numbers import CellError, Numbers, evident_mark, parse_numbers, tidy
from holdwater.shared.tables.reading import Reading
from holdwater.shared.tables.source import Source
from holdwater.shared.tables.times import Times, parse_times
from holdwater.shared.text import one_line, quote

Likely = Sequence[str | tuple[str, ...]]

_TRUE = ("true", "t", "yes", "y", "1", "1.0", "wahr", "vrai")
_FALSE = ("false", "f", "no", "n", "0", "0.0", "falsch", "faux")
_SAMPLE = 24
# Products and squares of anything smaller stay finite.
_LARGEST = 1e40


@dataclass
class Table:
    """Rows are addressed by position from 0. `rows` has the number that the user sees for each."""

    source: Source
    format: str
    frame: pl.DataFrame
    rows: NDArray[np.int32]
    row_word: str = "row"
    date_order: str | None = None
    # Lines above the header.
    preamble: list[str] = field(default_factory=list)
    # Rows under the header that are no part of the table.
    dropped: list[str] = field(default_factory=list)
    rows_dropped: int = 0
    # Of those, the orders that were never filled.
    unfilled: int = 0
    notes: list[str] = field(default_factory=list)
    # The column that holds the time of day, for a column that holds only the date.
    clocks: dict[str, str] = field(default_factory=dict)
    # The cells of a row of totals under the table, by column.
    totals: dict[str, str] = field(default_factory=dict)
    # What the data turned out to lack, so that its profit cannot be complete.
    omissions: list[str] = field(default_factory=list)
    # The file's own figures that what was read agrees with.
    reconciled_with: list[str] = field(default_factory=list)
    _orders: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, source: Source, format: str, frame: pl.DataFrame, row_word: str = "row") -> Table:
        return cls(source, format, frame, np.arange(1, frame.height + 1, dtype=np.int32), row_word)

    def __len__(self) -> int:
        return self.frame.height

    @cached_property
    def columns(self) -> list[str]:
        return self.frame.columns

    @property
    def path(self) -> Path | None:
        return self.source.path

    @property
    def argument(self) -> str:
        return self.source.argument

    def take(self, which: ArrayLike) -> Table:
        """The rows at these positions, or under this mask. They keep their row numbers."""
        chosen = np.asarray(which)
        index = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.intp)
        return replace(self, frame=self.frame[index], rows=self.rows[index])

    # Finding columns

    def matches(self, name: str) -> list[str]:
        """Columns called `name`: exactly, else in any spelling, else without a unit, else as part of a dotted path."""
        if name in self.columns:
            return [name]
        wanted = key(name)
        return next((index[wanted] for index in self._spellings if wanted and wanted in index), [])

    def find(self, name: str) -> str | None:
        found = self.matches(name)
        return found[0] if len(found) == 1 else None

    def pick_optional(self, stated: str | None, likely: Likely, argument: str | None = None) -> str | None:
        """The stated column, or the one with a likely name. A tuple in `likely` is a tier: the first to match wins."""
        if stated is not None:
            found = self.matches(stated)
            if len(found) != 1:
                cause = f"{quote(stated)} could be {listed(found)}" if found else f"there is no column {quote(stated)}"
                raise InputError(argument or self.argument, cause, f"The columns are {listed(self.columns, 12)}.")
            return found[0]
        tiers = [(tier,) if isinstance(tier, str) else tier for tier in likely]
        if all(isinstance(tier, str) for tier in likely):
            tiers = [tuple(name for tier in tiers for name in tier)]
        for tier in tiers:
            for index in self._spellings:
                found = list(dict.fromkeys(column for name in tier for column in index.get(key(name), [])))
                if any(not self.frame[other].equals(self.frame[found[0]]) for other in found[1:]):
                    settled = argument and argument != self.argument
                    repair = f"Set {argument} to the one meant." if settled else "Keep only the one meant."
                    raise InputError(argument or self.argument, f"{listed(found)} could each be meant", repair)
                if found:
                    return found[0]
        return None

    def pick(self, stated: str | None, likely: Likely, argument: str | None = None) -> str:
        found = self.pick_optional(stated, likely, argument)
        if found is None:
            usual = " or ".join(quote(tier if isinstance(tier, str) else tier[0]) for tier in likely[:4] if tier)
            cause = f"no column of {self.source.label} is named like {usual}; it has {listed(self.columns, 12)}"
            settled = argument and argument != self.argument
            repair = f"Set {argument} to the column's name." if settled else "Add or rename that column."
            raise InputError(argument or self.argument, cause, repair)
        return found

    def time_columns(self) -> list[str]:
        """Columns that hold timestamps, by their form or, for plain numbers, by their name."""
        return list(self._time_columns)

    def find_time_column(self, stated: str | None = None, argument: str | None = None) -> str | None:
        stated = stated or self.source.settings.get("date")
        found = [self.pick(stated, (), argument)] if stated else self.time_columns()
        if len(found) > 1:
            found = [column for column in found if bare(column) in DATE_NAMES] or found
        if len(found) > 1:
            found = self._finest(found)
        if len(found) > 1:
            hint = self.source.suffix_hint(f"date={one_line(found[0], 30)}")
            cause = f"{listed(found)} could each be the time column"
            raise InputError(argument or self.argument, cause, f"Set {argument} to one." if argument else hint)
        return found[0] if found else None

    def time_column(self, stated: str | None = None, argument: str | None = None) -> str:
        found = self.find_time_column(stated, argument)
        if found is None:
            repair = f"Set {argument} to its name." if argument else "Add a date column."
            cause = f"none of the columns {listed(self.columns, 12)} holds dates"
            raise InputError(argument or self.argument, cause, repair)
        return found

    def numeric_columns(self) -> list[str]:
        """Columns that are mostly numbers, and are not timestamps."""
        return list(self._numeric_columns)

    # Reading columns

    def numbers(self, column: str, *, missing: bool = False) -> NDArray[np.float64]:
        """A percent sign divides by 100. With `missing`, blanks are NaN. Infinity is always refused."""
        return self.marked_numbers(column, missing=missing).values

    def marked_numbers(self, column: str, *, missing: bool = False) -> Numbers:
        try:
            numbers = parse_numbers(self.frame[column], lambda: self._decimal_mark)
        except CellError as error:
            raise self._cell_error(error, column) from None
        if not (np.abs(numbers.values) < _LARGEST).all():
            if (huge := np.abs(numbers.values) >= _LARGEST).any():
                cause = "is infinite" if np.isinf(numbers.values[huge.argmax()]) else "is too large to be real"
                raise self.error(int(huge.argmax()), column, cause, "Look for a division by zero.")
            self._require(np.isnan(numbers.values), column, missing)
        return numbers

    def times(self, column: str | None = None, *, missing: bool = False) -> Times:
        """Timestamps in the table's own row order."""
        column = column or self.time_column()
        cells = self.frame[column]
        if column in self.clocks:
            day = cells.cast(pl.String).str.strip_chars().str.replace(r"[ T]00:00:00(\.0+)?$", "")
            clock = self.frame[self.clocks[column]].cast(pl.String).str.replace(r"^1899-12-3\d ", "")
            cells = (day + " " + clock).zip_with(clock.str.contains(":").fill_null(False), day)
        try:
            times = parse_times(cells, self.source.settings.get("date_order") or self.date_order)
        except CellError as error:
            raise self._cell_error(error, column) from None
        self._require(np.isnat(times.local), column, missing)
        self._orders.append(times.order)
        return times

    def texts(self, column: str) -> list[str | None]:
        """Stripped text, None where the cell is empty."""
        return tidy(self.frame[column].cast(pl.String)).replace("", None).to_list()

    def mapped(self, column: str, meaning: Callable[[str], Any], dtype: type | None = None) -> NDArray[Any]:
        """What each cell's stripped text means. `meaning` is asked once for each distinct text."""
        if column not in self._coded:
            cells = self.frame[column].cast(pl.String).fill_null("")
            distinct = cells.unique()
            self._coded[column] = tidy(distinct).to_list(), cells.cast(pl.Enum(distinct)).to_physical().to_numpy()
        texts, codes = self._coded[column]
        return np.asarray(np.array([meaning(text) for text in texts], dtype)[codes])

    def with_columns(self, **columns: Any) -> Table:
        """With these columns added or replaced. Each is a polars expression or holds a value for each row."""
        added = {name: each if isinstance(each, pl.Expr) else pl.Series(each) for name, each in columns.items()}
        return replace(self, frame=self.frame.with_columns(**added))

    def booleans(self, column: str, *, missing: bool = False) -> NDArray[np.bool_]:
        """With `missing`, blanks are False."""
        text = tidy(self.frame[column].cast(pl.String)).str.to_lowercase().str.strip_chars_end(".").fill_null("")
        true, blank = np.asarray(text.is_in(_TRUE), dtype=bool), self.blank(column)
        if (bad := ~(true | blank | text.is_in(_FALSE).to_numpy())).any():
            raise self.error(int(bad.argmax()), column, "is neither true nor false", "Write true or false.")
        self._require(blank, column, missing)
        return true

    def blank(self, column: str) -> NDArray[np.bool_]:
        cells = self.frame[column]
        if cells.dtype == pl.String:
            blank = cells.str.strip_chars().str.to_lowercase().is_in(MISSING)
        else:
            blank = cells.is_nan() if cells.dtype.is_float() else cells.is_null()
        return np.asarray(blank.fill_null(True), dtype=bool)

    def records(self) -> list[dict[str, Any]]:
        """Rows as they are stored: text files give text."""
        return self.frame.to_dicts()

    # Saying what happened

    def place(self, index: int) -> str:
        return place_of(self.row_word, self.rows[index])

    def places(self, indices: Sequence[int] | NDArray[np.intp], most: int = 5) -> str:
        numbers = np.sort(self.rows[np.asarray(indices, dtype=np.intp)])
        if len(numbers) == 1:
            return place_of(self.row_word, numbers[0])
        if numbers[-1] - numbers[0] == len(numbers) - 1:
            return say("{row}s {first} to {last}", row=_row(self.row_word), first=numbers[0], last=numbers[-1])
        shown = say("{row}s {numbers}", row=_row(self.row_word), numbers=joined(", ", map(str, numbers[:most])))
        return say("{shown} and {n:,} more", shown=shown, n=len(numbers) - most) if len(numbers) > most else shown

    def error(self, index: int, column: str, cause: str, repair: str = "") -> InputError:
        """An error about one cell. `cause` continues a sentence that begins with the cell's content."""
        cell = self.frame[column][int(index)]
        shown = "the cell" if cell is None or cell == "" else quote(cell, 40)
        return self.source.error(f"{self.place(index)}, column {quote(column, 40)}: {shown} {cause}", repair)

    def reading(
        self, columns: dict[str, str] | None = None, used: int | None = None, notes: Sequence[str] = (), **fields: Any
    ) -> Reading:
        """How the table was read. `fields` are further fields of `Reading`."""
        used = len(self) if used is None else used
        known = {
            "format": self.format,
            "reconciled_with": list(self.reconciled_with),
            "date_order": self._orders[0] if self._orders else None,
            "rows_dropped": self.rows_dropped + max(len(self) - used, 0),
            "dropped": [*fields.pop("dropped", ()), *self.dropped],
        }
        named = {role: one_line(name, 80) for role, name in (columns or {}).items()}
        notes = [*self.notes, *notes]
        return Reading(source=self.source.label, columns=named, rows_used=used, notes=notes, **(known | fields))

    @cached_property
    def _coded(self) -> dict[str, tuple[list[str], NDArray[Any]]]:
        return {}

    @cached_property
    def _spellings(self) -> list[dict[str, list[str]]]:
        indexes: list[dict[str, list[str]]] = [{}, {}, {}]
        for column in self.columns:
            # The point in "Cum. profit" ends an abbreviation, and what follows it is another figure.
            parts = [column] if key(column).startswith("cum") else column.split(".")
            tails = {key(".".join(parts[start:])) for start in range(1, len(parts))}
            heads = {key(parts[0])} if len(parts) == 2 and parts[1] else set()
            for index, spellings in zip(indexes, ({key(column)}, {bare(column)}, tails | heads), strict=True):
                for spelling in spellings:
                    index.setdefault(spelling, []).append(column)
        return indexes

    @cached_property
    def _decimal_mark(self) -> str | None:
        if stated := self.source.settings.get("decimal"):
            return stated
        text = [name for name in self.columns[:50] if self.frame[name].dtype == pl.String]
        marks = {evident_mark(self.frame[name][:2000]) for name in text} - {None}
        # A workbook's own numbers always arrive with a point.
        if self.format.startswith("xls") and not any(
            self.frame[name].str.contains("[0-9],[0-9]").any() for name in text
        ):
            return "point"
        if not marks and self.source.comma_separated:
            self.notes.append(
                "Numbers such as 1,234 or 1.234 were read with a decimal point, as commas separate fields."
            )
            return "point"
        return marks.pop() if len(marks) == 1 else None

    @cached_property
    def _time_columns(self) -> list[str]:
        return [column for place, column in enumerate(self.columns) if self._holds_times(column, place)]

    @cached_property
    def _numeric_columns(self) -> list[str]:
        times = {*self._time_columns, *self.clocks.values()}
        return [column for column in self.columns if column not in times and self._holds_numbers(column)]

    def _sample(self, column: str) -> list[str]:
        """Some cells that are not missing, from all through the column."""
        cells = self.frame[column]
        spread = cells.gather_every(max(len(cells) // _SAMPLE, 1)).to_list()
        found = [text for cell in spread if cell is not None and not is_missing(text := str(cell).strip())]
        return found or [str(cell).strip() for cell in cells.filter(~self.blank(column))[:_SAMPLE].to_list()]

    def _is_plainly_numeric(self, column: str) -> bool:
        """Settles most columns of a wide table from their last cell."""
        last = self.frame[column][-1] if len(self) else None
        if isinstance(last, str):
            return "." in last and _is_plain(last) and _is_plain(self.frame[column][len(self) // 2] or "")
        return isinstance(last, float) and not math.isnan(last)

    def _holds_numbers(self, column: str) -> bool:
        if self._is_plainly_numeric(column):
            return True
        dtype, sample = self.frame[column].dtype, self._sample(column)
        if dtype != pl.String:
            return dtype.is_numeric() and bool(sample)
        return sum(_is_plain(cell) or (is_value(cell) and ":" not in cell) for cell in sample) * 2 > len(sample)

    def _holds_times(self, column: str, place: int) -> bool:
        if column in self.clocks.values() or (place and self._is_plainly_numeric(column) and not is_time_name(column)):
            return False
        sample = self._sample(column)
        if not sample or self.frame[column].dtype in (pl.Date, pl.Datetime):
            return bool(sample)
        if sum(not _is_plain(cell) and is_written_date(cell) for cell in sample) * 2 > len(sample):
            return True
        named = is_time_name(column)
        # Whatever the first column is called, it can hold YYYYMM or epoch numbers, which nothing else resembles.
        coded = len(sample) > 10 and all(re.fullmatch(r"(19|20)\d{4}(\d\d)?|1\d{9}(\d{3})?", cell) for cell in sample)
        if not named and not (place == 0 and (coded or is_unnamed(column)) and len(self.columns) > 1):
            return False
        try:
            times = parse_times(pl.Series(sample), "dmy")
        except CellError:
            # A column called "date" is one even if it is damaged: reading it names the row.
            return bare(column) in DATE_NAMES and sum(_could_be_date(cell) for cell in sample) * 2 > len(sample)
        # A long count of bars runs through the serial numbers of the early 1900s.
        if "serial" in times.order and bare(column) not in DATE_NAMES and times.local.min() < np.datetime64("1955"):
            return False
        steps = np.diff(times.local).astype(np.int64)
        return named or bool((steps > 0).all() or (steps < 0).all())

    def _finest(self, columns: list[str]) -> list[str]:
        """Of columns that say the same thing, such as a date beside its timestamp or its year, the most exact."""
        try:
            stamps = {name: parse_times(self.frame[name], self.date_order).local for name in columns}
        except CellError:
            return columns
        best = max(columns, key=lambda name: len(np.unique(stamps[name])))

        def restates(name: str) -> bool:
            unit = {"year": "Y", "quarter": "Y", "month": "M"}.get(bare(name), "D")
            return np.array_equal(stamps[name].astype(f"M8[{unit}]"), stamps[best].astype(f"M8[{unit}]"), True)

        return [best] if all(map(restates, columns)) else columns

    def _require(self, absent: NDArray[np.bool_], column: str, allowed: bool) -> None:
        if not allowed and absent.any():
            raise self.error(int(absent.argmax()), column, "has no value", "Fill it in, or remove the row.")

    def _cell_error(self, error: CellError, column: str) -> InputError:
        repair = self.source.suffix_hint(error.setting) if error.setting else error.repair
        return self.error(error.index, column, error.cause, repair)


def _is_plain(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _could_be_date(cell: str) -> bool:
    return not _is_plain(cell) or abs(float(cell)) >= 10_000


def place_of(row_word: str, number: int) -> str:
    return say("{row} {number}", row=_row(row_word), number=number)


def _row(word: str) -> str:
    """What the file calls a row. The catalogue has these as `a_row`, `a_trade` and so on, with their measure words."""
    return named(f"a_{word}").reading(word)
