"""What the audit would say at other trial counts, asked of the session itself so that the two cannot differ."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from holdwater.shared.schemas.base import CheckName
from holdwater.shared.schemas.evidence import Holdout, TrialCount
from holdwater.shared.schemas.trials import TrialsInForce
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
    charged = audit.trials.charged
    reach = max(charged, *(count for count in counts if count < 10**MOST_DECADES_FOR_A_CHANGE))
    decades = max(FEWEST_DECADES, math.ceil(math.log10(2 * reach)))
    names = dict.fromkeys(entry.evidence.check for entry in entries)
    return ByTrials(
        checks={name: _stretches(counts, [case.check(name).status for case in cases], decades) for name in names},
        combined=_stretches(counts, [case.verdict for case in cases], decades),
        ticks={10**power: power / decades for power in range(0, decades + 1, decades // MOST_TICKS + 1)},
        now=_place(charged, decades) if audit.trials.count else None,
    )


def _rests_on_count(entry: Entry) -> bool:
    holdout: Holdout | None = entry.evidence.holdout
    return bool(entry.evidence.bands or (holdout and holdout.charged))


def _changes(audit: Audit, entry: Entry) -> Iterator[int]:
    if entry.evidence.holdout is None:
        yield from (band.up_to + 1 for band in entry.evidence.bands if band.up_to is not None)
    elif count := first_count(lambda trials: _supposing(audit, trials).judge(entry).status != "passed"):
        yield count


def _supposing(audit: Audit, count: int) -> Audit:
    case = Audit(audit.log)
    case.freshness = audit.freshness
    case.returns_entry = audit.returns_entry
    case.trials = TrialsInForce.of([TrialCount(count=count, provenance="declared")])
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
