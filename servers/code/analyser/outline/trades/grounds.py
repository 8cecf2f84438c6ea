"""The bars that a decision rests on, through variables, flags and helpers."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions import graph
from holdwater.servers.code.analyser.outline.functions.branches import (
    always_precedes,
    blocks_around,
    gates_of,
    leads_to,
    reaching,
    stores,
    tests_over,
)
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    key_of,
    literal,
    name_of,
    receiver_of,
    start_of,
)
from holdwater.servers.code.analyser.outline.trades.bars import (
    CONVERSIONS,
    GIVEN,
    LAST,
    BarRead,
    column_at,
    counts_bars,
    cursor_of,
    last_row_of,
    read_of,
    words_of,
)
from holdwater.servers.code.analyser.outline.trades.strategies import answerers

MOST_NODES = 400
WINDOW = "[:]"  # in place of a column: all the rows up to a bar
WHOLE_BAR = "[]"  # in place of a column: a bar, or its index, that is shown to code out of sight
NO_READS: tuple[BarRead, ...] = ()
_OF_FORM = word_set("isna isnan notna isnull notnull isfinite isinstance hasattr len range")
_RANKINGS = word_set("sorted nlargest nsmallest sort_values argsort")
_ARITHMETIC = CONVERSIONS | word_set("min max sum any all floor ceil sqrt log zip enumerate")


def grounds_of(routine: Routine, node: ast.AST) -> list[BarRead]:
    key = grounds_of, node
    if key not in routine.worked_out:
        routine.worked_out[key] = found = []
        left, seen = [node], {node}
        while left and len(seen) < MOST_NODES:
            for each in _step(routine, left.pop(0)):
                if isinstance(each, BarRead):
                    found.append(each)
                elif each not in seen:
                    seen.add(each)
                    left.append(each)
    reads: list[BarRead] = routine.worked_out[key]
    return reads


def grounds_for(routine: Routine, statement: ast.AST) -> list[BarRead]:
    """What lets a statement run: its tests, and the picks or orders that the loops within a bar go through."""
    gates = (*gates_of(routine, statement), *picks_over(routine, statement))
    return [read for gate in gates for read in grounds_of(routine, gate)]


def picks_over(routine: Routine, statement: ast.AST) -> list[ast.expr]:
    return [each.iter for each in routine.ancestors(statement) if isinstance(each, ast.For)][:-1]


def grounds_of_a_state(routine: Routine, position: ast.expr) -> list[BarRead]:
    """Also what made this pass take up a position that is carried from bar to bar."""
    loop = routine.loop_around(position)
    parts = [part for each in ast.walk(position) for part in ast.walk(drawn_from(routine, each) or each)]
    values = (value for part in dict.fromkeys(parts) for value in reaching(routine, part))
    taken = [each for each in values if loop and loop in routine.ancestors(each) and not _is_settled(routine, each)]
    tests = (test for each in taken for test in tests_over(routine, each))
    return [*grounds_of(routine, position), *(read for test in tests for read in grounds_of(routine, test))]


def _is_settled(routine: Routine, value: ast.expr) -> bool:
    """A position is closed in a branch that does other business, which may book this bar's return."""
    block = blocks_around(routine, value)[0][0]
    is_idle = all(isinstance(each, ast.Assign) and isinstance(each.value, ast.Constant) for each in block)
    return literal(value) == 0 and not is_idle


def _step(routine: Routine, node: ast.AST) -> Iterator[ast.AST | BarRead]:
    if _only_checks_the_data(routine, node):
        return
    if end := last_row_of(routine, node):
        yield BarRead(node, WINDOW, frozenset([end[0]]), end[1], None)
        yield from (each for each in ast.iter_child_nodes(node) if _is_a_ranking(routine, each))
    elif (source := drawn_from(routine, node)) is not None:
        yield source
    elif kept := list(_kept_in(routine, node)):
        yield from kept
    elif values := reaching(routine, node):
        yield from _set_to(routine, node, values)
        yield from _gathered_in(routine, node, values[0])
    elif isinstance(node, ast.Call) and not _is_a_cell(node):
        yield from _called(routine, node)
    elif isinstance(node, ast.Name | ast.Subscript | ast.Attribute | ast.Call):
        read = read_of(routine, node)
        if read and read.cursors:
            yield read
        yield from _behind(routine, node, read)
    else:
        yield from ast.iter_child_nodes(node)


