"""Arithmetic, comparisons and choices between values: where prices become returns and returns become profits."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable
from typing import Any

from holdwater.servers.code.analyser.domain.flow import align, as_data, column, fuse, is_series, map_columns, move
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.kinds import (
    LEVEL,
    MISSING,
    PRESENCE,
    Change,
    Clock,
    Kind,
    Label,
    Outcome,
    Price,
    Side,
    Span,
    Tail,
    Touch,
    Unit,
    Use,
)
from holdwater.servers.code.analyser.domain.linear import (
    ONE,
    PASSES,
    ROW,
    WIDTH,
    ZERO,
    Lin,
    earlier_of,
    later_of,
)
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.timing import (
    BAR,
    CLOSE,
    DRAWS,
    MATRIX_OF_DRAWS,
    OPEN,
    WITHIN,
    Cause,
    Mark,
    Period,
    Reads,
    Rows,
    Site,
    marked,
)
from holdwater.servers.code.analyser.domain.values import UNKNOWN, Const, Count, Data, Form, Frame, Trait, Value
from holdwater.servers.code.analyser.operations.deciding import at_fill, earn, fill_used, place
from holdwater.servers.code.analyser.operations.faces import hour_added
from holdwater.servers.code.analyser.operations.motion import across, reduce
from holdwater.servers.code.analyser.operations.profits import (
    as_earned_by,
    is_a_past_mean,
    is_a_yield,
    is_unknown_factor,
    is_wealth,
    less_the_stake,
    may_earn,
    note_wealth,
)
from holdwater.shared.i18n import say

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
SOME_SIZE = Lin.symbol(WIDTH + "size")  # what a number that is not known is taken to be
LARGEST = 1e15
# Shorter waits than these, in days, do not cover the time it takes to publish.
PUBLICATION_DAYS: dict[str, int] = {Period.FILING: 40, Period.RELEASE: 10}


def binary(run: Run, op: str, left: Value, right: Value, site: Site) -> Value:
    if op in "+-":
        run.note_offset(left)
        run.note_offset(right)
    if isinstance(left, Const) and isinstance(right, Const):
        return _fold(op, left.value, right.value)
    if isinstance(left, Frame) and left.cols and not is_series(as_data(right)):
        other = as_data(right)
        return map_columns(left, lambda data: calculate(run, op, data, other, site))
    if isinstance(left, Frame) and isinstance(right, Frame) and left.cols and left.cols.keys() == right.cols.keys():
        cols = {name: calculate(run, op, column(left, name), column(right, name), site) for name in left.cols}
        rest = calculate(run, op, left.rest, right.rest, site) if left.rest and right.rest else None
        return Frame(cols, rest, next(iter(cols.values())).rows, left.flags & ~Trait.OPAQUE)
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
    if op in ("*", "/", "//") and not (left.in_loop or right.in_loop):
        # An unknown fraction of the sample is some place inside it; a product of sizes is a size.
        whole = left.from_length or right.from_length
        name = f"({left!r}){op}({right!r})"[:120]
        return Lin.symbol(("D" if whole else "$") + name) * (-1 if left.sign() == -1 else 1)
    return None


def calculate(run: Run, op: str, left: Data, right: Data, site: Site) -> Data:
    if left.flags & Trait.SIZED and not left.reads and left.rows is None and right.flags & Trait.OPAQUE:
        return left
    lin = _linear(op, left.lin, right.lin)
    if op == "//" and isinstance(left.kind, Span) and left.kind.positions:
        return Data((), left.rows, Clock(Unit.PERIOD, period=Period.BLOCK))
    if left.name in (Form.PICKED_ROWS, Form.ROWS_AFTER) and op in "+-" and right.lin is not None and right.lin.is_local:
        by = right.lin if op == "-" else -right.lin
        run.facts.excused.update(read.cause.site for read in left.reads if read.cause and op == "+")
        return (
            move(left, by).but(lin=(left.lin or ZERO) - by)
            if left.name == Form.PICKED_ROWS
            else left.but(name=Form.ROWS_BEFORE if op == "-" else left.name)
        )
    if not (left.reads or right.reads or left.kind or right.kind or left.rows or right.rows):
        if (left.flags | right.flags) & Trait.SIZED:  # Scaling a kernel keeps its length.
            return left if left.flags & Trait.SIZED else right
        if lin is None and op == "*" and any(each.lin and each.lin.sign() == -1 for each in (left, right)):
            lin = -SOME_SIZE
        return Data(flags=(left.flags | right.flags) & (Trait.SIGNAL | Trait.WIDE | Trait.DRAWN), lin=lin)
    if (isinstance(left.kind, Clock) or isinstance(right.kind, Clock)) and not (
        left.flags | right.flags
    ) & Trait.SIGNAL:
        return _dated(op, left, right, lin, site)
    if op == "/" and run.uncalled is not None:
        left = _over_the_unknown(left, right)
    if op == "@" and _are_coefficients(left, right):
        right = Data(tuple(read for read in right.reads if read.source != MATRIX_OF_DRAWS))
    (left, right), rows = align([left, right])
    if op in "+*" and rows is None and run.loops and (left.decisions or right.decisions):
        note_wealth(run, op, left, right, site)
    if op in ("&", "|"):
        return _logical(op, left, right, rows)
    if op in ("*", "@") or (op == "**" and isinstance(left.kind, Change) and right.flags & Trait.SIGNAL):
        result = _multiply(run, left, right, rows, site)
        if op == "@":
            result = _contracted(run, result, left, right, site)
    elif op in ("/", "//", "-"):
        result = _relate(run, op, left, right, rows, site)
    else:
        result = fuse([left, right], rows, _sum_kind(left, right) if op == "+" else None)
        is_a_count = result.flags & Trait.SIGNAL and not isinstance(result.kind, Change)
        if op == "+" and result.reads and ONE in (left.lin, right.lin) and not is_a_count:
            result.name = Form.GROWTH
    if lin is not None:
        result.lin = lin
    return result


def _over_the_unknown(figure: Data, divisor: Data) -> Data:
    """Unknown code that is given a series may give one number back, and then the ratio has no rows to leak into."""
    if figure.rows is not None or not any(read.hazard == Hazard.UNFOLLOWED for read in divisor.reads):
        return figure
    reads = (
        read._replace(cause=read.cause._replace(weak=True)) if read.cause and read.hazard == Hazard.STATISTIC else read
        for read in figure.reads
    )
    return figure.but(reads=tuple(reads))


def _are_coefficients(inputs: Data, matrix: Data) -> bool:
    """A random matrix that other data is passed through is a layer's weights. Its rows are not bars."""
    if {read.source for read in matrix.reads if read.per_row} != {MATRIX_OF_DRAWS}:
        return False
    if (inputs.flags | matrix.flags) & Trait.TRANSPOSED or (inputs.flags & Trait.SIGNAL and is_series(inputs)):
        return False
    return any(read.source != MATRIX_OF_DRAWS for read in inputs.reads)


