"""The places that give a trade its price, and the bars that the price comes from."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions import graph
from holdwater.servers.code.analyser.outline.functions.branches import always_precedes, gates_of, reaching, stores
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    key_of,
    literal,
    name_of,
    receiver_of,
    start_of,
)
from holdwater.servers.code.analyser.outline.trades.bars import CONVERSIONS, BarRead, read_of, words_of
from holdwater.servers.code.analyser.outline.trades.grounds import NO_READS, carried

MOST_SOURCES = 40
_OPENING = word_set("entry buy enter")
_CLOSING = word_set("exit sell cover")
_DEALING = _OPENING | _CLOSING | word_set("fill filled exec execution executed trade deal effective order")
_PRICES = word_set("price prices px p")
_QUALIFIERS = word_set("raw base avg actual adj adjusted new long short last ref net final open close")
_LEGS = word_set("a b x y")
_ACCOUNTS = word_set("cash capital balance equity proceeds cost revenue money funds")
_QUANTITIES = word_set("shares qty quantity units size position positions lots amount holdings contracts coins")
_COSTS = word_set("slip slippage spread impact friction")
_ORDERS = word_set("buy sell fill rebalance execute enter exit trade order position")
_NO_ORDERS = word_set("log update mark check should can calc calculate compute get is validate value size plot print")
_WITH_ORDERS = word_set(
    """open close long short market place submit process simulate record create try signal signals trades orders
    positions stock portfolio target percent event"""
)
_LEVELS = word_set("sl tp stop limit target profit")


class Fill(NamedTuple):
    place: ast.AST
    name: str  # of what the price is kept as, or handed to
    reads: tuple[BarRead, ...]  # the bars' prices that it may be
    others: tuple[ast.AST, ...]  # what else it may be: a level, or a price that is given

    @property
    def is_an_exit(self) -> bool:
        return bool(words_of(self.name) & (_CLOSING | {"close"}))

    @property
    def is_an_entry(self) -> bool:
        return bool(words_of(self.name) & (_OPENING | {"open"})) and not self.is_an_exit

    def at(self, price: str) -> BarRead | None:
        return next((each for each in self.reads if each.price == price), None)

    def is_only_at(self, price: str) -> bool:
        return not self.others and {each.price for each in self.reads} == {price}


_NO_FILLS: tuple[Fill, ...] = ()


@graph.summary(_NO_FILLS)
def fills_of(routine: Routine) -> tuple[Fill, ...]:
    if not routine.says("close", "open", "price", "px", "bar", "entry", "high", "low"):
        return ()
    found: dict[ast.AST, Fill] = {}
    for place, name, price in (*_named(routine), *_booked(routine), *_earned_from(routine)):
        found.setdefault(place, Fill(place, name, *sources_of(routine, price)))
    if routine.source.mentions("entry", "enter", "fill", "exec", "buy", "trade", "rebalanc", "order", "position"):
        found |= {each.place: each for each in _handed_over(routine)}
    return tuple(sorted((each for each in found.values() if each.reads or each.others), key=_position))


def _position(fill: Fill) -> tuple[int, int]:
    return start_of(fill.place)


def _is_a_fill(name: str) -> bool:
    words = words_of(name)
    is_a_price = bool(words & _PRICES) or words - _LEGS - {"open"} in ({"entry"}, {"fill"})
    return is_a_price and bool(words & _DEALING) and words <= _DEALING | _PRICES | _QUALIFIERS | _LEGS


def _name_of_target(target: ast.expr) -> str:
    if isinstance(target, ast.Subscript) and not key_of(target):
        is_a_cell = isinstance(target.slice, ast.Tuple) and target.slice.elts
        target = target.slice.elts[-1] if is_a_cell else target.value  # type: ignore[attr-defined]
    return str(literal(target) or key_of(target).rpartition(".")[2])


def _named(routine: Routine) -> Iterator[tuple[ast.AST, str, ast.expr]]:
    """A variable, field or argument that is called a trade's price, or the price in a record of a trade."""
    if not routine.says(*_DEALING, "shares", "qty"):
        return
    for key, settings in routine.settings.items():
        if _is_a_fill(name := key.rpartition(".")[2]):
            plain = (value for _, value in settings if not _is_unpacked(routine, value))
            yield from ((routine.statement(value), name, value) for value in plain)
    for target, value in (each for group in stores(routine).values() for each in group):
        if _is_a_fill(name := _name_of_target(target)):
            yield routine.statement(value), name, value
    records = [{each.arg or "": each.value for each in call.keywords} for _, call in routine.calls if call.keywords]
    records += [
        dict(zip(map(str, map(literal, each.keys)), each.values, strict=True)) for each in routine.nodes(ast.Dict)
    ]
    for record in records:
        is_a_trade = bool(record.keys() & {"shares", "qty", "quantity", "side", "action"})
        for name, value in record.items():
            if _is_a_fill(name) or (is_a_trade and name == "price"):
                yield value, name, value