def _is_a_cell(call: ast.Call) -> bool:
    is_by_name = isinstance(literal(next(iter(call.args), None)), str)
    return name_of(call) == "get" or (name_of(call) == "select" and is_by_name)


def _behind(routine: Routine, node: ast.expr, read: BarRead | None) -> Iterator[ast.AST]:
    """What a part is taken from, where that says more: a call's answer, or rows that end on a known bar."""
    owner = receiver_of(node) if isinstance(node, ast.Call) else getattr(node, "value", None)
    index = getattr(node, "slice", None)
    last = index.upper if isinstance(index, ast.Slice) else None
    if owner is None or (isinstance(row := literal(index), int) and row < -1) or isinstance(literal(last), int):
        return
    if literal(index) == -1 and (read is None or read.cursors == {LAST}):
        yield owner.value if isinstance(owner, ast.Attribute) and owner.attr in ("iloc", "iat", "values") else owner
    elif not (read and read.field):
        yield from [owner] if _is_a_result(routine, owner) else []
    elif key_of(node) and read.field != "open" and last_row_of(routine, window := routine.definition(owner) or owner):
        yield window


def _is_a_ranking(routine: Routine, node: ast.AST) -> bool:
    sorts = (each for each in routine.calls_to("sort") if key_of(receiver_of(each)) == key_of(node) != "")
    return any(sorts) or name_of(routine.definition(node) or node) in _RANKINGS


def _gathered_in(routine: Routine, use: ast.AST, empty: ast.expr) -> Iterator[ast.AST]:
    """A collection that is filled afresh in each pass rests on the tests that let things in, and on what ranks them."""
    if not isinstance(empty, ast.List | ast.Dict) or not isinstance(use, ast.Name):
        return
    loops = [each for each in routine.ancestors(use) if isinstance(each, ast.For | ast.While)]
    if loops and loops[-1] not in routine.ancestors(empty):
        return
    added = [each.args[0] for each in routine.calls_to("append") if key_of(receiver_of(each)) == use.id and each.args]
    added += [value for _, value in stores(routine).get(use.id, ())]
    is_ranked = _is_a_ranking(routine, use) or any(name_of(each) in _RANKINGS for each in routine.ancestors(use))
    for value in (each for each in added if leads_to(routine, empty, each) and leads_to(routine, each, use)):
        yield from (each for each in gates_of(routine, value) if start_of(each) > start_of(empty))
        yield from [value] if is_ranked else []


def drawn_from(routine: Routine, node: ast.AST) -> ast.expr | None:
    """What a comprehension's variable runs through."""
    for above in routine.ancestors(node) if isinstance(node, ast.Name) else ():
        for each in getattr(above, "generators", ()):
            if key_of(node) in map(key_of, ast.walk(each.target)):
                source: ast.expr = each.iter
                return source
    return None


def _kept_in(routine: Routine, history: ast.AST) -> Iterator[ast.AST | BarRead]:
    """The bar, or its price, that this pass has already added to a list."""
    for call in routine.calls_to("append") if key_of(history) else ():
        if key_of(receiver_of(call)) != key_of(history) or not call.args or not always_precedes(routine, call, history):
            continue
        if (read := read_of(routine, call.args[0])) and read.field:
            yield call.args[0]
        elif _is_a_bar(routine, call.args[0]) and (bar := column_at(routine, call.args[0], WINDOW)):
            yield from [bar._replace(node=call)] if any(map(counts_bars, bar.cursors)) else []


def _is_a_result(routine: Routine, owner: ast.expr) -> bool:
    """As in `signal.side` or `scores[name]`: what a call gave, as against a row of a table."""
    made = routine.definition(owner) or owner
    return isinstance(made, ast.Call | ast.Await) and name_of(made) not in ("get", "row", "iterrows", "itertuples")