def is_plain(data: Data) -> bool:
    """A constant or a setting."""
    return not data.flags & Trait.SIGNAL and (not data.reads or (data.lin is not None and not is_series(data)))


def _multiply(run: Run, left: Data, right: Data, rows: Rows | None, site: Site) -> Data:
    for own, other in ((left, right), (right, left)):
        if is_plain(other) and not isinstance(other.kind, Change) and (own.reads or not other.reads):
            if other.reads and is_unknown_factor(run, other, own):
                break
            kind = own.kind if isinstance(own.kind, Price | Change | Outcome) else None
            if isinstance(kind, Price):
                kind = kind._replace(scaled=True)
            elif isinstance(kind, Change) and other.lin is not None and other.lin.sign() == -1:
                kind = kind._replace(sign=-kind.sign)
            scaled = fuse([left, right], rows, kind).flagged(own.flags & Trait.QUANTITY)
            return scaled.but(name=own.name) if own.name == Form.AMOUNT else scaled
    if Form.DEMEANED in (left.name, right.name):
        left, right = as_earned_by(left, right), as_earned_by(right, left)
    side = _deciding_side(left, right)
    if side:
        factor, returns = (left, right) if side == Side.LEFT else (right, left)
        growths = [each for each in (returns, factor) if each.name == Form.GROWTH]
        if len(growths) > (rows is not None):  # Wealth is compounded.
            return fuse([left, right], rows, growths[0].kind).but(decisions=growths[0].decisions)
        if rows is None and is_wealth(run, factor, returns):
            return fuse([left, right], rows, returns.kind).but(decisions=returns.decisions)
        return earn(run, factor, returns, rows, site, side)
    if (left.flags | right.flags) & Trait.QUANTITY:
        return fuse([left, right], rows).flagged(Trait.QUANTITY)
    for price, amount in ((left, right), (right, left)):
        if isinstance(price.kind, Price) and not isinstance(amount.kind, Change):
            if rows is None and not isinstance(amount.kind, Price):
                fill_used(at_fill(run, price, site) if price.kind.tick == run.tick and not price.decisions else price)
                paid_for = fuse([left, right, _sized_after(run, amount, price.kind, site)], rows)
                return paid_for.unflagged(Trait.SIGNAL).but(name=Form.AMOUNT if amount.reads else "")
            worth = price.but(reads=marked(price.reads, Mark.LEDGER)) if amount.flags & Trait.SIGNAL else price
            value = fuse([worth, amount], rows, price.kind._replace(scaled=True))
            if amount.flags & Trait.SIGNAL:  # If these amounts are added up, they are cash paid at this price.
                paid = place(run, Use.FILL, site, amount.reads, price.kind.at, price.kind.phase, rows)
                value = value.but(decisions=(paid,))
            return value
    return may_earn(run, fuse([left, right], rows), left, right, site)


