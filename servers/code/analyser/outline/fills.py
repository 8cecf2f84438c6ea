"""When, within a bar, a decision is made and filled."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.domain.wording import has_labels
from holdwater.servers.code.analyser.outline.bars import BarRead, price_of, read_of, reads_in, windows_in
from holdwater.servers.code.analyser.outline.routines import (
    Routine,
    arguments,
    key_of,
    literal,
    name_of,
    once,
    receiver_of,
    start_of,
)
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

AT_THE_CLOSE = Concern(
    Hazard.SAME_BAR,
    say("The trade is priced at the current bar's close"),
    say("Was it decided from that same close? If so, could the order still have been filled there?"),
    say("what the signal reads, and whether it is lagged before it arrives"),
)
BEFORE_THE_CLOSE = Concern(
    Hazard.SAME_BAR,
    say("A trade is filled before this bar has closed, and this value is read from the same bar"),
    say("Does the value depend on that bar's high, low, close or volume, and does it gate or size the trade?"),
    say("where the column is computed, and whether it is lagged"),
)
TOO_EARLY = BEFORE_THE_CLOSE._replace(
    claim=say("The trade is decided from a bar's close, and filled at a price from before it")
)
AT_AN_EXTREME = Concern(
    Hazard.SAME_BAR,
    say("The trade is priced at this bar's high or low, which is known only once the bar has closed"),
    say("Is that the worse side for the trade, or could no order have been sure of it?"),
    say("the direction of the trade"),
    is_beyond_the_flow=True,
)
SAME_EVENT = Concern(
    Hazard.SAME_BAR,
    say("Orders are executed against the very bar that the strategy has just seen"),
    say("Are they filled at that bar's prices, or held until the next bar?"),
    say("the code that fills an order"),
)
NOT_LAGGED = Concern(
    Hazard.SAME_BAR,
    say("The columns around this one are lagged by a bar, and this one is not"),
    say("Is it known as early as they are?"),
    say("when the decision that reads these columns is made"),
)
OWN_BAR = Concern(
    Hazard.SAME_BAR,
    say("This trailing figure includes its own bar, and the file prices or sizes trades"),
    say("Is it used for a trade that is made before that bar has closed?"),
    say("the code that reads the column"),
)

_FILL = re.compile(
    r"_?(raw_|base_|avg_)?((entry|fill|filled|exec|execution|buy|trade|deal)(_?(price|px)s?|_p)?"
    r"|(exit|sell|effective|order)_?(price|px)s?|(price|px)_in)"
)
_ORDER = re.compile(
    r"_?(buy|sell|fill|match|rebalance|execute|\w*slippage|trade(record)?|position"
    r"|(open|close|enter|exit|execute|place|process|simulate|submit|fill|record)_?(position|trade|order|long|short|buy|sell|signal)s?)"
)
_DECIDES = ("signal", "strategy", "predict", "score", "should_", "entry_cond", "action", "decision", "weight")
_IS_EMPTY = re.compile(r"isna|notna|isfinite|is none|(==|<=) ?0\b(?!\.)")
_NO_TRADE = re.compile(r"log|debug|info|warn|append|update|mark|record|plot|add|check|set")
_BY_THE_CLOSE = re.compile(
    r"regime|atr|vol(?!ume_)|adv|sig|score|rsi|trend|adx|vix|pred|prob|(?<![a-z])[se]?ma(?![a-z])"
)
_LAGGED = re.compile(r"(signal|position|weight)\w*\W.*shift\((?! ?-)|pending|next_(open|bar|day)")


class Fill(NamedTuple):
    place: ast.AST
    read: BarRead


def signs(routine: Routine) -> Iterator[Sign]:
    for fill in fills_of(routine):
        early = list(_known_later(routine, fill))
        yield from early
        if fill.read.price == "close" and not fill.read.offset and not early:
            yield from _at_the_close(routine, fill)
        elif fill.read.price in ("high", "low") and not fill.read.offset and fill.read.cursors:
            yield from _at_an_extreme(routine, fill)
    if at_open := next((each for each in fills_of(routine) if each.read.price == "open"), None):
        yield from _beside_the_open(routine, at_open)
    if routine.says("for ") and routine.says("close") and routine.says("cash", "position", "shares", "capital"):
        yield from _engine_loops(routine)
    if (
        routine.says("for ")
        and routine.says("strateg", "signal")
        and routine.says("execut", "fill", "submit", "process")
    ):
        yield from _event_loops(routine)
    if routine.code.count("shift(1)") >= 2:
        yield from _odd_one_out(routine)
    if routine.says("rolling") and routine.source.mentions("slippage", "participation", "position_size"):
        for call in routine.calls_to("rolling", "rolling_mean", "rolling_std"):
            statement = routine.text(routine.statement(call))
            if re.search("vol|atr|adv", statement) and "shift(" not in statement + routine.after(call, 3):
                yield OWN_BAR.at(routine, call, Weight.FAIR)


@once
def fills_of(routine: Routine) -> list[Fill]:
    """Each place that prices a trade from a bar."""
    if not routine.says("close", "open", "price"):
        return []
    is_named = routine.says("entry", "fill", "exec", "buy", "sell", "trade", "exit", "order", "slippage", "rebalance")
    if not is_named and not routine.says("slip") and not (routine.says("for ") and routine.says("if ")):
        return []
    prices = dict((*_named(routine), *_booked(routine), *_handed_over(routine)))
    reads = ((place, price_of(routine, price)) for place, price in prices.items())
    found = (Fill(place, read) for place, read in reads if read and read.price)
    return sorted(found, key=lambda each: start_of(each.place))


def _named(routine: Routine) -> Iterator[tuple[ast.AST, ast.expr]]:
    for node in routine.nodes(ast.Assign):
        target = node.targets[0]
        if isinstance(target, ast.Subscript) and not key_of(target):
            is_cell = isinstance(target.slice, ast.Tuple) and target.slice.elts
            target = target.slice.elts[-1] if is_cell else target.value  # type: ignore[attr-defined]
        name = str(literal(target) or key_of(target).rpartition(".")[2]).lower()
        if _FILL.fullmatch(name) and (target is node.targets[0] or re.search("price|px", name)):
            yield node, node.value
    yield from ((each.value, each.value) for each in routine.nodes(ast.keyword) if _FILL.fullmatch(each.arg or ""))
    for record in routine.nodes(ast.Dict):
        fields = {str(literal(key)).lower(): value for key, value in zip(record.keys, record.values, strict=True)}
        is_a_trade = bool(fields.keys() & {"shares", "qty", "quantity", "side"})
        yield from (
            (value, value) for key, value in fields.items() if _FILL.fullmatch(key) or (is_a_trade and key == "price")
        )
    for name, call in routine.calls:
        if _ORDER.fullmatch(name.lower()):
            reads = ((each, price_of(routine, each)) for each in arguments(call))
            yield from [(call, each) for each, read in reads if read and read.price and not _is_a_level(routine, each)][
                :1
            ]


def _is_a_level(routine: Routine, given: ast.expr) -> bool:
    """A stop or a limit that goes with an order."""
    return getattr(routine.parent[given], "arg", "") in ("sl", "tp", "stop", "limit", "stop_loss", "take_profit")


def _booked(routine: Routine) -> Iterator[tuple[ast.AST, ast.expr]]:
    """Under a test in a loop, an account moves by a quantity times a price, or a sum is turned into a quantity."""
    for node in routine.nodes(ast.BinOp):
        statement = routine.statement(node)
        if not isinstance(statement, ast.AugAssign | ast.Assign) or not isinstance(routine.parent[statement], ast.If):
            continue
        is_paid = isinstance(node.op, ast.Mult) and isinstance(statement, ast.AugAssign)
        is_bought = isinstance(node.op, ast.Div | ast.FloorDiv) and not isinstance(node.left, ast.BinOp | ast.Subscript)
        if (is_paid or is_bought) and routine.loop_around(node) and routine.says("cash", "capital", "balance", "-="):
            reads = [read_of(routine, each) for each in (node.left, node.right)]
            priced = [bool(read and read.price and read.cursors) for read in reads]
            if priced == [False, True] or (is_paid and priced == [True, False]):
                yield statement, node.right if priced[1] else node.left


def _handed_over(routine: Routine) -> Iterator[tuple[ast.AST, ast.expr]]:
    """A bar's price is moved by a slippage, or is given to a method that is called for its effect, on a signal."""
    for node in routine.nodes(ast.BinOp) if routine.says("slip") else ():
        if isinstance(node.op, ast.Mult) and re.match(r"1(\.0)? [-+] .*slip", routine.text(node.right)):
            yield routine.statement(node), node.left
    for name, call in routine.calls if routine.says(*_DECIDES) and routine.says("for ") else ():
        is_a_step = isinstance(routine.parent[call], ast.Expr) and key_of(receiver_of(call)).startswith("self")
        if is_a_step and not _NO_TRADE.search(name) and routine.tests_around(call) and routine.loop_around(call):
            reads = ((each, read_of(routine, each)) for each in arguments(call))
            yield from [(call, each) for each, read in reads if read and read.price in ("open", "close")][:1]


