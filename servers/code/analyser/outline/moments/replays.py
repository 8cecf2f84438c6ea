"""Whether a line runs when the past is replayed, going by the tests that lead to it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from enum import IntEnum

from holdwater.servers.code.analyser.outline.functions.callers import NEAREST_FILES, files_naming
from holdwater.servers.code.analyser.outline.functions.graph import file_at, reached
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, once, start_of
from holdwater.servers.code.analyser.outline.moments.clock import clock_of, wall_clocks

_MODE = re.compile(r"(?<![a-z])(live|paper|online)|backtest|historical|real_?time|is_today|replay|simulat|runmode")
_LIVE_CLASS = re.compile(r"_?(Live|Paper|Real[Tt]ime)[A-Z]")


class Replayed(IntEnum):
    NEVER = 0  # only when no moment is given
    PERHAPS = 1  # behind a test of the mode, or of whether the moment is today
    YES = 2


def is_replayed(routine: Routine, node: ast.AST) -> Replayed:
    found = min((_judge(routine, *each) for each in conditions(routine, node)), default=Replayed.YES)
    if found is Replayed.YES and _is_the_live_counterpart(routine):
        return Replayed.PERHAPS
    outer = routine.outer
    if outer is not None and outer.name:  # An inner function runs no sooner than it is called.
        uses = outer.loads.get(routine.name, [outer.node.body[-1]])
        return min(found, max(is_replayed(outer, each) for each in uses))
    return found


@once
def _is_the_live_counterpart(routine: Routine) -> bool:
    """Its class is for live use, another answers the same call, and no code that walks through dates makes one."""
    if routine.owner is None or not _LIVE_CLASS.match(routine.owner.name):
        return False
    project, top, name = routine.project, routine.file[0], routine.owner.name
    if len(makers_files := files_naming(top, name)) > NEAREST_FILES:
        return False  # A backtest may be among those that would go unread.
    paths = files_naming(top, routine.name)[:NEAREST_FILES] + makers_files
    reached(top).update(paths)
    others = [each for path in {routine.source.path, *paths} for each in file_at(project, path)]
    makers = (each for each in others if each.calls_to(name))
    has_a_twin = any(each.name == routine.name and each.owner not in (None, routine.owner) for each in others)
    return has_a_twin and not any(clock_of(each).loops or "backtest" in each.name + each.code for each in makers)


def is_only_for_today(routine: Routine, node: ast.AST) -> bool:
    """A test on the way has shown that the moment is not before today."""
    for test, outcome in conditions(routine, node):
        if isinstance(test, ast.Compare) and outcome is not None and _asks_if_today(routine, test):
            is_first = clock_of(routine).bears_on(test.left)
            is_past = isinstance(test.ops[0], ast.NotEq | (ast.Lt if is_first else ast.Gt))
            is_now = isinstance(test.ops[0], ast.Eq | (ast.GtE if is_first else ast.LtE))
            is_moved = any(isinstance(each, ast.BinOp) for each in routine.parts(test))
            if (is_now if outcome else is_past) and not is_moved:
                return True
    return False


def conditions(routine: Routine, node: ast.AST) -> Iterator[tuple[ast.expr, bool | None]]:
    """Each test on the way to a node, with how it came out. None where either outcome may lead there."""
    below = node
    for above in routine.ancestors(node):
        if isinstance(above, ast.If | ast.IfExp) and below is not above.test:
            yield above.test, below is above.body or (isinstance(above, ast.If) and below in above.body)
        elif isinstance(above, ast.BoolOp) and below is not above.values[0]:
            yield above.values[0], isinstance(above.op, ast.And)
        below = above
    around = set(routine.ancestors(node))
    for earlier in routine.nodes(ast.If):
        if start_of(earlier) < start_of(node) and earlier not in around:
            if _leaves(earlier.body[-1]):
                yield earlier.test, False if routine.parent[earlier] in around else None
            elif any(isinstance(each, ast.Return) for each in ast.walk(earlier)):
                yield earlier.test, None


def _leaves(last: ast.stmt) -> bool:
    if isinstance(last, ast.Try):
        return _leaves(last.body[-1]) and all(_leaves(each.body[-1]) for each in last.handlers)
    return isinstance(last, ast.Return | ast.Raise | ast.Continue)


def _judge(routine: Routine, test: ast.expr, outcome: bool | None) -> Replayed:
    clock = clock_of(routine)
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _judge(routine, test.operand, None if outcome is None else not outcome)
    if isinstance(test, ast.BoolOp):
        holds_for_each = outcome is isinstance(test.op, ast.And)
        found = min(_judge(routine, each, outcome) for each in test.values)
        return found if holds_for_each else max(found, Replayed.PERHAPS)
    subject, when_given = _presence(test)
    if clock.is_a_moment(subject):
        return Replayed.PERHAPS if outcome is None else Replayed.YES if outcome is when_given else Replayed.NEVER
    made = routine.definition(test)
    if isinstance(made, ast.Compare | ast.BoolOp | ast.UnaryOp) and not _MODE.search(routine.text(test)):
        return _judge(routine, made, outcome)
    return Replayed.PERHAPS if _MODE.search(routine.text(test)) or _asks_if_today(routine, test) else Replayed.YES


def _presence(test: ast.expr) -> tuple[ast.expr, bool]:
    """What a test may be asking the presence of, and its outcome when that is there."""
    if isinstance(test, ast.Compare) and isinstance(test.comparators[0], ast.Constant):
        return test.left, isinstance(test.ops[0], ast.IsNot | ast.NotEq)
    return test, True


def _asks_if_today(routine: Routine, test: ast.expr) -> bool:
    """The moment is set against today's date, here or in a function that is handed it."""
    clock = clock_of(routine)
    if not clock.bears_on(test):
        return False
    asked = routine.definition(test) or test
    is_handed_over = isinstance(asked, ast.Call) and len(asked.args) == 1 and clock.is_a_moment(asked.args[0])
    parts = routine.parts(test)
    is_today = any(each in parts for each in wall_clocks(routine)) or any("today" in key_of(each) for each in parts)
    return is_today or (is_handed_over and not routine.text(asked).partition("(")[0].endswith("get"))
