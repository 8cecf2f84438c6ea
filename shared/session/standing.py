"""Which of a check's entries still count. This is where asking again cannot launder a result."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from holdwater.shared.i18n import named, say, sentences
from holdwater.shared.session.events import Entry
from holdwater.shared.session.freshness import Freshness, what_is_new
from holdwater.shared.session.judgement import Judgement
from holdwater.shared.session.replacing import why_held
from holdwater.shared.session.spec import CheckSpec

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit


def standing(audit: Audit, spec: CheckSpec, entries: Sequence[Entry]) -> list[Judgement]:
    """The judgements in force, oldest first. A retired failure stays, as inconclusive, until new evidence comes."""
    log, freshness = audit.log, audit.freshness
    by_data: dict[str, list[Judgement]] = {}
    for entry in entries:
        key, later = entry.record, audit.judge(entry)
        if log.retirement(entry):
            by_data.setdefault(key, []).append(later)
        else:
            # Moved to the end, so that going back to old data brings its old failures back too.
            kept = [_unless_replaced(audit, each, later) for each in by_data.pop(key, [])]
            by_data[key] = [*filter(None, kept), later]

    survivors = _Survivors(spec, freshness)
    for group in by_data.values():
        live = [each.entry for each in group if not log.retirement(each.entry)]
        if live and not live[-1].evidence.crashed:
            survivors.drop_covered_by(live[-1])
        for each in group:
            survivors.add(each)

    newest = max((each.seq for each in entries if not (log.retirement(each) or each.evidence.crashed)), default=0)
    result = []
    for each in survivors.oldest_first():
        if retired := log.retirement(each.entry):
            if "failed" in (each.status, each.entry.evidence.status) and newest < retired.seq:
                reason = say("The failure {id} was retired, and no new evidence has passed since.", id=each.entry.id)
                step = say("Run {tool} again.", tool=each.entry.tool)
                result.append(Judgement(each.entry, "inconclusive", None, reason, step))
        elif stale := freshness.why_stale(each.entry):
            since = say(
                "{change} since {id} ({verdict}).", change=stale, id=each.entry.id, verdict=named(each.verdict or "")
            )
            step = say("Run {tool} again: {change}.", tool=each.entry.tool, change=stale)
            result.append(Judgement(each.entry, "stale", None, sentences(since, what_is_new(each.entry)), step))
        else:
            result.append(each)
    return result


def _unless_replaced(audit: Audit, earlier: Judgement, later: Judgement) -> Judgement | None:
    """`earlier`, with the reason why `later`, on the same data, does not replace it; or None if it does."""
    old, new = earlier.entry, later.entry
    if (hold := why_held(audit, earlier, later, old.id)) is None:
        return None
    if audit.freshness.why_stale(old):
        # The same data, saved again or elsewhere: the old judgement now rests on the new files.
        earlier = replace(earlier, entry=old.model_copy(update={"files": new.files}))
    if earlier.step:
        return earlier
    step = say(
        "If {id} rested on a mistaken argument, withdraw it with retire_evidence and run {tool} again.",
        id=old.id,
        tool=old.tool,
    )
    return replace(earlier, reason=sentences(earlier.reason, hold), step=step)


class _Survivors:
    """Judgements filed under one thing that they are about, so that a long log is not compared pair by pair."""

    def __init__(self, spec: CheckSpec, freshness: Freshness) -> None:
        self._spec, self._freshness = spec, freshness
        self._filed: defaultdict[str, list[tuple[set[str], Judgement]]] = defaultdict(list)

    def add(self, judgement: Judgement) -> None:
        about = {label for label in self._spec.about(judgement) if not self._freshness.is_gone(label)}
        self._filed[min(about, default="")].append((about, judgement))

    def drop_covered_by(self, entry: Entry) -> None:
        if (about := self._spec.covers(entry, self._filed)) is None:
            return
        for anchor in ("", *about):
            if kept := [pair for pair in self._filed.pop(anchor, ()) if not pair[0] <= about]:
                self._filed[anchor] = kept

    def oldest_first(self) -> list[Judgement]:
        return sorted((each for pairs in self._filed.values() for _, each in pairs), key=lambda each: each.entry.seq)
