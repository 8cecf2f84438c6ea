"""Audits as append-only, hash-chained event logs."""

import hashlib
import json
import secrets
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from holdwater.shared.errors import InputError, StoreError
from holdwater.shared.schemas.prose import WITH_IDS
from holdwater.shared.session import places
from holdwater.shared.session.database import transaction, unusable
from holdwater.shared.session.events import EVENT, AnyEvent, Opened
from holdwater.shared.session.log import Log
from holdwater.shared.text import one_line, quote
from holdwater.shared.work import current_work


class TamperedError(StoreError):
    """An audit's log does not match its hashes."""

    def __init__(self, audit_id: str, fault: str) -> None:
        super().__init__(
            f"The log of audit {audit_id} fails verification: {fault}. It gives no verdict. "
            "Restore the store from a backup, or start an audit under a new subject."
        )
        self.fault = fault


@dataclass(frozen=True)
class Listed:
    audit_id: str
    subject: str
    project_dir: str
    # Of its last event. Empty if that is damaged.
    changed_at: str


def blob_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def list_audits(project_dir: str | None = None) -> list[Listed]:
    """Newest first, and only those inside this server's root."""
    with transaction(write=False) as connection:
        rows = connection.execute(
            "SELECT audits.audit_id, subject, project_dir,"
            " coalesce(CASE WHEN json_valid(body) THEN CAST(json_extract(body, '$.at') AS TEXT) END, '')"
            " FROM audits LEFT JOIN events ON events.audit_id = audits.audit_id AND seq = length"
            " WHERE ?1 IS NULL OR project_dir = ?1 ORDER BY audits.rowid DESC",
            (project_dir,),
        ).fetchall()
    return [Listed(*row) for row in rows if is_visible(row[2])]


def find_audit(subject: str, project_dir: str) -> str | None:
    with transaction(write=False) as connection:
        return _find(connection, subject, project_dir)


def homes_of(audit_id: str) -> list[str]:
    """Every copy of the project in which the audit has been used."""
    with transaction(write=False) as connection:
        rows = connection.execute("SELECT DISTINCT folder FROM homes WHERE audit_id = ?", (audit_id,))
        return [folder for (folder,) in rows]


def open_or_create(subject: str, project_dir: str) -> tuple[Log, bool]:
    """The log for this subject and folder, and whether it was there already."""
    with transaction(write=True) as connection:
        audit_id = _find(connection, subject, project_dir)
        existed = audit_id is not None
        if audit_id is None:
            audit_id = f"a{secrets.token_hex(6)}"
            row = (audit_id, project_dir, subject_key(subject), subject, audit_id)
            connection.execute("INSERT INTO audits VALUES (?, ?, ?, ?, 0, ?)", row)
            connection.execute("INSERT OR REPLACE INTO homes VALUES (?, ?, ?)", (project_dir, row[2], audit_id))
            insert(connection, Log(audit_id, project_dir), [Opened(subject=subject, project_dir=project_dir)])
    return load(audit_id), existed


def load(audit_id: str, *, anywhere: bool = False) -> Log:
    log = Log(one_line(audit_id))
    with transaction(write=False) as connection:
        unread = _fetch(connection, log)
    absorb(log, *unread)  # Parsed after the lock is released.
    if not (anywhere or is_visible(log.opened.project_dir)):
        raise _unknown(audit_id)
    return log


def append(
    log: Log,
    build: Callable[[], Sequence[AnyEvent]],
    blobs: Iterable[bytes] = (),
    marks: Iterable[str] = (),
) -> list[AnyEvent]:
    """Bring `log` up to date and append what `build` then returns, all or nothing. `build` must not use the store."""
    packed = [(blob_digest(content), zlib.compress(content, 1)) for content in blobs]
    with transaction(write=True) as connection:
        catch_up(connection, log)
        connection.executemany("INSERT OR IGNORE INTO blobs VALUES (?, ?)", packed)
        connection.executemany("INSERT OR IGNORE INTO marks VALUES (?, ?)", [(mark, log.audit_id) for mark in marks])
        return insert(connection, log, build())


def read_blobs(audit_id: str, digests: Iterable[str]) -> Mapping[str, bytes]:
    with transaction(write=False) as connection:
        query = "SELECT content FROM blobs WHERE sha256 = ?"
        rows = {digest: connection.execute(query, (digest,)).fetchone() for digest in digests}
    contents = {}
    for digest, row in rows.items():
        try:
            contents[digest] = zlib.decompress(row[0])
        except (zlib.error, TypeError):
            raise TamperedError(audit_id, "a stored result or series is missing or damaged") from None
        if blob_digest(contents[digest]) != digest:
            raise TamperedError(audit_id, "a stored result or series was edited")
    return contents


