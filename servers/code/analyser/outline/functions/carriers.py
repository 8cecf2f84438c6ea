"""Where a value goes within its function: every later expression that is made of it."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    end_of,
    key_of,
    name_of,
    receiver_of,
    start_of,
)
from holdwater.servers.code.analyser.outline.functions.shapes import sums_up

MAX_CARRIERS = 400
_LAYOUT = word_set("shape size columns index dtype dtypes ndim empty height len range isinstance hasattr print")
_GATHERING = ("append", "extend", "update", "add")
_LEAVING = (ast.Return, ast.Raise, ast.Continue)


def carriers(routine: Routine, *starts: ast.AST, through_figures: bool = False) -> dict[ast.AST, None]:
    """Nearest first. A figure about the rows, such as their mean, carries them only if that is asked for."""
    key = carriers, starts, through_figures
    if key not in routine.worked_out:
        found, left = dict.fromkeys(starts), list(starts)
        for node in left:
            fresh = [each for each in _onward(routine, node, through_figures) if each not in found]
            found |= dict.fromkeys(fresh)
            left += fresh if len(found) < MAX_CARRIERS else ()
        routine.worked_out[key] = found
    kept: dict[ast.AST, None] = routine.worked_out[key]
    return kept


def as_given(routine: Routine, name: str) -> list[ast.expr]:
    """The reads of a parameter, or of an attribute, that see what the function began with."""
    return [each for each in routine.loads.get(name, ()) if not _is_set_again(routine, name, (0, 0), each)]


def reads_after(routine: Routine, variable: ast.AST | None, node: ast.AST) -> list[ast.expr]:
    """The reads of a variable that can see it as this node's statement leaves it."""
    name, statement = key_of(variable), routine.statement(node)
    since = end_of(statement.iter if isinstance(statement, ast.For) else statement)
    later = (each for each in routine.loads.get(name, ()) if start_of(each) >= since)
    return [
        each for each in later if can_follow(routine, statement, each) and not _is_set_again(routine, name, since, each)
    ]


def can_follow(routine: Routine, first: ast.AST, later: ast.AST) -> bool:
    """Not in the other arm of a test, nor past an arm that ends by leaving."""
    around = {later, *routine.ancestors(later)}
    for inner in (first, *routine.ancestors(first)):
        if inner in around:
            break
        if isinstance(test := routine.parent[inner], ast.If) and inner is not test.test:
            arm = test.body if inner in test.body else test.orelse
            if around.isdisjoint(arm) and (test in around or isinstance(arm[-1], _LEAVING)):
                return False
    return True


def is_returned(routine: Routine, values: dict[ast.AST, None]) -> bool:
    return any(isinstance(routine.parent.get(each), ast.Return | ast.Yield) for each in values)


def targets_of(routine: Routine, node: ast.AST) -> list[ast.expr]:
    """What an expression is stored in. Of `a, b = c, d`, only its own side."""
    statement = routine.statement(node)
    if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
        return []
    target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
    if not isinstance(target, ast.Tuple | ast.List):
        return [target]
    if isinstance(statement.value, ast.Tuple):
        around = {node, *routine.ancestors(node)}
        return [each for each, value in zip(target.elts, statement.value.elts, strict=False) if value in around]
    return target.elts


def holder_of(target: ast.expr) -> ast.expr:
    """The table in `table.loc[rows, "a"]`."""
    while isinstance(target, ast.Subscript) or (isinstance(target, ast.Attribute) and target.attr in ("loc", "iloc")):
        target = target.value
    return target


def _onward(routine: Routine, node: ast.AST, through_figures: bool) -> Iterator[ast.AST]:
    above = routine.parent.get(node)
    is_paired = isinstance(above, ast.Tuple) and isinstance(routine.parent[above], ast.Assign)
    if isinstance(above, ast.Assign | ast.AnnAssign | ast.AugAssign) or is_paired:
        for target in targets_of(routine, node):
            yield from reads_after(routine, holder_of(target), node)
    elif isinstance(above, ast.For) and node is above.iter:
        for part in ast.walk(above.target):
            yield from reads_after(routine, part, node)
    elif isinstance(above, ast.comprehension) and node is above.iter:
        yield routine.parent[above]
    elif isinstance(above, ast.Call) and name_of(above) in _GATHERING and node is not above.func:
        yield from reads_after(routine, holder_of(receiver_of(above) or above), node)
        yield above
    elif isinstance(above, ast.expr | ast.keyword) and not isinstance(above, ast.JoinedStr):
        is_layout = (name_of(above) or getattr(above, "attr", "")) in _LAYOUT
        if not is_layout and (through_figures or not (isinstance(above, ast.Call) and sums_up(above))):
            yield above


def _is_set_again(routine: Routine, name: str, since: tuple[int, int], read: ast.AST) -> bool:
    """On every way from that place to this read."""
    for _, value in routine.settings.get(name, ()):
        if since <= start_of(value) and end_of(value) <= start_of(read):
            statement = routine.statement(value)
            block, around = routine.parent[statement], {*routine.ancestors(read)}
            if block in around and can_follow(routine, statement, read):
                return True
    return False
