"""Every lower bound on an audit's trials: stated, seen, audited, logged and taken over."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from holdwater.shared.checks import SERIES_CHECKS
from holdwater.shared.i18n import say
from holdwater.shared.schemas.base import CheckName
from holdwater.shared.schemas.evidence import TrialCount
from holdwater.shared.session import store
from holdwater.shared.session.events import Claimed, Counted
from holdwater.shared.session.log import Log
from holdwater.shared.session.watched import Watched

if TYPE_CHECKING:
    from holdwater.shared.series import Series

# Only what somebody typed, or took over from another audit, can be a mistake.
RETRACTABLE = ("declared", "grid", "watched", "inherited", "search")


def counts_in(log: Log, new_series: int = 0) -> list[TrialCount]:
    counts = [
        event.count
        for event in log.of(Counted)
        if not (event.count.provenance in RETRACTABLE and log.retirement(event))
    ]
    families = [len({entry.family for entry in log.entries[check] if entry.family}) for check in SERIES_CHECKS]
    if series := max(families[0] + new_series, families[1]):
        counts.append(TrialCount(count=series, provenance="series", detail=say("distinct return series audited")))
    if experiments := _experiments(log):
        counts.append(TrialCount(count=experiments, provenance="experiments", detail=say("experiments in the ledger")))
    return counts + Watched(log).counts()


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


def lineage_of(log: Log, check: CheckName, series: Series) -> str | None:
    """The earlier record of which this series is a cut, a rescaling or a near copy."""
    from holdwater.shared.series import Series
    from holdwater.shared.session.likeness import likeness

    # Latest first, so that a chain of small cuts is followed.
    members = {each.series["returns"]: each.record for each in log.entries[check] if "returns" in each.series}
    if lineage := members.get(store.blob_digest(series.to_bytes())):
        return lineage
    blobs = store.read_blobs(log.audit_id, members)
    return next((members[each] for each in reversed(members) if likeness(series, Series.from_bytes(blobs[each]))), None)
