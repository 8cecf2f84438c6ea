"""When each row of a whole column is known, from how the column is made."""

from __future__ import annotations

import ast
from enum import Enum, auto

from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions import graph
from holdwater.servers.code.analyser.outline.functions.branches import reaching, stores
from holdwater.servers.code.analyser.outline.functions.callers import callers_of
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    end_of,
    key_of,
    literal,
    name_of,
    once,
    receiver_of,
    start_of,
)
from holdwater.servers.code.analyser.outline.trades.bars import Cursor, cursor_of, field_named, read_of, words_of
from holdwater.servers.code.analyser.outline.trades.grounds import WHOLE_BAR, WINDOW, grounds_for, grounds_of_a_state
from holdwater.servers.code.analyser.outline.trades.strategies import answerers

MAX_DEPTH = 40
MOST_CALLERS, MOST_HOPS = 6, 2
_PACKAGES = word_set("np numpy pd pandas pl talib ta math torch")
_SHAPE_ONLY = word_set("index columns shape size")
_ROW_BY_ROW = word_set(
    """rolling ewm expanding mean std var sum min max median quantile abs clip astype fillna ffill where mask replace
    rank div mul sub add gt lt ge le copy to_numpy dropna reindex cumsum cummax cumprod float int apply map round
    groupby transform over alias cast when then otherwise fill_null rolling_mean rolling_std rolling_sum rolling_max
    rolling_min rolling_median ewm_mean sign pow sqrt log between isin to_frame stack unstack rename enumerate zip"""
)
_WITH_SETTINGS = word_set("rolling ewm reindex astype fillna clip rank groupby over cast alias rename")
_OF_THE_WHOLE_BAR = word_set("price prices pct_chg pctchg turnover_rate 涨跌幅 成交额 换手率")


class Made(Enum):
    AT_THE_CLOSE = auto()  # from its own row's high, low, close or volume
    LAGGED = auto()
    AHEAD = auto()
    UNSEEN = auto()  # by code that may or may not lag it


Making = frozenset[Made | str]  # A string is a parameter that goes into it as it is.
_NOTHING: Making = frozenset()


def making_of(routine: Routine, node: ast.AST | None, depth: int = 0) -> Making:
    if node is None or depth > MAX_DEPTH:
        return _NOTHING
    key = making_of, node
    if key not in routine.worked_out:
        routine.worked_out[key] = _NOTHING
        routine.worked_out[key] = _making_of(routine, node, depth + 1)
    found: Making = routine.worked_out[key]
    return found


def traced_making(routine: Routine, node: ast.AST | None, hops: int = MOST_HOPS) -> Making:
    """With each parameter, and each column of a table that is handed in, as the function's callers make it."""
    found = set(making := making_of(routine, node))
    column = _column_read(routine, node) if making == {Made.UNSEEN} else ""
    given = [each for each in making if isinstance(each, str)]
    for caller, call in callers_of(routine)[:MOST_CALLERS] if hops and (given or column) else ():
        for name in given:
            found |= {
                Made.UNSEEN if isinstance(each, str) else each
                for each in traced_making(caller, routine.given(call).get(name), hops - 1)
            }
        if column and caller.file is not routine.file:
            found |= {each for each in _column(caller, call, column, 0) if isinstance(each, Made)}
    return frozenset(found)


def _column_read(routine: Routine, node: ast.AST | None) -> str:
    read = read_of(routine, node) if node else None
    parts = ast.walk(read.node) if read else ()
    names = (_column_in(each) or literal(each) for each in parts)
    return next((each for each in names if read and isinstance(each, str) and each.lower() == read.column), "")


def _together(routine: Routine, nodes: list[ast.expr], depth: int) -> Making:
    return _NOTHING.union(*(making_of(routine, each, depth) for each in nodes))


def _either(routine: Routine, choices: list[ast.expr], depth: int) -> Making:
    """Where a setting chooses between a lag and none, the lag is taken to be on."""
    found = _together(routine, choices, depth)
    is_optional = any(making_of(routine, each, depth) == {Made.LAGGED} for each in choices)
    return frozenset([Made.LAGGED]) if is_optional else found


