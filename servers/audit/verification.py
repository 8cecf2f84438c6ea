"""Checking stored logs against their hash chains."""

from holdwater.shared.errors import InputError
from holdwater.shared.schemas.base import Model, Result, Status
from holdwater.shared.session import store
from holdwater.shared.session.database import transaction, unusable
from holdwater.shared.session.events import Entry
from holdwater.shared.text import counted

SHORTEST_HEAD = 12
LIMIT = (
    "This detects an edited, removed or reordered event, an edited result and a shortened log. Whoever can write the "
    "file can also recompute every hash, delete a whole audit or put back an older copy. To detect that, keep a "
    "verdict's log_head somewhere else and pass it as --head."
)


class VerifiedLog(Model):
    audit_id: str
    intact: bool
    fault: str | None = None
    events: int | None = None
    head: str | None = None


class Verification(Result):
    status: Status
    audits: list[VerifiedLog]


def verify(audit_id: str | None = None, head: str | None = None) -> Verification:
    """Verify one log, or all. `head` is a `log_head` kept from an earlier verdict, which must still be there."""
    if head is not None and (audit_id is None or len(head) < SHORTEST_HEAD):
        raise InputError("head", f"it needs an audit id and at least {SHORTEST_HEAD} characters", "Give both.")
    with transaction(write=False) as connection:
        if (report := connection.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
            raise unusable(f"it is corrupt ({report[:200]}). Restore a backup")
        unlisted = {
            row[0] for row in connection.execute("SELECT audit_id FROM events EXCEPT SELECT audit_id FROM audits")
        }
    names = [audit_id] if audit_id else [*(each.audit_id for each in store.list_audits()), *sorted(unlisted)]
    logs = [
        VerifiedLog(audit_id=name, intact=False, fault="its record was removed")
        if name in unlisted
        else _verify(name, head)
        for name in names
    ]
    broken = sum(not each.intact for each in logs)
    return Verification(
        status="failed" if broken else "passed" if logs else "inconclusive",
        summary=f"{counted(len(logs), 'log')} checked, {broken} with a fault.",
        audits=sorted(logs, key=lambda each: each.intact),
        caveats=[LIMIT],
    )


def _verify(audit_id: str, head: str | None) -> VerifiedLog:
    try:
        log = store.load(audit_id)
        for entry in log.of(Entry):
            store.read_blobs(audit_id, filter(None, [entry.result, *entry.series.values()]))
    except store.TamperedError as error:
        return VerifiedLog(audit_id=audit_id, intact=False, fault=error.fault)
    fault = None
    if head is not None and not any(link.startswith(head) for link in log.hashes):
        fault = "the head that you kept is not in it: it was rewritten or cut back"
    return VerifiedLog(audit_id=audit_id, intact=fault is None, fault=fault, events=len(log.events), head=log.head)
