"""What the audit would say at other trial counts, asked of the session itself so that the two cannot differ."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby

from holdwater.servers.audit.report.binding import Test, tests_of
from holdwater.shared.schemas.base import CheckName
from holdwater.shared.schemas.evidence import TrialCount
from holdwater.shared.schemas.trials import MAX_TRIALS, TrialsInForce, stated_counts
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import Entry
from holdwater.shared.stats.counts import first_count

FEWEST_DECADES, MOST_TICKS, CURVE_POINTS = 3, 5, 120


@dataclass(frozen=True)
class Stretch:
    """`word` holds from `first` trials to `last` (None: any number). `left` and `right` run from 0 to 1."""

    first: int
    last: int | None
    word: str
    left: float
    right: float


@dataclass(frozen=True)
class Binding:
    """The test that fails first, from the count `fails_from`, and what it needs at each count."""

    test: Test
    fails_from: int | None
    needs: dict[int, float]


@dataclass(frozen=True)
class ByTrials:
    checks: dict[CheckName, list[Stretch]]
    combined: list[Stretch]
    ticks: dict[int, float]
    now: float | None
    binding: Binding | None


def by_trials(audit: Audit) -> ByTrials | None:
    """None when no evidence in force depends on the count. Sealed rows are charged for looks instead."""
    entries = [
        each.entry
        for check in audit.checks
        for each in audit.judgements(check.name)
        if each.verdict and not each.is_void and check.name != "holdout" and _rests_on_count(each.entry)
    ]
    if not entries:
        return None
    trials_at = cache(lambda count: _supposing(audit, count).trials)
    own = (each for each in entries if audit.check(each.evidence.check).evidence_id == each.id)
    tests = [(test, _first_failure(test, trials_at)) for entry in own for test in tests_of(audit, entry)]
    changes = (count for entry in entries for count in _changes(audit, entry))
    counts = sorted({1, *changes, *(count for _, count in tests if count)})
    cases = [_supposing(audit, count) for count in counts]
    names = dict.fromkeys(entry.evidence.check for entry in entries)
    statuses = {name: [case.check(name).status for case in cases] for name in names}
    turns = [
        count for at, count in enumerate(counts[1:]) if any(each[at] != each[at + 1] for each in statuses.values())
    ]
    now = audit.trials.count
    decades = max(FEWEST_DECADES, math.ceil(math.log10(2 * max([now or 1, *turns]))))
    return ByTrials(
        checks={name: _stretches(counts, each, decades) for name, each in statuses.items()},
        combined=_stretches(counts, [case.verdict for case in cases], decades),
        ticks={10**power: power / decades for power in range(0, decades + 1, decades // MOST_TICKS + 1)},
        now=None if now is None else _place(now, decades),
        binding=_binding(tests, turns, now or 1, trials_at),
    )


def _first_failure(test: Test, trials_at: Callable[[int], TrialsInForce]) -> int | None:
    return first_count(lambda count: test.has < test.needs(trials_at(count)))


def _binding(
    tests: Sequence[tuple[Test, int | None]], turns: Sequence[int], now: int, trials_at: Callable[[int], TrialsInForce]
) -> Binding | None:
    """None if a test that has no curve, such as a sweep's resampling, fails sooner."""
    if not tests:
        return None
    test, fails_from = min(tests, key=lambda pair: (pair[1] or math.inf, pair[0].has / pair[0].needs(trials_at(now))))
    if turns and turns[0] < (fails_from or math.inf):
        return None
    last = min(10 ** max(FEWEST_DECADES, math.ceil(math.log10(3 * max(now, fails_from or 1)))), MAX_TRIALS)
    counts = {round(last ** (at / CURVE_POINTS)) for at in range(CURVE_POINTS + 1)} | {now, fails_from or 1}
    return Binding(test, fails_from, {count: test.needs(trials_at(count)) for count in sorted(counts)})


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