def _making_of(routine: Routine, node: ast.AST, depth: int) -> Making:
    if isinstance(node, ast.Call):
        return _called(routine, node, depth)
    if getattr(node, "attr", "") in _SHAPE_ONLY or isinstance(node, ast.Lambda):
        return (
            making_of(routine, node.body, depth) & {Made.LAGGED, Made.AHEAD}
            if isinstance(node, ast.Lambda)
            else _NOTHING
        )
    if column := _column_in(node):
        return _column(routine, node, column, depth)
    if isinstance(node, ast.Name):
        return _variable(routine, node, depth)
    if isinstance(node, ast.IfExp) and making_of(routine, node.test, depth).isdisjoint([Made.AT_THE_CLOSE]):
        return _either(routine, [node.body, node.orelse], depth)
    if isinstance(node, ast.Subscript):
        ends = (literal(node.slice.lower), literal(node.slice.upper)) if isinstance(node.slice, ast.Slice) else ()
        is_moved = ends in ((None, -1), (1, None))
        moved = Made.LAGGED if -1 in ends else Made.AHEAD
        return frozenset([moved]) if is_moved else making_of(routine, node.value, depth)
    return _together(routine, [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)], depth)


def _column_in(node: ast.AST) -> str:
    """The name in `table["name"]`, `table.loc[rows, "name"]` or `row.name`."""
    if isinstance(node, ast.Attribute) and key_of(node.value) == "self":
        return key_of(node)  # A setting may have the name of a column.
    if isinstance(node, ast.Attribute):
        return "" if node.attr in ("iloc", "loc", "at", "iat", "values", "T") else node.attr
    index = getattr(node, "slice", None)
    name = literal(index.elts[-1] if isinstance(index, ast.Tuple) and index.elts else index)
    return name if isinstance(name, str) else ""


def _is_closing(name: str) -> bool:
    return field_named(name) not in ("", "open") or name.lower() in _OF_THE_WHOLE_BAR


def _variable(routine: Routine, name: ast.Name, depth: int) -> Making:
    values = reaching(routine, name)
    if not values:
        given: Made | str = name.id if name.id in routine.parameters else Made.UNSEEN
        is_a_setting = name.id.isupper() or name.id in _PACKAGES
        return _NOTHING if is_a_setting else frozenset([Made.AT_THE_CLOSE if _is_closing(name.id) else given])
    found = _either(routine, values, depth)
    for target, value in stores(routine).get(name.id, ()):
        if end_of(values[-1]) <= start_of(target) < start_of(name):
            found |= _stored(routine, target, value, depth)
    for call in routine.calls_to("append"):
        if key_of(receiver_of(call)) == name.id and call.args and (loop := routine.loop_around(call)):
            found |= _in_a_loop(routine, call.args[0], (loop, 0), depth) if end_of(loop) < start_of(name) else _NOTHING
    return found


def _stored(routine: Routine, target: ast.expr, value: ast.expr, depth: int) -> Making:
    """A value that is put where a mask says, or in the row that a loop has come to."""
    found = making_of(routine, value, depth)
    if not isinstance(target, ast.Subscript) or key_of(target):
        return found
    rows = target.slice.elts[0] if isinstance(target.slice, ast.Tuple) else target.slice
    if routine.loop_around(target) is None and any(isinstance(each, ast.Compare) for each in routine.parts(rows)):
        return found | making_of(routine, rows, depth)
    row = cursor_of(routine, rows.lower if isinstance(rows, ast.Slice) else rows)
    return _in_a_loop(routine, value, row, depth) if literal(rows) is None else _NOTHING


def _in_a_loop(routine: Routine, value: ast.expr, row: tuple[Cursor, int] | None, depth: int) -> Making:
    reads = [*grounds_of_a_state(routine, value), *grounds_for(routine, value)]
    own = [each for each in reads if row and each.cursors == {row[0]} and each.column != WHOLE_BAR]
    now = [each for each in own if row and each.offset >= row[1]]
    if any(each.column == WINDOW or Made.AT_THE_CLOSE in making_of(routine, each.node, depth) for each in now):
        return frozenset([Made.AT_THE_CLOSE])
    given = {part for each in now for part in making_of(routine, each.node, depth) if isinstance(part, str)}
    return frozenset([Made.LAGGED if own and not now else Made.UNSEEN, *given])


