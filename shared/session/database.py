"""Opening the SQLite file: where it is, its format version, and what its failures mean."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from holdwater.shared.errors import StoreError

FORMAT_VERSION = 2
APPLICATION_ID = 0x484F4C44  # "HOLD"
LOCK_WAIT_SECONDS = 60

# MIGRATIONS[n] takes a store from format n to n + 1. Released steps never change.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE audits (
            audit_id TEXT PRIMARY KEY, project_dir TEXT NOT NULL, subject_key TEXT NOT NULL, subject TEXT NOT NULL,
            length INTEGER NOT NULL, head TEXT NOT NULL, UNIQUE (project_dir, subject_key))""",
        """CREATE TABLE events (
            audit_id TEXT NOT NULL, seq INTEGER NOT NULL, body TEXT NOT NULL, hash TEXT NOT NULL,
            PRIMARY KEY (audit_id, seq))""",
        "CREATE TABLE blobs (sha256 TEXT PRIMARY KEY, content BLOB NOT NULL)",
        "CREATE TABLE marks (mark TEXT NOT NULL, audit_id TEXT NOT NULL, PRIMARY KEY (mark, audit_id)) WITHOUT ROWID",
        f"PRAGMA application_id = {APPLICATION_ID}",
    ),
    # From here on events hold relative paths. An audit's `project_dir` is the one of its homes that was used last.
    (
        """CREATE TABLE homes (
            folder TEXT NOT NULL, subject_key TEXT NOT NULL, audit_id TEXT NOT NULL,
            PRIMARY KEY (folder, subject_key))""",
        "INSERT INTO homes SELECT project_dir, subject_key, audit_id FROM audits",
    ),
)

_CAUSES = {
    "FULL": "the disk is full. Free some space and call again",
    "IOERR": "the disk refused the operation (it may be full). Free some space and call again",
    "READONLY": "it or its folder is read-only. Allow writing, or set HOLDWATER_HOME to a writable folder",
    "CANTOPEN": "it cannot be opened. Check its folder's permissions, or set HOLDWATER_HOME to a writable folder",
    "BUSY": "another process has kept it locked. Call again when that has finished",
    "CORRUPT": "it is corrupt. Restore a backup, or move it aside to start an empty store",
    "NOTADB": "it is corrupt or not a database. Restore a backup, or move it aside to start an empty store",
}


def store_path() -> Path:
    if home := os.environ.get("HOLDWATER_HOME"):
        return Path(home).expanduser().absolute() / "audits.sqlite3"
    from platformdirs import user_data_path

    return user_data_path("holdwater", appauthor=False) / "audits.sqlite3"


@contextmanager
def transaction(*, write: bool) -> Iterator[sqlite3.Connection]:
    """One atomic read or write. Reading a store that does not exist yet sees an empty one, and creates nothing."""
    path = store_path()
    try:
        if write:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        target = path if write or (path.exists() and path.stat().st_size) else ":memory:"
        with ExitStack() as stack:
            connection = stack.enter_context(closing(_connect(target)))
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if _format_of(connection, path) < FORMAT_VERSION:
                connection.execute("ROLLBACK")
                try:
                    _migrate(connection, path)
                except sqlite3.OperationalError as error:
                    if write or not error.sqlite_errorname.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
                        raise
                    # An older store that may only be read is migrated in a copy.
                    connection.rollback()
                    stored, connection = connection, stack.enter_context(closing(_connect(":memory:")))
                    stored.backup(connection)
                    _migrate(connection, path)
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield connection
            connection.execute("COMMIT")  # Closing without this rolls back.
    except sqlite3.Error as error:
        code = [*getattr(error, "sqlite_errorname", "").split("_"), ""][1]
        raise unusable(_CAUSES.get(code, f"SQLite reports: {error}")) from error
    except OSError as error:
        raise unusable(f"{error.strerror}. Set HOLDWATER_HOME to a writable folder") from error


def _connect(target: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(target, timeout=LOCK_WAIT_SECONDS, isolation_level=None)
    # A damaged byte must fail its own audit's hash, not every read that passes by it.
    connection.text_factory = lambda raw: raw.decode(errors="replace")
    return connection


def unusable(cause: str) -> StoreError:
    return StoreError(f"The audit store {store_path()} cannot be used: {cause}. Nothing in it was changed.")


def _format_of(connection: sqlite3.Connection, path: Path) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise unusable(
            f"a newer holdwater wrote it (format {version}; this one reads up to {FORMAT_VERSION}). Upgrade holdwater"
        )
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID or version < 1:
        if connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise unusable(f"{path.name} is not a holdwater store. Move it aside, or set HOLDWATER_HOME")
        return 0
    return version


def _migrate(connection: sqlite3.Connection, path: Path) -> None:
    connection.execute("BEGIN IMMEDIATE")
    # Read again under the lock: another process may have got here first.
    for step in MIGRATIONS[_format_of(connection, path) :]:
        for statement in step:
            connection.execute(statement)
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    connection.execute("COMMIT")