def _sized_after(run: Run, amount: Data, price: Price, site: Site) -> Data:
    """A quantity at this bar's open. If the product moves a balance, the quantity had to be known by then."""
    if not run.loops or price.tick != run.tick or price.phase != OPEN or not amount.flags & Trait.SIGNAL:
        return UNKNOWN
    reads = tuple(
        r
        for r in amount.reads
        if r.source == BAR and not (r.cause and run.uncalled) and not r.marks & (Mark.LEDGER | Mark.TOUCH)
    )
    traded = place(run, Use.FILL, site, reads, price.at, OPEN, None)
    traded.is_signal = True
    return Data(decisions=(traded,))


def _contracted(run: Run, product: Data, left: Data, right: Data, site: Site) -> Data:
    """A matrix product sums over time if both sides run along it, and otherwise across columns."""
    if any(read.tag == Tag.FINAL for read in product.reads):  # Variants are blended by their scores.
        words = say("Weights are trained by their profit on rows that they are then judged on")
        cause = Cause(Hazard.FIT, site, words, tag=Tag.BY_PROFIT)
        return Data(tuple(r.moved(r.at, cause) if r.tag == Tag.FINAL else r for r in product.reads), flags=Trait.WIDE)
    if (
        is_series(right)
        and not right.flags & Trait.TRANSPOSED
        and (not left.flags & Trait.WIDE or left.flags & Trait.TRANSPOSED)
    ):
        return reduce(run, product, "@", site)
    return across(product, "dot").flagged(left.flags & right.flags & Trait.WIDE if product.rows is None else Trait.NONE)


