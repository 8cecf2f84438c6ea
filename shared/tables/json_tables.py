"""Parsed JSON, or Python's lists and dicts, as a table: records, columns, pandas' layouts, or one nested in a reply."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from holdwater.shared.tables import limits
from holdwater.shared.tables.cells import is_written_date
from holdwater.shared.tables.errors import NoRowsError
from holdwater.shared.tables.grid import Grid
from holdwater.shared.tables.layout import find_table
from holdwater.shared.tables.names import distinct, key, words
from holdwater.shared.tables.source import Source
from holdwater.shared.tables.table import Table
from holdwater.shared.work import checkpoint

_LONGEST_SPREAD_LIST = 16


def json_table(value: Any, source: Source, format: str, prefer: Sequence[str] = ()) -> Table:
    value = _follow_selectors(value, source)
    found = dict(_tables_in(value, ""))
    if not found:
        if isinstance(value, Mapping) and value:
            return _from_records([value], source, format)
        raise NoRowsError(
            source.argument, f"{source.label} holds no rows of data", "Give a list of records or of numbers."
        )
    paths = list(found)
    ends = {path: path.rpartition(".")[2] for path in paths}
    wanted = [path for path, end in ends.items() if {key(end), *words(end)} & set(prefer)]
    lengthy = [path for path in paths if len(found[path]) > 2 or isinstance(found[path], Mapping)]
    path = source.choose(wanted or lengthy or paths, "lists")
    table = _convert(found[path], source, format, ends[path])
    if path:
        table.notes.append(f"Read from the field {path[:80]}.")
    return table


def column_of(name: str, values: Sequence[Any]) -> pl.Series:
    """Values of one type keep it. A mixture becomes text, which is then read like a file's."""
    kinds = set(map(type, values)) - {type(None)}
    try:
        if kinds and all(issubclass(kind, float | np.floating) or kind is int for kind in kinds):
            return pl.Series(name, values, dtype=pl.Int64 if kinds == {int} else pl.Float64)
        if kinds <= {str}:
            return pl.Series(name, values, dtype=pl.String)
        if kinds == {bool}:
            return pl.Series(name, values, dtype=pl.Boolean)
    except (OverflowError, TypeError, UnicodeError):
        pass  # A huge integer or broken Unicode: as text, it is refused with its row if it is ever read.
    return pl.Series(name, [_text(value) for value in values], dtype=pl.String)


def _text(value: Any) -> str | None:
    if value is None:
        return None
    text = value.isoformat() if isinstance(value, datetime.date) else str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _follow_selectors(value: Any, source: Source) -> Any:
    """Descends along a `#dotted.path`. One that names a column of the table at hand is left for later."""
    for selector in list(source.selectors):
        inner = value
        for part in selector.split("."):
            if isinstance(inner, Mapping) and not _is_columnar(inner):
                inner = next((item for name, item in inner.items() if key(str(name)) == key(part)), None)
            else:
                inner = None
        if isinstance(inner, Mapping) or _is_list(inner):
            source.selectors.remove(selector)
            value = inner
    return value


def _is_label(name: Any) -> bool:
    """Whether a key labels a row, being a date or a number, rather than naming a field."""
    return not isinstance(name, str) or name.lstrip("-").isdecimal() or is_written_date(name)


def _is_keyed_by_row(value: Any) -> bool:
    if not isinstance(value, Mapping) or not value:
        return False
    return all(_is_label(name) for name, _ in zip(value, range(3), strict=False))


