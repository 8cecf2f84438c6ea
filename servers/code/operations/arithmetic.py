"""Arithmetic, comparisons and choices between values: where prices become returns and returns become profits."""

from __future__ import annotations

import datetime
import math
import operator
import re
from collections.abc import Callable
from typing import Any

from holdwater.servers.code.domain.flow import align, as_data, column, fuse, is_series, map_columns, move, number, text
from holdwater.servers.code.domain.kinds import (
    LEVEL,
    MISSING,
    PRESENCE,
    RANDOM,
    Change,
    Clock,
    Kind,
    Label,
    Outcome,
    Price,
    Span,
    Touch,
)
from holdwater.servers.code.domain.linear import CALENDAR, ROW, ZERO, Lin, earlier_of, later_of
from holdwater.servers.code.domain.timing import BAR, CLOSE, TOUCH, WITHIN, Cause, Read, Rows, Site, Step, marked, merge
from holdwater.servers.code.domain.values import (
    GAPPY,
    OPAQUE,
    PARTIAL,
    QUANTITY,
    SIZED,
    STANCE,
    TRANSPOSED,
    UNKNOWN,
    WIDE,
    Const,
    Data,
    Frame,
    Value,
)
from holdwater.servers.code.engine.state import Run
from holdwater.servers.code.operations.betting import at_fill, earn, fill_used, is_own_test, place
from holdwater.servers.code.operations.motion import across, consume, reduce

FOLDS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": math.pow,
    "&": operator.and_,
    "|": operator.or_,
}
MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "==": "==", "!=": "!="}
LARGEST = 1e15
# Shorter waits than these, in days, do not cover the time it takes to publish.
PUBLICATION_DAYS = {"filing": 40, "release": 10}
_DATE = re.compile(r"((?:19|20)\d\d)(?:[-/]?(\d\d?)(?:[-/]?(\d\d?))?)?(?:[ T].*)?")


