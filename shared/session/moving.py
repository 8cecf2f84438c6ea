"""An audit follows its project to a folder that was moved or cloned."""

import json
import sqlite3
from collections.abc import Iterable
from pathlib import Path

from holdwater.shared.files import digest
from holdwater.shared.schemas.evidence import FileRef
from holdwater.shared.session import journal, places, store
from holdwater.shared.session.database import transaction
from holdwater.shared.session.events import Entry, Sealed, Tried
from holdwater.shared.session.freshness import Freshness
from holdwater.shared.session.log import Log
from holdwater.shared.session.marks import OF_RETURNS, SMALLEST_TELLING_FILE
from holdwater.shared.session.origin import is_a_checkout_of
from holdwater.shared.session.watched import take_up
from holdwater.shared.work import current_work

MOST_CANDIDATES = 50


def audit_for(subject: str, folder: str) -> str | None:
    """The audit of this subject and folder, brought here if it was last used in another copy of the project."""
    if audit_id := store.find_audit(subject, folder):
        log = store.load(audit_id, anywhere=True)
        return (log if log.folder == folder else _move(log, folder)).audit_id
    wanted = store.subject_key(subject)
    others = [each for each in store.list_audits() if wanted in names_in(folder, each.subject, each.project_dir)]
    for each in others[:MOST_CANDIDATES]:
        try:
            log = take_up(store.load(each.audit_id))
        except store.TamperedError:
            continue
        if _is_a_copy(log, folder):
            return _move(log, folder).audit_id
    _bring_tries(folder)
    return None


def followed(log: Log) -> Log:
    """It judges the copy that it is called from. If its folder is gone, that is any one which holds its files."""
    here = current_work().root or Path.cwd()
    if Path(log.folder).is_dir():
        homes = [] if here.is_relative_to(log.folder) else store.homes_of(log.audit_id)
        near = [each for each in homes if Path(each).is_dir() and _is_beside(here, each, log.folder)]
        return _move(log, near[0]) if len(near) == 1 and store.is_visible(near[0]) else log
    folder = next((each for each in (here, *here.parents) if _is_a_copy(log, str(each))), None)
    return _move(log, str(folder)) if folder and store.is_visible(str(folder)) else log


def _is_beside(here: Path, home: str, current: str) -> bool:
    """In that copy, or above it and not above the current one."""
    return here.is_relative_to(home) or (Path(home).is_relative_to(here) and not Path(current).is_relative_to(here))


def names_in(folder: str, subject: str, former: str) -> set[str]:
    """A subject that was taken from the folder's name also goes by the new folder's."""
    key = store.subject_key(subject)
    return {key, store.subject_key(Path(folder).name)} if key == store.subject_key(Path(former).name) else {key}


def settle(connection: sqlite3.Connection, log: Log, folder: str, names: set[str], marks: Iterable[str]) -> None:
    """Make `folder` the audit's own. An audit that already has one of its names there keeps that name."""
    key = store.subject_key(log.opened.subject)
    query = "SELECT 1 FROM audits WHERE project_dir = ? AND subject_key = ? AND audit_id != ?"
    if connection.execute(query, (folder, key, log.audit_id)).fetchone():
        key = f"{key} {log.audit_id}"
    connection.execute(
        "UPDATE audits SET project_dir = ?, subject_key = ? WHERE audit_id = ?", (folder, key, log.audit_id)
    )
    connection.executemany(
        "INSERT OR IGNORE INTO homes VALUES (?, ?, ?)", [(folder, one, log.audit_id) for one in {key, *names}]
    )
    placed = json.loads(places.absolute(json.dumps([*marks], ensure_ascii=False), folder))
    connection.executemany("INSERT OR IGNORE INTO marks VALUES (?, ?)", [(mark, log.audit_id) for mark in placed])


def relative_marks(connection: sqlite3.Connection, log: Log) -> list[str]:
    marks = [mark for (mark,) in connection.execute("SELECT mark FROM marks WHERE audit_id = ?", (log.audit_id,))]
    marks = json.loads(places.relative(json.dumps(marks, ensure_ascii=False), log.folder))
    return [mark for mark in marks if places.PROJECT in mark or mark.startswith(OF_RETURNS)]


def carry_seal(log: Log, folder: str) -> None:
    """Runs obey the journal, so the seal has to be there too."""
    if seals := log.of(Sealed):
        journal.carry(folder, max(reversed(seals), key=lambda each: each.seal.at).seal)


def _move(log: Log, folder: str) -> Log:
    """Where the old folder is gone, its other audits come too."""
    is_gone = not Path(log.folder).is_dir()
    logs = [log]
    for each in store.list_audits(log.folder) if is_gone else ():
        try:
            logs += [store.load(each.audit_id)] if each.audit_id != log.audit_id else []
        except store.TamperedError:
            continue  # Its marks still tie it to this one.
    for one in logs:
        carry_seal(take_up(one), folder)
    with transaction(write=True) as connection:
        for one in logs:
            names = names_in(folder, one.opened.subject, one.folder)
            settle(connection, one, folder, names, relative_marks(connection, one))
            if is_gone:
                connection.execute("DELETE FROM homes WHERE folder = ? AND audit_id = ?", (one.folder, one.audit_id))
    return store.load(log.audit_id)


def _is_a_copy(log: Log, folder: str) -> bool:
    """Beside a folder that is still there, all of the strategy's files must be the same, unless git ties the two.

    After a move, one file will do, of the strategy or of its data.
    """
    refs = [ref for entry in log.of(Entry) for ref in entry.files]
    for run in (each.run for each in log.of(Tried)):
        if (there := _counterpart(run.script, log.folder, folder)) and run.script in run.inputs:
            refs.append(FileRef(path=run.script, sha256=run.inputs[run.script], size=there.stat().st_size))
    freshness, own, data = Freshness(), dict[str, bool](), dict[str, bool]()
    for ref in refs:
        # One that a clone lacks, such as an output, says nothing either way.
        if ref.size >= SMALLEST_TELLING_FILE and (there := _counterpart(ref.path, log.folder, folder)):
            found, copy = own if ref.role == "subject" else data, ref.model_copy(update={"path": str(there)})
            found[ref.path] = found.get(ref.path, False) or freshness.change_in([copy]) is None
    if not own:
        return False
    if not Path(log.folder).is_dir():
        return any(own.values()) or any(data.values())
    return all(own.values()) or is_a_checkout_of(log, folder)


def _counterpart(path: str, former: str, folder: str) -> Path | None:
    there = Path(folder, Path(path).relative_to(former)) if Path(path).is_relative_to(former) else None
    return there if there and there.is_file() else None


def _bring_tries(folder: str) -> None:
    """Runs of a script that is gone, and that is here unchanged, were made before the project was moved."""
    for script, stamps in journal.lost_scripts().items():
        for former in map(str, Path(script).parents):
            there = _counterpart(script, former, folder)
            size = there.stat().st_size if there else 0
            if there and size >= SMALLEST_TELLING_FILE and not Path(former).exists() and digest(there, size) in stamps:
                journal.move(former, folder)
                return
