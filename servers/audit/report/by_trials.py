"""What the audit would say at other trial counts, asked of the session itself so that the two cannot differ."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from holdwater.shared.schemas.base import CheckName
from holdwater.shared.schemas.evidence import TrialCount
from holdwater.shared.schemas.trials import stated_counts
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import Entry
from holdwater.shared.stats.counts import first_count

FEWEST_DECADES, MOST_DECADES_FOR_A_CHANGE, MOST_TICKS = 3, 6, 5


@dataclass(frozen=True)
class Stretch:
    """`word` holds from `first` trials to `last` (None: any number). `left` and `right` run from 0 to 1."""

    first: int
    last: int | None
    word: str
    left: float
    right: float


@dataclass(frozen=True)
class ByTrials:
    checks: dict[CheckName, list[Stretch]]
    combined: list[Stretch]
    ticks: dict[int, float]
    now: float | None


def by_trials(audit: Audit) -> ByTrials | None:
    """None when no evidence in force depends on the count."""
    entries = [entry for check in audit.checks for entry in audit.standing(check.name) if _rests_on_count(entry)]
    if not entries:
        return None
    counts = sorted({1, *(count for entry in entries for count in _changes(audit, entry))})
    cases = [_supposing(audit, count) for count in counts]
    now = audit.trials.count
    reach = max(now or 1, *(count for count in counts if count < 10**MOST_DECADES_FOR_A_CHANGE))
    decades = max(FEWEST_DECADES, math.ceil(math.log10(2 * reach)))
    names = dict.fromkeys(entry.evidence.check for entry in entries)
    return ByTrials(
        checks={name: _stretches(counts, [case.check(name).status for case in cases], decades) for name in names},
        combined=_stretches(counts, [case.verdict for case in cases], decades),
        ticks={10**power: power / decades for power in range(0, decades + 1, decades // MOST_TICKS + 1)},
        now=None if now is None else _place(now, decades),
    )


def _rests_on_count(entry: Entry) -> bool:
    holdout = entry.evidence.holdout
    return bool(entry.evidence.bands or (holdout and holdout.charged))


def _changes(audit: Audit, entry: Entry) -> Iterator[int]:
    """More trials never improve a status, so each step down has one first count."""

    def first_among(*statuses: str) -> int | None:
        return first_count(lambda count: _supposing(audit, count).judge(entry).status in statuses)

    yield from filter(None, [first_among("inconclusive", "failed"), first_among("failed")])


def _supposing(audit: Audit, count: int) -> Audit:
    case = Audit(audit.log, audit.relatives)
    case.freshness, case.returns_entry = audit.freshness, audit.returns_entry
    case.counts = [TrialCount(count=count, provenance="declared"), *(each for each in audit.counts if each.count == 1)]
    if audit.trials.search.kind == "fixed" and any(
        each.count > 1 or each.provenance == "grid" for each in audit.counts
    ):
        case.counts += stated_counts(None, search="fixed")
    elif audit.trials.search.basis == "observed":
        case.counts += stated_counts(None, search="adaptive")
    # Whether a sweep's discount applies does not depend on the count, and is slow to work out again.
    case.discount = audit.discount
    return case


def _stretches(counts: Sequence[int], words: Sequence[str], decades: int) -> list[Stretch]:
    starts = [next(run) for _, run in groupby(zip(counts, words, strict=True), key=lambda pair: pair[1])]
    ends = [*(count for count, _ in starts[1:]), None]
    return [
        Stretch(first, end and end - 1, word, _edge(first, decades), _edge(end, decades) if end else 1.0)
        for (first, word), end in zip(starts, ends, strict=True)
    ]


def _place(count: float, decades: int) -> float:
    return min(math.log10(count) / decades, 1.0)


def _edge(first: int, decades: int) -> float:
    """Between two counts, so that the marker of a count lies inside its own stretch."""
    return _place(max(first - 0.5, 1), decades)
