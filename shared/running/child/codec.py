"""Reads and rewrites binary data files with the project's own libraries, so that types and metadata survive.

A file holds named tables. A column is sent as ("time", int64 bytes), ("float" or "int", float64 bytes) or
("text", list of str).
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import pickle
import shutil
from array import array
from typing import Any

from . import values

Columns = dict[str, tuple[str, Any]]
Changes = dict[str, tuple[dict[str, bytes], bytes]]
ARROW_FILES = (".parquet", ".pq", ".feather", ".arrow", ".ipc")
DATABASES = (".db", ".sqlite", ".sqlite3")


def read(path: str) -> dict[str, Columns]:
    if _by_polars(path):
        return {"": {each.name: _polars_column(each) for each in _polars_frame(path)}}
    return {name: _pandas_columns(frame) for name, frame in _frames(path).items()}


def write(path: str, copy: str, changes: Changes) -> None:
    """`changes` gives, for each table, its new numeric columns and one byte per row: 1 to keep it."""
    suffix = os.path.splitext(path)[1].lower()
    if _by_polars(path):
        polars, (columns, kept) = importlib.import_module("polars"), changes[""]
        frame = _polars_frame(path)
        new = [
            polars.Series(name, list(array("d", raw))).fill_nan(None).cast(frame.schema[name])
            for name, raw in columns.items()
        ]
        frame = frame.with_columns(new).filter(polars.Series([bool(each) for each in kept]))
        (frame.write_parquet if suffix in ARROW_FILES[:2] else frame.write_ipc)(copy)
    elif suffix in ARROW_FILES:
        _write_arrow(path, copy, *changes[""])
    else:
        frames = {
            name: _changed(frame, *changes[name]) if name in changes else frame for name, frame in _frames(path).items()
        }
        _write_frames(path, copy, frames, list(changes))


def _by_polars(path: str) -> bool:
    has_arrow = all(importlib.util.find_spec(name) for name in ("pyarrow", "pandas"))
    return path.lower().endswith(ARROW_FILES) and not has_arrow


def _polars_frame(path: str) -> Any:
    polars = importlib.import_module("polars")
    return (polars.read_parquet if path.lower().endswith(ARROW_FILES[:2]) else polars.read_ipc)(path)


def _polars_column(series: Any) -> tuple[str, Any]:
    polars = importlib.import_module("polars")
    if series.dtype in (polars.Date, polars.Datetime):
        stamps = series.cast(polars.Datetime("ns")).to_physical().fill_null(values.NO_DATE)
        return "time", array("q", stamps.to_list()).tobytes()
    if series.dtype.is_numeric():
        return "int" if series.dtype.is_integer() else "float", values.polars_bytes(series)
    return "text", [str(each) for each in series]


def _arrow_table(path: str) -> Any:
    return importlib.import_module(_arrow_module(path)).read_table(path)


def _arrow_module(path: str) -> str:
    return "pyarrow.parquet" if path.lower().endswith(ARROW_FILES[:2]) else "pyarrow.feather"


def _write_arrow(path: str, copy: str, columns: dict[str, bytes], kept: bytes) -> None:
    arrow, numpy, table = importlib.import_module("pyarrow"), importlib.import_module("numpy"), _arrow_table(path)
    for name, raw in columns.items():
        at = table.schema.get_field_index(name)
        new = arrow.array(numpy.frombuffer(raw), from_pandas=True).cast(table.field(at).type, safe=False)
        table = table.set_column(at, table.field(at), new)
    module = importlib.import_module(_arrow_module(path))
    table = table.filter(arrow.array(numpy.frombuffer(kept, bool)))
    (getattr(module, "write_table", None) or module.write_feather)(table, copy)


def _frames(path: str) -> dict[str, Any]:
    pandas, suffix = importlib.import_module("pandas"), os.path.splitext(path)[1].lower()
    if suffix in ARROW_FILES:
        return {"": _arrow_table(path).to_pandas(ignore_metadata=True)}
    if suffix == ".xlsx":
        return dict(pandas.read_excel(path, sheet_name=None))
    if suffix in DATABASES:
        database = importlib.import_module("sqlite3").connect(path)
        names = [name for (name,) in database.execute("select name from sqlite_master where type = 'table'")]
        return {name: pandas.read_sql(f"select * from {_quoted(name)}", database) for name in names}
    stored = pandas.read_pickle(path)
    frames = stored if isinstance(stored, dict) else {"": stored}
    return {name: each for name, each in frames.items() if isinstance(name, str) and values.library(each) == "pandas"}


def _write_frames(path: str, copy: str, frames: dict[str, Any], changed: list[str]) -> None:
    pandas, suffix = importlib.import_module("pandas"), os.path.splitext(path)[1].lower()
    if suffix == ".xlsx":
        with pandas.ExcelWriter(copy) as book:
            for name, frame in frames.items():
                frame.to_excel(book, sheet_name=name, index=False)
    elif suffix in DATABASES:
        shutil.copyfile(path, copy)
        with importlib.import_module("sqlite3").connect(copy) as database:
            for name in changed:
                database.execute(f"delete from {_quoted(name)}")
                frames[name].to_sql(name, database, if_exists="append", index=False)
    else:
        with open(copy, "wb") as stream:
            pickle.dump(frames[""] if "" in frames else {**pandas.read_pickle(path), **frames}, stream)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _pandas_columns(frame: Any) -> Columns:
    frame = frame.to_frame() if frame.ndim == 1 else frame
    levels = [] if type(frame.index).__name__ == "RangeIndex" else range(frame.index.nlevels)
    found: Columns = {}
    for name, column in [*((f"index {at}", frame.index.get_level_values(at)) for at in levels), *frame.items()]:
        if column.dtype.kind in "fiu":
            numbers = values.numpy().asarray(column.astype(float))
            found[str(name)] = "float" if column.dtype.kind == "f" else "int", numbers.tobytes()
        elif (dates := values.stamps(column)) is not None:
            found[str(name)] = "time", dates.tobytes()
        else:
            found[str(name)] = "text", [str(each) for each in column]
    return found


def _changed(frame: Any, columns: dict[str, bytes], kept: bytes) -> Any:
    numpy = values.numpy()
    table = frame.to_frame() if frame.ndim == 1 else frame.copy()
    for name in [name for name in table.columns if str(name) in columns]:
        table[name] = numpy.frombuffer(columns[str(name)]).astype(table[name].dtype)
    table = table[numpy.frombuffer(kept, bool)]
    return table.iloc[:, 0].rename(frame.name) if frame.ndim == 1 else table
