"""Reads a data file into columns, and writes a copy in which only the changed cells differ."""

import bz2
import csv
import gzip
import io
import itertools
import json
import lzma
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from holdwater.shared.running.data.columns import (
    LOOKS_DATED,
    Change,
    Column,
    Floats,
    Source,
    column_of,
    differs,
    with_dates,
)

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".psv", ".json", ".jsonl", ".ndjson")
BINARY_SUFFIXES = (
    ".parquet",
    ".pq",
    ".feather",
    ".arrow",
    ".ipc",
    ".pkl",
    ".pickle",
    ".xlsx",
    ".db",
    ".sqlite",
    ".sqlite3",
)
UNSUPPORTED_SUFFIXES = (
    ".npy",
    ".npz",
    ".h5",
    ".hdf",
    ".hdf5",
    ".xls",
    ".zip",
    ".duckdb",
    ".nc",
    ".orc",
    ".joblib",
    ".zst",
)
COMPRESSORS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
MAX_TEXT_BYTES = 400_000_000
MIN_ROWS = 3


class UnreadableError(Exception):
    """The file's layout is not one that can be changed faithfully."""


def format_of(path: str) -> str:
    """The suffix that says what a file holds, under any compression."""
    suffixes = [each.lower() for each in Path(path).suffixes] or [""]
    return suffixes[-2] if suffixes[-1] in COMPRESSORS and len(suffixes) > 1 else suffixes[-1]


def read_text_file(path: str) -> Source:
    compressor = COMPRESSORS.get(Path(path).suffix.lower())
    try:
        with compressor.open(path) if compressor else open(path, "rb") as stream:
            content = stream.read(MAX_TEXT_BYTES + 1)
        if len(content) > MAX_TEXT_BYTES:
            raise UnreadableError(f"it is over {MAX_TEXT_BYTES // 10**6} MB")
        text = content.decode("utf-8", "surrogateescape")
        return JsonFile(path, text) if "json" in format_of(path) else DelimitedFile(path, text)
    except (OSError, EOFError, ValueError, RecursionError, csv.Error, lzma.LZMAError) as error:
        raise UnreadableError(str(error)) from error


def _write_text(copy: Path, text: str) -> None:
    content = text.encode("utf-8", "surrogateescape")
    compressor = COMPRESSORS.get(copy.suffix.lower())
    copy.write_bytes(
        compressor.compress(content, 1)
        if compressor in (gzip, bz2)
        else lzma.compress(content)
        if compressor
        else content
    )


def _spelled(numbers: Floats, is_whole: bool) -> list[str]:
    """Fifteen digits keep an altered price from ever equalling a real one."""
    text = (("%.0f\0" if is_whole else "%.15g\0") * len(numbers)) % tuple(numbers.tolist())
    return text.replace("nan", "").split("\0")[:-1]


