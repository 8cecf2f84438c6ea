"""Cells as a file lays them out, before any row is known to be a header."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdwater.shared.tables import limits


@dataclass
class Grid:
    """Text cells, with the file's own number for each row."""

    cells: pl.DataFrame
    rows: NDArray[np.int32]
    # Fields on the first lines of delimited text, by row number: a later row with more has a stray separator.
    widths: dict[int, int] = field(default_factory=dict)
    separator: str = ""

    @classmethod
    def numbered(cls, cells: pl.DataFrame) -> Grid:
        return cls(cells, np.arange(1, cells.height + 1, dtype=np.int32))

    @classmethod
    def of_rows(cls, rows: Sequence[Sequence[str | None]], argument: str) -> Grid:
        limits.check_shape(argument, len(rows), max(map(len, rows), default=0))
        columns = [pl.Series(f"c{n}", cells, dtype=pl.String) for n, cells in enumerate(zip_longest(*rows))]
        return cls.numbered(pl.DataFrame(columns))

    def __len__(self) -> int:
        return self.cells.height

    def slice(self, start: int, stop: int | None = None) -> Grid:
        return Grid(self.cells[start:stop], self.rows[start:stop], self.widths)

    def keep(self, mask: NDArray[np.bool_]) -> Grid:
        return self if mask.all() else Grid(self.cells.filter(mask), self.rows[mask], self.widths)

    def lines(self, start: int = 0, stop: int | None = None, width: int | None = None) -> list[list[str]]:
        """Rows as lists of stripped text."""
        return [[(cell or "").strip() for cell in row] for row in self.cells[start:stop, :width].rows()]

    def without_blank_rows(self) -> Grid:
        blank = np.ones(len(self), dtype=bool)
        for column in self.cells.iter_columns():
            if not blank.any():
                break
            blank[blank] = ~filled(column if blank.all() else column.filter(blank))
        return self.keep(~blank)


def filled(cells: pl.Series) -> NDArray[np.bool_]:
    # The usual case is settled by the cell that sorts first, without a search through each.
    if not cells.has_nulls() and str(cells.min() or "")[:1] > " " and str(cells.max())[:1] <= "~":
        return np.ones(len(cells), dtype=bool)
    return np.asarray(cells.str.contains(r"\S").fill_null(False).to_numpy(), dtype=bool)
