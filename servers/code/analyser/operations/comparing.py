"""Comparisons, and choices between values by a test."""

from __future__ import annotations

import ast

from holdwater.servers.code.analyser.domain.flow import align, as_data, fuse, is_series, number, text
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.kinds import (
    LEVEL,
    RANDOM,
    Change,
    Clock,
    Kind,
    Label,
    Outcome,
    Price,
    Span,
    Tail,
    Touch,
    Unit,
    Use,
)
from holdwater.servers.code.analyser.domain.linear import ONE, REST_OF_PERIOD, ROW, UNTRACED, WHOLE_PERIOD, ZERO, Lin
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.timing import (
    BAR,
    CLOSE,
    OPEN,
    VOLUME,
    WITHIN,
    Cause,
    Mark,
    Read,
    Rows,
    Site,
    Step,
    marked,
    merge,
)
from holdwater.servers.code.analyser.domain.values import Const, Data, Form, Trait, Value
from holdwater.servers.code.analyser.domain.written_dates import date_range
from holdwater.servers.code.analyser.operations.arithmetic import as_quoted, change_between, is_plain
from holdwater.servers.code.analyser.operations.deciding import LARGEST_REAL_MOVE, earn, floored, is_own_test, place
from holdwater.servers.code.analyser.operations.motion import consume
from holdwater.servers.code.analyser.operations.periods import are_period_ends, is_the_running_period
from holdwater.shared.i18n import say

STILL_MEMBERS = say("Only names that are still members at the end of the sample are kept")
MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "==": "==", "!=": "!="}


def compare(run: Run, op: str, left: Value, right: Value, site: Site) -> Data:
    first, second = as_data(left), as_data(right)
    for loop in run.loops:
        loop.tested |= any(side.lin is not None and bool(side.lin.weight(loop.cursor)) for side in (first, second))
    for date, bound, relation in ((first, right, op), (second, left, MIRRORED.get(op, op))):
        if date.rows is not None and (span := _span(run, date, relation, bound)):
            return Data(_unpublished(date, span, site), date.rows, span, Trait.SIGNAL)
    if run.callback is not None and op[0] in "<>" and first.lin == ROW + 1 and second.lin and second.lin.is_local:
        return Data(kind=Span(second.lin - 1, None) if op[0] == ">" else Span(None, second.lin - 1))  # bars so far
    first, second = (side.but(kind=None) if side.kind == LEVEL else side for side in (first, second))
    if isinstance(first.kind, Label | Clock) or isinstance(second.kind, Label | Clock):
        if RANDOM in (first.kind, second.kind):
            cause = Cause(Hazard.SPLIT, site, say("Rows are split at random, so training rows surround the test rows"))
            return Data((), first.rows or second.rows, Span(None, None, cause), Trait.SIGNAL)
        timed = isinstance(first.kind, Clock) or isinstance(second.kind, Clock)
        result = fuse([first, second], first.rows or second.rows, Clock(Unit.CYCLE) if timed else None)
        return result.flagged(Trait.SIGNAL, Trait.OPAQUE)
    (first, second), rows = align([first, second])
    consume(first)
    consume(second)
    kind = _test_kind(run, first, second, rows)
    if isinstance(kind, Outcome):
        kind = Outcome(kind.of, _tail(first, op, second) or _tail(second, MIRRORED.get(op, op), first), is_a_mask=True)
    is_level = rows is not None and not second.reads and (isinstance(first.kind, Price) or first.flags & Trait.QUANTITY)
    is_level = is_level and not any(read.leads for read in first.reads)
    if is_level or (first.name == Form.MAGNITUDE and second.lin is not None and second.lin.const >= LARGEST_REAL_MOVE):
        kind = LEVEL
    result = fuse([first, second], rows, kind).but(decisions=()).flagged(Trait.SIGNAL, Trait.GAPPY)
    if first.name == Form.SPREAD and rows is None and second.lin == ZERO and not second.reads:
        return result.but(reads=(), name=Form.SANITY)  # It only keeps a ratio from dividing by zero.
    is_as_quoted = (isinstance(first.kind, Price) and not first.kind.scaled) or first.flags & Trait.QUANTITY
    if is_as_quoted and second.lin == ZERO and not second.reads and not _is_a_variable(site.node):
        result = result.but(
            name=Form.SANITY, reads=as_quoted(result.reads) if rows is None and first.name else result.reads
        )
        if rows is None and all(read.source in (BAR, VOLUME) and not read.cause for read in first.reads):
            return result.but(reads=())  # Whether the bar traded at all decides nothing.
    for bar, level, relation in ((first, second, op), (second, first, MIRRORED.get(op, op))):
        known_before = not any(_same_close(read, bar) for read in level.reads)
        if isinstance(bar.kind, Price) and bar.kind.phase == WITHIN and bar.kind.tick == run.tick and known_before:
            own = tuple(r for r in bar.reads if (r.source == BAR or r.hazard == Hazard.LATER_INDEX) and not r.marks)
            touch = Touch(level.kind if isinstance(level.kind, Price) else None)
            is_missed = bar.name.lower().endswith("low" if relation[0] == ">" else "high")
            if own and not is_missed and relation[0] in "<>":
                run.facts.touches[site] = relation[0] == ">"
            if own and rows is None:
                result = result.but(reads=merge(marked(own, Mark.TOUCH), level.reads), kind=touch)
            elif own and rows is not None and result.kind is None and level.reads and bar.kind.at == ROW:
                result = result.but(kind=touch)
        elif rows is None and _is_same_bar_limit(bar, level) and isinstance(level.kind, Price):
            result = result.but(kind=Touch(level.kind, is_late=True))
        if isinstance(level.kind, Price) and level.kind.phase == WITHIN and level.kind.tick != run.tick:
            for decision in level.decisions:  # A past high or low that prices are tested against is a stop, not a fill.
                decision.cancelled |= not level.kind.scaled
    return result