def audits_tied(audit_id: str, marks: Iterable[str] = ()) -> list[str]:
    """The other audits that share one of `marks` or of this audit's own, directly or through one another."""
    marks_on = "SELECT DISTINCT mark FROM marks WHERE audit_id IN (SELECT value FROM json_each(?))"
    marked = "SELECT DISTINCT audit_id FROM marks WHERE mark IN (SELECT value FROM json_each(?))"
    tied, newest, wanted = {audit_id}, {audit_id}, set(marks)
    with transaction(write=False) as connection:
        while newest:
            wanted |= {row[0] for row in connection.execute(marks_on, (json.dumps([*newest]),))}
            newest = {row[0] for row in connection.execute(marked, (json.dumps([*wanted]),))} - tied
            tied |= newest
    return sorted(tied - {audit_id})


def chain_hash(previous: str, body: str) -> str:
    return hashlib.sha256(f"{previous}\n{body}".encode()).hexdigest()


def subject_key(subject: str) -> str:
    return " ".join(subject.casefold().split())


def _find(connection: sqlite3.Connection, subject: str, project_dir: str) -> str | None:
    query = "SELECT audit_id FROM homes JOIN audits USING (audit_id) WHERE folder = ? AND homes.subject_key = ?"
    row = connection.execute(query, (project_dir, subject_key(subject))).fetchone()
    return row[0] if row else None


def is_visible(project_dir: str) -> bool:
    root = current_work().root
    return root is None or Path(project_dir).is_relative_to(root)


def _unknown(audit_id: str) -> InputError:
    repair = "Call start_audit with the subject and project_dir: it resumes an earlier audit and returns its id."
    return InputError("audit_id", f"there is no audit {quote(audit_id)}", repair)


def catch_up(connection: sqlite3.Connection, log: Log) -> None:
    absorb(log, *_fetch(connection, log))


def _fetch(connection: sqlite3.Connection, log: Log) -> tuple[list[tuple[int, str, str]], int, str]:
    query = "SELECT length, head, project_dir FROM audits WHERE audit_id = ?"
    if (end := connection.execute(query, (log.audit_id,)).fetchone()) is None:
        raise _unknown(log.audit_id)
    log.folder = log.folder or end[2]
    query = "SELECT seq, body, hash FROM events WHERE audit_id = ? AND seq > ? ORDER BY seq"
    return connection.execute(query, (log.audit_id, len(log.events))).fetchall(), end[0], end[1]


def absorb(log: Log, rows: list[tuple[int, str, str]], length: int, head: str) -> None:
    for seq, body, stored_hash in rows:
        if seq != len(log.events) + 1:
            raise TamperedError(log.audit_id, f"event e{len(log.events) + 1} was removed")
        if chain_hash(log.head, body) != stored_hash:
            raise TamperedError(log.audit_id, f"event e{seq} was edited")
        try:
            is_relative = '"relative":true' in body
            if seq == 1 and not is_relative:
                log.first_folder = Opened.model_validate_json(body).project_dir
            placed = places.absolute(body, log.folder, None if is_relative else log.first_folder)
            log.add(EVENT.validate_json(placed), stored_hash)
        except ValidationError:
            raise unusable(f"event e{seq} of {log.audit_id} is from a newer holdwater. Upgrade holdwater") from None
    if (len(log.events), log.head) != (length, head) or not log.events:
        raise TamperedError(log.audit_id, f"it holds {len(log.events)} events but does not end where its {length} did")


def insert(connection: sqlite3.Connection, log: Log, events: Sequence[AnyEvent]) -> list[AnyEvent]:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    stamped = []
    for event in events:
        stamp = {"at": event.at if event.merged_from else now, "by": event.by or current_work().caller}
        event = event.model_copy(update={"seq": len(log.events) + 1, "relative": True, **stamp})
        # Defaults are written out, so that changing one later cannot change an old audit.
        body = places.relative(event.model_dump_json(context=WITH_IDS), log.folder)
        link = chain_hash(log.head, body)
        connection.execute("INSERT INTO events VALUES (?, ?, ?, ?)", (log.audit_id, event.seq, body, link))
        log.add(event, link)
        stamped.append(event)
    if stamped:
        end = (len(log.events), log.head, log.audit_id)
        connection.execute("UPDATE audits SET length = ?, head = ? WHERE audit_id = ?", end)
    return stamped
