"""The first row, reading the last as if it came before."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.alignment.leads import PRICED
from holdwater.servers.code.analyser.outline.alignment.origins import is_made_up
from holdwater.servers.code.analyser.outline.alignment.uses import READERS, if_used
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    key_of,
    literal,
    name_of,
)
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

WRAP = Concern(
    Hazard.LATER_INDEX,
    say("The first row takes its previous value from the end of the series"),
    say("Are the first rows left out of everything that is traded or scored?"),
    READERS,
)


def signs(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("roll"):
        if len(call.args) > 1 and _wraps_prices(routine, call):
            is_lost_in_a_warm_up = literal(call.args[1]) == 1 and routine.says("maximum", "nanmax", "rolling(", "atr")
            yield from if_used(routine, call, WRAP, Weight.FAIR if is_lost_in_a_warm_up else Weight.SURE)
    for loop in routine.nodes(ast.For) if routine.says("range(") and routine.says("- 1]", "-1]") else ():
        if (earlier := _row_before_the_first(routine, loop)) is not None:
            is_sure = routine.parent[routine.statement(earlier)] is loop and bool(PRICED.search(routine.text(loop)))
            yield WRAP.at(routine, earlier, Weight.SURE if is_sure else Weight.SLIGHT)


def _wraps_prices(routine: Routine, roll: ast.Call) -> bool:
    rows, periods = roll.args[:2]
    is_a_null = re.search(r"rand|rng\.", routine.history(periods))  # A test's, by rotation.
    is_mended = re.search(r"\[(0|0? ?: ?[\w. +]+)(, ?:)?\] *=", routine.after(roll, 12))
    is_cut_off = re.search(r"\[[1-9]\d* ?: ?\]$", routine.text(routine.statement(roll)))
    return bool(PRICED.search(routine.history(rows))) and not (
        is_a_null or is_mended or is_cut_off or isinstance(periods, ast.UnaryOp) or is_made_up(routine, rows)
    )


def _row_before_the_first(routine: Routine, loop: ast.For) -> ast.AST | None:
    """`x[i - 1]` in a loop from 0 that never tests its counter."""
    rows, counter = loop.iter, routine.text(loop.target)
    if (
        not isinstance(rows, ast.Call)
        or name_of(rows) != "range"
        or (len(rows.args) > 1 and literal(rows.args[0]) != 0)
    ):
        return None
    inside = list(ast.walk(loop))
    tests = (node.test for node in inside if isinstance(node, ast.If | ast.IfExp))
    if any(
        key_of(part) == counter and not isinstance(routine.parent.get(part), ast.Subscript)
        for test in tests
        for part in ast.walk(test)
    ):
        return None
    earlier = (
        node
        for node in inside
        if node in routine.parent and isinstance(node, ast.Subscript) and isinstance(node.slice, ast.BinOp)
    )
    return next((node for node in earlier if routine.text(node.slice).replace(" ", "") == f"{counter}-1"), None)