class DelimitedFile:
    """CSV and its kin. Headers of any height, preambles and footers are left exactly as they are."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self._mark = "\ufeff" if text.startswith("\ufeff") else ""
        self._ending = "\r\n" if "\r\n" in text[:100_000] else "\n"
        self._lines = np.array(text.removeprefix("\ufeff").split(self._ending), dtype=object)
        sample = "\n".join(self._lines[len(self._lines) // 2 :][:50])
        rows_in_sample = sample.count("\n") or 1
        self._separator = next((each for each in ";\t|," if sample.count(each) >= rows_in_sample), " ")
        self._quoted = '"' in text
        rows = [self._split(line) for line in self._lines]
        width = Counter(len(row) for row in rows if len(row) > 1).most_common(1)
        full = [at for at, row in enumerate(rows) if width and len(row) == width[0][0]]
        if len(full) < MIN_ROWS:
            self.tables: dict[str, list[Column]] = {}
            return
        is_value = [
            bool(LOOKS_DATED.match(cell)) or cell.strip('"')[-1:].isdigit() for cell in rows[full[len(full) // 2]]
        ]
        witness = is_value.index(True) if any(is_value) else 0
        body = list(itertools.dropwhile(lambda at: not _is_value(rows[at][witness]), full))
        headers = [rows[at] for at in full[: len(full) - len(body)][:4]]
        body = [at for at in body if rows[at][witness] != (headers[0][witness] if headers else None)]
        self._body = np.array(body, dtype=np.int64)
        self._cells = [np.array(each, dtype=object) for each in zip(*(rows[at] for at in body), strict=True)]
        self._comma = self._separator == ";" and "," in sample
        names = [" ".join(filter(None, (row[at].strip('" ') for row in headers))) for at in range(len(self._cells))]
        bare = [[cell.strip('"') for cell in each] if self._quoted else each.tolist() for each in self._cells]
        self.tables = (
            {"": [column_of(name, each, self._comma) for name, each in zip(names, bare, strict=True)]} if body else {}
        )

    def _split(self, line: str) -> list[str]:
        """Cells with their quotes, so that joining them gives the line back."""
        parts = line.split() if self._separator == " " else line.split(self._separator)
        if not self._quoted or '"' not in line:
            return parts
        cells: list[str] = []
        for part in parts:
            if cells and cells[-1].count('"') % 2:
                cells[-1] += self._separator + part
            else:
                cells.append(part)
        return cells

    def write(self, copy: Path, changes: dict[str, Change]) -> None:
        change, columns = changes[""], self.tables[""]
        changed = {at: differs(columns[at].values, numbers) for at, numbers in change.numbers.items()}
        touched = np.zeros(len(self._body), dtype=bool)
        for mask in changed.values():
            touched |= mask
        touched[[row for row, _ in change.texts]] = True
        rows = np.flatnonzero(touched & change.kept)
        cells = [each[rows] for each in self._cells]
        for at, mask in changed.items():
            numbers = change.numbers[at][rows][mask[rows]]
            spelled = _spelled(numbers, columns[at].kind == "int" and bool(np.all(np.nan_to_num(numbers) % 1 == 0)))
            cells[at][mask[rows]] = [each.replace(".", ",") for each in spelled] if self._comma else spelled
        for (row, at), text in change.texts.items():
            cells[at][rows == row] = text
        lines = self._lines.copy()
        lines[self._body[rows]] = list(map(self._separator.join, zip(*(each.tolist() for each in cells), strict=True)))
        _write_text(copy, self._mark + self._ending.join(np.delete(lines, self._body[~change.kept]).tolist()))

    def spelling(self, row: int, column: int) -> str:
        return str(self._cells[column][row])


def _is_value(cell: str) -> bool:
    bare = cell.strip('" ')
    return bool(LOOKS_DATED.match(bare)) or bare.lstrip("-+.")[:1].isdigit()


Cell = tuple[Any, Any]  # A JSON container and a key in it.


class JsonFile:
    """JSON or JSON Lines. A table is a list of rows, a mapping of rows or of columns, or pandas' `split` layout."""

    def __init__(self, path: str, text: str) -> None:
        self.path, self._text = path, text.removeprefix("\ufeff")
        self.tables = {
            name: [column_of(label, [_at(cell) for cell in cells]) for label, cells in columns.items()]
            for name, columns, _ in _json_tables(self._parsed(), "")
        }

    def _parsed(self) -> Any:
        try:
            self._is_lines = False
            return json.loads(self._text)
        except ValueError:
            self._is_lines = True
            return [json.loads(line) for line in io.StringIO(self._text) if line.strip()]

    def write(self, copy: Path, changes: dict[str, Change]) -> None:
        document = self._parsed()
        for name, columns, holders in list(_json_tables(document, "")):
            if (change := changes.get(name)) is None:
                continue
            every = list(columns.values())
            for at, numbers in change.numbers.items():
                for row in np.flatnonzero(differs(self.tables[name][at].values, numbers)):
                    holder, key = every[at][row]
                    number = float(numbers[row])
                    value = None if np.isnan(number) else int(number) if number % 1 == 0 else number
                    holder[key] = str(value) if isinstance(holder[key], str) else value
            for holder in holders if not change.kept.all() else ():
                kept = list(itertools.compress(holder.items() if isinstance(holder, dict) else holder, change.kept))
                holder.clear()
                (holder.update if isinstance(holder, dict) else holder.extend)(kept)
        _write_text(copy, "".join(json.dumps(each) + "\n" for each in (document if self._is_lines else [document])))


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
    elif isinstance(node, dict) and len(node) >= MIN_ROWS and _is_date(next(iter(node))) and _is_flat(node):
        yield name, {"index": _own_cells(list(node)), name: _own_cells(node)}, [node]
    elif isinstance(node, dict) and len(lists := _equal_columns(node)) > isinstance(items[0], list):
        first = next(iter(lists.values()))
        keys = {"index": _own_cells(list(first))} if isinstance(first, dict) else {}
        yield name, keys | {label: _own_cells(each) for label, each in lists.items()}, list(lists.values())
    else:
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _json_tables(child, f"{name}.{key}".lstrip("."))


def _is_date(key: str) -> bool:
    return bool(LOOKS_DATED.match(key)) or (key.isdigit() and len(key) >= 8)


def _is_flat(node: Any) -> bool:
    return isinstance(node, list | dict) and not any(
        isinstance(each, list | dict) for each in (node.values() if isinstance(node, dict) else node)
    )


def _are_rows(items: Any) -> bool:
    if not isinstance(items, list) or len(items) < MIN_ROWS or not _is_flat(items[0]):
        return False
    return all(type(row) is type(items[0]) and (isinstance(row, dict) or len(row) == len(items[0])) for row in items)


def _equal_columns(node: dict[str, Any]) -> dict[str, Any]:
    flat = {label: each for label, each in node.items() if _is_flat(each) and len(each) >= MIN_ROWS}
    shapes = {len(each) if isinstance(each, list) else tuple(each) for each in flat.values()}
    return flat if len(shapes) == 1 else {}


def _own_cells(holder: Any) -> list[Cell]:
    return [(holder, key) for key in (holder if isinstance(holder, dict) else range(len(holder)))]


class BinaryFile:
    """Parquet, Feather, pickle, Excel or SQLite, read and rewritten by the project's own libraries."""

    def __init__(self, path: str, tables: dict[str, dict[str, tuple[Any, Any]]]) -> None:
        self.path = path
        self.tables = {
            name: [with_dates(Column(label, kind, _decoded(kind, raw))) for label, (kind, raw) in columns.items()]
            for name, columns in tables.items()
        }

    def write(self, copy: Path, changes: dict[str, Change]) -> object:
        return {
            name: (
                {self.tables[name][at].name: each.tobytes() for at, each in change.numbers.items()},
                change.kept.tobytes(),
            )
            for name, change in changes.items()
        }


def _decoded(kind: str, raw: Any) -> Any:
    return np.array(raw, dtype=object) if kind == "text" else np.frombuffer(raw, np.int64 if kind == "time" else float)