def _booked(routine: Routine) -> Iterator[tuple[ast.AST, str, ast.expr]]:
    """A price is moved by a cost, an account moves by a quantity times a price, or a sum is turned into a quantity."""
    for node in routine.nodes(ast.BinOp):
        statement = routine.statement(node)
        if isinstance(node.op, ast.Mult | ast.Add | ast.Sub) and words_of(routine.text(node.right)) & _COSTS:
            if (read := read_of(routine, node.left)) and (read.price or words_of(read.column) & _PRICES):
                yield statement, "", node.left
        elif isinstance(statement, ast.AugAssign | ast.Assign):
            name = _name_of_target(statement.target if isinstance(statement, ast.AugAssign) else statement.targets[0])
            is_paid = isinstance(node.op, ast.Mult) and _is_a_payment(statement, name)
            is_bought = isinstance(node.op, ast.Div | ast.FloorDiv) and bool(words_of(name) & _QUANTITIES)
            sides = [node.right, node.left] if is_paid else [node.right] if is_bought else []
            price = next((each for each in sides if _is_a_price(routine, each)), None)
            is_a_trade = is_bought or (
                price is not None and _is_an_open(routine, price)
            )  # Holdings are marked at closes.
            if price is not None and (gates_of(routine, statement) or (is_a_trade and routine.loop_around(node))):
                yield statement, "buy" if is_bought else "", price


def _earned_from(routine: Routine) -> Iterator[tuple[ast.AST, str, ast.expr]]:
    """A return is counted from a bar's open to a later bar's price."""
    for node in routine.nodes(ast.BinOp) if routine.says("open") and routine.says("for ", "while ") else ():
        start = read_of(routine, node.right) if isinstance(node.op, ast.Div) else None
        if start is None or start.price != "open" or routine.loop_around(node) is None:
            continue
        is_a_gain = isinstance(node.left, ast.BinOp) and isinstance(node.left.op, ast.Sub)
        ends = sources_of(routine, getattr(node.left, "left", node.left) if is_a_gain else node.left)[0]
        if any((each.bars_after(start) or 0) > 0 for each in ends):
            yield routine.statement(start.node), "entry", node.right


def _is_a_payment(statement: ast.AugAssign | ast.Assign, name: str) -> bool:
    """As against adding up what the holdings are worth."""
    is_taken_off = isinstance(statement, ast.AugAssign) and isinstance(statement.op, ast.Sub)
    return is_taken_off or bool(words_of(name) & _ACCOUNTS - {"equity"})


def _is_an_open(routine: Routine, node: ast.expr) -> bool:
    return any(each.price == "open" for each in sources_of(routine, node)[0])


def _is_a_price(routine: Routine, node: ast.expr) -> bool:
    read = read_of(routine, node)
    return bool(read and (read.price or words_of(key_of(node)) & {"price", "px"}))


def _handed_over(routine: Routine) -> Iterator[Fill]:
    """A price or a bar goes to a function that fills at it, or to a broker out of sight."""
    for name, call in routine.calls:
        words = words_of(name)
        is_an_order = bool(words & _ORDERS) and not words & _NO_ORDERS
        is_only_an_order = is_an_order and words <= _ORDERS | _WITH_ORDERS
        is_own = receiver_of(call) is None or key_of(receiver_of(call)) == "self"
        if not (is_an_order or is_own or words & {"process", "match", "step"}) or not arguments(call):
            continue
        if name in CONVERSIONS or not (is_an_order or routine.source.mentions(f"def {name.lower()}(") or not is_own):
            continue
        target = graph.likely_callee(routine, call)
        fill = _through(routine, call, target) if target else None
        if fill is None and is_only_an_order:
            given = (
                each
                for each in arguments(call)
                if not words_of(getattr(routine.parent[each], "arg", "") or "") & _LEVELS
            )
            fills = (Fill(call, name, *sources_of(routine, each)) for each in given if _is_a_price(routine, each))
            fill = next(fills, None)
        if fill is not None:
            yield fill


def _through(routine: Routine, call: ast.Call, target: Routine) -> Fill | None:
    given = target.given(call)
    for inner in fills_of(target):
        if _is_only_kept(target, inner):
            continue
        for source in (*inner.others, *(each.node for each in inner.reads)):
            if isinstance(source, ast.Name) and source.id in given:
                reads, others = sources_of(routine, given[source.id])
                if reads or _is_a_price(routine, given[source.id]):
                    return Fill(call, inner.name, reads, others)
        if reads := tuple(filter(None, (carried(routine, call, target, each) for each in inner.reads))):
            return Fill(call, inner.name, reads, inner.others)
    return None


def _is_only_kept(routine: Routine, fill: Fill) -> bool:
    """A helper that is told of an earlier entry makes no trade by passing that on."""
    return any(key_of(each) in routine.parameters and words_of(key_of(each)) & _OPENING for each in fill.others)


