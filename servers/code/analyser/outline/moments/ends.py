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
    option,
    receiver_of,
    start_of,
)
from holdwater.servers.code.analyser.outline.functions.scopes import is_by_name
from holdwater.servers.code.analyser.outline.functions.spreads import Spread, names_in
from holdwater.servers.code.analyser.outline.moments.clock import clock_of

_KEEPS_THE_END = word_set(
    """copy dropna rolling mean std sum max min ewm pct_change diff astype to_numpy abs tolist ffill fillna shift
    sort_index sort_values reset_index groupby"""
)
_NOT_VALUES = re.compile(r"(index|shape|columns|dates?|days|dts|times?|timestamps?|datetime)\W*(iloc|values)?$")
_NEWEST_FIRST = re.compile(r"sort_(index\(|values\((by=)?.\w*(date|time|period)\w*., )ascending=false")
_A_NAME = re.compile(r"s|sym|symbol|ticker|code|ts_code|asset|stock|pair")
BAR = re.compile(r"i|idx|(bar|current|curr|cur|row)_(i|idx|index)")


class End(NamedTuple):
    node: ast.AST
    table: str  # the variable whose last rows it reads


@once
def ends_of(routine: Routine) -> list[End]:
    """Where the function itself reads the last values of a whole table."""
    if not routine.says("[-", ".tail(", ".last()", ".max()", "[max(", "keep=", "ascending=false"):
        return []
    picks: list[tuple[ast.AST, ast.AST | None]] = [(call, receiver_of(call)) for call in routine.calls_to("tail")]
    picks += [(each, each.value) for each in routine.nodes(ast.Subscript) if _is_at_the_end(routine, each)]
    picks += [(call, receiver_of(call)) for call in routine.calls_to("head") if _is_newest_first(routine, call)]
    of_values = ((node, rows) for node, rows in picks if not _NOT_VALUES.search(routine.text(rows)))
    newest = (call for call in routine.calls_to("last", "max", "drop_duplicates") if _is_the_newest(routine, call))
    found = (*of_values, *((call, receiver_of(call)) for call in newest))
    return [End(node, table) for node, rows in found if (table := uncut(routine, rows))]


def _is_the_newest(routine: Routine, call: ast.Call) -> bool:
    """Each name's last row, or the last date as a key to pick rows by."""
    if name_of(call) == "last":
        return name_of(receiver_of(call) or call) == "groupby"
    if name_of(call) == "drop_duplicates":
        subset = " ".join(map(routine.text, call.args or filter(None, [option(call, "subset")])))
        return is_by_name(subset) and (literal(option(call, "keep")) == "last") != _is_newest_first(routine, call)
    if "date" not in routine.text(receiver_of(call)):
        return False
    last = Spread(routine, origin=call)
    keys = (each for each in routine.nodes(ast.Compare) if isinstance(each.ops[0], ast.Eq))
    return any(isinstance(routine.parent[each], ast.Subscript) and last.reaches(each.comparators[0]) for each in keys)


def _is_at_the_end(routine: Routine, pick: ast.Subscript) -> bool:
    rows = pick.slice
    if not isinstance(pick.ctx, ast.Load):
        return False
    if isinstance(rows, ast.Call) and name_of(rows) == "max" and len(rows.args) == 1 and not rows.keywords:
        return routine.text(rows.args[0]).removesuffix(".keys()") == routine.text(pick.value)
    if literal(rows) == 0:
        return _is_newest_first(routine, pick)
    is_a_tail = isinstance(rows, ast.Slice) and isinstance(rows.lower, ast.UnaryOp) and rows.upper is None
    return literal(rows) == -1 or is_a_tail


def _is_newest_first(routine: Routine, rows: ast.AST) -> bool:
    return routine.says("ascending=false") and bool(_NEWEST_FIRST.search(routine.history(rows)))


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


@summary(tuple[tuple[Routine, End], ...]())
def held_ends(routine: Routine) -> tuple[tuple[Routine, End], ...]:
    """Where a method that is told no moment reads the last rows of its object's tables, itself or through others."""
    if clock_of(routine).own or any(map(BAR.fullmatch, routine.parameters)):
        return ()
    own = (each for each in ends_of(routine) if each.table.startswith("self.") and is_plain(routine, each.node))
    inner = (each for called in own_methods(routine).values() for each in held_ends(called))
    return tuple(dict.fromkeys((*((routine, each) for each in own), *inner)))


def own_methods(routine: Routine) -> dict[ast.Call, Routine]:
    """The calls on `self` whose results are kept."""
    calls = (call for _, call in routine.calls if key_of(receiver_of(call)) == "self")
    kept = (call for call in calls if not isinstance(routine.parent[call], ast.Expr))
    return {call: called for call in kept if (called := likely_callee(routine, call))}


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
    key = node.args[0] if isinstance(node, ast.Call) and name_of(node) == "get" and node.args else None
    is_of_one_name = _A_NAME.fullmatch(key_of(key or getattr(node, "slice", None)))
    test = getattr(node, "slice", None)
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq):
        is_of_one_name = _A_NAME.fullmatch(key_of(test.left).rpartition(".")[2])
    is_a_part = key_of(node) or is_a_column or is_of_one_name or isinstance(node, ast.Attribute)
    return bool(is_a_part) or name_of(node) in _KEEPS_THE_END


def _is_cut(routine: Routine, name: str) -> bool:
    """It is somewhere set to some rows of another table, or grown."""
    settings = routine.settings[name]
    return any(re.search(r"loc\[.*:|\[.*:|<|tail\(|head\(|concat|append", routine.text(each)) for _, each in settings)