def _deciding_side(left: Data, right: Data) -> Side:
    """Which operand is the position, if this is a position times a return."""
    first, second = left.kind, right.kind
    if not isinstance(first, Change):
        return Side.LEFT if isinstance(second, Change) else Side.NEITHER
    if not isinstance(second, Change):
        return Side.RIGHT
    if (left.flags ^ right.flags) & Trait.SIGNAL:
        return Side.LEFT if left.flags & Trait.SIGNAL else Side.RIGHT
    if first.start is None or second.start is None:
        return Side.NEITHER
    # The return is the one that ends later, or failing that is shorter, or is less worked on.
    worked = [kind.scaled or any(read.cause for read in side.reads) for kind, side in ((first, left), (second, right))]
    order = (second.end - first.end).sign() or (second.start - first.start).sign() or worked[0] - worked[1]
    return {1: Side.LEFT, -1: Side.RIGHT}.get(order, Side.NEITHER)


def _relate(run: Run, op: str, left: Data, right: Data, rows: Rows | None, site: Site) -> Data:
    """Division and subtraction."""
    first, second = left.kind, right.kind
    if isinstance(first, Price) and isinstance(second, Price) and not (is_plain(left) or is_plain(right)):
        change = change_between(run, first, second, rows)
        if change is None:
            return fuse([left, right], rows, first._replace(scaled=True) if first.phase != WITHIN else None)
        if rows is None and change.start is None:
            left, right = at_fill(run, left, site), at_fill(run, right, site)
            if run.uncalled is not None:  # The caller that would add the trades up is absent.
                fill_used(left)
                fill_used(right)
        elif rows is None and run.loops and run.guards and _is_bought_at_the_low(run, left, right):
            bought = place(run, Use.FILL, site, right.reads, second.at, WITHIN, None)
            right = right.but(decisions=(*right.decisions, bought))
        return fuse([left, right], rows, change).unflagged(Trait.SIGNAL)
    if isinstance(first, Outcome) and isinstance(second, Outcome) and first.of == second.of:
        return fuse([left, right], rows, Outcome(first.of))
    if isinstance(first, Change):
        kind: Kind = first
        if op == "-":
            if left.decisions and (profit := less_the_stake(run, left, right, site)):
                return profit
            kind = _sum_kind(left, right)
            if isinstance(kind, Change) and isinstance(second, Change) and not first.earned:
                kind = kind._replace(scaled=True)
            if first.earned:
                run.facts.charges_costs = True
        elif not (is_plain(right) or isinstance(second, Price) or first.earned):
            kind = None if isinstance(second, Change) else first._replace(scaled=True)
        result = fuse([left, right], rows, kind)
        if op == "-":
            result.name = Form.DEMEANED if kind is None and is_a_past_mean(right, left) else ""
            return result if isinstance(second, Change) else result.but(decisions=left.decisions)
        return result.but(decisions=left.decisions).unflagged(Trait.SIGNAL & ~left.flags)
    if is_plain(right):
        kept = (
            first._replace(scaled=True) if isinstance(first, Price) else first if isinstance(first, Outcome) else None
        )
        return fuse([left, right], rows, kept).flagged(left.flags & Trait.QUANTITY)
    if isinstance(second, Change) and op == "-" and (is_plain(left) or second.earned):
        return fuse([left, right], rows, second._replace(sign=-second.sign))
    if rows is None and isinstance(second, Price) and run.loops:
        if second.tick != run.tick and right.decisions and left.reads:  # an exit level against the entry price
            return fuse([left, right], rows, Change(None, tick=run.tick)).but(decisions=right.decisions)
        is_cash = not left.reads or left.flags & Trait.SIGNAL or any(read.marks for read in left.reads)
        is_a_distance = any(each in left.decisions and not each.totals for each in right.decisions)  # from that price
        if op != "-" and is_cash and not is_a_distance:
            fill_used(right if right.decisions else at_fill(run, right, site))  # cash over price gives a quantity
            return fuse([left, right], rows).but(decisions=()).flagged(Trait.SIGNAL)
    return fuse([left, right], rows).flagged(left.flags & right.flags & Trait.QUANTITY if op == "-" else Trait.NONE)


