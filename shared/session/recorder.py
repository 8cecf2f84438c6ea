"""Writing one call's evidence, counts and notes to an audit, in one transaction."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel, JsonValue

from holdwater.shared.checks import SERIES_CHECKS
from holdwater.shared.schemas.evidence import Evidence, FileRef, TrialCount
from holdwater.shared.session import counting, store
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import AnyEvent, Counted, Entry, Noted
from holdwater.shared.session.freshness import method_version
from holdwater.shared.session.log import Log

if TYPE_CHECKING:
    from holdwater.shared.series import Series


def record(
    audit: Audit,
    tool: str,
    *,
    evidence: Evidence | None = None,
    args: BaseModel | None = None,
    result: BaseModel | None = None,
    series: Mapping[str, Series] | None = None,
    files: Sequence[FileRef] = (),
    counts: Sequence[TrialCount] = (),
    notes: Sequence[tuple[str, dict[str, JsonValue]]] = (),
) -> tuple[Audit, str | None]:
    """The audit afterwards, and the id of the evidence (or else of the count) that was recorded."""
    log, series = audit.log, series or {}
    blobs = {name: each.to_bytes() for name, each in series.items()}
    audited = series.get("returns") if evidence and evidence.check in SERIES_CHECKS else None
    marks = counting.marks_of(log, files, audited)
    counts = [*counting.inherited(log, marks), *counts]
    others: list[AnyEvent] = [Noted(topic=topic, data=data) for topic, data in notes]
    stored = []
    if evidence is not None:
        stored = [result.model_dump_json().encode()] if result else []
        digests = {name: store.blob_digest(blob) for name, blob in blobs.items()}
        # One trade log is one family, whatever prices or capital its returns were built with.
        twins = (each.family for each in log.entries[evidence.check] if each.evidence.basis == evidence.basis)
        family = audited and (
            next(twins, None) or counting.family_of(log, evidence.check, audited) or digests["returns"]
        )
        others.append(
            Entry(
                tool=tool,
                method=method_version(tool),
                evidence=evidence,
                files=list(files),
                result=store.blob_digest(stored[0]) if stored else None,
                series=digests,
                family=family,
                rows=len(audited.values) if audited else None,
                settings=_numbers(args) | ({} if evidence.costs_bps is None else {"costs_bps": evidence.costs_bps}),
                figures=_numbers(result),
            )
        )
        stored += blobs.values()
    events = store.append(log, lambda: [*new_counts(log, tool, counts, files), *others], stored, marks)
    ids = [event.id for event in events if isinstance(event, Entry | Counted)]
    return Audit(log), ids[-1] if ids else None


def catch_up(audit: Audit) -> Audit:
    """Take in what other audits of the same files have learnt of the trial count since this one last recorded."""
    log = audit.log
    counts = counting.inherited(log, store.marks_on(log.audit_id))
    if not new_counts(log, "audit_verdict", counts):
        return audit
    store.append(log, lambda: new_counts(log, "audit_verdict", counts))
    return Audit(log)


def new_counts(log: Log, tool: str, counts: Sequence[TrialCount], files: Sequence[FileRef] = ()) -> list[Counted]:
    """Events for the counts not yet in force. Repeats are left out, so one retirement withdraws a mistyped count."""
    held = [event.count for event in log.of(Counted) if not log.retirement(event)] if counts else []
    events = [
        Counted(tool=tool, count=count, files=list(files) if count.provenance == "log" else []) for count in counts
    ]
    return [event for event in events if event.files or event.count not in held]


def _numbers(model: BaseModel | None) -> dict[str, float]:
    fields = model or ()
    return {name: value for name, value in fields if isinstance(value, int | float) and not isinstance(value, bool)}
