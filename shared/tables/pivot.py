"""Long tables, with one row per date and name, turned into one column per name."""

from dataclasses import replace

import numpy as np
import polars as pl

from holdwater.shared.tables import limits
from holdwater.shared.tables.names import distinct
from holdwater.shared.tables.table import Table

NAME_COLUMNS = [
    ("ticker", "symbol", "variant", "trial"),
    ("asset", "instrument", "pair", "strategy", "wallet", "vault", "run", "config", "code", "代码"),
    ("name", "id", "market", "security", "params", "variable"),
]


def name_column(table: Table) -> str | None:
    """The column that says which series a row belongs to, if dates repeat."""
    date = table.find_time_column()
    if date is None or table.frame.select(date, *filter(None, [table.clocks.get(date)])).n_unique() == len(table):
        return None
    if named := table.pick_optional(None, NAME_COLUMNS):
        return named
    known = {*table.numeric_columns(), *table.time_columns(), *table.clocks.values()}
    others = [name for name in table.columns if name not in known and table.frame[name].n_unique() > 1]
    return others[0] if len(others) == 1 else None


def widen(table: Table, by: str, value: str) -> Table:
    """Each date keeps the number of the first row that has it."""
    date = table.time_column()
    names = table.texts(by)
    if None in names:
        raise table.error(names.index(None), by, "has no value", "Fill it in, or remove the row.")
    labels = {name: place for place, name in enumerate(dict.fromkeys(names))}
    _, first, row = np.unique(table.times(date).utc, return_index=True, return_inverse=True)
    limits.check_shape(table.argument, len(first), len(labels))
    cell = row * len(labels) + np.array([labels[name] for name in names])
    if (again := ~pl.Series(cell).is_first_distinct()).any():
        cause = "is a duplicate: an earlier row has the same date and name"
        raise table.error(again.arg_max() or 0, date, cause, "Give one row per date and name.")
    source = np.full(len(first) * len(labels), np.nan)
    source[cell] = np.arange(len(table))
    positions = source.reshape(len(first), len(labels))

    keep = [date, *filter(None, [table.clocks.get(date)])]
    titles = distinct([*keep, *map(str, labels)])[len(keep) :]
    columns = [
        table.frame[value].gather(pl.Series(positions[:, n], nan_to_null=True).cast(pl.Int64)).alias(title)
        for n, title in enumerate(titles)
    ]
    notes = [*table.notes, f"Read as a long table: one series per {by[:40]}, from {value[:40]}."]
    return replace(table, frame=table.frame[first].select(keep).hstack(columns), rows=table.rows[first], notes=notes)
