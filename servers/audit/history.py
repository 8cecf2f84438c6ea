"""The log, one line per event."""

import os
from typing import Literal, assert_never

from pydantic import Field

from holdwater.shared.i18n import joined, named, say
from holdwater.shared.schemas.base import Model
from holdwater.shared.schemas.prose import Label
from holdwater.shared.session import events
from holdwater.shared.session.audit import Audit
from holdwater.shared.text import one_line

Standing = Literal["in_force", "replaced", "stale", "retired"]


class HistoryItem(Model):
    id: str
    at: str
    type: str
    what: Label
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
            return say("opened by {by}", by=event.by)
        case events.ScopeStated():
            facts = (
                joined(" = ", [named(fact), named(str(value).lower())])
                for fact, value in event.scope
                if value is not None
            )
            return say("{facts}, stated by {by}", facts=joined(", ", facts), by=event.by)
        case events.ThresholdsSet():
            return ", ".join(f"{name} = {value:g}" for name, value in event.thresholds.items())
        case events.Counted(unreadable=True):
            return say("the count of audit {detail} cannot be read", detail=event.count.detail)
        case events.Counted() if event.count.provenance == "search":
            return say("search = {search}, stated by {by}", search=named(str(event.count.search)), by=event.by)
        case events.Counted():
            return say(
                "at least {count:,} trials ({origin})",
                count=event.count.count,
                origin=joined(" ", filter(None, [named(event.count.provenance), event.count.detail])),
            )
        case events.Entry():
            return say(
                "{tool}: {verdict} ({status})",
                tool=event.tool,
                verdict=named(event.evidence.verdict),
                status=named(event.evidence.status),
            )
        case events.Noted():
            return say("{topic} sealed", topic=named(event.topic))
        case events.Tried():
            return say(
                "{script} was run ({door}): {outcome}",
                script=os.path.basename(event.run.script),
                door=named(event.run.door),
                outcome=named(event.run.outcome),
            )
        case events.Sealed():
            return (
                say("rows from {start} on sealed", start=event.seal.start)
                if event.seal.start
                else say("the seal was lifted")
            )
        case events.Retired(boundary=True):
            return say("everything up to e{target} retired: {reason}", target=event.target, reason=event.reason)
        case events.Retired():
            return say("e{target} retired: {reason}", target=event.target, reason=event.reason)
        case events.Held():
            return say("another audit holds a result against e{target}", target=event.target)
        case events.Claimed():
            return say(
                "{claim_id} {relation}: {text}",
                claim_id=event.claim_id,
                relation=named(event.relation),
                text=event.text,
            )
        case events.VerdictIssued():
            return named(event.verdict)
        case _:
            assert_never(event)