def _is_a_variable(test: ast.AST) -> bool:
    """A level that starts at zero is still a level."""
    return isinstance(test, ast.Compare) and not isinstance(test.comparators[0], ast.Constant)


def is_gap_fill(first: Data, second: Data) -> bool:
    """The bar's open, and a level from before the bar."""
    for opening, level in ((first, second), (second, first)):
        if isinstance(opening.kind, Price) and opening.kind.phase == OPEN and level.reads:
            at = opening.kind.at
            if all(at.exceeds(read.at) for read in level.reads):
                return True
    return False


def _is_same_bar_limit(bar: Data, level: Data) -> bool:
    first, second = bar.kind, level.kind
    if not (isinstance(first, Price) and isinstance(second, Price)):
        return False
    return first.phase == WITHIN and second.scaled and (second.at, second.phase) == (first.at, CLOSE)


def _tail(returns: Data, op: str, bound: Data) -> Tail:
    """Which side of a floor on a return the test keeps."""
    floor = bound.lin
    if not isinstance(returns.kind, Change) or returns.kind.sign < 0 or floor is None or floor.terms:
        return Tail.NEITHER
    sides = {"<": Tail.ONLY_LOSSES, ">": Tail.WITHOUT_LOSSES}
    return sides.get(op[0], Tail.NEITHER) if -LARGEST_REAL_MOVE < floor.const < 0 else Tail.NEITHER


def _unpublished(dates: Data, span: Span, site: Site) -> tuple[Read, ...]:
    """Looking figures up, bar by bar, by the period that they describe."""
    clock = dates.kind
    if not (isinstance(clock, Clock) and clock.unit == Unit.REPORT and span.hi is not None and span.hi.is_current):
        return ()
    words = say("Figures are looked up by the period that they describe, not by the day they were published")
    known = span.hi - 1 + clock.lag + Lin.symbol("~" + clock.period)
    return (Read(known, CLOSE, "").moved(known, Cause(Hazard.UNPUBLISHED, site, words)),)


def _same_close(read: Read, bar: Data) -> bool:
    return isinstance(bar.kind, Price) and read.at == bar.kind.at and read.phase == CLOSE and not read.marks


def _test_kind(run: Run, first: Data, second: Data, rows: Rows | None) -> Kind:
    for own, other in ((first, second), (second, first)):
        if isinstance(own.kind, Change) and not is_series(other) and (rows is not None or is_plain(other)):
            return Outcome(own.kind)
        if isinstance(own.kind, Outcome) and is_plain(other):
            return Outcome(own.kind.of)
    if isinstance(first.kind, Price) and isinstance(second.kind, Price) and first.kind.phase != WITHIN:
        change = change_between(run, first.kind, second.kind, rows)
        return Outcome(change) if change and change.start and second.kind.phase != WITHIN else None
    return None


def _span(run: Run, dates: Data, op: str, bound: Value) -> Span | None:
    """The rows that a comparison of dates, or of row numbers, picks."""
    other = as_data(bound)
    written = date_range(text(bound))
    clock = dates.kind if isinstance(dates.kind, Clock) else None
    if isinstance(dates.kind, Span) and dates.kind.positions and dates.kind.lo is not None:
        clock = Clock()
    if clock is None and not written and not (isinstance(other.kind, Clock) and other.rows is None):
        return None
    if (clock is not None and clock.unit == Unit.CYCLE) or is_series(other) or isinstance(dates.kind, Label):
        return None
    position = number(bound)
    if clock and clock.unit == Unit.YEAR and position is not None and not position.terms:
        written = date_range(str(int(position.const)))
    first, after = written or (position or run.fresh(UNTRACED), None)
    if clock is not None and clock.unit != Unit.REPORT and not written:
        first = first + clock.lag
    if is_the_running_period(run, dates, other):
        first, after = first - (REST_OF_PERIOD if op == "==" else ZERO), first + REST_OF_PERIOD + 1
    elif op == ">=" and are_period_ends(run, dates, other):
        first = first + REST_OF_PERIOD
    is_a_year = clock is not None and clock.unit == Unit.YEAR and first.in_loop and other.kind == clock
    after = after or first + 1 + (WHOLE_PERIOD if is_a_year else ZERO)
    return {
        "<": Span(None, first),
        "<=": Span(None, after),
        ">": Span(after, None),
        ">=": Span(first, None),
        "==": Span(first, after),
    }.get(op)


