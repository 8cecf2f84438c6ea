"""How a decision reaches a fill that no test stands over: through a queue of orders, or as a pick of rows."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions import graph
from holdwater.servers.code.analyser.outline.functions.branches import leads_to
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    key_of,
    name_of,
    receiver_of,
)
from holdwater.servers.code.analyser.outline.trades.bars import BarRead, read_of, words_of
from holdwater.servers.code.analyser.outline.trades.columns import Made, making_of
from holdwater.servers.code.analyser.outline.trades.grounds import grounds_of
from holdwater.servers.code.analyser.outline.trades.pricing import Fill
from holdwater.servers.code.analyser.outline.trades.strategies import is_a_strategy

_TIMES = word_set("time timestamp ts date dt idx index created submitted placed due delay latency age eligible")
_ROWS = word_set("iterrows itertuples iter_rows to_dict to_dicts")
_PLACES = word_set("where nonzero flatnonzero")


def queued_for(routine: Routine, fill: Fill) -> list[BarRead]:
    """The bars that a strategy saw, earlier in this pass, for the orders that a helper or a broker now fills."""
    call = fill.place
    if not isinstance(call, ast.Call):
        return []
    filler = graph.likely_callee(routine, call)
    asked = [each for _, each in routine.calls if is_a_strategy(each) and leads_to(routine, each, call)]
    if not asked or (filler and _holds_orders_back(filler)):
        return []
    handed = [each for each in asked if any(each in routine.parts(given) for given in arguments(call))]
    if filler and filler.says("pending", "queue"):  # It may keep what it is handed for its next call.
        handed = []
    handed += [each for each in asked if filler and _is_queued(routine, each, call, filler)]
    return [read for each in handed for read in grounds_of(routine, each)]


def _is_queued(routine: Routine, answer: ast.Call, call: ast.Call, filler: Routine) -> bool:
    """The strategy's orders are put where the filler takes its own from."""
    broker = key_of(receiver_of(call))
    queues = {key_of(part) for each in filler.nodes(ast.For) for part in filler.parts(each.iter)} - {"", "self"}
    if isinstance(routine.parent[answer], ast.Expr):  # It answers nothing, so it places its orders itself.
        places = {key_of(each) for each in arguments(answer)} - {""}
        return bool(places & queues if broker == "self" else queues and broker in places)
    for _, step in routine.calls:
        is_between = leads_to(routine, step, call) and any(answer in routine.parts(each) for each in arguments(step))
        if is_between and broker == "self" and key_of(receiver_of(step)) in queues:
            return True
        taker = graph.likely_callee(routine, step) if is_between and key_of(receiver_of(step)) == broker else None
        if taker and any(key_of(receiver_of(each)) in queues for each in taker.calls_to("append", "extend")):
            return True
    return False


def _holds_orders_back(filler: Routine) -> bool:
    """It tests when an order was made."""
    return any(words_of(filler.text(each)) & _TIMES for each in filler.nodes(ast.Compare))


def picked_by(routine: Routine, price: BarRead) -> ast.AST | None:
    """The test of how they ended that chose the bars which a loop goes through."""
    loop = next(iter(price.cursors), None)
    if len(price.cursors) != 1 or not isinstance(loop, ast.For) or price.offset > 0:
        return None
    is_of_rows = name_of(loop.iter) in _ROWS
    if not is_of_rows and routine.loop_around(loop) and not _PLACES & {*map(name_of, routine.parts(loop.iter))}:
        return None  # They may be names, chosen on another day.
    return next((each for each in _masks_of(routine, loop.iter) if _tells_how_it_ended(routine, each)), None)


def _masks_of(routine: Routine, rows: ast.AST | None) -> Iterator[ast.expr]:
    for _ in range(12):
        if isinstance(rows, ast.Call) and name_of(rows) in _PLACES and len(rows.args) == 1:
            yield rows.args[0]
        if isinstance(rows, ast.Call):
            is_the_same = name_of(rows) in _ROWS | {"head", "nlargest", "nsmallest", "sort_values", "copy", "tolist"}
            rows = receiver_of(rows) if is_the_same else None
        elif isinstance(rows, ast.Subscript):
            yield from [] if isinstance(rows.slice, ast.Slice | ast.Tuple | ast.Constant) else [rows.slice]
            rows = rows.value
        elif isinstance(rows, ast.Attribute) and rows.attr in ("loc", "index"):
            rows = rows.value
        else:
            rows = routine.definition(rows) if rows else None


def _tells_how_it_ended(routine: Routine, mask: ast.expr) -> bool:
    """As against a filter of bad or thin bars, which tests their prices against each other or against a setting."""
    if isinstance(mask, ast.BinOp):
        return _tells_how_it_ended(routine, mask.left) or _tells_how_it_ended(routine, mask.right)
    if isinstance(mask, ast.Compare) and (tested := read_of(routine, mask.left)) and tested.field:
        other = read_of(routine, mask.comparators[0])
        fields = {tested.field, other.field if other and not other.offset else ""}
        if ("" not in fields and fields & {"high", "low"}) or not making_of(routine, mask.comparators[0]) & {*Made}:
            return False
    return Made.AT_THE_CLOSE in making_of(routine, mask)
