"""Reads and rewrites binary data files with the project's own libraries, so that types and metadata survive.

A file holds named tables. A column is sent as (name, "time", int64 bytes), (name, "float" or "int", float64 bytes) or
(name, "text", list of str). Each format opens as a dictionary of tables, and is saved from one.
"""

from __future__ import annotations

import bz2
import datetime
import gzip
import importlib.util
import lzma
import os
import shutil
import zipfile
from collections.abc import Callable
from importlib import import_module
from typing import Any

from . import editing
from .jobs import Rewrite
from .record import Tables

# By how a file begins.
COMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
Frames = dict[str, Any]
# Saves a copy of the file in which these tables are replaced.
Saver = Callable[[str, Frames], None]


def is_binary(head: bytes) -> bool:
    """By a file's first 16 bytes."""
    return head.startswith(
        (b"PAR1", b"ARROW1", b"FEA1", b"PK\3", b"SQLite format", b"\x89HDF", b"\x93NUMPY", b"\x80")
    ) or (head[8:12] == b"DUCK")


def read(path: str) -> Tables:
    frames, _ = _open(path)
    tables = {name: editing.columns(each) for name, each in frames.items() if editing.is_table(each)}
    others = [type(each).__name__ for each in frames.values() if not editing.is_table(each)]
    return Tables(tables, others[0] if others else "")


def write(rewrite: Rewrite) -> None:
    if rewrite.members:
        _repack(rewrite)
    else:
        frames, save = _open(rewrite.source)
        save(rewrite.copy, {name: editing.edited(frames[name], edit) for name, edit in rewrite.edits.items()})


def _head(path: str) -> bytes:
    with open(path, "rb") as stream:
        return stream.read(16)


def _repack(rewrite: Rewrite) -> None:
    head = _head(rewrite.source)
    if compressor := next((each for mark, each in COMPRESSORS.items() if head.startswith(mark)), None):
        fastest = {"preset": 0} if compressor is lzma else {"compresslevel": 1}
        with open(rewrite.members[""], "rb") as plain, compressor.open(rewrite.copy, "wb", **fastest) as packed:
            shutil.copyfileobj(plain, packed)
        return
    with zipfile.ZipFile(rewrite.source) as old, zipfile.ZipFile(rewrite.copy, "w") as new:
        for name in old.namelist():
            if name in rewrite.members:
                new.write(rewrite.members[name], name)
            else:
                new.writestr(name, old.read(name))


def _open(path: str) -> tuple[Frames, Saver]:
    head = _head(path)
    if head.startswith((b"PAR1", b"ARROW1", b"FEA1")):
        return _arrow(path, is_parquet=head.startswith(b"PAR1"))
    if head.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            return _workbook(path) if "[Content_Types].xml" in archive.namelist() else _arrays(path)
    formats = {b"SQLite": _sqlite, b"DUCK": _duckdb, b"\x89HDF": _hdf, b"\x93NUMPY": _arrays}
    return next((each for mark, each in formats.items() if mark in head), _pickle)(path)


def _has(library: str) -> bool:
    return importlib.util.find_spec(library) is not None


def _arrow(path: str, is_parquet: bool) -> tuple[Frames, Saver]:
    if _has("pyarrow") and _has("pandas"):
        module = import_module("pyarrow.parquet" if is_parquet else "pyarrow.feather")
        table = module.ParquetFile(path).read() if is_parquet else module.read_table(path)
        write = module.write_table if is_parquet else module.write_feather
        return {"": table}, lambda copy, frames: write(frames[""], copy)
    if _has("polars"):
        kind = "parquet" if is_parquet else "ipc"
        frame = getattr(import_module("polars"), f"read_{kind}")(path)
        return {"": frame}, lambda copy, frames: getattr(frames[""], f"write_{kind}")(copy)
    return {"": import_module("pandas").read_parquet(path)}, lambda copy, frames: frames[""].to_parquet(copy)


def _workbook(path: str) -> tuple[Frames, Saver]:
    openpyxl = import_module("openpyxl")
    with open(path, "rb") as stream:
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        sheets = {sheet.title: editing.Rows.of_sheet(list(sheet.values)) for sheet in book.worksheets}

    def save(copy: str, frames: Frames) -> None:
        book = openpyxl.Workbook(write_only=True)
        for name, each in {**sheets, **frames}.items():
            sheet = book.create_sheet(name)
            for row in (*each.above, *each.rows):
                sheet.append(row)
        book.save(copy)

    return sheets, save


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _sqlite(path: str) -> tuple[Frames, Saver]:
    sqlite3 = import_module("sqlite3")
    database, tables = sqlite3.connect(path), {}
    for (name,) in database.execute("select name from sqlite_master where type = 'table'").fetchall():
        cursor = database.execute(f"select * from {_quoted(name)}")
        tables[name] = editing.Rows([each[0] for each in cursor.description], cursor.fetchall())

    def save(copy: str, frames: Frames) -> None:
        new = sqlite3.connect(copy)
        database.backup(new)
        for name, table in frames.items():
            new.execute(f"delete from {_quoted(name)}")
            new.executemany(f"insert into {_quoted(name)} values ({','.join('?' * len(table.names))})", table.rows)
        new.commit()
        new.close()

    return tables, save


