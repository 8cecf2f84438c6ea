"""The log, one line per event."""

import os
from typing import Literal, assert_never

from pydantic import Field

from holdwater.shared.schemas.base import Model
from holdwater.shared.session import events
from holdwater.shared.session.audit import Audit
from holdwater.shared.text import one_line

Standing = Literal["in_force", "replaced", "stale", "retired"]


class HistoryItem(Model):
    id: str
    at: str
    type: str
    what: str
    standing: Standing | None = Field(description="For evidence; counts and claims can only be retired.")


def history(audit: Audit) -> list[HistoryItem]:
    """Newest first."""
    held = {each.entry.seq: each.status for check in audit.checks for each in audit.judgements(check.name)}
    items = []
    for event in reversed(audit.log.events):
        standing: Standing | None = None
        if audit.log.retirement(event):
            standing = "retired"
        elif isinstance(event, events.Entry):
            standing = "replaced" if event.seq not in held else "stale" if held[event.seq] == "stale" else "in_force"
        items.append(HistoryItem(id=event.id, at=event.at, type=event.type, what=describe(event), standing=standing))
    return items


def describe(event: events.AnyEvent) -> str:
    return one_line(_words(event), 200)


def _words(event: events.AnyEvent) -> str:
    match event:
        case events.Opened():
            return f"opened by {event.by}"
        case events.ScopeStated():
            facts = (f"{fact} = {str(value).lower()}" for fact, value in event.scope if value is not None)
            return f"{', '.join(facts)}, stated by {event.by}"
        case events.ThresholdsSet():
            return ", ".join(f"{name} = {value:g}" for name, value in event.thresholds.items())
        case events.Counted(unreadable=True):
            return f"the count of audit {event.count.detail} cannot be read"
        case events.Counted() if event.count.provenance == "search":
            return f"search = {event.count.search}, stated by {event.by}"
        case events.Counted():
            return f"at least {event.count.count:,} trials ({event.count.provenance} {event.count.detail}".strip() + ")"
        case events.Entry():
            return f"{event.tool}: {event.evidence.verdict} ({event.evidence.status})"
        case events.Noted():
            return f"{event.topic} sealed"
        case events.Tried():
            return f"{os.path.basename(event.run.script)} was run ({event.run.door}): {event.run.outcome}"
        case events.Sealed():
            return f"rows from {event.seal.start} on sealed" if event.seal.start else "the seal was lifted"
        case events.Retired():
            return f"{'everything up to ' if event.boundary else ''}e{event.target} retired: {event.reason}"
        case events.Held():
            return f"another audit holds a result against e{event.target}"
        case events.Claimed():
            return f"{event.claim_id} {event.relation}: {event.text}"
        case events.VerdictIssued():
            return event.verdict
        case _:
            assert_never(event)
