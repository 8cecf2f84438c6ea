"""JSON and plain documents as tables."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from holdwater.shared.running.child.jobs import Rewrite
from holdwater.shared.running.data.cells import column_of
from holdwater.shared.running.data.columns import Change, Column, differs
from holdwater.shared.tables.cells import is_written_date

MIN_ROWS = 3
MOST_NESTED = 20
DATE_IN_PATH = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_./\\]?(0[1-9]|1[0-2])[-_./\\]?(0[1-9]|[12]\d|3[01])(?!\d)")

Cell = tuple[Any, Any]  # A JSON container and a key in it.


class Document:
    """A text with one date in its path, such as a day's news: a table of one row."""

    unknown = ""

    def __init__(self, path: str, text: str, encoding: str, day: str) -> None:
        self.path, self._text, self._encoding = path, text, encoding
        self.tables = {"": [column_of("date", [day]), Column("document", "text", np.array([text], dtype=object))]}

    def write(self, copy: Path, changes: dict[str, Change]) -> list[Rewrite]:
        text = changes[""].texts.get(1, {}).get(0, self._text) if changes[""].kept.all() else ""
        copy.write_bytes(text.encode(self._encoding))
        return []


def date_in_path(path: str) -> str | None:
    found = DATE_IN_PATH.findall("/".join(Path(path).parts[-3:]))
    return "-".join(found[0]) if len(found) == 1 else None


class JsonFile:
    """JSON or JSON Lines. A table is a list of rows, a mapping of rows or of columns, or pandas' `split` layout."""

    unknown = ""

    def __init__(self, path: str, text: str, encoding: str) -> None:
        self.path, self._text, self._encoding = path, text, encoding
        self.tables = {
            name: [column_of(label, [_plain(_at(cell)) for cell in cells]) for label, cells in columns.items()]
            for name, columns, _ in _json_tables(self._parsed(), "")
        }

    def _parsed(self) -> Any:
        try:
            self._is_lines = False
            return json.loads(self._text)
        except ValueError:
            self._is_lines = True
            return [json.loads(line) for line in self._text.split("\n") if line.strip()]

    def write(self, copy: Path, changes: dict[str, Change]) -> list[Rewrite]:
        document = self._parsed()
        for name, columns, holders in list(_json_tables(document, "")):
            if (change := changes.get(name)) is None:
                continue
            every = list(columns.values())
            for at, numbers in change.numbers.items():
                for row in np.flatnonzero(differs(self.tables[name][at].values, numbers)):
                    holder, key = every[at][row]
                    number, old = float(numbers[row]), _at(every[at][row])
                    value = None if np.isnan(number) else int(number) if number % 1 == 0 else number
                    holder[key] = type(old)(value) if isinstance(old, str | bool) else value
            for at, texts in change.texts.items():
                is_nested = any(isinstance(_at(cell), list | dict) for cell in every[at])
                for place, text in texts.items():
                    holder, key = every[at][place]
                    holder[key] = json.loads(text) if is_nested and text[:1] in ("[", "{") else text
            for holder in holders if not change.kept.all() else ():
                kept = list(itertools.compress(holder.items() if isinstance(holder, dict) else holder, change.kept))
                holder.clear()
                (holder.update if isinstance(holder, dict) else holder.extend)(kept)
        text = "".join(json.dumps(each) + "\n" for each in (document if self._is_lines else [document]))
        copy.write_bytes(text.encode(self._encoding))
        return []


def _plain(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value)
    return "" if value is None else str(int(value) if isinstance(value, bool) else value)


def _at(cell: Cell) -> Any:
    holder, key = cell
    return holder.get(key) if isinstance(holder, dict) else holder[key]


def _json_tables(node: Any, name: str) -> Iterator[tuple[str, dict[str, list[Cell]], list[Any]]]:
    """Each table in a document: its name, its cells by column, and the containers that hold one item per row."""
    if not isinstance(node, list | dict) or not node:
        return
    items = list(node.values()) if isinstance(node, dict) else node
    if isinstance(node, dict) and {"columns", "data"} <= set(node) and _are_rows(node["data"]):
        columns = {str(label): [(row, at) for row in node["data"]] for at, label in enumerate(node["columns"])}
        index = node.get("index", [])
        yield name, ({"index": _own_cells(index)} if index else {}) | columns, [node["data"], index]
    elif _are_rows(items) and (isinstance(node, list) or _is_date(next(iter(node)))):
        labels = items[0] if isinstance(items[0], dict) else range(len(items[0]))
        keys = {"index": _own_cells(list(node))} if isinstance(node, dict) else {}
        yield name, keys | {str(label): [(row, label) for row in items] for label in labels}, [node]
    elif (
        isinstance(node, dict)
        and not _is_date(next(iter(node)))
        and len(lists := _equal_columns(node)) > isinstance(items[0], list)
    ):
        first = next(iter(lists.values()))
        keys = {"index": _own_cells(list(first))} if isinstance(first, dict) else {}
        yield name, keys | {label: _own_cells(each) for label, each in lists.items()}, list(lists.values())
    elif isinstance(node, dict) and len(node) >= MIN_ROWS and all(map(_is_date, node)):
        yield name, {"index": _own_cells(list(node)), name: _own_cells(node)}, [node]
    else:
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _json_tables(child, f"{name}.{key}".lstrip("."))


def _is_date(key: str) -> bool:
    return is_written_date(key) or (key.isdigit() and len(key) >= 8)


def _is_flat(node: Any) -> bool:
    return isinstance(node, list | dict) and not any(
        isinstance(each, list | dict) for each in (node.values() if isinstance(node, dict) else node)
    )


def _is_record(node: Any) -> bool:
    """A dated row, though it holds a few tags or the like."""
    values = list(node.values()) if isinstance(node, dict) else []
    nested = [each for each in values if isinstance(each, list | dict)]
    return any(isinstance(each, str) and _is_date(each) for each in values) and all(
        len(each) < MOST_NESTED for each in nested
    )


def _are_rows(items: Any) -> bool:
    if not isinstance(items, list) or len(items) < MIN_ROWS or not (_is_flat(items[0]) or _is_record(items[0])):
        return False
    return all(type(row) is type(items[0]) and (isinstance(row, dict) or len(row) == len(items[0])) for row in items)


def _equal_columns(node: dict[str, Any]) -> dict[str, Any]:
    flat = {label: each for label, each in node.items() if _is_flat(each) and len(each) >= MIN_ROWS}
    shapes = {len(each) if isinstance(each, list) else tuple(each) for each in flat.values()}
    return flat if len(shapes) == 1 else {}


def _own_cells(holder: Any) -> list[Cell]:
    return [(holder, key) for key in (holder if isinstance(holder, dict) else range(len(holder)))]
