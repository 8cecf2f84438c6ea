"""Where a function reads the last rows of a whole table, itself or through the functions that it calls."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions.graph import likely_callee, summary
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
from holdwater.servers.code.analyser.outline.functions.spreads import Spread, names_in
from holdwater.servers.code.analyser.outline.moments.clock import clock_of

_KEEPS_THE_END = word_set(
    """copy dropna rolling mean std sum max min ewm pct_change diff astype to_numpy abs tolist ffill fillna shift
    sort_index sort_values reset_index groupby"""
)
_NOT_VALUES = re.compile(r"(index|shape|columns|dates?|days|dts|times?|timestamps?|datetime)\W*(iloc|values)?$")
BAR = re.compile(r"i|idx|(bar|current|curr|cur|row)_(i|idx|index)")


class End(NamedTuple):
    node: ast.AST
    table: str  # the variable whose last rows it reads


@once
def ends_of(routine: Routine) -> list[End]:
    """Where the function itself reads the last values of a whole table."""
    if not routine.says("[-", ".tail(", ".last()", ".max()"):
        return []
    picks: list[tuple[ast.AST, ast.AST | None]] = [(call, receiver_of(call)) for call in routine.calls_to("tail")]
    picks += [(each, each.value) for each in routine.nodes(ast.Subscript) if _is_at_the_end(each)]
    of_values = ((node, rows) for node, rows in picks if not _NOT_VALUES.search(routine.text(rows)))
    newest = (call for call in routine.calls_to("last", "max") if _is_the_newest(routine, call))
    found = (*of_values, *((call, receiver_of(call)) for call in newest))
    return [End(node, table) for node, rows in found if (table := uncut(routine, rows))]


def _is_the_newest(routine: Routine, call: ast.Call) -> bool:
    """Each name's last row, or the last date as a key to pick rows by."""
    if name_of(call) == "last":
        return name_of(receiver_of(call) or call) == "groupby"
    if "date" not in routine.text(receiver_of(call)):
        return False
    last = Spread(routine, origin=call)
    keys = (each for each in routine.nodes(ast.Compare) if isinstance(each.ops[0], ast.Eq))
    return any(isinstance(routine.parent[each], ast.Subscript) and last.reaches(each.comparators[0]) for each in keys)


def _is_at_the_end(pick: ast.Subscript) -> bool:
    rows = pick.slice
    is_a_tail = isinstance(rows, ast.Slice) and isinstance(rows.lower, ast.UnaryOp) and rows.upper is None
    return isinstance(pick.ctx, ast.Load) and (literal(rows) == -1 or is_a_tail)


def ends_in_callees(routine: Routine, tables: set[str], within: ast.AST | None = None) -> Iterator[End]:
    """Where one of these tables is handed whole to a function that reads its last rows."""
    for name, call in routine.calls:
        if within and not start_of(within) <= start_of(call) <= end_of(within):
            continue
        if name != "len" and any(key_of(each) and uncut(routine, each) in tables for each in arguments(call)):
            called = likely_callee(routine, call)
            for parameter, given in called.given(call).items() if called else ():
                if called and (table := uncut(routine, given)) in tables and parameter in _read_at_the_end(called):
                    yield End(given, table)


@summary(frozenset[str]())
def _read_at_the_end(routine: Routine) -> frozenset[str]:
    """The parameters whose last rows go into the function's result, itself or through the functions that it calls."""
    parameters = set(routine.parameters)
    ends = (each for each in (*ends_of(routine), *ends_in_callees(routine, parameters)) if each.table in parameters)
    return frozenset(table for node, table in ends if is_plain(routine, node))


def is_plain(routine: Routine, end: ast.AST) -> bool:
    """It bears on the result, and is neither a default for a missing bar nor where a search ran out of rows."""
    asked = {name for test in routine.tests_around(end) for name in names_in(test) if name in routine.parameters}
    is_a_default = any(BAR.fullmatch(name) or name in clock_of(routine).own for name in asked)
    searches = (each for each in routine.nodes(ast.For) if end_of(each) < start_of(end))
    if is_a_default or any(isinstance(part, ast.Return | ast.Break) for each in searches for part in ast.walk(each)):
        return False
    value = Spread(routine, origin=end)
    return value.is_handed_back() or any(value.reaches(each.test) for each in routine.nodes(ast.If))


def uncut(routine: Routine, node: ast.AST | None) -> str:
    """The variable that a series comes from with all its rows. Empty if it may have been cut on the way."""
    for _ in range(16):
        made = routine.definition(node) if node is not None else None
        is_a_variable = isinstance(node, ast.Name) or key_of(getattr(node, "value", None)) == "self"
        is_an_item = made is not None and isinstance(routine.parent[made], ast.For | ast.comprehension)
        if is_a_variable and (made is None or is_an_item or not _keeps_rows(made)):
            is_set_again = made is not None and (key_of(node) in routine.parameters or _is_cut(routine, key_of(node)))
            return "" if is_set_again else key_of(node)
        if is_a_variable:
            node = made
        elif node is not None and _keeps_rows(node):
            node = receiver_of(node) if isinstance(node, ast.Call) else getattr(node, "value", None)
        else:
            break
    return ""


def _keeps_rows(node: ast.AST) -> bool:
    is_a_column = isinstance(node, ast.Subscript) and "col" in key_of(node.slice)
    return bool(key_of(node) or is_a_column) or isinstance(node, ast.Attribute) or name_of(node) in _KEEPS_THE_END


def _is_cut(routine: Routine, name: str) -> bool:
    """It is somewhere set to some rows of another table, or grown."""
    settings = routine.settings[name]
    return any(re.search(r"loc\[.*:|\[.*:|<|tail\(|head\(|concat|append", routine.text(each)) for _, each in settings)
