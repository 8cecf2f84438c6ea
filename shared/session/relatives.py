"""Other audits that rest on the same strategy. A new subject sheds neither their trials nor their failures."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from holdwater.shared.checks import SERIES_CHECKS
from holdwater.shared.errors import InputError
from holdwater.shared.schemas.evidence import TrialCount
from holdwater.shared.schemas.trials import TrialsInForce
from holdwater.shared.session import store
from holdwater.shared.session.counting import counts_in
from holdwater.shared.session.events import Entry, Kin
from holdwater.shared.session.log import Log

if TYPE_CHECKING:
    from holdwater.shared.series import Series


@dataclass(frozen=True)
class Inheritance:
    count: TrialCount | None
    unreadable: list[str]  # Audits whose count is lost.
    adaptive: TrialCount | None = None  # The word of a tied audit that the search was no fixed list.


class Relatives:
    """One look at the store: each log is read at most once."""

    def __init__(self, log: Log) -> None:
        self._own = log
        self._logs: dict[str, Log | None] = {}

    def log(self, audit_id: str) -> Log | None:
        """None if it is damaged or gone."""
        if audit_id not in self._logs:
            try:
                self._logs[audit_id] = store.load(audit_id, anywhere=True)
            except (store.TamperedError, InputError):
                self._logs[audit_id] = None
        return self._logs[audit_id]

    @cached_property
    def inheritance(self) -> Inheritance:
        return self.inheritance_with(())

    def inheritance_with(self, marks: Iterable[str]) -> Inheritance:
        """The largest count that a tied audit holds in its own right, once `marks` are this audit's too.

        Inherited figures are never passed on as they are, or a mistyped count would circle among audits for ever.
        """
        most, adaptive, unreadable = None, None, []
        for audit_id in store.audits_tied(self._own.audit_id, marks):
            if (log := self.log(audit_id)) is None:
                unreadable.append(audit_id)
                continue
            own = [each for each in counts_in(log) if each.provenance != "inherited"]
            theirs = TrialsInForce.of(own)
            if theirs.count and theirs.count > (most.count if most else 1):
                most = TrialCount(count=theirs.count, provenance="inherited", detail=audit_id)
                most.search = "fixed" if theirs.search.kind == "fixed" else None
            for said in (each.search for each in own if each.search in ("adaptive", "climbed")):
                adaptive = TrialCount(count=1, provenance="inherited", detail=audit_id, search=said)
        return Inheritance(most, unreadable, adaptive)

    def kin_of(self, series: Series, marks: Iterable[str]) -> tuple[list[Kin], set[str]]:
        """Where other audits, in this folder or tied to it, hold this record; and their digests of it."""
        from holdwater.shared.series import Series
        from holdwater.shared.session.likeness import likeness

        own = self._own
        in_folder = [each.audit_id for each in store.list_audits(own.opened.project_dir)]
        is_alike: dict[str, bool] = {}
        kin, digests = [], set()
        for audit_id in sorted({*in_folder, *store.audits_tied(own.audit_id, marks)} - {own.audit_id}):
            held = _series_in(log) if (log := self.log(audit_id)) else []
            try:
                blobs = store.read_blobs(audit_id, {digest for _, digest in held} - is_alike.keys())
            except store.TamperedError:
                continue
            is_alike |= {digest: bool(likeness(series, Series.from_bytes(raw))) for digest, raw in blobs.items()}
            if alike := [(entry, digest) for entry, digest in held if is_alike[digest]]:
                kin.append(Kin(audit_id=audit_id, entries=sorted({entry.seq for entry, _ in alike})))
                digests |= {digest for entry, digest in alike if entry.family}
        return kin, digests


class Strangers(Relatives):
    """For an audit that is read on behalf of another, which has its own look at the store."""

    def log(self, audit_id: str) -> None:
        return None

    def inheritance_with(self, marks: Iterable[str]) -> Inheritance:
        return Inheritance(None, [])


def _series_in(log: Log) -> list[tuple[Entry, str]]:
    """What was audited, and what code with a proven leak produced."""
    audited = [entry for check in SERIES_CHECKS for entry in log.entries[check] if entry.family]
    leaking = [entry for entry in log.entries["probe"] if entry.evidence.status == "failed"]
    return [
        *((entry, entry.series["returns"]) for entry in audited),
        *((entry, digest) for entry in leaking for digest in entry.series.values()),
    ]
