"""Loops over bars that read a later one, and record the answer at their own: swings, pivots, fractals, zones."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.alignment.leads import LEAD, TWO_SIDED
from holdwater.servers.code.analyser.outline.alignment.trails import Trail, is_acted_on, name_given
from holdwater.servers.code.analyser.outline.alignment.uses import waits_for_confirmation
from holdwater.servers.code.analyser.outline.functions.branches import always_precedes, stores
from holdwater.servers.code.analyser.outline.functions.callers import callers_of, every_caller
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    key_of,
    literal,
    name_of,
)
from holdwater.servers.code.analyser.outline.signs import Sign
from holdwater.shared.i18n import say

LATER_ROW = LEAD._replace(hazard=Hazard.LATER_INDEX, claim=say("A later bar is tested, and the current one is marked"))
MARKED_BACK = TWO_SIDED._replace(claim=say("An earlier bar is marked once the current one has confirmed it"))
_BARS = re.compile(r"(?<![a-z])(clos(e|ing)|high|low|price)s?(?![a-z])")
_ANY_ROWS = re.compile(r"(series|values|src|arr|h|l|df|data|candles|bars)(\.iloc|\.values)?")
_TURNS = re.compile(r"(?i)swing|pivot|peak|trough|zig_?zag|fractal")
_SIDE_BY_SIDE = re.compile(r"(swing|pivot|peak|local|trough|level|bin|edge|hist$|cum|prefix)")


def signs(routine: Routine) -> Iterator[Sign]:
    if not routine.says("+", "pivot", "swing") or not routine.says(
        "close", "high", "low", "price", "max(", "min(", "all("
    ):
        return
    for loop in routine.nodes(ast.For) if routine.says("range(", "enumerate(") else ():
        if counter := _counter_of(loop):
            yield from _in_a_loop(routine, loop, counter)
            yield from _marked_afterwards(routine, loop, counter)
    for counter in {"i", "idx", "index"} & set(routine.parameters):
        later, earlier = _reads(routine, routine.node, counter)
        if later and earlier and (weight := _weight_of_asking(routine, counter)):
            yield TWO_SIDED.at(routine, later[0], weight)


def _weight_of_asking(helper: Routine, counter: str) -> Weight | None:
    """A helper says whether one bar is a swing. Its callers may ask about their current bar, or an earlier one."""
    sides: set[int] = set()
    for caller, call in callers_of(helper):
        loop = caller.loop_around(call)
        own = _counter_of(loop) if isinstance(loop, ast.For) else ""
        sides |= (_sides(caller, helper.given(call).get(counter), own) if own else set()) or {1}
    if sides == {-1} and every_caller(helper):
        return None
    return Weight.STRONG if 0 in sides else Weight.FAIR


def _counter_of(loop: ast.For) -> str:
    """Empty for a loop that takes steps, which runs backwards or cuts its rows into blocks."""
    if name_of(loop.iter) == "enumerate" and isinstance(loop.target, ast.Tuple):
        return key_of(loop.target.elts[0])
    is_a_count = isinstance(loop.iter, ast.Call) and name_of(loop.iter) == "range" and len(loop.iter.args) < 3
    return key_of(loop.target) if is_a_count else ""


def _sides(routine: Routine, index: ast.AST | None, counter: str, depth: int = 0) -> set[int]:
    """Where an index can lie: before the counter (-1), on it (0) or after it (1)."""
    if index is None or depth > 3:
        return set()
    if key_of(index) == counter:
        return {0}
    if isinstance(index, ast.BinOp) and isinstance(index.op, ast.Add | ast.Sub):
        base, step = _sides(routine, index.left, counter, depth), 1 if isinstance(index.op, ast.Add) else -1
        is_either_way = re.match(r"range\(-", routine.text(routine.definition(index.right)))
        is_a_window_back = step < 0 and literal(getattr(index.left, "right", None)) == 1  # i + 1 - length
        return {-1, 1} if base and is_either_way else {step if is_a_window_back else each or step for each in base}
    if isinstance(index, ast.Slice):
        return _span(routine, index.lower, index.upper, counter, depth)
    if isinstance(index, ast.Call) and name_of(index) == "range" and len(index.args) == 2:
        return _span(routine, index.args[0], index.args[1], counter, depth)
    if isinstance(index, ast.Tuple) or name_of(index) in ("min", "max"):
        return {side for each in ast.iter_child_nodes(index) for side in _sides(routine, each, counter, depth)}
    if isinstance(index, ast.Subscript):  # df.index[i]
        return _sides(routine, index.slice, counter, depth) if routine.text(index.value).endswith("index") else set()
    return _sides(routine, routine.definition(index), counter, depth + 1)


def _span(routine: Routine, first: ast.AST | None, end: ast.AST | None, counter: str, depth: int) -> set[int]:
    """The end is left out, so `i + 1` reaches only the bar itself."""
    ends_here = re.search(
        rf"(?<![\w+]){counter}\+1(?![\w+])", routine.text(end and (routine.definition(end) or end)).replace(" ", "")
    )
    return _sides(routine, first, counter, depth) | ({0} if ends_here else _sides(routine, end, counter, depth))


def _reads(routine: Routine, scope: ast.AST, counter: str) -> tuple[list[ast.Subscript], list[ast.Subscript]]:
    """Of prices: those of later bars, and those of earlier ones."""
    later, earlier = [], []
    for node in routine.nodes(ast.Subscript):
        if isinstance(node.ctx, ast.Load) and not key_of(node) and scope in routine.ancestors(node):
            sides = _sides(routine, node.slice, counter)
            if sides - {0} and _is_of_bars(routine, node):
                later += [node] if 1 in sides else []
                earlier += [node] if -1 in sides else []
    return later, earlier


def _is_of_bars(routine: Routine, read: ast.Subscript) -> bool:
    """As against a list of swings, whose neighbours are compared too."""
    above = routine.parent[read]
    made = [routine.text(each) for each in routine.lineage(read.value)[:2]]
    if _SIDE_BY_SIDE.search(made[0]) or made[-1] == "[]":
        return False
    column = routine.text(above) if isinstance(above, ast.Subscript | ast.Attribute) else ""
    is_tested = isinstance(above, ast.Compare) or re.search(
        r"max\(|min\(", routine.text(routine.statement(read)) + routine.after(read, 2)
    )
    return bool(_BARS.search(" ".join([column, *made])) or (is_tested and _ANY_ROWS.fullmatch(made[0])))


def _dependents(routine: Routine, loop: ast.For, read: ast.AST) -> list[ast.AST]:
    """The statements of a loop that take a value, or that run or not by a test of it."""
    found: list[ast.AST] = []
    left = [read]
    for node in left:
        statement = routine.statement(node)
        if statement in found or statement is loop or len(found) > 30:
            continue
        inside = [each for each in ast.walk(statement) if isinstance(each, ast.stmt)]
        if isinstance(statement, ast.If) and isinstance(statement.body[-1], ast.Continue):
            inside += [each for each in loop.body if each.lineno > statement.lineno]
        found += [each for each in inside if each not in found]
        variables = (each for each in inside if isinstance(each, ast.Assign) and isinstance(each.targets[0], ast.Name))
        for each in variables:
            if not wording.is_outcome(key_of(each.targets[0])):
                left += [use for use in routine.uses(each.targets[0], each.value) if loop in routine.ancestors(use)]
    return [each for statement in found for each in ast.walk(statement) if isinstance(each, ast.Assign | ast.Expr)]


def _in_a_loop(routine: Routine, loop: ast.For, counter: str) -> Iterator[Sign]:
    if not re.search(rf"\b{counter} ?\+", routine.text(loop)):
        return
    later, earlier = _reads(routine, loop, counter)
    for read in later:
        if weight := _weight_of_using(routine, loop, read, is_two_sided=bool(earlier)):
            yield (TWO_SIDED if earlier else LATER_ROW).at(routine, read, weight)


def _marked_afterwards(routine: Routine, loop: ast.For, counter: str) -> Iterator[Sign]:
    """`tops[i - k] = 1`, or a zigzag's `tops[last] = 1`, under a test of that bar against the current one."""
    for target, _ in (pair for each in stores(routine).values() for pair in each):
        if routine.loop_around(target) is not loop or not _is_an_earlier_bar(routine, target.slice, counter):
            continue
        parts = [
            part
            for test in routine.tests_around(target)
            if loop in routine.ancestors(test)
            for part in routine.parts(test)
        ]
        reads = [
            each
            for each in parts
            if isinstance(each, ast.Subscript) and not key_of(each) and _is_of_bars(routine, each)
        ]
        if not any(0 in _sides(routine, each.slice, counter) for each in reads):
            continue
        is_tested = any(routine.text(each.slice) == routine.text(target.slice) for each in reads)
        is_a_turn = _TURNS.search(name_given(target))
        if (is_a_turn or (is_tested and routine.says("max(", "min(", "all("))) and (
            weight := _weight(routine, target, True, is_two_sided=True)
        ):
            yield MARKED_BACK.at(routine, target, weight)