def _columns_of(value: Mapping[Any, Any]) -> dict[str, Any]:
    """The flat lists of a mapping, if they are equally long and it holds no other table."""
    lists = {str(name): item for name, item in value.items() if _is_list(item) and len(item)}
    if not lists or any(isinstance(item[0], Mapping) or _is_list(item[0]) for item in lists.values()):
        return {}
    longest = max(map(len, lists.values()))
    if longest < _longest_list(value):
        return {}
    return {name: item for name, item in lists.items() if len(item) > min(_LONGEST_SPREAD_LIST, longest // 2)}


def _longest_list(value: Any) -> int:
    if isinstance(value, Mapping):
        return len(value) if _is_keyed_by_row(value) else max(map(_longest_list, value.values()), default=0)
    return len(value) if _is_list(value) else 0


def _is_columnar(value: Mapping[Any, Any]) -> bool:
    return bool(_columns_of(value)) or (bool(value) and all(map(_is_keyed_by_row, value.values())))


def _is_split(value: Mapping[Any, Any]) -> bool:
    return _is_list(value.get("data")) and (_is_list(value.get("columns")) or _is_list(value.get("index")))


def _tables_in(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if _is_list(value):
        if len(value):
            yield path, value
    elif isinstance(value, Mapping):
        if _is_split(value) or _is_keyed_by_row(value) or _is_columnar(value):
            yield path, value
        elif "schema" in value and _is_list(value.get("data")):
            yield from _tables_in(value["data"], path)
        else:
            for name, item in value.items():
                yield from _tables_in(item, f"{path}.{name}" if path else str(name))


def _convert(value: Any, source: Source, format: str, name: str) -> Table:
    if not isinstance(value, Mapping):
        return _from_list(value, source, format, name)
    columns: dict[str, Any]
    if _is_split(value):
        rows = [row if _is_list(row) else [row] for row in value["data"]]
        names = distinct([str(each) for each in value.get("columns") or [value.get("name") or "value"]])
        if any(len(row) != len(names) for row in rows):
            raise source.error("its rows are not as long as its list of columns", "Export it again.")
        columns = {"index": value["index"]} if _is_list(value.get("index")) else {}
        columns |= {each: [row[n] for row in rows] for n, each in enumerate(names)}
    elif lists := _columns_of(value):
        columns = lists
    elif all(map(_is_keyed_by_row, value.values())):
        labels = list(dict.fromkeys(label for item in value.values() for label in item))
        columns = {"index": labels} | {str(each): [item.get(n) for n in labels] for each, item in value.items()}
    elif all(isinstance(item, Mapping) for item in value.values()):
        return _from_records([{"index": label, **item} for label, item in value.items()], source, format)
    else:
        columns = {"index": list(value), name or "value": list(value.values())}
    return _from_columns(columns, source, format)


def _from_list(items: Any, source: Source, format: str, name: str) -> Table:
    first = next((item for item in items if item is not None), None)
    if isinstance(first, Mapping):
        return _from_records(items, source, format)
    if not _is_list(first):
        return _from_columns({name or "value": items}, source, format)
    rows = [list(map(_text, row)) if _is_list(row) else [_text(row)] for row in items]
    table = find_table(Grid.of_rows(rows, source.argument), source, format)
    table.row_word = "item"
    return table


def _from_records(records: Sequence[Any], source: Source, format: str) -> Table:
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict | Mapping):
            raise source.error(f"item {number} is not an object like the others", "Make every item a record.")
    columns: dict[str, Any] = {}
    _flatten(records, "", columns, source)
    if not columns:
        raise source.error("its records have no fields", "Check that the export finished.")
    return _from_columns(columns, source, format)


def _flatten(records: Sequence[Mapping[Any, Any]], prefix: str, columns: dict[str, Any], source: Source) -> None:
    """Nested objects, and short lists, become columns with dotted names."""
    names = dict.fromkeys(name for record in records for name in record)
    limits.check_shape(source.argument, len(records), len(columns) + len(names))
    for name in names:
        checkpoint()
        values = [record.get(name) for record in records]
        kinds = set(map(type, values))
        if kinds & {dict, list}:
            _flatten(list(map(_fields, values)), f"{prefix}{name}.", columns, source)
            if kinds <= {dict, list, type(None)}:
                continue
        columns[f"{prefix}{name}"] = values


def _fields(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, list):
        return dict(enumerate(value[:_LONGEST_SPREAD_LIST]))
    return value if isinstance(value, dict) else {}


def _from_columns(columns: dict[str, Any], source: Source, format: str) -> Table:
    lengths = {name: len(values) for name, values in columns.items()}
    shortest, longest = min(lengths, key=lengths.__getitem__), max(lengths, key=lengths.__getitem__)
    if lengths[shortest] != lengths[longest]:
        cause = f"{shortest[:40]} has {lengths[shortest]:,} values but {longest[:40]} has {lengths[longest]:,}"
        raise source.error(cause, "Give lists of one length.")
    if not lengths[longest]:
        raise NoRowsError(source.argument, f"{source.label} holds no rows of data", "Check that the export finished.")
    limits.check_shape(source.argument, lengths[longest], len(columns))
    names = distinct([(_text(name) or "").strip() for name in columns])
    frame = pl.DataFrame([column_of(name, list(values)) for name, values in zip(names, columns.values(), strict=True)])
    return Table.of(source, format, frame, "item")
