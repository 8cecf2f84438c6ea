"""A table's last row, read while the clock stands earlier. It is carried up the call graph."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.clock import clock_of
from holdwater.servers.code.analyser.outline.graph import callee, summary
from holdwater.servers.code.analyser.outline.routines import Routine, arguments, key_of, literal, name_of, receiver_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

WHOLE_HISTORY = Concern(
    Hazard.STATISTIC,
    say(
        "A loop over dates hands the whole table to a function that reads its last row, so each date sees the final bar"
    ),
    say("Is the table cut at the current date before it gets here?"),
    say("where the table comes from"),
)
LAST_ROW = Concern(
    Hazard.STATISTIC,
    say("The last row of a range is used while looping over that range"),
    say("Does it bear on anything that is marked or traded on the earlier rows?"),
    say("the loop that follows"),
)
PAST_THE_BAR = WHOLE_HISTORY._replace(
    claim=say("The function is told which bar is the current one, and reads the end of the whole table")
)
_WHOLE_COLUMN = ("copy", "dropna", "rolling", "mean", "std", "ewm", "pct_change", "diff", "astype", "to_numpy", "abs")


@summary(frozenset[str]())
def _last_rows(routine: Routine) -> frozenset[str]:
    """The parameters whose last row the function reads, itself or through the functions that it calls."""
    found = set()
    for node in routine.nodes(ast.Subscript) if routine.says("[-1]") else ():
        if literal(node.slice) == -1 and not routine.text(node).endswith(("index[-1]", "shape[-1]")):
            found.add(_uncut(routine, node.value))
    for _, call in routine.calls:
        if any(_uncut(routine, each) in routine.parameters for each in arguments(call)):
            found.update(_uncut(routine, given) for given in _read_at_the_end(routine, call))
    return frozenset(found.intersection(routine.parameters))


def _read_at_the_end(caller: Routine, call: ast.Call) -> list[ast.expr]:
    """The arguments of a call whose last row is read."""
    called = callee(caller, call)
    return [value for name, value in called.given(call).items() if name in _last_rows(called)] if called else []


def _uncut(routine: Routine, node: ast.AST | None) -> str:
    """The variable that a series comes from with all its rows. Empty if it may have been cut on the way."""
    for _ in range(16):
        made = routine.definition(node) if node is not None else None
        if made is None and (isinstance(node, ast.Name) or key_of(getattr(node, "value", None)) == "self"):
            return key_of(node)
        if made is not None:
            node = made
        elif isinstance(node, ast.Attribute) or (isinstance(node, ast.Subscript) and key_of(node)):
            node = node.value
        elif isinstance(node, ast.Call) and name_of(node) in _WHOLE_COLUMN:
            node = receiver_of(node)
        else:
            break
    return ""


def signs(routine: Routine) -> Iterator[Sign]:
    if routine.says(".iloc[-1]", ".tail(") and routine.parameters:
        yield from _past_a_given_bar(routine)
    if not routine.says("for "):
        return
    clock = clock_of(routine)
    for name, call in routine.calls if clock.loops else ():
        if clock.kind_at(call) is None or not any(isinstance(each, ast.Name) for each in arguments(call)):
            continue
        moments = "|".join(clock.at(call).keys() - clock.own.keys()).lower()
        if not moments or not name or any(key_of(part) in clock.at(call) for part in ast.walk(call)):
            continue
        for table in _read_at_the_end(routine, call):
            is_looked_up = re.search(rf"\b{re.escape(routine.text(table))}\.(loc|at)\[({moments})\b", routine.code)
            if isinstance(table, ast.Name) and not re.search(
                r"loc\[.*:|<=?|tail\(", routine.text(routine.definition(table))
            ):
                yield WHOLE_HISTORY.at(routine, table, Weight.SURE if is_looked_up else Weight.FAIR, call)
    if routine.says("iloc[-1]") and re.search(r"\.(i?loc|i?at)\[.*\] *= ", routine.code):
        yield from _last_row_in_loop(routine)


def _past_a_given_bar(routine: Routine) -> Iterator[Sign]:
    """The function is told which row of a table is the current one, and reads the end of the same table."""
    picks = [each for each in routine.nodes(ast.Subscript) if routine.text(each.value).endswith(".iloc")]
    tables = {_uncut(routine, each.value) for each in picks if key_of(each.slice) in routine.parameters} - {"", "self"}
    ends: list[tuple[ast.AST, ast.AST | None]] = [(each, each.value) for each in picks if literal(each.slice) == -1]
    for node, table in (*ends, *((call, receiver_of(call)) for call in routine.calls_to("tail"))) if tables else ():
        if _uncut(routine, table) in tables and not re.search(
            r"len\(|none", " ".join(map(routine.text, routine.tests_around(node)))
        ):
            yield PAST_THE_BAR.at(routine, node, Weight.STRONG)


def _last_row_in_loop(routine: Routine) -> Iterator[Sign]:
    for node in routine.nodes(ast.Assign):
        found = re.fullmatch(r"(?:float\()?(\w+)\[[^\]]+\]\.iloc\[-1\]\)?", routine.text(node.value))
        for use in routine.uses(node.targets[0], node.value) if found else ():
            loop = routine.loop_around(use)
            if (
                found
                and isinstance(loop, ast.For)
                and loop.lineno > node.lineno
                and found[1] in routine.history(loop.iter)
            ):
                yield LAST_ROW.at(routine, node, Weight.STRONG)
                break
