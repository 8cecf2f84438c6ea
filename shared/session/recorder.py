"""Writing one call's evidence, counts and notes to an audit, in one transaction."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel, JsonValue

from holdwater.shared.checks import SERIES_CHECKS, SPECS
from holdwater.shared.schemas.evidence import Evidence, FileRef, TrialCount
from holdwater.shared.schemas.prose import WITH_IDS
from holdwater.shared.session import counting, places, store
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.calls import kept_arguments
from holdwater.shared.session.events import AnyEvent, Counted, Entry, Noted
from holdwater.shared.session.freshness import method_version
from holdwater.shared.session.log import Log
from holdwater.shared.session.marks import marks_of
from holdwater.shared.session.origin import commit_of, launch_of
from holdwater.shared.session.relatives import Inheritance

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
    digests = {name: store.blob_digest(blob) for name, blob in blobs.items()}
    marks = marks_of(log, files, [digests["returns"]] if audited else [], evidence)
    kin, alike = audit.relatives.kin_of(audited, marks) if audited else ([], set())
    marks += marks_of(log, (), alike)
    inheritance = audit.relatives.inheritance_with(marks)
    others: list[AnyEvent] = [Noted(topic=topic, data=data) for topic, data in notes]
    stored = []
    if evidence is not None:
        stored = [places.relative(result.model_dump_json(context=WITH_IDS), log.folder).encode()] if result else []
        family, lineage = _ancestry(log, evidence, series.get("returns"), digests.get("returns"))
        others.append(
            Entry(
                tool=tool,
                method=method_version(tool),
                evidence=evidence,
                files=list(files),
                result=store.blob_digest(stored[0]) if stored else None,
                series=digests,
                family=family,
                lineage=lineage,
                kin=kin,
                rows=len(audited.values) if audited else None,
                settings=_numbers(args) | ({} if evidence.costs_bps is None else {"costs_bps": evidence.costs_bps}),
                figures=_numbers(result),
                commit=commit_of(log.opened.project_dir, files),
                launch=launch_of(log, evidence, args),
                arguments=kept_arguments(args) if args else None,
            )
        )
        stored += blobs.values()
    events = store.append(
        log,
        lambda: [*_inherited(log, tool, inheritance), *new_counts(log, tool, counts, files), *others],
        stored,
        marks,
    )
    ids = [event.id for event in events if isinstance(event, Entry | Counted)]
    return Audit(log), ids[-1] if ids else None


def _ancestry(log: Log, evidence: Evidence, series: Series | None, digest: str | None) -> tuple[str | None, str | None]:
    """The series' family, which counts as one trial, and its lineage, within which results are not shed."""
    check, spec = evidence.check, SPECS[evidence.check]
    if series is None or not spec.follows_its_series:
        return None, None
    # One trade log is one family, whatever prices or capital its returns were built with.
    twin = next((each for each in log.entries[check] if each.evidence.basis == evidence.basis), None)
    family = (twin and twin.family) or counting.family_of(log, check, series) or digest
    if elder := twin or next((each for each in log.entries[check] if each.family == family), None):
        return family if spec.audits_a_series else None, elder.record
    return family if spec.audits_a_series else None, counting.lineage_of(log, check, series) or digest


def catch_up(audit: Audit) -> Audit:
    """Write down what other audits of the same strategy have learnt of the trial count, so that it outlasts them."""
    log, inheritance = audit.log, audit.relatives.inheritance
    if not _inherited(log, "audit_verdict", inheritance):
        return audit
    store.append(log, lambda: _inherited(log, "audit_verdict", inheritance))
    return Audit(log, audit.relatives)


def _inherited(log: Log, tool: str, inheritance: Inheritance) -> list[Counted]:
    """Only a count that raises the audit's own is written, or logs would grow with the audits that share a file."""
    noticed = {event.count.detail for event in log.of(Counted) if event.unreadable}
    events = [
        Counted(tool=tool, count=TrialCount(count=1, provenance="inherited", detail=audit_id), unreadable=True)
        for audit_id in inheritance.unreadable
        if audit_id not in noticed
    ]
    if (count := inheritance.count) and all(count.count > each.count for each in counting.counts_in(log)):
        events.append(Counted(tool=tool, count=count))
    return events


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