def _gates(routine: Routine, fill: Fill) -> list[ast.expr]:
    """The tests that a fill happens under, and those that skip the bar before it."""
    loop = routine.loop_around(fill.place)
    earlier = (each for each in getattr(loop, "body", ()) if each.lineno < getattr(fill.place, "lineno", 0))
    skips = [each.test for each in earlier if isinstance(each, ast.If) and isinstance(each.body[-1], ast.Continue)]
    return [*routine.tests_around(fill.place), *(each for each in skips if not _IS_EMPTY.search(routine.text(each)))]


def _at_the_close(routine: Routine, fill: Fill) -> Iterator[Sign]:
    if (
        not routine.source.mentions("backtest", "simulat", "equity", "pnl", "slippage")
        and not routine.project.replays_history
    ):
        return
    gates = _gates(routine, fill)
    is_final = "last" in fill.read.cursors and not routine.loop_around(fill.place) and routine.says("for ")
    offsets = {read.offset for gate in gates for read in reads_in(routine, gate) if read.cursors & fill.read.cursors}
    if is_final or offsets == {-1} or (_LAGGED.search(routine.code) and routine.says("shift(", "pending")):
        return
    is_decided = routine.says(*_DECIDES, "order") or 0 in offsets
    is_replayed = routine.source.mentions("backtest", "simulat", "equity", "pnl", "slippage")
    if is_decided and (is_replayed or fill.read.cursors - {"last"}):
        weight = (
            Weight.STRONG
            if fill.read.cursors - {"last"} and (gates or routine.loop_around(fill.place))
            else Weight.FAIR
        )
        looked_up = (each for each in routine.lineage(fill.read.node)[:4] if "close" in routine.text(each))
        yield AT_THE_CLOSE.at(routine, next(looked_up, fill.read.node), weight)
        yield AT_THE_CLOSE.at(routine, fill.place, weight)
        windows = (each for gate in gates for each, cursor in windows_in(routine, gate) if cursor in fill.read.cursors)
        yield from [AT_THE_CLOSE.at(routine, each, weight) for each in windows][:1]
    elif is_replayed:
        yield AT_THE_CLOSE.at(routine, fill.place, Weight.SLIGHT)


