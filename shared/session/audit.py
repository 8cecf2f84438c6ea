"""An audit as it stands: a pure function of the store and of the files on disk."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import JsonValue

from holdwater.shared.checks import SERIES_CHECKS, SPECS
from holdwater.shared.i18n import named, say, sentences
from holdwater.shared.i18n.message import revived
from holdwater.shared.schemas.base import AuditNote, CheckName, CombinedVerdict, State
from holdwater.shared.schemas.checks import Check
from holdwater.shared.schemas.evidence import Discount, TrialCount
from holdwater.shared.schemas.trials import TrialsInForce
from holdwater.shared.session import counting, moving, places, states, steps, store
from holdwater.shared.session.events import Entry, Noted, Scope, VerdictIssued
from holdwater.shared.session.freshness import Freshness
from holdwater.shared.session.judgement import WORST_FIRST, Judgement
from holdwater.shared.session.log import Log
from holdwater.shared.session.marks import marks_of
from holdwater.shared.session.relatives import Inheritance, Relatives, Strangers
from holdwater.shared.session.scope import Requirement, unknown_facts
from holdwater.shared.session.standing import standing
from holdwater.shared.session.voiding import unless_void
from holdwater.shared.session.watched import Watched, take_up
from holdwater.shared.text import one_line
from holdwater.shared.work import current_work

if TYPE_CHECKING:
    from holdwater.shared.series import Series

LONGEST_REASON = 600


def _with_inherited(own: list[TrialCount], inheritance: Inheritance) -> list[TrialCount]:
    count = inheritance.count
    raised = count if count and all(count.count > each.count for each in own) else None
    return [*own, *filter(None, [raised, inheritance.adaptive])]


class Audit:
    """A snapshot. After appending to the log, make a new one."""

    def __init__(self, log: Log, relatives: Relatives | None = None) -> None:
        self.log = log
        self.relatives = relatives or Relatives(log)
        self.freshness = Freshness()
        self._judgements: dict[CheckName, list[Judgement]] = {}
        self._checks: dict[CheckName, Check] = {}
        self._series: dict[str, Series] = {}

    @classmethod
    def open(cls, audit_id: str) -> Audit:
        return cls(take_up(moving.followed(store.load(audit_id))))

    @property
    def audit_id(self) -> str:
        return self.log.audit_id

    @property
    def scope(self) -> Scope:
        return self.log.scope

    def relative(self, audit_id: str) -> Audit | None:
        """Another audit by its own log alone, or None if that is damaged."""
        if (log := self.relatives.log(audit_id)) is None:
            return None
        other = Audit(log, Strangers(log))
        other.freshness, other._series = self.freshness, self._series
        return other

    # What was supplied

    def history(self, check: CheckName) -> list[Entry]:
        """A check's entries that were not retired, oldest first, whether or not they still count."""
        return [entry for entry in self.log.entries[check] if not self.log.retirement(entry)]

    def standing(self, check: CheckName) -> list[Entry]:
        """The entries that count now, oldest first: not replaced, retired or stale."""
        return [each.entry for each in self.judgements(check) if each.verdict is not None]

    def notes(self, topic: str) -> list[dict[str, JsonValue]]:
        return [event.data for event in self.log.of(Noted) if event.topic == topic]

    def result(self, entry: Entry) -> dict[str, Any]:
        """The tool's result as it was recorded, as JSON; empty if the tool crashed."""
        if entry.result is None:
            return {}
        text = store.read_blobs(self.audit_id, [entry.result])[entry.result].decode()
        placed = places.absolute(text, self.log.folder, self.log.first_folder)
        result: dict[str, Any] = json.loads(placed, object_hook=revived)
        return result

    def series(self, entry: Entry, name: str = "returns") -> Series | None:
        if (digest := entry.series.get(name)) is None:
            return None
        if digest not in self._series:
            from holdwater.shared.series import Series

            self._series[digest] = Series.from_bytes(store.read_blobs(self.audit_id, [digest])[digest])
        return self._series[digest]

    @cached_property
    def returns_entry(self) -> Entry | None:
        return self._latest("returns")

    def returns(self) -> Series | None:
        return self.series(self.returns_entry) if self.returns_entry else None

    @property
    def observed_sharpe(self) -> float | None:
        return self.returns_entry.evidence.sharpe if self.returns_entry else None

    # The trial count

    @cached_property
    def watched(self) -> Watched:
        return Watched(self.log)

    @cached_property
    def counts(self) -> list[TrialCount]:
        return _with_inherited(counting.counts_in(self.log), self.relatives.inheritance)

    @cached_property
    def trials(self) -> TrialsInForce:
        return TrialsInForce.of(self.counts, self.discount)

    def trials_with(self, counts: Sequence[TrialCount], series: Series | None = None) -> TrialsInForce:
        """The count that will be in force once the running call, with its counts and series, is recorded."""
        return TrialsInForce.of(self.counts_with(counts, series), self._discount(series) or self._replayed(series))

    def counts_with(self, counts: Sequence[TrialCount], series: Series | None = None) -> list[TrialCount]:
        # A trade log's series is one more only if it is new to the returns and to the trades alike.
        is_new = series is not None and not any(counting.family_of(self.log, check, series) for check in SERIES_CHECKS)
        digests = [store.blob_digest(series.to_bytes())] if series else []
        inherited = self.relatives.inheritance_with(marks_of(self.log, current_work().files.values(), digests))
        return _with_inherited([*counting.counts_in(self.log, int(is_new)), *counts], inherited)

    @cached_property
    def discount(self) -> Discount | None:
        """A replay holds only against the benchmark of the audited returns: it may have passed on exposure to that."""
        discount, sweep, returns = self._discount(None), self._latest("sweep"), self.returns_entry
        if discount is None and returns:
            return self._replayed(self.series(returns), self.series(returns, "benchmark"))
        if not (discount and discount.replay and sweep and returns):
            return discount
        from holdwater.shared.session.likeness import likeness

        theirs, ours = self.series(sweep, "benchmark"), self.series(returns, "benchmark")
        is_alike = ours is None or (theirs is not None and likeness(ours, theirs))
        return discount if is_alike else discount.model_copy(update={"replay": None})

    def _replayed(self, audited: Series | None, benchmark: Series | None = None) -> Discount | None:
        if audited is None or len(self.watched.tries) < 2:
            return None
        from holdwater.shared.session.climb import replayed

        return replayed(self.watched.series(), audited, benchmark)

    def _discount(self, audited: Series | None) -> Discount | None:
        """A measured discount holds only for returns that are the sweep's own selected variant."""
        sweep = self._latest("sweep")
        if sweep is None or sweep.evidence.discount is None:
            return None
        if (audited := audited or self.returns()) is None:
            return sweep.evidence.discount
        from holdwater.shared.session.agreement import disagreement

        selected = self.series(sweep)
        return sweep.evidence.discount if selected and disagreement(audited, selected) is None else None

    def _latest(self, check: CheckName) -> Entry | None:
        entry = next((each for each in reversed(self.history(check)) if not each.evidence.crashed), None)
        return None if entry is None or self.freshness.why_stale(entry) else entry

    # Checks, state and verdict

    def judge(self, entry: Entry) -> Judgement:
        return SPECS[entry.evidence.check].rejudge(self, entry)

    def judgements(self, check: CheckName) -> list[Judgement]:
        if check not in self._judgements:
            spec = SPECS[check]
            in_force = standing(self, spec, self.log.entries[check])
            judged = spec.reconcile(self, in_force)
            self._judgements[check] = [unless_void(self, each) for each in judged] if spec.judges_profit else judged
        return self._judgements[check]

    def check(self, name: CheckName) -> Check:
        if name not in self._checks:
            derive = SPECS[name].derive
            self._checks[name] = derive(self) if derive else self._unless_stood_in_for(self._evidence_check(name))
        return self._checks[name]

    @cached_property
    def checks(self) -> list[Check]:
        """Every check that the scope can require, and the optional ones that were supplied."""
        return [self.check(name) for name, spec in SPECS.items() if not spec.is_optional or self.judgements(name)]

    @property
    def verdict(self) -> CombinedVerdict:
        return states.combine(check.status for check in self.checks)

    @property
    def is_complete(self) -> bool:
        own = [name for name, spec in SPECS.items() if not (spec.stand_in and self.judgements(spec.stand_in))]
        stale = any(each.status == "stale" for name in own for each in self.judgements(name))
        return not stale and all(check.status not in ("missing", "stale") for check in self.checks)

    @property
    def state(self) -> State:
        last = self.log.events[-1]
        return states.settle(
            scoped=self.trials.known and not unknown_facts(self.log),
            complete=self.is_complete,
            issued=isinstance(last, VerdictIssued) and last.complete,
        )

    @property
    def next_steps(self) -> list[str]:
        return self.next_steps_after(None)

    def next_steps_after(self, tool: str | None) -> list[str]:
        """A tool's own reply does not ask for that tool as if it had not been called."""
        checks = [
            each
            for each in self.checks
            if not (tool and each.status == "missing" and SPECS[each.name].first_call == tool)
        ]
        return steps.next_steps(self.state, unknown_facts(self.log), checks)

    @property
    def caveats(self) -> list[str]:
        return [caveat for spec in SPECS.values() for caveat in spec.caveats(self)]

    def note_for(self, check: CheckName | None, evidence_id: str | None) -> AuditNote:
        return AuditNote(
            audit_id=self.audit_id,
            evidence_id=evidence_id,
            state=self.state,
            verdict=self.verdict,
            trials=self.trials.count,
            check_status=self.check(check).status if check else None,
        )

    @cached_property
    def calls_llm(self) -> str | None:
        facts = (each.entry.evidence.code for each in self.judgements("code"))
        return next((one_line(each.calls_llm, 160) for each in facts if each and each.calls_llm), None)

    def _unless_stood_in_for(self, own: Check) -> Check:
        """Anything short of a pass leaves a failure of the check's own standing."""
        name = SPECS[own.name].stand_in
        if name is None:
            return own
        if not self.judgements(name):
            is_awaited = own.status == "missing" and self.watched.seal
            return own.model_copy(update={"next_step": SPECS[name].supply}) if is_awaited else own
        other = self.check(name)
        if other.status != "passed" and own.status == "failed":
            return own
        reason = sentences(say("The {name} stands in for this check.", name=named(name)), other.reason)
        return other.model_copy(update={"name": own.name, "required": own.required, "reason": reason})

    def _evidence_check(self, name: CheckName) -> Check:
        spec = SPECS[name]
        need = spec.required(self) if spec.required else Requirement(False, say("Optional."))
        judgements = self.judgements(name)
        if not judgements:
            if need.required or spec.is_optional:
                reason, step = sentences(say("Not supplied."), need.why), spec.supply
                return Check(name=name, status="missing", reason=reason, required=need.required, next_step=step)
            return Check(name=name, status="not_applicable", reason=need.why, required=False)
        worst = min(reversed(judgements), key=lambda each: WORST_FIRST.index(each.status))
        step = worst.step
        if step is None and worst.status != "passed":
            step = steps.remedy(name, worst.entry.tool)
        return Check(
            name=name,
            status=worst.status,
            reason=one_line(worst.reason, LONGEST_REASON),
            required=need.required,
            verdict=worst.verdict,
            evidence_id=worst.entry.id,
            next_step=step,
        )
