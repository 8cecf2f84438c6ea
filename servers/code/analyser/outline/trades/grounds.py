"""The bars that a decision rests on, through variables, flags and helpers."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions import graph
from holdwater.servers.code.analyser.outline.functions.branches import always_precedes, gates_of, reaching, tests_over
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    key_of,
    literal,
    name_of,
    receiver_of,
)
from holdwater.servers.code.analyser.outline.trades.bars import (
    CONVERSIONS,
    GIVEN,
    LAST,
    BarRead,
    column_at,
    cursor_of,
    last_row_of,
    read_of,
    words_of,
)

MOST_NODES = 400
WINDOW = "[:]"  # in place of a column: all the rows up to a bar
WHOLE_BAR = "[]"  # in place of a column: a bar, or its index, that is shown to code out of sight
NO_READS: tuple[BarRead, ...] = ()
_OF_FORM = word_set("isna isnan notna isnull notnull isfinite isinstance hasattr len range")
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
    loops = [each for each in routine.ancestors(statement) if isinstance(each, ast.For)]
    picks = [each.iter for each in loops[:-1]]
    return [read for gate in (*gates_of(routine, statement), *picks) for read in grounds_of(routine, gate)]


def grounds_of_a_state(routine: Routine, position: ast.expr) -> list[BarRead]:
    """Also what made this pass take up a position that is carried from bar to bar."""
    loop = routine.loop_around(position)
    values = (value for part in ast.walk(position) for value in reaching(routine, part))
    taken = [each for each in values if loop and loop in routine.ancestors(each) and literal(each) != 0]
    tests = (test for each in taken for test in tests_over(routine, each))
    return [*grounds_of(routine, position), *(read for test in tests for read in grounds_of(routine, test))]


def _step(routine: Routine, node: ast.AST) -> Iterator[ast.AST | BarRead]:
    if _only_checks_the_data(routine, node):
        return
    if end := last_row_of(routine, node):
        yield BarRead(node, WINDOW, frozenset([end[0]]), end[1], None)
    elif values := reaching(routine, node):
        yield from _set_to(routine, node, values)
    elif isinstance(node, ast.Call) and name_of(node) != "get":
        yield from _called(routine, node)
    elif isinstance(node, ast.Name | ast.Subscript | ast.Attribute | ast.Call):
        read = read_of(routine, node)
        if read and read.cursors:
            yield read
        owner = receiver_of(node) if isinstance(node, ast.Call) else getattr(node, "value", None)
        if owner is not None and not (read and read.field) and _is_a_result(routine, owner):
            yield owner
    else:
        yield from ast.iter_child_nodes(node)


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
    given = arguments(call)
    if name_of(call) not in _ARITHMETIC and given:
        target = graph.callee(routine, call)
        inner = _answer_of(target) if target else ()
        yield from (found for each in inner if target and (found := carried(routine, call, target, each)))
        bars = () if inner else (column_at(routine, each, WHOLE_BAR) for each in given if _is_a_bar(routine, each))
        yield from (each._replace(node=call) for each in bars if each)
    yield from given
    yield from filter(None, [receiver_of(call)])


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