def _at_an_extreme(routine: Routine, fill: Fill) -> Iterator[Sign]:
    target = routine.text(fill.place).partition("=")[0]
    is_the_best = re.search("entry|buy" if fill.read.price == "low" else "exit|sell", target)
    is_plain = isinstance(fill.place, ast.Assign) and not isinstance(fill.place.value, ast.IfExp)
    if (
        is_the_best
        and is_plain
        and not routine.says("short", "side", "direction")
        and fill.read.node in ast.walk(fill.place)
    ):
        yield AT_AN_EXTREME.at(routine, fill.place, Weight.SURE, fill.place)
    elif re.search("entry|exit|fill|price|px", target):
        yield AT_AN_EXTREME.at(routine, fill.place, Weight.FAIR)


def _event_loops(routine: Routine) -> Iterator[Sign]:
    """One bar is shown to a strategy, and then handed to whatever fills the orders that came of it."""
    for name, call in routine.calls:
        loops = [each for each in routine.ancestors(call) if isinstance(each, ast.For)]
        if not loops or not re.search("execut|fill|submit|process|match", name):
            continue
        bar = {key_of(each) for each in call.args} & {key_of(part) for part in ast.walk(loops[-1].target)}
        shown = (part for each in call.args for part in routine.parts(each) if isinstance(part, ast.Call))
        if any(
            bar & {*map(key_of, each.args)} and re.search("strateg|signal|on_", routine.text(each.func))
            for each in shown
        ):
            yield SAME_EVENT.at(routine, call, Weight.STRONG)


