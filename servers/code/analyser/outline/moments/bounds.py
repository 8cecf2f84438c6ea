"""Date bounds that are there, and still let through something from after the moment."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.functions.routines import Routine, once, option
from holdwater.servers.code.analyser.outline.moments.clock import TIMES, Clock, clock_of
from holdwater.servers.code.analyser.outline.moments.fetches import PROVIDER, is_set_back
from holdwater.servers.code.analyser.outline.moments.providers import fetches_of
from holdwater.servers.code.analyser.outline.moments.replies import cut_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

OVERSHOOT = Concern(
    Hazard.LATER_INDEX,
    say("The bound is moved past the moment that was asked about"),
    say("Is the bound exclusive, so that nothing from after the moment comes back?"),
    PROVIDER,
)
UNDATED_ITEMS = Concern(
    Hazard.UNPUBLISHED,
    say("Items without a date pass the date filter"),
    say("Can an undated item be newer than the moment that was asked about?"),
    PROVIDER,
)
OPEN_ENDED = Concern(
    Hazard.UNPUBLISHED,
    say("The rows are cut at a start that comes from the moment, and not at the moment itself"),
    say("Can the data hold rows from after that moment?"),
    say("what the callers pass"),
)


class Limit(NamedTuple):
    test: ast.Compare
    dates: ast.expr
    bound: ast.expr  # made from the moment
    is_upper: bool  # of the rows that are kept


@once
def limits_of(routine: Routine) -> list[Limit]:
    """Each comparison of dates with the moment, whichever way round it is written."""
    clock, found = clock_of(routine), []
    for test in routine.nodes(ast.Compare):
        for left, order, right in zip([test.left, *test.comparators], test.ops, test.comparators, strict=False):
            if not isinstance(order, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
                continue
            is_upper = isinstance(order, ast.Lt | ast.LtE) != _skips(routine, test)
            if clock.bears_on(right) and not clock.is_a_moment(left):
                found.append(Limit(test, left, right, is_upper))
            elif clock.bears_on(left) and not isinstance(right, ast.Constant):
                found.append(Limit(test, right, left, not is_upper))
    return found


def _skips(routine: Routine, test: ast.Compare) -> bool:
    """What passes the test is left out."""
    statement = routine.statement(test)
    is_negated = any(isinstance(each, ast.UnaryOp) for each in routine.ancestors(test))
    return is_negated != (isinstance(statement, ast.If) and isinstance(statement.body[-1], ast.Continue | ast.Break))


def signs(routine: Routine) -> Iterator[Sign]:
    clock = clock_of(routine)
    if clock.own or clock.loops:
        for limit in limits_of(routine):
            if limit.is_upper and (test := _skipped_if_undated(routine, limit.test)) is not None:
                yield UNDATED_ITEMS.at(routine, test, Weight.STRONG)
        yield from _open_ended(clock)
        yield from _overshoots(clock)
    for call in routine.nodes(ast.Call) if routine.says("timeshift") else ():
        if any(each.arg == "timeshift" and "-" in routine.text(each.value) for each in call.keywords):
            yield OVERSHOOT.at(routine, call, Weight.FAIR)


def _open_ended(clock: Clock) -> Iterator[Sign]:
    """A window that looks back from the moment, and has no end."""
    routine, limits = clock.routine, limits_of(clock.routine)
    if not clock.is_simulated or any(each.is_upper for each in limits):
        return
    for test, dates, bound, _ in limits:
        if is_set_back(routine, bound) and TIMES.search(routine.text(dates)) and not clock.spread.reaches(dates):
            is_a_filter = any(isinstance(each, ast.Subscript | ast.comprehension) for each in routine.ancestors(test))
            yield OPEN_ENDED.at(routine, test, Weight.STRONG if is_a_filter else Weight.FAIR)


def _skipped_if_undated(routine: Routine, bound: ast.Compare) -> ast.AST | None:
    """The test that lets an item with no date go round a filter which would `continue`."""
    tests = [each for each in routine.ancestors(bound) if isinstance(each, ast.If)][:2]
    if not tests or not isinstance(tests[0].body[-1], ast.Continue):
        return None
    joint = tests[0].test
    if isinstance(joint, ast.BoolOp) and isinstance(joint.op, ast.And):
        outer, first = tests[0], joint.values[0]
    elif len(tests) > 1 and not tests[1].orelse:
        outer, first = tests[1], tests[1].test
    else:
        return None
    is_presence = not isinstance(first, ast.Compare) or isinstance(first.ops[0], ast.IsNot)
    return outer if is_presence and re.search("pub|created|posted", routine.text(first)) else None


def _overshoots(clock: Clock) -> Iterator[Sign]:
    routine = clock.routine
    is_replayed = clock.is_simulated or routine.project.replays_history
    for node in routine.nodes(ast.BinOp) if is_replayed and routine.says("delta(", "offset(", "bday(") else ():
        if not _is_a_later_end(clock, node) or re.search(r"loc\[ ?:|<= ", routine.after(node, 4)):
            continue
        if clock.is_simulated:
            yield OVERSHOOT.at(routine, node, Weight.SURE if _lets_in_later_days(routine, node) else Weight.FAIR, node)
        elif isinstance(routine.parent[node], ast.Call | ast.keyword | ast.Compare):
            yield OVERSHOOT.at(routine, node, Weight.SLIGHT)


def _lets_in_later_days(routine: Routine, end: ast.BinOp) -> bool:
    """A window that looks back is fetched with days to spare, and is never cut. One day may be an exclusive bound."""
    days = routine.number(option(end.right, "days")) if isinstance(end.right, ast.Call) else None
    windows = (each for each in fetches_of(routine) if end in routine.parts(each) and is_set_back(routine, each))
    return (days or 0) > 1 and any(not cut_of(routine, each) and "[-1]" in routine.after(each) for each in windows)


def _is_a_later_end(clock: Clock, node: ast.BinOp) -> bool:
    """The moment plus a span, as the end of a range. A holding period is an outcome's."""
    routine = clock.routine
    is_later = isinstance(node.op, ast.Add) and re.search(r"(delta|offset|bday)\((?!.*-)", routine.text(node.right))
    is_an_end = re.search("end|to_|until|<", routine.text(routine.statement(node)))
    is_an_outcome = re.search("holding|horizon|forward", routine.text(node))
    return bool(is_later and is_an_end and not is_an_outcome) and clock.bears_on(node.left)