def _is_an_earlier_bar(routine: Routine, index: ast.expr, counter: str) -> bool:
    """The counter less something, or a variable that remembers it from an earlier pass."""
    made = [value for _, value in routine.settings.get(key_of(index), ())]
    taken = [each for each in made if key_of(each) == counter]
    is_remembered = len(made) > 1 and bool(taken) and not any(always_precedes(routine, each, index) for each in taken)
    return is_remembered or _sides(routine, index, counter) == {-1}


def _weight_of_using(routine: Routine, loop: ast.For, read: ast.AST, *, is_two_sided: bool) -> Weight | None:
    records = (_record(routine, each, _counter_of(loop)) for each in _dependents(routine, loop, read))
    weights = (_weight(routine, *each, is_two_sided=is_two_sided) for each in records if each)
    return max(filter(None, weights), default=None)


def _record(routine: Routine, statement: ast.AST, counter: str) -> tuple[ast.AST, bool] | None:
    """What is kept under the current bar, and whether as one of its columns rather than in a list."""
    if isinstance(statement, ast.Assign) and isinstance(target := statement.targets[0], ast.Subscript):
        return (target, True) if not key_of(target) and _sides(routine, target.slice, counter) == {0} else None
    call = getattr(statement, "value", None)
    if not isinstance(call, ast.Call) or name_of(call) != "append" or not call.args:
        return None
    # A list that is given something on every pass is a column too.
    appends = [each for each in routine.calls_to("append") if key_of(each.func) == key_of(call.func)]
    if any(literal(each.args[0]) in (0, False) or "nan" in routine.text(each) for each in appends if each.args):
        return call.args[0], True
    written = " ".join(map(routine.text, routine.lineage(call.args[0])[:2]))
    bears_a_later_time = re.search(rf"(index|time|ts|date)\w*\W*(iloc\[)?{counter} ?\+|[(,:=] ?{counter} ?\+", written)
    return None if bears_a_later_time else (call.args[0], False)


def _weight(routine: Routine, kept: ast.AST, is_a_column: bool, *, is_two_sided: bool) -> Weight | None:
    trail = Trail(routine, kept, leaves_the_file=True)
    name = next(iter(trail.names), "")
    if wording.is_outcome(name) or trail.is_an_outcome or wording.has_labels(kept):
        return None
    is_a_pattern = is_two_sided or any(map(is_acted_on, trail.names[:2]))
    if not is_a_pattern or re.match("trade|position", name):
        return Weight.FAIR if is_a_column and trail.is_acted_on else None
    if trail.is_held_back or trail.is_of_a_window:
        return Weight.FAIR
    if is_a_column or trail.replay is not None:
        return Weight.STRONG if waits_for_confirmation(routine) else Weight.SURE
    return Weight.STRONG if routine.source.mentions("backtest") else Weight.FAIR