def _known_later(routine: Routine, fill: Fill) -> Iterator[Sign]:
    """What lets the trade through is read from a bar that closes after the price was there."""
    price = fill.read
    if price.price not in ("open", "close"):
        return
    first_unknown = price.offset + (price.price == "close")
    gates = _gates(routine, fill)
    reads = [read for gate in gates for read in reads_in(routine, gate) if read.cursors & price.cursors]
    late = [read for read in reads if read.offset >= first_unknown and read.price in ("", "close")]
    windows = [each for gate in gates for each, cursor in windows_in(routine, gate) if cursor in price.cursors]
    late_window = next(iter(windows), None) if first_unknown <= 0 else None
    is_entry = not re.search("exit|sell|stop", routine.text(fill.place).partition("=")[0])
    seen = next((read.node for read in late if _is_from_the_close(routine, read)), late_window)
    if seen is not None:
        is_plain = is_entry and not routine.says("pending") and "last" not in price.cursors
        is_plain = is_plain and not has_labels(routine.statement(fill.place))  # Events are only listed.
        yield TOO_EARLY.at(routine, fill.place, Weight.SURE if is_plain else Weight.STRONG, seen)
        yield BEFORE_THE_CLOSE.at(routine, seen, Weight.STRONG)
    elif any(_BY_THE_CLOSE.search(read.column) and not _is_lagged(routine, read) for read in late):
        yield BEFORE_THE_CLOSE.at(routine, price.node, Weight.FAIR)


def _is_from_the_close(routine: Routine, read: BarRead) -> bool:
    """The close itself, or a signal that is made here from all of its bar, with no lag anywhere in the file."""
    if read.price:
        return not re.search(r"isna|isnan|notna|isfinite|<= ?0\b|> ?0\b", routine.text(routine.parent.get(read.node)))
    is_made_here = isinstance(read.origin, ast.Call) and "signal" in name_of(read.origin)
    return (
        is_made_here and "sig" in read.column and not re.search(r"shift\(|roll\(|(?<![a-z])lag", routine.source.lowered)
    )


def _is_lagged(routine: Routine, read: BarRead) -> bool:
    is_shifted = re.search(rf"{re.escape(read.column)}.*shift\(", routine.code)
    return bool(is_shifted or re.search("prev|pending|lag", read.column))


def _beside_the_open(routine: Routine, fill: Fill) -> Iterator[Sign]:
    """Other values of the bar that is filled at its open."""
    asked: set[str] = set()
    for node in ast.walk(routine.loop_around(fill.read.node) or ast.Pass()):
        above = routine.parent.get(node)
        is_read = name_of(node) == "get" or (
            isinstance(getattr(node, "ctx", None), ast.Load) and isinstance(node, ast.Subscript)
        )
        if (
            above is None
            or not is_read
            or (getattr(above, "value", None) is node and isinstance(above, ast.Attribute | ast.Subscript))
        ):
            continue
        read = read_of(routine, node)
        if (
            read is None
            or read.column in asked
            or (fill.read.cursors and not read.cursors & fill.read.cursors)
            or read.offset < fill.read.offset
        ):
            continue
        if (
            _BY_THE_CLOSE.search(read.column)
            and not re.match("pos|trade", routine.text(node))
            and not _is_lagged(routine, read)
        ):
            asked.add(read.column)
            yield BEFORE_THE_CLOSE.at(routine, node, Weight.STRONG)


def _engine_loops(routine: Routine) -> Iterator[Sign]:
    """A loop that reads a signal and a close from one bar, and leaves the accounts to other functions."""
    if _LAGGED.search(routine.code) or any(each.read.price == "open" or each.read.offset for each in fills_of(routine)):
        return
    for loop in routine.nodes(ast.For):
        steps = [each for each in routine.nodes(ast.Assign) if routine.loop_around(each) is loop]
        steps = [each for each in steps if isinstance(each.targets[0], ast.Name)]
        reads = {each: read_of(routine, each.value) for each in steps}
        closes = (each for each, read in reads.items() if read and read.price == "close" and not read.offset)
        signals = (
            each
            for each, read in reads.items()
            if re.search("sig|action|decision", routine.text(each).partition("(")[0]) and not (read and read.offset)
        )
        price, signal = next(closes, None), next(signals, None)
        if price is not None and signal is not None:
            windows = [each for each, _ in windows_in(routine, signal.value)][:1]
            yield from (AT_THE_CLOSE.at(routine, each, Weight.STRONG) for each in (price, signal, *windows))


def _odd_one_out(routine: Routine) -> Iterator[Sign]:
    columns = [each for each in routine.nodes(ast.Assign) if isinstance(each.targets[0], ast.Subscript)]
    rolled = [each for each in columns if re.search(r"rolling\(|ewm\(|pct_change\(|rank\(", routine.text(each.value))]
    unlagged = [each for each in rolled if "shift(" not in routine.history(each.value)]
    if len(rolled) - len(unlagged) >= max(2, len(unlagged)):
        for node in unlagged:
            if not re.search(re.escape(routine.text(node.targets[0])) + r"\)?\.shift\(", routine.code):
                yield NOT_LAGGED.at(routine, node, Weight.FAIR)