def sources_of(routine: Routine, price: ast.AST) -> tuple[tuple[BarRead, ...], tuple[ast.AST, ...]]:
    """What a price may be, before costs and rounding: bars' prices, and anything else."""
    reads, others, left = [], [], [price]
    for node in left:
        if (inner := _made_of(routine, node)) is not None and len(left) < MOST_SOURCES:
            left += [each for each in inner if each not in left]
        elif (read := read_of(routine, node)) and read.price:
            reads.append(read)
        elif returned := _returned_by(routine, node) or _kept_by_the_object(routine, node):
            reads += returned
        elif not isinstance(node, ast.Constant | ast.Dict):
            others.append(node)
    return tuple(reads), tuple(others)


def _made_of(routine: Routine, node: ast.AST) -> list[ast.expr] | None:
    if isinstance(node, ast.BinOp):
        is_swapped = isinstance(node.op, ast.Mult) and (
            literal(node.left) is not None or _is_a_price(routine, node.right)
        )
        is_a_ratio = isinstance(node.op, ast.Div | ast.Sub) and _is_a_price(routine, node.right)
        if isinstance(node.op, ast.Add) and _is_an_average(routine, node):
            return [node.left, node.right]
        return None if is_a_ratio else [node.right if is_swapped else node.left]
    if isinstance(node, ast.IfExp | ast.BoolOp):
        return [node.body, node.orelse] if isinstance(node, ast.IfExp) else node.values
    if values := reaching(routine, node):
        is_unpacked = any(_is_unpacked(routine, each) for each in values)
        return None if is_unpacked or _is_remembered(routine, node, values) else values
    owner = receiver_of(node) if isinstance(node, ast.Call) and name_of(node) == "get" else getattr(node, "value", None)
    if isinstance(owner, ast.expr) and (kept := stores(routine).get(key_of(owner))) and not key_of(node):
        prices = [value for _, value in kept if _is_a_price(routine, value)]
        return None if words_of(key_of(owner)) & _OPENING else prices or None
    if isinstance(node, ast.Call) and name_of(node) in ("min", "max"):
        return node.args
    if isinstance(node, ast.Call) and name_of(node) != "get":
        prices = [each for each in arguments(node) if _is_a_price(routine, each)]
        return prices if len(prices) == 1 else node.args[:1] if name_of(node) in CONVERSIONS else None
    return None


def _is_an_average(routine: Routine, total: ast.BinOp) -> bool:
    """Of a bar's prices, as in `(high + low) / 2`."""
    is_a_total = isinstance(total.left, ast.BinOp) and _is_an_average(routine, total.left)
    return _is_a_price(routine, total.right) and (is_a_total or _is_a_price(routine, total.left))


def _is_remembered(routine: Routine, use: ast.AST, values: list[ast.expr]) -> bool:
    """The price of an entry that may have been made on an earlier bar, or of an order that was left on one."""
    if isinstance(routine.definition(use), ast.Constant) and (loop := routine.loop_around(use)):
        is_blank = all(isinstance(each, ast.Constant) and loop not in routine.ancestors(each) for each in values)
        if is_blank and any(loop in routine.ancestors(each) for _, each in routine.settings[key_of(use)]):
            return True
    loops = {routine.loop_around(each) for each in values} - {None, *routine.ancestors(use)}
    is_an_entry = bool(words_of(key_of(use)) & _OPENING)
    return bool(loops) or (is_an_entry and not always_precedes(routine, values[0], use))


def _is_unpacked(routine: Routine, value: ast.expr) -> bool:
    """One element of a loop or of a tuple is not the whole."""
    above = routine.parent[value]
    return isinstance(above, ast.For) or (isinstance(above, ast.Assign) and isinstance(above.targets[0], ast.Tuple))


def _returned_by(routine: Routine, node: ast.AST) -> list[BarRead]:
    if not isinstance(node, ast.Call) or (target := graph.callee(routine, node)) is None:
        return []
    return [
        carried(routine, node, target, each) or each._replace(node=node, cursors=frozenset())
        for each in returned_prices(target)
    ]


def _kept_by_the_object(routine: Routine, node: ast.AST) -> list[BarRead]:
    """A broker's newest price, which another of its methods takes from each bar's close."""
    held = receiver_of(node) if isinstance(node, ast.Call) and name_of(node) == "get" else node
    key = key_of(held) or key_of(getattr(held, "value", None))
    if not key.startswith("self.") or not words_of(key) & {"last", "latest", "current", "mark", "market"}:
        return []
    homes = (
        each for each in routine.file if each.owner is routine.owner and each.says(key.lower()) and each.says("close")
    )
    values = ((home, value) for home in homes for _, value in (*home.settings.get(key, ()), *stores(home).get(key, ())))
    reads = (
        read for home, value in values if (read := read_of(home, value)) and read.price == "close" and not read.offset
    )
    return [each._replace(node=node, cursors=frozenset(), origin=None) for each in reads][:1]


@graph.summary(NO_READS)
def returned_prices(routine: Routine) -> tuple[BarRead, ...]:
    return tuple(
        read for each in routine.nodes(ast.Return) if each.value for read in sources_of(routine, each.value)[0]
    )
