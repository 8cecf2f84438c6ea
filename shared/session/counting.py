"""Every lower bound on an audit's trials: stated, seen, audited, logged and inherited."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from holdwater.shared.checks import SERIES_CHECKS
from holdwater.shared.schemas.base import CheckName
from holdwater.shared.schemas.evidence import FileRef, TrialCount
from holdwater.shared.session import store
from holdwater.shared.session.events import Claimed, Counted
from holdwater.shared.session.log import Log

if TYPE_CHECKING:
    from holdwater.shared.series import Series

# Only what somebody typed, or took over from another audit, can be a mistake.
RETRACTABLE = ("declared", "inherited")

# Identical tiny files, such as an empty __init__.py, say nothing about a shared history.
SMALLEST_TELLING_FILE = 64


def counts_in(log: Log, new_series: int = 0) -> list[TrialCount]:
    counts = [
        event.count
        for event in log.of(Counted)
        if not (event.count.provenance in RETRACTABLE and log.retirement(event))
    ]
    families = [len({entry.family for entry in log.entries[check] if entry.family}) for check in SERIES_CHECKS]
    if series := max(families[0] + new_series, families[1]):
        counts.append(TrialCount(count=series, provenance="series", detail="distinct return series audited"))
    if experiments := _experiments(log):
        counts.append(TrialCount(count=experiments, provenance="experiments", detail="experiments in the ledger"))
    return counts


def _experiments(log: Log) -> int:
    """One run can give many metrics, but two values for one metric took two runs, whatever they were called."""
    values: defaultdict[str, defaultdict[tuple[str, str], set[float]]] = defaultdict(lambda: defaultdict(set))
    for event in log.of(Claimed):
        if event.experiment:
            values[event.experiment][event.metric, event.metric_schema].update(
                {event.value} if event.value is not None else ()
            )
    return sum(max(1, *map(len, metrics.values())) for metrics in values.values())


def family_of(log: Log, check: CheckName, series: Series) -> str | None:
    """The earlier series that this one repeats or merely extends."""
    from holdwater.shared.series import Series
    from holdwater.shared.session.agreement import extends

    digest = store.blob_digest(series.to_bytes())
    longest: dict[str, str] = {}
    seen: set[str] = set()
    for entry in log.entries[check]:
        if entry.family and (member := entry.series["returns"]) not in seen:
            if member == digest:
                return entry.family
            seen.add(member)
            longest[entry.family] = member  # A new member extends the one before it.
    blobs = store.read_blobs(log.audit_id, longest.values())
    return next((name for name, each in longest.items() if extends(series, Series.from_bytes(blobs[each]))), None)


def marks_of(log: Log, files: Iterable[FileRef], series: Series | None) -> list[str]:
    """What ties subjects together: the same path anywhere, or the same content in one project folder."""
    folder = log.opened.project_dir
    own = [ref for ref in files if ref.role == "subject"]
    marks = [f"path {ref.path}" for ref in own]
    marks += [f"content {ref.sha256} {folder}" for ref in own if ref.size >= SMALLEST_TELLING_FILE]
    if series is not None:
        marks.append(f"content {store.blob_digest(series.to_bytes())} {folder}")
    return marks


def inherited(log: Log, marks: Iterable[str]) -> list[TrialCount]:
    """The counts of other audits that rest on the same files."""
    counts = []
    for audit_id in store.audits_marked(marks):
        if audit_id != log.audit_id and (count := inheritance_from(audit_id, log.audit_id)):
            counts.append(count)
    return counts


def inheritance_from(parent_id: str, heir_id: str) -> TrialCount | None:
    """The largest count that the parent, or an audit that it inherits from, holds in its own right today.

    Inherited figures are never passed on as they are, or a mistyped count would circle among audits for ever.
    """
    most, visited, waiting = 1, {heir_id, parent_id}, [parent_id]
    while waiting:
        try:
            log = store.load(waiting.pop(), anywhere=True)
        except store.TamperedError:
            continue  # Its own verdict says so; refusing here would leave no way to audit these files again.
        for count in counts_in(log):
            if count.provenance != "inherited":
                most = max(most, count.count)
            elif count.detail not in visited:
                visited.add(count.detail)
                waiting.append(count.detail)
    return TrialCount(count=most, provenance="inherited", detail=parent_id) if most > 1 else None
