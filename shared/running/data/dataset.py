"""All the data that the script read."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from holdwater.shared.running.data import files
from holdwater.shared.running.data.columns import Change, Source
from holdwater.shared.running.data.tables import Table, settle_slow_bars
from holdwater.shared.work import checkpoint

Changes = dict[Table, Change]
DATA_SUFFIXES = files.TEXT_SUFFIXES + files.BINARY_SUFFIXES + files.UNSUPPORTED_SUFFIXES


@dataclass
class Dataset:
    """`undated` files hold tables without dates. `unreadable` ones may hold anything, and say why."""

    paths: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    undated: list[str] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)

    @classmethod
    def load(cls, paths: list[str], decode: Callable[[str], Any]) -> "Dataset":
        """`decode` has the user's interpreter read a binary file."""
        dataset = cls([path for path in paths if files.format_of(path) in DATA_SUFFIXES and os.path.isfile(path)])
        for path in dataset.paths:
            checkpoint()
            try:
                source = _open(path, decode)
            except files.UnreadableError as error:
                dataset.unreadable[path] = str(error)
                continue
            dated = [Table(source, name, columns) for name, columns in source.tables.items() if Table.is_dated(columns)]
            dataset.tables += dated
            if not dated and (source.tables or "json" not in files.format_of(path)):
                dataset.undated.append(path)
        settle_slow_bars(dataset.tables)
        return dataset

    def write(self, changes: Changes, folder: Path) -> tuple[dict[str, str], dict[str, object]]:
        """Gives each file's name in `folder`, and what the user's interpreter has still to write there."""
        by_source: dict[str, list[Table]] = {}
        for table in changes:
            by_source.setdefault(table.source.path, []).append(table)
        names, rewrites = {}, {}
        for number, (path, tables) in enumerate(by_source.items()):
            names[path] = os.path.join(str(number), os.path.basename(path))
            (folder / str(number)).mkdir()
            left = tables[0].source.write(folder / names[path], {table.name: changes[table] for table in tables})
            if left is not None:
                rewrites[path] = left
        return names, rewrites


def _open(path: str, decode: Callable[[str], Any]) -> Source:
    suffix = files.format_of(path)
    if suffix in files.TEXT_SUFFIXES:
        return files.read_text_file(path)
    if suffix in files.BINARY_SUFFIXES and path.lower().endswith(suffix):
        return files.BinaryFile(path, decode(path))
    raise files.UnreadableError("the probe cannot alter this format")
