"""Every watched run of a backtest, and every seal, in order. It needs no audit: an audit takes up its project's part.

Only the standard library is imported, since a user's own command waits for this.
"""

from __future__ import annotations

import json
import os
import sqlite3
import statistics
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from holdwater.shared.errors import StoreError
from holdwater.shared.session.database import LOCK_WAIT_SECONDS, store_path

Door = Literal["run", "run_backtest", "open_holdout", "hook"]
# Returns by ISO date, oldest first.
Daily = dict[str, float]
# A source adjusts its prices anew at each download. Returns that move by less, in deviations, are the same.
SAME_RETURNS = 0.001

SCHEMA = """CREATE TABLE IF NOT EXISTS journal (
    id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, place TEXT NOT NULL, body TEXT NOT NULL, returns BLOB)"""


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass(kw_only=True)
class Attempt:
    """One run. It is stored: add fields with defaults. Identical runs share a `version`, the first one's id."""

    door: Door
    script: str
    cwd: str
    args: list[str] = field(default_factory=list)
    python: str | None = None
    module: str | None = None
    # The audit that it was run for, whose folder need not hold the script.
    audit_id: str | None = None
    # The variable that holds the returns, if the caller named one.
    variable: str | None = None
    # A stamp for each file of code, settings or data, and under "$NAME" for each environment variable that was read.
    inputs: dict[str, str] = field(default_factory=dict)
    downloads: list[str] = field(default_factory=list)
    # `started` is final for a run that was killed together with holdwater.
    outcome: Literal["started", "finished", "failed", "unknown"] = "started"
    # The date from which rows were hidden in every input. None if any could be seen.
    sealed_at: str | None = None
    # The last date that it saw: None if that is not known, and empty if it read no dated rows.
    saw_until: str | None = None
    at: str = field(default_factory=_now)
    id: int = 0
    version: int = 0


@dataclass(kw_only=True)
class Seal:
    """Hides the rows from `start` on in runs of the scripts under `folder`. Without a `start` it lifts the last one."""

    folder: str
    start: str | None
    at: str = field(default_factory=_now)
    id: int = 0
    # It came with an audit, whose log has it already.
    is_carried: bool = False


def path() -> Path:
    return store_path().with_name("searches.sqlite3")


def write(attempt: Attempt, returns: Daily | None = None) -> Attempt:
    """Add it, or bring it up to date. Call this before the run too, so that nothing can lose it."""
    with _transaction() as connection:
        if not attempt.id:
            added = connection.execute("INSERT INTO journal VALUES (NULL, 'run', ?, '', NULL)", (attempt.script,))
            attempt.id = added.lastrowid or 0
        query = "SELECT body, returns FROM journal WHERE kind = 'run' AND place = ? AND id < ? ORDER BY id"
        earlier = [
            (Attempt(**json.loads(body)), raw) for body, raw in connection.execute(query, (attempt.script, attempt.id))
        ]
        alike = [(each, raw) for each, raw in earlier if _has_the_same_inputs(each, attempt)]
        # Two doors may find different series in one run, gross and net say, so only a door's own are compared.
        other = {each.version for each, raw in alike if each.door == attempt.door and _differ(_unpack(raw), returns)}
        other |= {each.version for each, _ in earlier if not _has_the_same_inputs(each, attempt)}
        attempt.version = next((each.version for each, _ in alike if each.version not in other), attempt.id)
        packed = zlib.compress(json.dumps(returns).encode(), 1) if returns else None
        row = attempt.script, json.dumps(asdict(attempt)), packed, attempt.id
        connection.execute("UPDATE journal SET place = ?, body = ?, returns = ? WHERE id = ?", row)
    return attempt


def withdraw(attempt: Attempt) -> None:
    """For a run that never started, or saw no real data."""
    with _transaction() as connection:
        connection.execute("DELETE FROM journal WHERE id = ?", (attempt.id,))


def seal(folder: str, start: str | None) -> None:
    _add(Seal(folder=folder, start=start))


def carry(folder: str, made: Seal) -> None:
    """A seal from another copy of the project, unless this folder has it or a later one."""
    if not any(each.at > made.at or (each.at, each.start) == (made.at, made.start) for each in seals(folder)):
        _add(Seal(folder=folder, start=made.start, at=made.at, is_carried=True))


def _add(made: Seal) -> None:
    with _transaction() as connection:
        row = (made.folder, json.dumps(asdict(made)))
        connection.execute("INSERT INTO journal VALUES (NULL, 'seal', ?, ?, NULL)", row)