def _duckdb(path: str) -> tuple[Frames, Saver]:
    duckdb = import_module("duckdb")
    with duckdb.connect(path) as database:  # In the private copy, where closing folds the log into the file.
        listed = database.execute("select schema_name, table_name from duckdb_tables()").fetchall()
        names = {table if schema == "main" else f"{schema}.{table}": (schema, table) for schema, table in listed}
        quoted = {name: ".".join(map(_quoted, parts)) for name, parts in names.items()}
        tables = {name: database.execute(f"from {quoted[name]}").df() for name in names}

    def save(copy: str, frames: Frames) -> None:
        shutil.copyfile(path, copy)
        with duckdb.connect(copy) as new:
            for name, frame in frames.items():
                new.register("altered", frame)
                new.execute(f"delete from {quoted[name]}").execute(f"insert into {quoted[name]} from altered")

    return tables, save


def _hdf(path: str) -> tuple[Frames, Saver]:
    if _has("tables"):
        pandas = import_module("pandas")
        with pandas.HDFStore(path, "r") as store:
            frames = {key.lstrip("/"): store[key] for key in store}
            storers = {key: store.get_storer(key) for key in frames}
            queried = {key: list(each.data_columns or ()) for key, each in storers.items() if each.is_table}

        def save_frames(copy: str, changed: Frames) -> None:
            with pandas.HDFStore(copy, "w") as new:
                for key, frame in {**frames, **changed}.items():
                    new.put(key, frame, format="table" if key in queried else "fixed", data_columns=queried.get(key))

        if frames:
            return frames, save_frames
    h5py, arrays = import_module("h5py"), {}
    with h5py.File(path, "r") as file:
        file.visititems(lambda name, item: arrays.update({name: item[()]} if isinstance(item, h5py.Dataset) else {}))

    def save(copy: str, changed: Frames) -> None:
        shutil.copyfile(path, copy)
        with h5py.File(copy, "r+") as new:
            for name, array in editing.Arrays.flattened(changed).items():
                attributes = dict(new.pop(name).attrs)
                new.create_dataset(name, data=array).attrs.update(attributes)

    return editing.Arrays.grouped(arrays), save


def _arrays(path: str) -> tuple[Frames, Saver]:
    numpy = import_module("numpy")
    stored = numpy.load(path, allow_pickle=True)  # The script itself has loaded this file.
    arrays = dict(stored) if hasattr(stored, "files") else {"": stored}

    def save(copy: str, changed: Frames) -> None:
        new = {**arrays, **editing.Arrays.flattened(changed)}
        with open(copy, "wb") as stream:
            numpy.save(stream, new[""]) if "" in new else numpy.savez(stream, **new)

    return editing.Arrays.grouped(arrays), save


def _pickle(path: str) -> tuple[Frames, Saver]:
    with open(path, "rb") as stream:
        is_joblib = b"joblib.numpy_pickle" in stream.read(1 << 20) or os.path.splitext(path)[1] == ".joblib"
        stream.seek(0)
        library = import_module("joblib" if is_joblib else "pickle")
        is_pandas = _has("pandas") and not is_joblib
        whole = {"": import_module("pandas").read_pickle(stream) if is_pandas else library.load(stream)}
    holders: dict[str, tuple[Any, Any]] = {}

    def gather(holder: Any, key: Any, name: str) -> None:
        value = holder[key]
        if isinstance(value, (dict, list, tuple)) and not editing.is_table(value):
            value = holder[key] = list(value) if type(value) is tuple else value
            for inner in value if isinstance(value, dict) else range(len(value)):
                gather(value, inner, f"{name}.{inner}".lstrip("."))
        elif not isinstance(value, (str, int, float, datetime.date, type(None))):
            holders[name] = holder, key

    def save(copy: str, changed: Frames) -> None:
        for name, frame in changed.items():
            holders[name][0][holders[name][1]] = frame
        with open(copy, "wb") as stream:
            library.dump(whole[""], stream)

    gather(whole, "", "")
    return {name: holder[key] for name, (holder, key) in holders.items()}, save