@once
def columns_set(routine: Routine) -> list[tuple[str, ast.expr, ast.expr]]:
    """Each column's name, with its target and its value. One that a call names is its own target."""
    found = [
        (name, each.targets[0], each.value)
        for each in routine.nodes(ast.Assign)
        if (name := _column_in(each.targets[0]))
    ]
    for call in routine.calls_to("alias", "assign", "with_columns"):
        found += [(each.arg, each.value, each.value) for each in call.keywords if each.arg]
        if name_of(call) == "alias" and isinstance(named := literal(next(iter(call.args), None)), str):
            found.append((named, call, call))
    return sorted(found, key=lambda each: end_of(each[2]))


@once
def _preparers(routine: Routine) -> list[Routine]:
    """Functions of other files that a table is passed through, as in `table = prepare(table)`."""
    steps: list[ast.Assign | ast.Expr] = [*routine.nodes(ast.Assign), *routine.nodes(ast.Expr)]
    calls = (each.value for each in steps if routine.loop_around(each) is None)
    found: list[Routine | None] = []
    for call in (each for each in calls if isinstance(each, ast.Call) and each.args):
        found += answerers(routine, call) or [graph.likely_callee(routine, call)]
    return [each for each in found if each and each.file is not routine.file]


def _column(routine: Routine, node: ast.AST, column: str, depth: int) -> Making:
    """By this function's settings of it, or else by those of the rest of the file and of what prepares its tables."""
    if _is_closing(column.removeprefix("self.")):
        return frozenset([Made.AT_THE_CLOSE])
    homes = [routine, *(each for each in routine.file if each is not routine and each.says(column.lower()))]
    homes += [each for each in _preparers(routine) if each.says(column.lower())]
    found = _NOTHING
    for home in homes:
        own = [each for each in columns_set(home) if each[0] == column]
        own = [each for each in own if home is not routine or end_of(each[2]) <= start_of(node)]
        made = _NOTHING
        for _, target, value in own:
            is_whole = (key_of(target) or target is value) and not isinstance(value, ast.Constant)
            made = (_NOTHING if is_whole else made) | _stored(home, target, value, depth)
        if own and home is routine:
            return made
        found |= {Made.UNSEEN if isinstance(each, str) else each for each in made}
        if own and Made.AT_THE_CLOSE not in made:
            found = found - {Made.AT_THE_CLOSE}
            break
    return found or frozenset([Made.UNSEEN])


def _called(routine: Routine, call: ast.Call, depth: int) -> Making:
    name, receiver = name_of(call), receiver_of(call)
    if name in ("shift", "roll"):
        is_ahead = any(isinstance(each, ast.UnaryOp) for each in arguments(call))
        return frozenset([Made.AHEAD if is_ahead else Made.LAGGED])
    if name in ("get", "col", "select") and isinstance(column := literal(next(iter(call.args), None)), str):
        return _column(routine, call, column, depth)
    if name in ("len", "range") or words_of(name) & {"zeros", "ones", "full", "empty"}:
        return _NOTHING
    is_of_a_package = key_of(receiver).partition(".")[0] in _PACKAGES
    inputs = [*([] if is_of_a_package or receiver is None else [receiver]), *arguments(call)]
    if name in ("pct_change", "diff"):
        found = _together(routine, inputs[:1], depth)
        return found if found & {Made.LAGGED, Made.AHEAD} or name == "diff" else frozenset([Made.AT_THE_CLOSE])
    if is_of_a_package or name in _ROW_BY_ROW:
        return _together(routine, inputs[:1] if name in _WITH_SETTINGS else inputs, depth)
    if not (targets := answerers(routine, call)):
        return _together(routine, inputs, depth) & {Made.LAGGED, Made.AHEAD} | {Made.UNSEEN}
    parts = (
        making_of(routine, target.given(call).get(each), depth) if isinstance(each, str) else {each}
        for target in targets
        for each in _result(target)
    )
    found = _NOTHING.union(*parts)
    # A helper that reads closes from a table that was lagged as a whole is lagged with it.
    is_handed_a_lag = any(making_of(routine, each, depth) == {Made.LAGGED} for each in call.args[:1])
    return found - {Made.AT_THE_CLOSE} | {Made.LAGGED} if is_handed_a_lag else found


@graph.summary(_NOTHING)
def _result(routine: Routine) -> Making:
    return _either(routine, [each.value for each in routine.nodes(ast.Return) if each.value], 0)
