"""What keeps a figure or a fit to some of the rows, on every way to it."""

from __future__ import annotations

import ast

from holdwater.servers.code.analyser.outline.functions import scopes
from holdwater.servers.code.analyser.outline.functions.branches import always_precedes
from holdwater.servers.code.analyser.outline.functions.fates import is_at_the_end
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, name_of


def limits_of(routine: Routine, rows: ast.expr) -> list[ast.AST]:
    limits = [each for each in scopes.limits_of(routine, rows) if not _is_optional(routine, each, rows)]
    return [rows, *limits] if _is_between_moments(routine, rows) else limits


def _is_optional(routine: Routine, cut: ast.AST, rows: ast.expr) -> bool:
    """A window is cut only if a caller asks for one, and by default none does."""
    tests = routine.tests_around(cut)
    if not tests or key_of(cut) or always_precedes(routine, cut, rows):
        return False
    is_unset = isinstance(tests[0], ast.Compare) and isinstance(tests[0].ops[0], ast.Is | ast.IsNot)
    switch = tests[0].left if isinstance(tests[0], ast.Compare) and is_unset else tests[0]
    default = routine.defaults.get(key_of(switch))
    is_asked_for = any(key_of(switch) in routine.given(call) for _, call in routine.callers)
    return isinstance(default, ast.Constant) and default.value is None and not is_asked_for and _keeps_the_newest(cut)


def _keeps_the_newest(cut: ast.AST) -> bool:
    return name_of(cut) == "tail" or (isinstance(cut, ast.Subscript) and is_at_the_end(cut))


def _is_between_moments(routine: Routine, rows: ast.expr) -> bool:
    """Picked by a mask such as `(minute >= first) & (minute < last)`."""
    mask = routine.definition(rows.slice) if isinstance(rows, ast.Subscript) else None
    sides = [mask.left, mask.right] if isinstance(mask, ast.BinOp) and isinstance(mask.op, ast.BitAnd) else []
    bounded = [routine.text(each.left) for each in sides if isinstance(each, ast.Compare)]
    return len(bounded) == 2 and bounded[0] == bounded[1]