def date_range(written: str) -> tuple[Lin, Lin] | None:
    """The first day of a year, month or date, and the day after its last."""
    found = _DATE.fullmatch(written)
    if not found:
        return None
    year, month, day = (int(part) if part else 0 for part in found.groups())
    try:
        first = datetime.date(year, month or 1, day or 1)
        last = first if day else datetime.date(year + (month or 12) // 12, (month or 12) % 12 + 1, 1)
    except ValueError:
        return None
    return CALENDAR + first.toordinal(), CALENDAR + last.toordinal() + bool(day)


def binary(run: Run, op: str, left: Value, right: Value, site: Site) -> Value:
    if isinstance(left, Const) and isinstance(right, Const):
        return _fold(op, left.value, right.value)
    if isinstance(left, Frame) and left.cols and not is_series(as_data(right)):
        other = as_data(right)
        return map_columns(left, lambda data: calculate(run, op, data, other, site))
    if isinstance(left, Frame) and isinstance(right, Frame) and left.cols and left.cols.keys() == right.cols.keys():
        cols = {name: calculate(run, op, column(left, name), column(right, name), site) for name in left.cols}
        rest = calculate(run, op, left.rest, right.rest, site) if left.rest and right.rest else None
        return Frame(cols, rest, next(iter(cols.values())).rows, left.flags & ~OPAQUE)
    return calculate(run, op, as_data(left), as_data(right), site)


def _fold(op: str, left: Any, right: Any) -> Value:
    if isinstance(left, str) and isinstance(right, str) and op == "+":
        return Const((left + right)[:500])
    if isinstance(left, str) and op == "%":
        return Const(re.sub(r"%[-.\d]*[sdif]", lambda _: str(right), left, count=1)[:500])
    if op in FOLDS and isinstance(left, int | float) and isinstance(right, int | float):
        try:
            result = FOLDS[op](left, right)
        except (ArithmeticError, TypeError, ValueError):
            return UNKNOWN
        return Const(result) if abs(result) < LARGEST else UNKNOWN
    return UNKNOWN


def _linear(op: str, left: Lin | None, right: Lin | None) -> Lin | None:
    if left is None or right is None:
        return None
    if op in "+-":
        return left + right if op == "+" else left - right
    if op == "*" and not (left.terms and right.terms):
        return left * right.const if left.terms else right * left.const
    if op in ("/", "//") and not right.terms and right.const:
        return left * (1 / right.const) if left.terms or op == "/" else Lin(left.const // right.const)
    if op in ("*", "/", "//") and not (left.has("@") or right.has("@")):
        # An unknown fraction of the sample is some place inside it; a product of sizes is a size.
        whole = left.has("N") or right.has("N")
        name = f"({left!r}){op}({right!r})"[:120]
        return Lin.symbol(("D" if whole else "$") + name) * (-1 if left.sign() == -1 else 1)
    return None


def calculate(run: Run, op: str, left: Data, right: Data, site: Site) -> Data:
    if left.flags & SIZED and not left.reads and left.rows is None and right.flags & OPAQUE:
        return left
    lin = _linear(op, left.lin, right.lin)
    if left.name in ("positions", "following") and op in "+-" and right.lin is not None and right.lin.is_local:
        by = right.lin if op == "-" else -right.lin
        run.excused.update(read.cause.site for read in left.reads if read.cause and op == "+")
        return move(left, by).but(lin=(left.lin or ZERO) - by) if left.name == "positions" else left.but(name="preceding" if op == "-" else left.name)
    if not (left.reads or right.reads or left.kind or right.kind or left.rows or right.rows):
        if (left.flags | right.flags) & SIZED:  # Scaling a kernel keeps its length.
            return left if left.flags & SIZED else right
        return Data(flags=(left.flags | right.flags) & (STANCE | WIDE), lin=lin)
    if (isinstance(left.kind, Clock) or isinstance(right.kind, Clock)) and not (left.flags | right.flags) & STANCE:
        return _dated(op, left, right, lin)
    (left, right), rows = align([left, right])
    if op in ("&", "|"):
        return _logical(op, left, right, rows)
    if op in ("*", "@"):
        result = _multiply(run, left, right, rows, site)
        if op == "@":
            result = _contracted(run, result, left, right, site)
    elif op in ("/", "//", "-"):
        result = _relate(run, op, left, right, rows, site)
    else:
        result = fuse([left, right], rows, _sum_kind(left, right) if op == "+" else None)
    if lin is not None:
        result.lin = lin
    return result


def _is_plain(data: Data) -> bool:
    """A constant or a setting."""
    return not data.flags & STANCE and (not data.reads or (data.lin is not None and not is_series(data)))


def _multiply(run: Run, left: Data, right: Data, rows: Rows | None, site: Site) -> Data:
    for own, other in ((left, right), (right, left)):
        if _is_plain(other) and not isinstance(other.kind, Change) and (own.reads or not other.reads):
            kind = own.kind if isinstance(own.kind, Price | Change | Outcome) else None
            if isinstance(kind, Price):
                kind = kind._replace(scaled=True)
            elif isinstance(kind, Change) and other.lin is not None and other.lin.sign() == -1:
                kind = kind._replace(sign=-kind.sign)
            return fuse([left, right], rows, kind).flagged(own.flags & QUANTITY)
    side = _deciding_side(left, right)
    if side:
        factor, returns = (left, right) if side == 1 else (right, left)
        return earn(run, factor, returns, rows, site, side)
    if (left.flags | right.flags) & QUANTITY:
        return fuse([left, right], rows).flagged(QUANTITY)
    for price, amount in ((left, right), (right, left)):
        if isinstance(price.kind, Price) and not isinstance(amount.kind, Change):
            if rows is None and not isinstance(amount.kind, Price):
                fill_used(at_fill(run, price, site) if price.kind.tick == run.tick and not price.bets else price)
                return fuse([left, right], rows).flagged(0, STANCE)
            value = fuse([left, right], rows, price.kind._replace(scaled=True))
            if amount.flags & STANCE:  # If these amounts are added up, they are cash paid at this price.
                paid = place(run, "fill", site, amount.reads, price.kind.at, price.kind.phase, rows)
                value = value.but(bets=(paid,))
            return value
    return fuse([left, right], rows)


def _contracted(run: Run, product: Data, left: Data, right: Data, site: Site) -> Data:
    """A matrix product sums over time if both sides run along it, and otherwise across columns."""
    if is_series(right) and not right.flags & TRANSPOSED and (not left.flags & WIDE or left.flags & TRANSPOSED):
        return reduce(run, product, "@", site)
    return across(product, "dot").flagged(left.flags & right.flags & WIDE if product.rows is None else 0)


def _deciding_side(left: Data, right: Data) -> int:
    """Which operand is the position: 1 or 2, or 0 if this is no position times a return."""
    first, second = left.kind, right.kind
    if not isinstance(first, Change):
        return 1 if isinstance(second, Change) else 0
    if not isinstance(second, Change):
        return 2
    if (left.flags ^ right.flags) & STANCE:
        return 1 if left.flags & STANCE else 2
    if first.start is None or second.start is None:
        return 0
    # The return is the one that ends later, or failing that is shorter, or is less worked on.
    worked = [kind.scaled or any(read.cause for read in side.reads) for kind, side in ((first, left), (second, right))]
    order = (second.end - first.end).sign() or (second.start - first.start).sign() or worked[0] - worked[1]
    return {1: 1, -1: 2}.get(order, 0)


def _relate(run: Run, op: str, left: Data, right: Data, rows: Rows | None, site: Site) -> Data:
    """Division and subtraction."""
    first, second = left.kind, right.kind
    if isinstance(first, Price) and isinstance(second, Price) and not (_is_plain(left) or _is_plain(right)):
        change = _between(run, first, second, rows)
        if change is None:
            return fuse([left, right], rows, first._replace(scaled=True) if first.phase != WITHIN else None)
        if rows is None and change.start is None:
            left, right = at_fill(run, left, site), at_fill(run, right, site)
        return fuse([left, right], rows, change).flagged(0, STANCE)
    if isinstance(first, Outcome) and first == second:
        return fuse([left, right], rows, first)
    if isinstance(first, Change):
        kind: Kind = first
        if op == "-":
            kind = _sum_kind(left, right)
            if isinstance(kind, Change) and isinstance(second, Change) and not first.earned:
                kind = kind._replace(scaled=True)
            if first.earned:
                run.facts.setdefault("costs", site)
        elif not (_is_plain(right) or isinstance(second, Price) or first.earned):
            kind = None if isinstance(second, Change) else first._replace(scaled=True)
        result = fuse([left, right], rows, kind)
        if op == "-":
            return result if isinstance(second, Change) else result.but(bets=left.bets)
        return result.but(bets=left.bets).flagged(0, STANCE & ~left.flags)
    if _is_plain(right):
        kept = first._replace(scaled=True) if isinstance(first, Price) else first if isinstance(first, Outcome) else None
        return fuse([left, right], rows, kept).flagged(left.flags & QUANTITY)
    if isinstance(second, Change) and op == "-" and (_is_plain(left) or second.earned):
        return fuse([left, right], rows, second._replace(sign=-second.sign))
    if rows is None and isinstance(second, Price) and run.loops:
        if second.tick != run.tick and right.bets and left.reads:  # an exit level against the entry price
            return fuse([left, right], rows, Change(None, tick=run.tick)).but(bets=right.bets)
        if op != "-" and (not left.reads or left.flags & STANCE or any(read.marks for read in left.reads)):
            fill_used(right if right.bets else at_fill(run, right, site))  # cash over price gives a quantity
            return fuse([left, right], rows).but(bets=()).flagged(STANCE)
    return fuse([left, right], rows).flagged(left.flags & right.flags & QUANTITY if op == "-" else 0)


def _between(run: Run, first: Price, second: Price, rows: Rows | None) -> Change | None:
    if rows is None and run.loops and (first.tick != run.tick or second.tick != run.tick):
        step = first.at - second.at
        if step != Lin(1) or second.scaled:
            return Change(None, CLOSE, later_of(first.at, second.at), tick=run.tick)
    order = (first.at - second.at).without("@" if rows is None and first.at.cursors() > second.at.cursors() else "").sign()
    if order is None:
        return Change(None, CLOSE, first.at, tick=run.tick) if rows is None else None
    order = order or first.phase - second.phase
    if not order:
        return None
    start, end = (second, first) if order > 0 else (first, second)
    carried = rows is None and run.loops and start.tick != run.tick
    return Change(None if carried and run.guards else start.at, start.phase, end.at, 1 if order > 0 else -1, scaled=start.scaled and rows is None, tick=run.tick)


def _sum_kind(left: Data, right: Data) -> Kind:
    first, second = left.kind, right.kind
    for own, other in ((left, right), (right, left)):
        if isinstance(own.kind, Change) and own.kind.earned and not (isinstance(other.kind, Price) and other.rows):
            return own.kind
    if isinstance(first, Change) and isinstance(second, Change):
        if first.start is None or second.start is None:
            return first
        return first._replace(start=earlier_of(first.start, second.start), end=later_of(first.end, second.end))
    if isinstance(first, Price) and isinstance(second, Price) and first.at == second.at:
        return first._replace(phase=first.phase if first.phase == second.phase else WITHIN)
    for own, other in ((left, right), (right, left)):
        if _is_plain(other) and isinstance(own.kind, Price | Change | Outcome):
            return own.kind._replace(scaled=True) if isinstance(own.kind, Price) else own.kind
    return None


def _dated(op: str, left: Data, right: Data, lin: Lin | None) -> Data:
    date, other = (left, right) if isinstance(left.kind, Clock) else (right, left)
    clock = date.kind
    assert isinstance(clock, Clock)
    if isinstance(other.kind, Clock) and clock.unit == "year" and op == "+":
        return Data((), date.rows, Clock("period"))
    if isinstance(other.kind, Clock) or op not in "+-" or is_series(other):
        kept = clock if clock.unit == "year" and op == "*" else Clock("cycle") if not other.reads else None
        return fuse([left, right], date.rows or other.rows, kept).flagged(0, OPAQUE)
    wait = other.lin or Lin.symbol("$wait")
    clock = clock._replace(lag=clock.lag + (-wait if op == "+" else wait))
    days = PUBLICATION_DAYS.get(clock.period)
    if days and op == "+" and other.name == "duration" and (wait.terms or wait.const >= days):
        clock = Clock()
    return Data(date.reads, date.rows, clock, date.flags & OPAQUE, lin if date.rows is None or lin else None)


def _logical(op: str, left: Data, right: Data, rows: Rows | None) -> Data:
    result = fuse([left, right], rows).flagged(STANCE)
    first, second = left.kind, right.kind
    if op == "|":
        # "Never removed, or removed later" is a point-in-time test.
        return result.but(reads=tuple(read for read in result.reads if read.tag != "survives"))
    if isinstance(first, Span) and isinstance(second, Span):
        lo = later_of(first.lo, second.lo) if first.lo and second.lo else first.lo or second.lo
        hi = earlier_of(first.hi, second.hi) if first.hi and second.hi else first.hi or second.hi
        return result.but(kind=Span(lo, hi, first.shuffled or second.shuffled))
    if isinstance(first, Outcome) and first == second:
        return result.but(kind=first)
    for kind in (first, second):
        if isinstance(kind, Span) or (isinstance(kind, Clock) and type(first) is type(second)) or (isinstance(first, Label) and isinstance(second, Label)):
            return result.but(kind=kind)
    return result


def invert(data: Data) -> Data:
    kind = data.kind
    if isinstance(kind, Span) and not kind.shuffled:
        kind = Span(kind.hi, kind.lo) if kind.lo is None or kind.hi is None else Span(None, None, None)
    elif kind in (PRESENCE, MISSING):
        kind = PRESENCE if kind == MISSING else MISSING
    return data.but(kind=kind, lin=None, name="")


def negate(data: Data) -> Data:
    kind = data.kind._replace(sign=-data.kind.sign) if isinstance(data.kind, Change) else data.kind
    return data.but(kind=None if isinstance(kind, Price) else kind, lin=-data.lin if data.lin else None, name="")


def compare(run: Run, op: str, left: Value, right: Value, site: Site) -> Data:
    first, second = as_data(left), as_data(right)
    for loop in run.loops:
        loop.tested |= any(side.lin is not None and bool(side.lin.weight(loop.cursor)) for side in (first, second))
    for date, bound, relation in ((first, right, op), (second, left, MIRRORED.get(op, op))):
        if date.rows is not None and (span := _span(run, date, relation, bound)):
            return Data(_unpublished(date, span, site), date.rows, span, STANCE)
    first, second = (side.but(kind=None) if side.kind == LEVEL else side for side in (first, second))
    if isinstance(first.kind, Label | Clock) or isinstance(second.kind, Label | Clock):
        if RANDOM in (first.kind, second.kind):
            cause = Cause("LA06", site, "Rows are split at random, so training rows surround the test rows")
            return Data((), first.rows or second.rows, Span(None, None, cause), STANCE)
        timed = isinstance(first.kind, Clock) or isinstance(second.kind, Clock)
        result = fuse([first, second], first.rows or second.rows, Clock("cycle") if timed else None)
        return result.flagged(STANCE, OPAQUE)
    (first, second), rows = align([first, second])
    consume(first)
    consume(second)
    kind = _test_kind(run, first, second, rows)
    if rows is not None and not second.reads and (isinstance(first.kind, Price) or first.flags & QUANTITY):
        kind = LEVEL
    result = fuse([first, second], rows, kind).but(bets=()).flagged(STANCE, GAPPY)
    for bar, level in ((first, second), (second, first)):
        known_before = not any(_same_close(read, bar) for read in level.reads)
        if isinstance(bar.kind, Price) and bar.kind.phase == WITHIN and bar.kind.tick == run.tick and known_before:
            own = tuple(read for read in bar.reads if read.source == BAR and not read.marks)
            touch = Touch(level.kind if isinstance(level.kind, Price) else None)
            if own and rows is None:
                result = result.but(reads=merge(marked(own, TOUCH), level.reads), kind=touch)
        if isinstance(level.kind, Price) and level.kind.phase == WITHIN and level.kind.tick != run.tick:
            for bet in level.bets:  # A past high or low that prices are tested against is a stop, not a fill.
                bet.cancelled |= not level.kind.scaled
    return result


def _unpublished(dates: Data, span: Span, site: Site) -> tuple[Read, ...]:
    """Looking figures up, bar by bar, by the period that they describe."""
    clock = dates.kind
    if not (isinstance(clock, Clock) and clock.unit == "report" and span.hi is not None and span.hi.has("@t")):
        return ()
    words = "Figures are looked up by the period that they describe, not by the day they were published"
    known = span.hi - 1 + clock.lag + Lin.symbol("~" + clock.period)
    return (Read(known, CLOSE, "").moved(known, Cause("LA15", site, words)),)


def _same_close(read: Read, bar: Data) -> bool:
    return isinstance(bar.kind, Price) and read.at == bar.kind.at and read.phase == CLOSE and not read.marks


def _test_kind(run: Run, first: Data, second: Data, rows: Rows | None) -> Kind:
    for own, other in ((first, second), (second, first)):
        if isinstance(own.kind, Change) and not is_series(other) and (rows is not None or _is_plain(other)):
            return Outcome(own.kind)
        if isinstance(own.kind, Outcome) and _is_plain(other):
            return own.kind
    if isinstance(first.kind, Price) and isinstance(second.kind, Price) and first.kind.phase != WITHIN:
        change = _between(run, first.kind, second.kind, rows)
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
    if (clock is not None and clock.unit == "cycle") or is_series(other) or isinstance(dates.kind, Label):
        return None
    position = number(bound)
    if clock and clock.unit == "year" and position is not None and not position.terms:
        written = date_range(str(int(position.const)))
    first, after = written or (position or run.fresh("?"), None)
    if clock is not None and clock.unit != "report" and not written:
        first = first + clock.lag
    after = after or first + 1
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
    for own, other in ((first, second), (second, first)):
        if not isinstance(own.kind, Change) or own.flags & STANCE:
            continue
        opposed = isinstance(other.kind, Change) and other.kind.sign != own.kind.sign
        plain_test = not test.reads or (isinstance(test.kind, Touch) and bool(other.reads))
        flat = not other.reads and other.lin in (None, ZERO) or other.lin is not None and other.lin.const != other.lin.const
        if (opposed or flat or other.bets) and not plain_test and not is_own_test(test, own):
            both = fuse([own, other], rows, own.kind)
            return earn(run, test.flagged(STANCE), both, rows, site)
    result = fuse([test, first, second], rows)
    live = [part for part in (first, second) if part.reads and not _is_plain(part)]
    kind: Kind = None
    if not live:
        kind = test.kind if isinstance(test.kind, Outcome) else None
    elif len(live) == 1 or type(first.kind) is type(second.kind):
        kind = live[0].kind if not isinstance(live[0].kind, Price) or rows is not None else None
    stance = not live or any(part.flags & STANCE for part in live)
    result = result.but(kind=kind).flagged(STANCE if stance else 0, 0 if stance else STANCE)
    if isinstance(test.kind, Clock):
        # A period's figure that is lagged and kept only at the turn of the period has closed by then.
        closed = [r.moved(ROW - 1) if r.rule == "LA12" and r.at.const < 0 else r for r in result.reads]
        result = result.but(reads=tuple(closed)).flagged(PARTIAL)
    if isinstance(test.kind, Span) and test.kind.lo is not None and len(live) == 1 and live[0] is first:
        result = result.but(reads=settled(run, result, test.kind.lo))
    blank = any(isinstance(side, Const) and side.value != side.value for side in (chosen, otherwise))
    return result.flagged(GAPPY) if blank else result


def settled(run: Run, data: Data, first: Lin) -> tuple[Read, ...]:
    """The reads that still matter when the value is used only from row `first` on."""
    kept = []
    for read in data.reads:
        if read.per_row or read.cause is None:
            kept.append(read)
        elif read.tag == "wrap" and first.exceeds(0):
            continue
        elif (read.at - first - 1).sign() == 1:
            kept.append(read)
        else:
            run.cleared.add((read.cause.site, read.at))
    return tuple(kept)


def survivors(data: Data, site: Site) -> Data:
    """A test for names that never left the universe."""
    cause = Cause("SB01", site, "Only names that are still members at the end of the sample are kept", tag="survives")
    end = data.rows.hi - 1 if data.rows else Lin()
    return Data((Read(end, CLOSE, "", cause, Step(site, None)),), data.rows, None, STANCE)
