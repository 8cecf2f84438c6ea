"""`holdwater export`: one audit, with all that its verdict rests on and nothing of any other."""

import os
import tempfile
from pathlib import Path

from holdwater.servers.audit.travel.downloads import downloads_of
from holdwater.servers.audit.travel.parcel import OPENING, Parcel, digests_in, packed
from holdwater.servers.audit.verdict import issue
from holdwater.shared.checks import SERIES_CHECKS
from holdwater.shared.errors import InputError
from holdwater.shared.files import confine
from holdwater.shared.schemas.base import CombinedVerdict, Result
from holdwater.shared.session import store
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.database import transaction
from holdwater.shared.session.events import Held
from holdwater.shared.session.judgement import WORST_FIRST
from holdwater.shared.session.moving import relative_marks
from holdwater.shared.session.places import recorded_as
from holdwater.shared.session.recorder import catch_up, new_counts
from holdwater.shared.session.relatives import Strangers
from holdwater.shared.text import counted, one_line, quote


class Exported(Result):
    audit_id: str
    path: str
    audit_verdict: CombinedVerdict
    trials: int | None
    log_head: str


def export_audit(audit_id: str, path: str | os.PathLike[str]) -> Exported:
    """Write one audit to a file, for `import_audit` in a copy of the project."""
    target = confine(path, "path")
    audit = _standing_alone(Audit.open(audit_id))
    log = audit.log
    with transaction(write=False) as connection:
        query = "SELECT body, hash FROM events WHERE audit_id = ? AND seq <= ? ORDER BY seq"
        events = connection.execute(query, (log.audit_id, len(log.events))).fetchall()
        marks = relative_marks(connection, log)
    downloads, recorded = downloads_of(log)
    blobs = {**store.read_blobs(log.audit_id, sorted(digests_in(log))), **recorded}
    parcel = Parcel(
        audit_id=log.audit_id,
        folder_name=Path(log.folder).name,
        verdict=audit.verdict,
        trials=audit.trials.count,
        head=log.head,
        events=events,
        blobs={digest: packed(content) for digest, content in blobs.items()},
        marks=marks,
        downloads=downloads,
    )
    _write(target, parcel.to_bytes())
    files = {ref.path for check in audit.checks for entry in audit.standing(check.name) for ref in entry.files}
    caveats = ["The file holds return series, quoted lines of code, and any downloads that were recorded."]
    if outside := sorted(each for each in files if not (Path(each).is_relative_to(log.folder) or recorded_as(each))):
        names = one_line(", ".join(outside[:5]), 500)
        caveats.append(f"Evidence rests on files outside the project, and is stale wherever they are not: {names}.")
    return Exported(
        summary=f"Wrote audit {log.audit_id}, with {counted(len(events), 'event')}.",
        audit_id=log.audit_id,
        path=str(target),
        audit_verdict=audit.verdict,
        trials=audit.trials.count,
        log_head=log.head,
        next_steps=["Run `holdwater import FILE` in a copy of the project. Send log_head by another way, for --head."],
        caveats=caveats,
    )


def _standing_alone(audit: Audit) -> Audit:
    """Write into its own log what other audits hold against it, or the journey would clear it."""
    was_concluded, length = audit.state == "concluded", len(audit.log.events)
    log = (audit := catch_up(audit)).log
    if adaptive := audit.relatives.inheritance.adaptive:
        store.append(log, lambda: new_counts(log, "export", [adaptive]))
    audit, alone = Audit(log), Audit(log, Strangers(log))
    own = {each.entry.seq: each.status for check in SERIES_CHECKS for each in alone.judgements(check)}
    held = [
        Held(target=each.entry.seq, has_failed=each.status == "failed", reason=each.reason)
        for check in SERIES_CHECKS
        for each in audit.judgements(check)
        if each.status in ("failed", "inconclusive") and own.get(each.entry.seq, each.status) != each.status
    ]
    if held:
        store.append(log, lambda: held)
    if was_concluded and len(log.events) > length:
        issue(Audit(log))
    audit, alone = Audit(log), Audit(log, Strangers(log))
    for check in audit.checks:
        if WORST_FIRST.index(alone.check(check.name).status) > WORST_FIRST.index(check.status):
            cause = f"its {check.name} check would be better without the audits beside it. {check.reason}"
            raise InputError("audit_id", cause, check.next_step or "")
    return audit


def _write(target: Path, content: bytes) -> None:
    try:
        if target.exists() and (not target.is_file() or target.stat().st_size):
            with open(target if target.is_file() else os.devnull, "rb") as stream:
                if stream.read(len(OPENING)) != OPENING:
                    raise InputError("path", f"{quote(target.name)} exists, and is no export", "Give another name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            Path(scratch, "draft").write_bytes(content)
            os.replace(Path(scratch, "draft"), target)
    except OSError as error:
        raise InputError("path", f"it cannot be written ({error.strerror})", "Give another path.") from None