def attempts(folder: str, audit_id: str | None = None) -> list[Attempt]:
    """The runs of the scripts under `folder`, and those made for this audit, oldest first."""
    query = """SELECT body FROM journal WHERE kind = 'run'
        AND (substr(place, 1, length(?1)) = ?1 OR json_extract(body, '$.audit_id') = ?2) ORDER BY id"""
    return [Attempt(**json.loads(body)) for (body,) in _rows(query, os.path.join(folder, ""), audit_id)]


def lost_scripts() -> dict[str, set[str]]:
    """Those that were run and are no longer there, each with the stamps of its versions."""
    found: dict[str, set[str]] = {}
    for (place,) in _rows("SELECT DISTINCT place FROM journal WHERE kind = 'run'"):
        if not os.path.exists(place):
            runs = _rows("SELECT body FROM journal WHERE kind = 'run' AND place = ?", place)
            found[place] = {json.loads(body)["inputs"].get(place, "") for (body,) in runs}
    return found


def move(former: str, folder: str) -> None:
    """The runs and seals of a project that is now in `folder`."""
    from holdwater.shared.session import places

    query = "SELECT id, place, body FROM journal WHERE substr(place || ?1, 1, length(?2)) = ?2"
    with _transaction() as connection:
        for number, place, body in connection.execute(query, (os.sep, os.path.join(former, ""))).fetchall():
            moved = places.absolute(json.dumps(json.loads(body), ensure_ascii=False), folder, former)
            row = folder + place.removeprefix(former), json.dumps(json.loads(moved)), number
            connection.execute("UPDATE journal SET place = ?, body = ? WHERE id = ?", row)


def seals(place: str) -> list[Seal]:
    """Those that cover a file or folder, oldest first."""
    rows = _rows("SELECT id, body FROM journal WHERE kind = ? ORDER BY id", "seal")
    found = [Seal(**json.loads(body) | {"id": number}) for number, body in rows]
    return [each for each in found if Path(place).is_relative_to(each.folder)]


def sealed_from(*places: str) -> str | None:
    """The earliest date that any seal in force over these places hides."""
    latest = {each.folder: each.start for place in places for each in seals(place)}
    return min(filter(None, latest.values()), default=None)


def returns_of(attempt: Attempt) -> Daily | None:
    return next((_unpack(raw) for (raw,) in _rows("SELECT returns FROM journal WHERE id = ?", attempt.id)), None)


def _has_the_same_inputs(one: Attempt, other: Attempt) -> bool:
    """A door sees only some inputs, and a cache is read only from the second run on, so shared ones are compared."""
    names = one.inputs.keys() & other.inputs.keys()
    if one.door == other.door:
        names |= {name for name in (*one.inputs, *other.inputs) if name.startswith("$")}
    is_same = all(one.inputs.get(name) == other.inputs.get(name) for name in names)
    return is_same and (one.cwd, one.args) == (other.cwd, other.args)


def _differ(earlier: Daily | None, later: Daily | None) -> bool:
    """As after another random seed. Rows added at the end are no difference, and the last one may have been open."""
    if not earlier or not later:
        return False
    slack = SAME_RETURNS * statistics.fmean(map(abs, earlier.values()))
    days = list(earlier)[: min(len(earlier), len(later)) - 1]
    return any(day not in later or abs(later[day] - earlier[day]) > slack for day in days)


def _unpack(raw: bytes | None) -> Daily | None:
    return json.loads(zlib.decompress(raw)) if raw else None


def _rows(query: str, *values: object) -> list[sqlite3.Row]:
    if not path().exists():
        return []
    with _transaction(write=False) as connection:
        has_table = connection.execute("SELECT 1 FROM sqlite_master").fetchone()
        return connection.execute(query, values).fetchall() if has_table else []


@contextmanager
def _transaction(*, write: bool = True) -> Iterator[sqlite3.Connection]:
    try:
        path().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(path(), timeout=LOCK_WAIT_SECONDS, isolation_level=None)) as connection:
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if write:
                connection.execute(SCHEMA)
            yield connection
            connection.execute("COMMIT")
    except (sqlite3.Error, OSError) as error:
        repair = "Restore it from a backup, or set HOLDWATER_HOME to a writable folder."
        raise StoreError(f"The journal of tries {path()} cannot be used ({error}). {repair}") from error
