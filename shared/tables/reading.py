"""The account of how data was read, which every result carries, and the words that settle an ambiguous file."""

from typing import Literal

from pydantic import Field

from holdwater.shared.i18n import say
from holdwater.shared.schemas.base import Model
from holdwater.shared.schemas.prose import Label, Prose
from holdwater.shared.text import counted, quote

DateOrder = Literal["dmy", "mdy", "ymd"]
Units = Literal["decimal", "percent", "bps"]
InputKind = Literal["returns", "log_returns", "prices", "equity", "cumulative"]
Frequency = Literal["intraday", "daily", "weekly", "monthly", "quarterly", "annual", "periodic", "irregular"]

_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class Reading(Model):
    """How one data argument was read. Row numbers are those that a spreadsheet would show."""

    source: Label = Field(description="File name, or the kind of inline data.")
    format: str
    column: str | None = Field(None, description="The column that holds the series.")
    columns: dict[str, str] = Field(default_factory=dict, description="Other columns used, by their role.")
    kind: str | None = Field(None, description="What the values were taken to be.")
    units: Units | None = None
    frequency: Frequency | None = None
    periods_per_year: float | None = None
    date_order: str | None = Field(None, description="dmy, mdy, ymd, or how numbers were turned into dates.")
    newest_first: bool = False
    start: str | None = None
    end: str | None = None
    rows_used: int
    rows_dropped: int = 0
    rows_matched: int | None = Field(None, description="Periods of the audited series that this data covers.")
    dropped: list[Prose] = Field(default_factory=list, description="Which rows were left out, and why.")
    gaps: list[Prose] = Field(default_factory=list, description="Where periods are missing, longest first.")
    notes: list[str] = Field(default_factory=list)
    reconciled_with: list[str] = Field(default_factory=list, description="The file's own figures that ours match.")

    def describe(self) -> str:
        """The whole reading as one plain-text paragraph."""
        parts = [f"column {quote(self.column)}"] if self.column else []
        parts += [f"{role} from {quote(name)}" for role, name in self.columns.items()]
        if self.kind:
            parts.append(f"as {self.kind.replace('_', ' ')}" + (f" ({self.units})" if self.units else ""))
        if self.frequency and self.periods_per_year:
            parts.append(f"{self.frequency}, {self.periods_per_year:,.6g} a year")
        if self.start:
            parts.append(f"{self.start} to {self.end}")
        if self.date_order:
            parts.append(f"dates {_ORDERS.get(self.date_order, 'from ' + self.date_order)}")
        if self.newest_first:
            parts.append("newest first")
        parts.append(f"{counted(self.rows_used, 'row')} used, {self.rows_dropped:,} dropped")
        if self.rows_matched is not None:
            parts.append(f"{self.rows_matched:,} matched")
        if self.reconciled_with:
            parts.append(f"reconciled with {' and '.join(self.reconciled_with)}")
        return " ".join([f"{self.source} ({self.format}): {'; '.join(parts)}.", *self.dropped, *self.gaps, *self.notes])

    def warnings(self) -> list[str]:
        """Dropped rows and gaps, worded to stand alone among a result's caveats."""
        return [say("In {source}: {line}", source=self.source, line=line) for line in (*self.dropped, *self.gaps)]