def _only_checks_the_data(routine: Routine, node: ast.AST) -> bool:
    """A price that is missing or nought stops a trade, and foretells nothing."""
    if isinstance(node, ast.Compare) and literal(node.comparators[0]) in (0, None):
        read = read_of(routine, node.left)
        is_a_price = bool(read and read.field) or bool(words_of(key_of(node.left)) & {"price", "px"})
        return isinstance(node.comparators[0], ast.Constant) and is_a_price
    if isinstance(node, ast.Attribute) and node.attr == "index":
        return bool(key_of(node))  # The index of what was picked is the pick.
    return name_of(node) in _OF_FORM or getattr(node, "attr", "") in ("empty", "columns", "shape")


def _set_to(routine: Routine, use: ast.AST, values: list[ast.expr]) -> Iterator[ast.AST | BarRead]:
    """A flag that is set afresh in each pass rests on the tests that set it. One that is carried over is a state."""
    loops = [each for each in routine.ancestors(use) if isinstance(each, ast.For | ast.While)]
    is_fresh = all(not loops or loops[-1] in routine.ancestors(each) for each in values) and isinstance(use, ast.Name)
    for value in values:
        if isinstance(routine.parent[value], ast.For) and (read := read_of(routine, use)) and read.field:
            yield read
        else:
            yield value
        if is_fresh and not always_precedes(routine, value, use):
            yield from tests_over(routine, value)


def _called(routine: Routine, call: ast.Call) -> Iterator[ast.AST | BarRead]:
    if (read := read_of(routine, call)) and read.field and read.cursors:
        yield read
        return
    if name_of(call) == "shift":
        return
    given = arguments(call)
    if name_of(call) not in _ARITHMETIC and given:
        targets = answerers(routine, call)
        inner = [(target, each) for target in targets for each in _answer_of(target)]
        yield from filter(None, (carried(routine, call, target, each) for target, each in inner))
        is_seen = bool(inner) and (graph.callee(routine, call) in targets or all(each.offset < 0 for _, each in inner))
        bars = () if is_seen else (column_at(routine, each, WHOLE_BAR) for each in given if _is_a_bar(routine, each))
        yield from (each._replace(node=call) for each in bars if each)
        if targets and all(map(_leaves_out_the_last_row, targets)):
            return
    yield from given
    yield from filter(None, [receiver_of(call)])


def _leaves_out_the_last_row(routine: Routine) -> bool:
    return routine.says(":-1]", "[-2]") and not routine.says("[-1]")


def _is_a_bar(routine: Routine, given: ast.expr) -> bool:
    read = read_of(routine, given)
    return isinstance(given, ast.Name | ast.Subscript) and not (read and read.field)


@graph.summary(NO_READS)
def _answer_of(routine: Routine) -> tuple[BarRead, ...]:
    """The bars that what a function returns rests on."""
    returns = routine.nodes(ast.Return)
    values = [read for each in returns if each.value for read in grounds_of(routine, each.value)]
    tests = [read for each in returns for test in tests_over(routine, each) for read in grounds_of(routine, test)]
    return tuple({each[1:4]: each for each in (*values, *tests)}.values())


def carried(caller: Routine, call: ast.Call, target: Routine, read: BarRead) -> BarRead | None:
    """A helper's read of the bar that it is handed, as its caller counts bars."""
    if len(read.cursors) != 1 or read.cursors & {GIVEN, LAST}:
        return None
    (cursor,) = read.cursors
    if isinstance(cursor, str) and cursor.startswith("self.") and key_of(receiver_of(call)) == "self":
        return read._replace(node=call, origin=None)
    if not isinstance(cursor, str) or (given := target.given(call).get(cursor)) is None:
        return None
    if key_of(read.origin) != cursor and (index := cursor_of(caller, given)):
        return BarRead(call, read.column, frozenset([index[0]]), read.offset + index[1], None)
    found = column_at(caller, given, read.column)
    return found and found._replace(node=call, offset=found.offset + read.offset)
