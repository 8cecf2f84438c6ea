"""All that a run read, file by file: what can be altered, and what is not understood."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from holdwater.shared.i18n import say
from holdwater.shared.running.child.jobs import Rewrite
from holdwater.shared.running.child.mirror import JOURNALS
from holdwater.shared.running.child.record import Line
from holdwater.shared.running.data.columns import Change, Column, Floats, Source
from holdwater.shared.running.data.dating import FEWEST_ROWS, Dater
from holdwater.shared.running.data.sources import Decoder, open_source
from holdwater.shared.running.data.tables import Table, settle_slow_bars
from holdwater.shared.running.run import Run
from holdwater.shared.work import checkpoint

Changes = dict[Table, Change]


@dataclass
class Input:
    """A file or a download. `unknown` says why some of it, which may be data, cannot be altered."""

    path: str
    source: Source
    lines: list[Line]
    is_download: bool = False
    tables: list[Table] = field(default_factory=list)
    unknown: str = ""

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def has_only_prices(self) -> bool:
        return bool(self.tables) and not self.unknown and all(each.has_only_prices for each in self.tables)

    @property
    def derived_columns(self) -> set[str]:
        """The names of the figures beside the bars."""
        beside = ((table, at) for table in self.tables for at in (*table.others, *table.flags))
        followers = ((table, at) for table in self.tables for each in table.tracks[:1] for at in each.followers)
        names = {table.columns[at].name for table, at in (*beside, *followers)}
        return {each for each in names if each and not re.match(r"(?i)adj|vwap", each)}


class Dataset:
    def __init__(self, inputs: list[Input]) -> None:
        self.inputs, self.tables = inputs, [table for each in inputs for table in each.tables]
        self._baseline: dict[Table, dict[int, Floats]] = {}

    @classmethod
    def load(cls, run: Run, decode: Decoder, scratch: Path, copies: dict[str, str]) -> "Dataset":
        """`decode` has the user's interpreter read a binary file. `copies` stood in for some files."""
        journals = {path + ending for path in run.opened for ending in JOURNALS}
        read = [(each.path, each.lines, False) for each in run.opened.values() if each.path not in journals]
        inputs = []
        for path, lines, is_download in (*read, *((each.path, each.lines, True) for each in run.downloads)):
            checkpoint()
            source = open_source(copies.get(path, path), decode, scratch)
            tables = [
                Table(source, name, columns) for name, columns in source.tables.items() if Table.is_dated(columns)
            ]
            inputs.append(Input(path, source, lines, is_download, tables, source.unknown))
        dater = Dater(run, [table.known for each in inputs for table in each.tables])
        for each in inputs:
            for name, columns in each.source.tables.items():
                if not columns or not len(columns[0].values) or Table.is_dated(columns):
                    continue
                if (dates := dater.dates(each.path, columns)) is not None:
                    each.tables.append(Table(each.source, name, [*columns, Column("", "time", dates)]))
                elif holds_figures(columns):
                    each.unknown = say("{table} holds numbers without dates", table=name or each.name)
        dataset = cls(inputs)
        settle_slow_bars(dataset.tables)
        return dataset

    def rebase(self, changes: Changes) -> None:
        """From now on these numbers count as the data, in every copy that is written. No changes undo that."""
        self._baseline = {table: change.numbers for table, change in changes.items()}
        for table in self.tables:
            for at, column in enumerate(table.source.tables[table.name]):
                table.columns[at] = replace(column, values=self._baseline.get(table, {}).get(at, column.values))

    def write(self, changes: Changes, folder: Path) -> tuple[dict[str, str], list[Rewrite]]:
        """Gives each changed file's copy in `folder`, and what the user's interpreter has still to write there."""
        copies, rewrites = {}, []
        for number, each in enumerate(self.inputs):
            own = {}
            for table in (table for table in each.tables if table in changes or table in self._baseline):
                change = changes.get(table) or Change(np.ones(len(table.known), dtype=bool))
                own[table.name] = replace(change, numbers=self._baseline.get(table, {}) | change.numbers)
            if own:
                (folder / str(number)).mkdir()
                copies[each.path] = str(folder / str(number) / each.name)
                rewrites += each.source.write(Path(copies[each.path]), own)
        return copies, rewrites


def holds_figures(columns: list[Column]) -> bool:
    """Unlike a few settings, or a list of names with their codes."""
    kinds = {each.kind for each in columns if each.kind == "text" or np.isfinite(each.values).any()}
    return len(columns[0].values) >= FEWEST_ROWS and ("float" in kinds or kinds == {"int"})
