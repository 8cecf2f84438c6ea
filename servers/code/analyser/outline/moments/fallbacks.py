"""What stands in when nothing is found for the moment."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, literal, name_of
from holdwater.servers.code.analyser.outline.moments.clock import Clock, Moment
from holdwater.servers.code.analyser.outline.moments.ends import End
from holdwater.servers.code.analyser.outline.moments.limits import limits_of, table_of
from holdwater.servers.code.analyser.outline.moments.replays import Replayed, conditions, is_replayed
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

FALLBACK = Concern(
    Hazard.UNPUBLISHED,
    say("When nothing is found for the moment, this falls back on rows that were not cut there"),
    say("Can the row that it falls back on be later than the moment?"),
    say("the dates that the data covers"),
)

_KEEPS_ROWS = word_set("copy head tail iloc")


def on_uncut_rows(clock: Clock) -> Iterator[Sign]:
    """The rows up to the moment are too few, so all the rows are taken, or the first. What this adds is later."""
    routine = clock.routine
    tables = {table_of(routine, each) for each in limits_of(routine) if each.is_upper} - {""}
    for table in sorted(tables):
        for use in routine.loads.get(table, ()):
            rows = _rows_taken(routine, use)
            if rows is None or not stands_in(clock, End(rows, table)) or is_replayed(routine, use) < Replayed.YES:
                continue
            # The first row matters only before the data begins, and a handler only if the cut ever fails.
            is_rare = literal(getattr(rows, "slice", None)) == 0 or ast.ExceptHandler in map(
                type, routine.ancestors(use)
            )
            is_sure = clock.kind_at(use) is Moment.PRESENT and not is_rare
            yield FALLBACK.at(routine, rows, Weight.SURE if is_sure else Weight.STRONG, rows)


def _rows_taken(routine: Routine, table: ast.expr) -> ast.AST | None:
    """The expression that takes a table or some of its rows as a result. None where it is only measured or emptied."""
    node: ast.AST = table
    while isinstance(above := routine.parent[node], ast.Attribute | ast.Subscript | ast.Call):
        if isinstance(above, ast.Call) and (above.func is not node or [*map(literal, above.args)] == [0]):
            return None
        if isinstance(above, ast.Subscript) and above.value is node and literal(above.slice) == 0:
            return above
        is_a_column = isinstance(above, ast.Subscript) and key_of(above)
        if not is_a_column and not isinstance(above, ast.Call) and getattr(above, "attr", "") not in _KEEPS_ROWS:
            return None
        node = above
    is_an_arm = isinstance(above, ast.BoolOp) or (isinstance(above, ast.IfExp) and above.test is not node)
    is_a_result = isinstance(routine.parent[above] if is_an_arm else above, ast.Return | ast.Assign)
    return node if is_a_result and name_of(node) != "tail" else None


def stands_in(clock: Clock, end: End) -> bool:
    """It is reached when the same table had nothing for the moment."""
    routine = clock.routine
    searches: list[ast.AST] = [
        test for test, outcome in conditions(routine, end.node) if _finds_none(routine, test, outcome)
    ]
    handlers = (each for each in routine.ancestors(end.node) if isinstance(each, ast.ExceptHandler))
    searches += [first for each in handlers for first in getattr(routine.parent[each], "body", [])[:1]]
    gets = (each for each in routine.calls_to("get") if len(each.args) > 1 and end.node in ast.walk(each.args[1]))
    searches += [each for each in gets if clock.is_a_moment(each.args[0])]
    # Where no row comes from the moment on, the last one is in its past.
    limits = limits_of(routine)
    onwards = {each.test for each in limits if not each.is_upper} - {each.test for each in limits if each.is_upper}
    return any(
        clock.bears_on(each)
        and end.table in map(key_of, routine.parts(each))
        and onwards.isdisjoint(routine.parts(each))
        for each in searches
    )


def _finds_none(routine: Routine, test: ast.expr, outcome: bool | None) -> bool:
    words = routine.text(test)
    subject = test.operand if isinstance(test, ast.UnaryOp) else test
    is_a_list = isinstance(routine.definition(subject), ast.ListComp)
    if outcome is None or not (is_a_list or re.search(r"empty|len\(| in |any\(", words)):
        return False
    says_none = bool(re.search(r"empty| not in |len\(.*\) *(<|== 0)", words))
    return outcome == (says_none != words.startswith("not "))