def _is_bought_at_the_low(run: Run, sold: Data, bought: Data) -> bool:
    """A return from this bar's low to a later close. Which price was the low is known only once the bar is over."""
    end, start = sold.kind, bought.kind
    if not (isinstance(end, Price) and isinstance(start, Price) and bought.name.lower().endswith("low")):
        return False
    is_later = end.at.exceeds(start.at) and end.at.exceeds(run.loops[-1].now)
    is_chosen = any(read.marks & Mark.STATE for read in bought.reads)  # set aside under a test, as an entry is
    return not start.scaled and end.phase == CLOSE and (is_later or (end.at == start.at and is_chosen))


def change_between(run: Run, first: Price, second: Price, rows: Rows | None) -> Change | None:
    if rows is None and run.loops and (first.tick != run.tick or second.tick != run.tick):
        step = first.at - second.at
        if step != Lin(1) or second.scaled:
            return Change(None, CLOSE, later_of(first.at, second.at), tick=run.tick)
    order = (
        (first.at - second.at)
        .without(PASSES if rows is None and first.at.cursors() > second.at.cursors() else "")
        .sign()
    )
    if order is None:
        return Change(None, CLOSE, first.at, tick=run.tick) if rows is None else None
    order = order or first.phase - second.phase
    if not order:
        return None
    start, end = (second, first) if order > 0 else (first, second)
    carried = rows is None and run.loops and start.tick != run.tick
    return Change(
        None if carried and run.guards else start.at,
        start.phase,
        end.at,
        1 if order > 0 else -1,
        scaled=start.scaled and rows is None,
        tick=run.tick,
    )


def _sum_kind(left: Data, right: Data) -> Kind:
    first, second = left.kind, right.kind
    for own, other in ((left, right), (right, left)):
        if isinstance(own.kind, Change) and own.kind.earned and not (isinstance(other.kind, Price) and other.rows):
            return own.kind
    if isinstance(first, Change) and isinstance(second, Change):
        if first.start is None or second.start is None:
            return first
        phase = second.phase if first.start.exceeds(second.start) else first.phase
        return first._replace(
            phase=phase, start=earlier_of(first.start, second.start), end=later_of(first.end, second.end)
        )
    if isinstance(first, Price) and isinstance(second, Price) and first.at == second.at:
        return first._replace(phase=first.phase if first.phase == second.phase else WITHIN)
    for own, other in ((left, right), (right, left)):
        if is_plain(other) and _is_a_made_up_price(own, other.lin):
            return Price(ROW, CLOSE)
        if is_plain(other) and isinstance(own.kind, Price | Change | Outcome):
            return own.kind._replace(scaled=True) if isinstance(own.kind, Price) else own.kind
        if isinstance(own.kind, Change) and is_a_yield(other, own):
            return own.kind
    return None


def _is_a_made_up_price(noise: Data, level: Lin | None) -> bool:
    """Draws around a level such as 100. Around 0 they are returns, and around 1 growth."""
    is_noise = isinstance(noise.kind, Change) and {read.source for read in noise.reads} == {DRAWS}
    return is_noise and noise.rows is not None and level is not None and not level.terms and level.const > 1


def _dated(op: str, left: Data, right: Data, lin: Lin | None, site: Site) -> Data:
    date, other = (left, right) if isinstance(left.kind, Clock) else (right, left)
    clock = date.kind
    assert isinstance(clock, Clock)
    if isinstance(other.kind, Clock) and clock.unit == Unit.YEAR and op == "+":
        return Data((), date.rows, Clock(Unit.PERIOD))
    if isinstance(other.kind, Clock) or op not in "+-" or is_series(other):
        kept = clock if clock.unit == Unit.YEAR and op == "*" else Clock(Unit.CYCLE) if not other.reads else None
        return fuse([left, right], date.rows or other.rows, kept).unflagged(Trait.OPAQUE)
    wait = other.lin or Lin.symbol("$wait")
    clock = clock._replace(lag=clock.lag + (-wait if op == "+" else wait))
    if clock.unit == Unit.PERIOD and other.name != Form.DURATION and not wait.terms and clock.period != Period.RELEASE:
        clock = clock._replace(steps=clock.steps + int(wait.const if op == "+" else -wait.const))
    if clock.period == Period.DAY and op == "+" and other.name == Form.DURATION:
        clock = clock._replace(face=hour_added(site.node))
    days = PUBLICATION_DAYS.get(clock.period)
    if days and op == "+" and other.name == Form.DURATION and (wait.terms or wait.const >= days):
        clock = Clock()
    return Data(date.reads, date.rows, clock, date.flags & Trait.OPAQUE, lin if date.rows is None or lin else None)


