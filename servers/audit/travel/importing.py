"""`holdwater import`: verify an export, and join it to what the store holds of that audit. All or nothing."""

import os
import sqlite3
import zlib
from pathlib import Path
from typing import Literal

from holdwater.servers.audit.travel.downloads import install
from holdwater.servers.audit.travel.merging import to_add
from holdwater.servers.audit.travel.parcel import LONGEST_FILE, Parcel, digests_in, opened
from holdwater.servers.audit.verdict import issue
from holdwater.servers.audit.verification import SHORTEST_HEAD
from holdwater.shared.errors import InputError
from holdwater.shared.files import locate, read_bytes
from holdwater.shared.schemas.base import CombinedVerdict, Result
from holdwater.shared.schemas.trials import TrialsInForce
from holdwater.shared.session import moving, store
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.counting import counts_in
from holdwater.shared.session.database import transaction
from holdwater.shared.session.events import Entry
from holdwater.shared.session.log import Log
from holdwater.shared.session.watched import take_up
from holdwater.shared.text import UNTRUSTED, counted, one_line, quote
from holdwater.shared.work import current_work

How = Literal["new", "unchanged", "extended", "merged"]
NO_SIGNATURE = (
    "An export is not signed: its author could have recomputed every hash. --head checks a log_head you trust."
)


class Imported(Result):
    audit_id: str
    how: How
    events_added: int
    project_dir: str
    audit_verdict: CombinedVerdict
    trials: int | None
    log_head: str


def import_audit(
    path: str | os.PathLike[str], project_dir: str | os.PathLike[str] | None = None, head: str | None = None
) -> Imported:
    """Take in a file from `export_audit`, for the project in `project_dir` (default: here). The audit keeps its id."""
    folder = str(locate(project_dir or current_work().root or Path.cwd(), "project_dir", "folder"))
    parcel, theirs, blobs = opened(read_bytes(path, "path", limit=LONGEST_FILE, role="context"), folder)
    if head is not None and (len(head) < SHORTEST_HEAD or not any(each.startswith(head) for each in theirs.hashes)):
        raise InputError(
            "head", "the export does not hold it", f"Give at least {SHORTEST_HEAD} characters of log_head."
        )
    _require_the_project(theirs)
    if any(each.audit_id == theirs.audit_id for each in store.list_audits()):
        take_up(store.load(theirs.audit_id))
    with transaction(write=True) as connection:
        rows = [(digest, zlib.compress(blobs[digest], 1)) for digest in digests_in(theirs)]
        connection.executemany("INSERT OR REPLACE INTO blobs VALUES (?, ?)", rows)
        how, added = _join(connection, parcel, theirs)
        names = moving.names_in(folder, theirs.opened.subject, parcel.folder_name)
        moving.settle(connection, theirs, folder, names, parcel.marks)
    install(parcel, blobs, folder)
    moving.carry_seal(store.load(theirs.audit_id), folder)
    if how == "merged":  # The last verdict in the log was given on half of it.
        issue(Audit.open(theirs.audit_id))
    audit = Audit.open(theirs.audit_id)
    caveats = [NO_SIGNATURE, UNTRUSTED]
    if audit.verdict != parcel.verdict:
        stale = [f"{check.name}: {check.reason}" for check in audit.checks if check.status == "stale"]
        caveats.insert(0, " ".join([f"It was exported as {one_line(parcel.verdict, 20)}.", *stale]))
    if store.find_audit(theirs.opened.subject, folder) != audit.audit_id:
        caveats.insert(0, "This folder has another audit of the same subject. Both are kept: name this one by its id.")
    return Imported(
        summary=f"Audit {audit.audit_id} of {quote(theirs.opened.subject)} is {how}, with "
        f"{counted(added, 'event')} added. Here it is {audit.verdict}.",
        audit_id=audit.audit_id,
        how=how,
        events_added=added,
        project_dir=folder,
        audit_verdict=audit.verdict,
        trials=audit.trials.count,
        log_head=audit.log.head,
        next_steps=audit.next_steps,
        caveats=caveats,
    )


def _require_the_project(log: Log) -> None:
    paths = [Path(ref.path) for entry in log.of(Entry) for ref in entry.files]
    inside = [each for each in paths if each.is_relative_to(log.folder)]
    code = [each for each in inside if each.suffix in (".py", ".ipynb")]
    if code and not any(each.exists() for each in inside):
        cause = f"it holds none of the audit's files, such as {quote(str(code[-1].relative_to(log.folder)), 200)}"
        raise InputError("project_dir", cause, "Run the import in the project's folder, or name that folder.")


def _join(connection: sqlite3.Connection, parcel: Parcel, theirs: Log) -> tuple[How, int]:
    audit_id, ours = theirs.audit_id, Log(theirs.audit_id, theirs.folder)
    if connection.execute("SELECT 1 FROM audits WHERE audit_id = ?", (audit_id,)).fetchone():
        store.catch_up(connection, ours)
    else:
        row = (audit_id, theirs.folder, audit_id, theirs.opened.subject, audit_id)
        connection.execute("INSERT INTO audits VALUES (?, ?, ?, ?, 0, ?)", row)
    known, before = len(ours.events), _count(ours)
    how: How
    if ours.hashes == theirs.hashes[:known]:
        rows = [(audit_id, seq, body, link) for seq, (body, link) in enumerate(parcel.events, 1)][known:]
        connection.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", rows)
        end = (len(theirs.events), theirs.head, audit_id)
        connection.execute("UPDATE audits SET length = ?, head = ? WHERE audit_id = ?", end)
        how, ours = "extended" if known else "new", theirs
    else:
        store.insert(connection, ours, to_add(ours, theirs))
        how = "merged"
    if (after := _count(ours)) < before:
        cause = f"the other copy has retired a count, which would take the trials from {before:,} to {after:,}"
        raise InputError("path", cause, "If that count was a mistake, retire it here too, and import again.")
    added = len(ours.events) - known
    return how if added else "unchanged", added


def _count(log: Log) -> int:
    return TrialsInForce.of(counts_in(log)).count or 0
