"""Timestamps that a table spreads over several columns."""

from dataclasses import replace

import numpy as np
import polars as pl

from holdwater.shared.tables.cells import MONTHS
from holdwater.shared.tables.names import bare, key
from holdwater.shared.tables.table import Table


def join_split_dates(table: Table) -> Table:
    by_name = {bare(column): column for column in table.columns}
    clocks = {}
    for name, column in by_name.items():
        clock = by_name.get(name.replace("date", "time")) if "date" in name else None
        if clock is not None and clock != column and _holds_clock(table.frame[clock]):
            clocks[column] = clock
    table = replace(table, clocks=clocks)
    if "year" not in by_name and not {"jan", "january"} & set(by_name):
        return table
    months = {MONTHS[key(column)]: column for column in table.columns if key(column) in MONTHS}
    if len(months) == 12:
        return _from_calendar(table, by_name.get("year", table.columns[0]), months)
    if "year" in by_name and "month" in by_name and "date" not in by_name:
        parts = [by_name[name] for name in ("year", "month", "day") if name in by_name]
        texts = [pl.col(part).cast(pl.String).str.strip_chars().str.strip_suffix(".0") for part in parts]
        joined = table.frame.select(pl.concat_str(texts, separator="-").alias("date"), pl.exclude(parts))
        if not joined["date"].str.contains(r"\d{4}.*\d{4}").any():
            return replace(table, frame=joined, notes=[*table.notes, f"Dates are joined from {', '.join(parts)}."])
    return table


def _holds_clock(cells: pl.Series) -> bool:
    sample = cells.drop_nulls()[:20].cast(pl.String)
    return len(sample) > 0 and sample.str.contains(r"^\s*(?:1899-12-3\d )?\d\d?:\d\d").all()


def _from_calendar(table: Table, year: str, months: dict[int, str]) -> Table:
    """A fact sheet's grid of one row a year and one column a month."""
    years = table.frame[year].cast(pl.String).str.strip_chars().str.strip_suffix(".0")
    if not years.str.contains(r"^\d{4}$").all():
        return table
    parts = [
        pl.DataFrame({"month": years + f"-{number:02}", "return": table.frame[months[number]].cast(pl.String)})
        for number in range(1, 13)
    ]
    frame = pl.concat(parts)
    order = frame["month"].arg_sort().to_numpy()
    notes = [*table.notes, "Read as a calendar of one row a year and one column a month."]
    return replace(table, frame=frame[order], rows=np.tile(table.rows, 12)[order], notes=notes)
