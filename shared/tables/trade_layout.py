"""How one platform's table of trades differs from a plain one."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from holdwater.shared.tables.numbers import CellError
from holdwater.shared.tables.table import Likely, Table
from holdwater.shared.tables.times import parse_times


@dataclass(frozen=True)
class Layout:
    """Column names are matched in any spelling, and "a|b" is the first of the two that the table has."""

    name: str = ""
    # The columns that tell this layout from any other.
    telltale: tuple[str, ...] = ()
    # The platform's name for each role. Any other role is found as in a plain table, and "" says that there is none.
    columns: Mapping[str, str] = field(default_factory=dict)
    round_trips: bool = False
    # Rewrites what the platform spells in a way of its own.
    prepare: Callable[[Table], Table] | None = None
    # A pattern, and the order of day, month and year that the platform means by dates of that form.
    dates: tuple[str, str] | None = None
    # A crypto exchange: it trades all week, and each pair's quote is a currency of its own.
    crypto: bool = False
    # A pattern for its inverse contracts, which are sized in dollars and settled in the coin.
    inverse: str | None = None
    # Every symbol is a futures contract.
    futures: bool = False
    # A pattern for the sides that can only reduce a position, as a sale does in a spot account.
    closing: str | None = None

    def fits(self, table: Table) -> bool:
        return all(named(table, names) for names in self.telltale)

    def applied(self, table: Table) -> Table:
        table = replace(table, format=self.name or table.format)
        table = self.prepare(table) if self.prepare else table
        if self.dates and not table.date_order and _could_be_dated(table, *self.dates):
            table = replace(table, date_order=self.dates[1])
        return table

    def find(self, table: Table, role: str, likely: Likely = ()) -> str | None:
        return named(table, self.columns[role]) if role in self.columns else table.pick_optional(None, likely)

    def pick(self, table: Table, role: str, likely: Likely) -> str:
        return self.find(table, role, likely) or table.pick(None, likely)


PLAIN = Layout()


def _could_be_dated(table: Table, pattern: str, order: str) -> bool:
    """A spreadsheet may have saved the file again with the dates in its own order."""
    texts = table.frame.select(pl.col(pl.String)).iter_columns()
    columns = [cells for cells in texts if any(re.match(pattern, cell or "") for cell in cells[:20])]
    try:
        for cells in columns:
            parse_times(cells.str.extract(r"^\s*([\d/-]{6,})").unique(), order)
    except CellError:
        return False
    return bool(columns)


def named(table: Table, names: str) -> str | None:
    return next((column for name in names.split("|") if name for column in table.matches(name)), None)
