"""Opening a trial log by what it contains. Nothing is ever written to it."""

import io
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import IO, Any

from holdwater.servers.time.trials import any_table, freqtrade, mlflow, optuna, sklearn
from holdwater.servers.time.trials.runs import ARGUMENT, RunLog
from holdwater.shared.errors import InputError
from holdwater.shared.files import confine, locate
from holdwater.shared.json_lines import BadLine, json_lines
from holdwater.shared.tables import read_json, read_table
from holdwater.shared.text import counted, one_line, quote
from holdwater.shared.work import checkpoint

SQLITE_MAGIC = b"SQLite format 3\0"
WAL_VERSION_AT = 18
SNIFFED_BYTES = 1 << 16
# An epoch lists every one of its trades.
LONGEST_EPOCH = 256 << 20


def open_logs(data: Any) -> list[RunLog]:
    """A path, a folder, several paths, or the content itself."""
    if isinstance(data, str) and data.lstrip().startswith('["'):
        data = read_json(data, ARGUMENT)
    if isinstance(data, list | tuple) and data and all(isinstance(each, str | os.PathLike) for each in data):
        return [log for each in data for log in _from_path(os.fspath(each))]
    if isinstance(data, str) and ("\n" in data.strip() or data.lstrip().startswith(("{", "["))):
        content = data.encode(errors="replace")
        return [_from_lines(io.BytesIO(content), len(content)) or _from_table(data)]
    if isinstance(data, str | os.PathLike):
        return _from_path(os.fspath(data))
    return [_from_table(data)]


def _from_path(text: str) -> list[RunLog]:
    # The tracking and storage URIs that MLflow and Optuna are given.
    text = re.sub(r"^(?:sqlite:///|file:(?://(?=/)|(?!//)))", "", text)
    name, _, part = (text, "", "") if "#" not in text or confine(text, ARGUMENT).exists() else text.rpartition("#")
    if not confine(name, ARGUMENT).exists() and "#" in name:
        return [_from_table(text)]  # Several suffixes: only tables take those.
    path = locate(name, ARGUMENT, "either")
    try:
        if path.is_dir():
            return _from_folder(path, part)
        with path.open("rb") as stream:
            header = stream.read(100)
            if header.startswith(SQLITE_MAGIC):
                return [_from_database(path, header, part)]
            stream.seek(0)
            log = _from_lines(stream, path.stat().st_size)
    except OSError as error:
        raise InputError(ARGUMENT, f"{quote(path.name)} cannot be read ({error.strerror})", "Check it.") from None
    return [_only(log, part) if log else _from_table(text)]


def _from_folder(folder: Path, part: str) -> list[RunLog]:
    log = mlflow.from_folder(folder)
    # MLflow 3 keeps its runs in this file by default, and leaves older ones in mlruns.
    if (database := folder / "mlflow.db").is_file():
        (newer,) = _from_path(str(database))
        known = {run.name for run in newer.runs}
        newer.form += " and folder" * bool(log.runs)
        newer.runs += [run for run in log.runs if run.name not in known]
        log = newer
    if log.runs:
        return [_only(log, part)]
    if (files := sorted(folder.glob("*.fthypt"))) and not part:
        return [log for file in files for log in _from_path(str(file))]
    repair = "Give an mlruns folder, a folder of .fthypt files, or the log's own file."
    raise InputError(ARGUMENT, f"the folder {quote(folder.name)} holds no runs", repair)


def _only(log: RunLog, group: str) -> RunLog:
    """The study or experiment that a `#name` suffix asks for."""
    if group:
        kept = [run for run in log.runs if run.group == group]
        if not kept:
            known = one_line(", ".join(dict.fromkeys(run.group for run in log.runs)), 200) or "none"
            raise InputError(ARGUMENT, f"it has no study or experiment {quote(group)}", f"It has: {known}.")
        if others := len(log.runs) - len(kept):
            log.notes.append(f"Left out: {counted(others, 'run')} outside {quote(group)}.")
        log.runs = kept
    return log


def _from_database(path: Path, header: bytes, part: str) -> RunLog:
    # Even a read-only connection leaves files beside a WAL database. With no log to replay, it needs none.
    is_at_rest = header[WAL_VERSION_AT : WAL_VERSION_AT + 1] == b"\2" and not Path(f"{path}-wal").exists()
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro{'&immutable=1' * is_at_rest}", uri=True)) as database:
            database.text_factory = lambda raw: raw.decode(errors="replace")
            database.execute("PRAGMA trusted_schema = OFF")
            database.execute("BEGIN")  # One snapshot, though the search may still be running.
            # Tables only: a view can be a query that never ends.
            listed = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite!_%' ESCAPE '!'"
            tables = {str(name) for (name,) in database.execute(listed)}
            if tables >= optuna.TABLES:
                return _only(optuna.from_database(database, tables), part)
            if tables >= mlflow.TABLES:
                return _only(mlflow.from_database(database, tables), part)
            return _from_own_table(database, tables, part)
    except (sqlite3.Error, UnicodeDecodeError) as error:
        cause = f"{quote(path.name)} cannot be read as a store of runs ({one_line(str(error), 120)})"
        raise InputError(ARGUMENT, cause, "Check that it is whole, or export the runs as CSV.") from None


def _from_own_table(database: sqlite3.Connection, tables: set[str], part: str) -> RunLog:
    name = part or (next(iter(tables)) if len(tables) == 1 else "")
    if name not in tables:
        repair = f"Name the table of runs, as in runs.db#results. It has: {one_line(', '.join(sorted(tables)), 200)}."
        raise InputError(ARGUMENT, "it is neither an Optuna nor an MLflow database", repair)
    escaped = name.replace('"', '""')
    cursor = database.execute(f'SELECT * FROM "{escaped}"')
    columns = [column[0] for column in cursor.description]
    return _from_table([dict(zip(columns, row, strict=True)) for row in cursor])


def _from_lines(stream: IO[bytes], size: int) -> RunLog | None:
    """A hyperopt file or a journal. Both can be far larger than a table may be, so they are streamed."""
    head = stream.read(SNIFFED_BYTES)
    if not head.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{"):
        return None
    is_journal = b'"op_code"' in head and b'"worker_id"' in head
    if not is_journal and b'"params_dict"' not in head:
        return None
    stream.seek(0)
    bad: set[int] = set()

    def records() -> Iterator[dict[str, Any]]:
        for number, record in json_lines(stream, size, LONGEST_EPOCH):
            checkpoint(stream.tell(), size, "Reading the log")
            if isinstance(record, BadLine):
                bad.add(number)
            else:
                yield record

    log = optuna.from_journal(records()) if is_journal else freqtrade.from_epochs(records())
    if bad:
        log.notes.append(f"{counted(len(bad), 'line')} could not be read, the first being line {min(bad)}.")
    return log if log.runs or is_journal else None


def _from_table(data: Any) -> RunLog:
    table = read_table(sklearn.as_rows(data), ARGUMENT, role="context")
    reader = next((each for each in (optuna, mlflow, sklearn) if each.is_table(table)), any_table)
    log: RunLog = reader.from_table(table)
    log.reading = table.reading()
    return log
