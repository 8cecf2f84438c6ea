"""Tests that hold a value back until its time has come. The interpreter follows both arms, so it does not see them."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.linear import PASSES, Lin
from holdwater.servers.code.analyser.domain.project import Project
from holdwater.servers.code.analyser.domain.timing import Read, Site, lines_of
from holdwater.servers.code.analyser.outline.functions.graph import file_at, likely_callee
from holdwater.servers.code.analyser.outline.functions.routines import Routine, literal, name_of, receiver_of
from holdwater.servers.code.analyser.outline.moments.replays import conditions, is_only_for_today
from holdwater.servers.code.analyser.sinks.leak import Guess

_WHEN_KNOWN = re.compile(r"known|resol[vu]|matur|availab|settle|exit|reali[sz]ed_(at|on)|(label|outcome)_(end|date)")


def of_read(project: Project, read: Read, start: Lin) -> Guess | None:
    """What a gate on the way makes of a read that is ahead of `start`."""
    if read.cause is not None and read.hazard == Hazard.UNPUBLISHED:
        routine = _routine_at(project, read.cause.site)
        return Guess.IDLE if routine and is_only_for_today(routine, read.cause.site.node) else None
    if read.hazard not in (Hazard.NEGATIVE_SHIFT, Hazard.LATER_INDEX) or not read.at.in_loop:
        return None
    lead = (read.at - start).without(PASSES)
    for site in lines_of(read):
        if (routine := _routine_at(project, site)) is None:
            continue
        step = routine.statement(site.node)
        if not isinstance(step, ast.Assign) or (read.cause and site.line == read.cause.site.line):
            continue
        if any(map(_waits_until_known, _filters(routine, step.value))):
            return Guess.ORDER_OF_EVENTS
        if not lead.terms and any(wait >= lead.const for wait in _waits_in_a_queue(routine, step.value)):
            return Guess.IDLE
    return None


def _filters(routine: Routine, value: ast.expr) -> Iterator[ast.expr]:
    """The tests of the comprehensions that a value is made from, here or in a function that is called."""
    for node in routine.parts(value):
        called = likely_callee(routine, node) if isinstance(node, ast.Call) else None
        returned = (part for each in called.nodes(ast.Return) for part in called.parts(each)) if called else ()
        yield from (test for each in (node, *returned) if isinstance(each, ast.comprehension) for test in each.ifs)


def _routine_at(project: Project, site: Site) -> Routine | None:
    routines = reversed(file_at(project, site.file))
    around = (each for each in routines if not each.name or each.site(each.node).holds(site))
    return next((each for each in around if site.node in each.parent), None)


def _waits_until_known(test: ast.expr) -> bool:
    """Records are kept if the date on which their outcome came is before some other."""
    match test:
        case ast.BoolOp(op=ast.And(), values=parts):
            return any(map(_waits_until_known, parts))
        case (
            ast.Compare(left=field, ops=[ast.Lt() | ast.LtE()])
            | ast.Compare(ops=[ast.Gt() | ast.GtE()], comparators=[field])
        ):
            return bool(_WHEN_KNOWN.search(ast.unparse(field).lower()))
    return False


def _waits_in_a_queue(routine: Routine, node: ast.AST) -> Iterator[float]:
    """How many newer items the oldest must have behind it, before it is taken out here."""
    if not isinstance(node, ast.Call) or node not in routine.parent:
        return
    if (name_of(node), [literal(each) for each in node.args]) not in (("popleft", []), ("pop", [0])):
        return
    queue = routine.text(receiver_of(node))
    added = (each for each in routine.calls_to("append") if routine.text(receiver_of(each)) == queue)
    if list(map(routine.loop_around, added)) != [routine.loop_around(node)]:
        return  # Several items may be added for each bar.
    for test, outcome in conditions(routine, node):
        match test:
            case ast.Compare(left=size, ops=[ast.Gt() | ast.GtE() as op], comparators=[least]) if outcome:
                if routine.text(size) == f"len({queue})" and (count := routine.number(least)) is not None:
                    yield count - isinstance(op, ast.GtE)