def choose(run: Run, test: Data, chosen: Value, otherwise: Value, site: Site) -> Data:
    """`chosen` where the test holds, else `otherwise`."""
    (test, first, second), rows = align([test, as_data(chosen), as_data(otherwise)])
    if is_gap_fill(first, second):
        first = first.flagged(Trait.LEVELLED)
    for own, floor in ((first, second), (second, first)):
        if is_own_test(test, own) and isinstance(test.kind, Outcome) and test.kind.tail:
            keeps_gains = (test.kind.tail == Tail.WITHOUT_LOSSES) == (own is first)
            if keeps_gains and (capped := floored(run, own, floor, site)) is not None:
                return capped
    is_an_exit = isinstance(test.kind, Touch) or (
        rows is None and any(r.marks & Mark.TOUCH for r in test.reads if r.cause)
    )
    for own, other in ((first, second), (second, first)):
        if not isinstance(own.kind, Change) or own.flags & Trait.SIGNAL or (own.kind.phase == WITHIN and rows is None):
            continue
        opposed = isinstance(other.kind, Change) and other.kind.sign != own.kind.sign
        plain_test = (
            not test.reads or test.name == Form.SANITY or test.kind == LEVEL or (is_an_exit and bool(other.reads))
        )
        opposed |= isinstance(other.kind, Change) and {r.source for r in own.reads} != {r.source for r in other.reads}
        flat = (not other.reads and other.lin in (None, ZERO, ONE)) or (
            other.lin is not None and other.lin.const != other.lin.const
        )
        if (opposed or flat or other.decisions) and not plain_test and not is_own_test(test, own):
            both = fuse([own, other], rows, own.kind)
            earned = earn(run, test.flagged(Trait.SIGNAL), both, rows, site)
            return earned.but(name=Form.GROWTH) if other.lin == ONE else earned
    result = fuse([test, first, second], rows)
    live = [part for part in (first, second) if part.reads and not is_plain(part)]
    kind: Kind = None
    if not live:
        kind = test.kind._replace(is_a_mask=False) if isinstance(test.kind, Outcome) else None
    elif len(live) == 1 or type(first.kind) is type(second.kind):
        kind = live[0].kind if not isinstance(live[0].kind, Price) or rows is not None else None
    signal = not live or any(part.flags & Trait.SIGNAL for part in live)
    result = result.but(kind=kind).flagged(
        Trait.SIGNAL if signal else Trait.NONE, Trait.NONE if signal else Trait.SIGNAL
    )
    is_fill = isinstance(kind, Price) and (kind.phase == OPEN or live[0].name.lower().endswith("vwap"))
    if is_fill and isinstance(kind, Price) and len(live) == 1 and test.reads and test.kind != LEVEL:
        result = result.but(decisions=(place(run, Use.FILL, site, test.reads, kind.at, kind.phase, rows),))
    if isinstance(test.kind, Clock):
        # A period's figure that is lagged and kept only at the turn of the period has closed by then.
        closed = [r.moved(ROW - 1) if r.hazard == Hazard.SLOW_BAR and r.at.const < 0 else r for r in result.reads]
        result = result.but(reads=tuple(closed)).flagged(Trait.PARTIAL)
    if isinstance(test.kind, Span) and test.kind.lo is not None and len(live) == 1 and live[0] is first:
        result = result.but(reads=settled(run, result, test.kind.lo))
    blank = any(isinstance(side, Const) and side.value != side.value for side in (chosen, otherwise))
    return result.flagged(Trait.GAPPY) if blank else result


def settled(run: Run, data: Data, first: Lin) -> tuple[Read, ...]:
    """The reads that still matter when the value is used only from row `first` on."""
    kept = []
    for read in data.reads:
        if read.per_row or read.cause is None:
            kept.append(read)
        elif read.tag == Tag.WRAP and first.exceeds(0):
            continue
        elif (read.at - first - 1).sign() == 1:
            kept.append(read)
        else:
            run.facts.cleared.add((read.cause.site, read.at))
    return tuple(kept)


def survivors(data: Data, site: Site) -> Data:
    """A test for names that never left the universe."""
    cause = Cause(Hazard.SURVIVORS, site, STILL_MEMBERS, tag=Tag.SURVIVES)
    end = data.rows.hi - 1 if data.rows else Lin()
    return Data((Read(end, CLOSE, "", cause, Step(site, None)),), data.rows, None, Trait.SIGNAL)
