"""The central question: is each decision known before the return that it earns begins?"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.facts import Facts
from holdwater.servers.code.analyser.domain.hazards import Hazard, Severity, Tag, Weight
from holdwater.servers.code.analyser.domain.kinds import Decision, Use
from holdwater.servers.code.analyser.domain.linear import OWN_ROW, PASSES, ROW, Lin
from holdwater.servers.code.analyser.domain.project import Project
from holdwater.servers.code.analyser.domain.timing import BAR, VOLUME, Phase, Read, Rows, Site, parting
from holdwater.servers.code.analyser.sinks import certainty, forms, gates
from holdwater.servers.code.analyser.sinks.leak import Doubt, Leak

# Statistics of fewer opening rows than this are seeds of a recursion, not a calibration.
SHORTEST_CALIBRATION = 100
_TICKER = re.compile(r"(\w+)\.[A-Z]{1,5}(?:-USD)?")


def is_ahead(read: Read, start: Lin, phase: Phase, rows: Rows | None) -> bool | None:
    """Whether the read comes after `start`, on some row. None if that cannot be told."""
    gap = read.at - start
    if gap.weight(OWN_ROW) > 0:
        return None
    if gap.per_row:
        return _is_ahead_of_rows(read, gap, rows or Rows())
    if gap.in_loop:
        own, theirs = read.at.cursors(), start.cursors()
        if read.tag == Tag.BY_PROFIT and not own:
            return gap.without(PASSES).exceeds(0)
        if own and not own & theirs:
            return None
        if not own and (read.cause is None or not read.at.is_place):
            return None
        if theirs - own and (own - theirs or not gap.without(PASSES).terms):
            return None
        gap = gap.without(PASSES)
    side = gap.sign()
    if side is None:
        return None
    return side > 0 or (side == 0 and read.phase > phase)


def _is_ahead_of_rows(read: Read, gap: Lin, rows: Rows) -> bool | None:
    """One figure, against the return of each row. The first row is the worst."""
    first = gap.replace(OWN_ROW, rows.lo)
    if read.cause is None:
        return None
    if first.in_loop:
        if read.at.in_loop:
            return None
        first = first.without(PASSES)
    if read.at.is_local and not read.at.exceeds(SHORTEST_CALIBRATION - 2):
        return False
    side = (first - 1).sign()  # One shared bar at a boundary is not a leak worth the name.
    if side is None:
        return True if read.at == rows.hi - 1 and not rows.length.is_local else None
    return side > 0


def _is_profit(decision: Decision, read: Read) -> bool:
    """Whether this product or price really was a position or a fill, going by what became of it."""
    hindsight = (
        read.cause is not None
        and bool(decision.totals)
        and (
            read.per_row
            or read.hazard in (Hazard.SWEEP, Hazard.TUNING)
            or read.tag in (Tag.TODAY, Tag.SURVIVES)
            or (read.hazard == Hazard.LATER_INDEX and decision.use == Use.PRODUCT)
        )
    )
    if decision.needs_a_sum and not decision.is_summed:
        return False
    if decision.cancelled or (decision.uncalled and not hindsight and not forms.is_meant_as_a_trade(decision)):
        return False
    if decision.uncalled and decision.use == Use.FILL and decision.sources and BAR not in decision.sources:
        return False  # Any unknown field could be a price, and most are not.
    if decision.use in (Use.FILL, Use.BRANCH):
        return bool(decision.totals) or (
            decision.uncalled and decision.use == Use.FILL and not decision.consumed and read.cause is not None
        )
    if decision.is_signal:
        return bool(decision.totals) or not decision.consumed
    if decision.decided or (decision.consumed and not decision.totals):
        return False
    return (
        bool(decision.totals)
        or decision.named_as_trade
        or (read.cause is not None and read.per_row and not decision.uncalled)
    )


def _is_certain(decision: Decision, read: Read) -> bool:
    """A column that the code did not compute may have been lagged before it arrived."""
    if read.cause is not None or read.source in (BAR, VOLUME):
        return True
    if (fund := _TICKER.fullmatch(read.source)) and any(
        (other := _TICKER.fullmatch(source)) and other[1] == fund[1] for source in decision.sources
    ):
        return True  # A table with a column for each name holds prices throughout.
    return any(
        source
        and (source == read.source or read.source.startswith(source + ".") or source.startswith(read.source + "."))
        for source in decision.sources
    )


def _either_way(decision: Decision, read: Read) -> bool:
    """The same return is booked whichever way the test goes, so the test decides nothing."""
    guards = [guard for guard in decision.guards if read in guard.reads]
    return bool(guards) and all(len(guard.booked) == 2 and len(set(guard.booked.values())) == 1 for guard in guards)


class Early(NamedTuple):
    """A decision that reads something from after the moment at which it starts to earn."""

    decision: Decision
    read: Read


@dataclass
class Earnings:
    early: list[Early] = field(default_factory=list)
    unsure: list[Early] = field(default_factory=list)  # unless a column was lagged before it arrived
    unnamed: list[Early] = field(default_factory=list)  # a profit, or a feature of the same form
    doubts: list[Doubt] = field(default_factory=list)  # ahead of something that may be no trade
    cleared: set[tuple[Site, Lin]] = field(default_factory=set)


def judge(facts: Facts) -> Earnings:
    found = Earnings(cleared=set(facts.cleared))
    for decision in facts.decisions:
        for read in decision.reads:
            if decision.touched_in in facts.resting and read.cause is None and read.at == ROW:
                continue
            _judge_read(decision, forms.along_time(decision, read), found)
    has_main = any(each.use == Use.PRODUCT and not each.is_aside and each.totals for each in facts.decisions)
    found.early = [
        each for each in found.early if not (each.decision.is_aside and has_main) and not _is_comparison(each, found)
    ]
    return found


def _judge_read(decision: Decision, read: Read, found: Earnings) -> None:
    cause = read.cause
    if cause is not None and cause.hazard == Hazard.UNFOLLOWED:
        return
    if read.tag in (Tag.FINAL, Tag.HELD):
        return
    if read.tag == Tag.LAST_ROW and decision.use == Use.BRANCH and decision.start.share >= 1:
        return  # The last bar's own return, so there are no earlier rows.
    if read.tag == Tag.UNTIMED and decision.uncalled and decision.use != Use.FORECAST:
        return
    verdicts = [_is_ahead_of(decision, read, rows) for rows in _rows_counted(decision, read)]
    is_used = decision.use != Use.FILL or bool(decision.totals)
    if False in verdicts and cause is not None and not read.per_row and is_used:
        found.cleared.add((cause.site, read.at))
    if all(verdicts) and _is_profit(decision, read) and not _either_way(decision, read):
        (found.early if _is_certain(decision, read) else found.unsure).append(Early(decision, read))
    elif all(verdicts) and cause is not None and decision.is_signal and not decision.cancelled:
        found.doubts.append(Doubt(cause, Weight.FAIR))
    elif all(verdicts) and forms.may_be_a_trade(decision) and _is_certain(decision, read):
        found.unnamed.append(Early(decision, read))


def _is_comparison(early: Early, found: Earnings) -> bool:
    """In-sample figures beside out-of-sample ones are a comparison, not a leak."""
    read = early.read
    return read.cause is not None and read.tag != Tag.WRAP and (read.cause.site, read.at) in found.cleared


def leaks(earnings: Earnings, project: Project) -> Iterator[Leak]:
    """Early decisions that some operation made early. The rest read their own bar, which has a rule of its own."""
    for decision, read in earnings.early:
        if cause := read.cause:
            blamed = parting(read, decision.outcome) if cause.hazard == Hazard.NEGATIVE_SHIFT else None
            severity = certainty.at_most(_severity(decision, read), decision, read)
            guess = certainty.of_decision(decision, read) or gates.of_read(project, read, decision.start)
            yield Leak(cause.hazard, severity, blamed or cause.site, "", read, decision.site, guess=guess)


def _is_ahead_of(decision: Decision, read: Read, rows: Rows | None) -> bool | None:
    if read.tag == Tag.WRAP:  # Only the first row is touched, so it is enough to leave that out of the total.
        return rows is None or decision.rows is None or (rows.lo, rows.base) == (decision.rows.lo, decision.rows.base)
    if decision.exact and rows is not None and rows.lo.in_loop and read.at.in_loop:
        return is_ahead(read, decision.start.replace(OWN_ROW, rows.lo), decision.phase, None)
    return is_ahead(read, decision.start, decision.phase, rows)


def _rows_counted(decision: Decision, read: Read) -> list[Rows | None]:
    if decision.rows is not None and decision.rows.lo.in_loop:  # A block may lose its first row before it is counted.
        return [rows for rows in decision.totals if rows is not None and rows.lo.in_loop] or [decision.rows]
    if read.per_row or decision.rows is None:
        return [decision.rows]
    return [rows for rows in decision.totals if rows is not None and not rows.floating and not rows.lo.in_loop] or [
        decision.rows
    ]


def _may_be_a_study(decision: Decision, read: Read) -> bool:
    """Events are listed with what followed them, and nothing is seen to trade on them."""
    if not decision.uncalled:
        return False
    if decision.use == Use.FILL:
        return not decision.totals and wording.has_labels(decision.site.node)
    is_averaged = decision.use == Use.PRODUCT and decision.is_aside and not decision.named_as_trade
    return is_averaged and read.hazard == Hazard.LATER_INDEX


def _severity(decision: Decision, read: Read) -> Severity:
    assert read.cause is not None
    if (read.cause.weak and (decision.uncalled or decision.use == Use.SPLIT)) or (
        decision.uncalled and read.tag == Tag.PRESENCE and not decision.is_signal
    ):
        return Severity.POSSIBLE
    if _may_be_a_study(decision, read):
        return Severity.POSSIBLE
    if decision.use == Use.FORECAST and decision.rows is not None and 0 < decision.rows.hi.share < 1:
        return Severity.POSSIBLE  # Validation inside the training rows: the test is still to come.
    if read.tag == Tag.NO_GAP and not read.per_row and not read.at.in_loop:
        return Severity.MEDIUM
    return Severity.MEDIUM if read.cause.weak or decision.use == Use.SPLIT or decision.is_aside else Severity.HIGH
