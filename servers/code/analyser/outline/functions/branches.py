"""Which settings of a variable can reach a use of it, and which tests let a statement run."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator

from holdwater.servers.code.analyser.outline.functions.routines import Routine, end_of, key_of, once, start_of

MOST_SETTINGS = 6
_JUMPS = (ast.Continue, ast.Break, ast.Return, ast.Raise)


def blocks_around(routine: Routine, node: ast.AST) -> list[tuple[list[ast.stmt], ast.stmt]]:
    """Each run of statements that holds a node, innermost first, with the statement that leads to it."""
    key = blocks_around, node
    if key not in routine.worked_out:
        above = routine.parent.get(node)
        found = blocks_around(routine, above) if above else []
        if above and isinstance(node, ast.stmt):
            runs = (getattr(above, field, ()) for field in ("body", "orelse", "finalbody"))
            found = [(next(list(run) for run in runs if node in run), node), *found]
        routine.worked_out[key] = found
    blocks: list[tuple[list[ast.stmt], ast.stmt]] = routine.worked_out[key]
    return blocks


def leads_to(routine: Routine, earlier: ast.AST, later: ast.AST) -> bool:
    """One pass can run both, in this order."""
    if end_of(earlier) > start_of(later):
        return False
    around = blocks_around(routine, later)
    shared = {block[0] for block, _ in around}
    for block, step in blocks_around(routine, earlier):
        if block[0] in shared:
            return not isinstance(step, ast.If) or all(step is not each for _, each in around) or _heads(step, earlier)
        if isinstance(block[-1], _JUMPS) and not isinstance(block[-1], ast.Break):
            return False
    return False


def _heads(branch: ast.If, node: ast.AST) -> bool:
    return end_of(node) <= end_of(branch.test)


def always_precedes(routine: Routine, earlier: ast.AST, later: ast.AST) -> bool:
    own = blocks_around(routine, earlier)[:1]
    is_around = any(block[0] is mine[0] for mine, _ in own for block, _ in blocks_around(routine, later))
    return is_around and end_of(earlier) <= start_of(later)


def reaching(routine: Routine, use: ast.AST) -> list[ast.expr]:
    """What a variable may have been set to earlier in this pass, or before the loop. The nearest first."""
    found = []
    for _, value in reversed(routine.settings.get(key_of(use), ())):
        if isinstance(routine.parent.get(value), ast.comprehension) or not leads_to(routine, value, use):
            continue
        found.append(value)
        if always_precedes(routine, value, use) or len(found) == MOST_SETTINGS:
            break
    return found


@once
def stores(routine: Routine) -> dict[str, list[tuple[ast.Subscript, ast.expr]]]:
    """By collection: each `collection[index] = value` whose index is not a column's name."""
    found = defaultdict(list)
    for node in routine.nodes(ast.Assign):
        if isinstance(target := node.targets[0], ast.Subscript) and not key_of(target):
            found[re.sub(r"\.i?(loc|at)$", "", key_of(target.value))].append((target, node.value))
    found.pop("", None)
    return dict(found)


def tests_over(routine: Routine, node: ast.AST) -> Iterator[ast.expr]:
    """The tests of the branches that it is in. An `elif` does not rest on the tests before its own."""
    for block, step in blocks_around(routine, node):
        above = routine.parent[step]
        is_an_elif = isinstance(step, ast.If) and len(block) == 1 and step in getattr(above, "orelse", ())
        if isinstance(above, ast.If) and not is_an_elif:
            yield above.test


def gates_of(routine: Routine, node: ast.AST) -> list[ast.expr]:
    """The tests that it runs under, and those that would have skipped it."""
    skips = [
        each.test
        for block, step in blocks_around(routine, node)
        for each in block[: block.index(step)]
        if isinstance(each, ast.If) and _only_skips(each.body)
    ]
    return [*tests_over(routine, node), *skips]


def _only_skips(body: list[ast.stmt]) -> bool:
    """As against a branch that does other business, and then moves on."""
    last = body[-1]
    gives_nothing = isinstance(last, ast.Return) and (last.value is None or isinstance(last.value, ast.Constant))
    is_idle = len(body) <= 2 and all(isinstance(each, ast.Expr | ast.AugAssign) for each in body[:-1])
    return is_idle and (gives_nothing or isinstance(last, ast.Continue))