def as_quoted(reads: Reads) -> Reads:
    """What a test of whether there is a price reads."""
    leads = (Hazard.NEGATIVE_SHIFT, Hazard.LATER_INDEX)
    return tuple(
        r._replace(cause=r.cause._replace(tag=Tag.QUOTED)) if r.cause and r.hazard in leads else r for r in reads
    )


def _logical(op: str, left: Data, right: Data, rows: Rows | None) -> Data:
    # Whether there is a price at all decides nothing.
    left, right = (
        each.but(reads=as_quoted(tuple(read for read in each.reads if read.cause)))
        if each.name == Form.SANITY
        else each
        for each in (left, right)
    )
    result = fuse([left, right], rows).flagged(Trait.SIGNAL)
    first, second = left.kind, right.kind
    for touch, other in ((left, right), (right, left)) if rows is not None else ():
        is_earlier = all(read.at != ROW or read.phase == OPEN for read in other.reads)
        if isinstance(touch.kind, Touch) and (is_earlier or isinstance(other.kind, Touch)):
            return result.but(kind=touch.kind)  # An order that rests only on some bars.
    if op == "|":
        # "Never removed, or removed later" is a point-in-time test.
        return result.but(reads=tuple(read for read in result.reads if read.tag != Tag.SURVIVES))
    if isinstance(first, Span) and isinstance(second, Span):
        lo = later_of(first.lo, second.lo) if first.lo and second.lo else first.lo or second.lo
        hi = earlier_of(first.hi, second.hi) if first.hi and second.hi else first.hi or second.hi
        return result.but(kind=Span(lo, hi, first.shuffled or second.shuffled, picked=first.picked + second.picked))
    for span, rule in ((first, right), (second, left)):
        if isinstance(span, Span) and rule.kind is None and is_series(rule):
            return result.but(kind=span._replace(picked=span.picked + rule.reads))
    if isinstance(first, Outcome) and isinstance(second, Outcome) and first.of == second.of:
        return result.but(kind=Outcome(first.of))
    for kind in (second, first) if first == PRESENCE and second == LEVEL else (first, second):
        if (
            isinstance(kind, Span)
            or (isinstance(kind, Clock) and type(first) is type(second))
            or (isinstance(first, Label) and isinstance(second, Label))
        ):
            return result.but(kind=kind)
    return result


def invert(data: Data) -> Data:
    kind = data.kind
    if isinstance(kind, Span) and not kind.shuffled:
        kind = Span(kind.hi, kind.lo) if kind.lo is None or kind.hi is None else Span(None, None, None)
    elif kind in (PRESENCE, MISSING):
        kind = PRESENCE if kind == MISSING else MISSING
    elif isinstance(kind, Outcome):
        kind = kind._replace(tail=Tail(-kind.tail))
    return data.but(kind=kind, lin=None, name="")


def negate(data: Data) -> Data:
    if isinstance(data, Count):
        return Count(-data.most, -data.least)
    if data.lin is None and not (data.reads or data.rows or data.kind):
        return data.but(lin=-SOME_SIZE, name="")
    kind = data.kind._replace(sign=-data.kind.sign) if isinstance(data.kind, Change) else data.kind
    return data.but(kind=None if isinstance(kind, Price) else kind, lin=-data.lin if data.lin else None, name="")
