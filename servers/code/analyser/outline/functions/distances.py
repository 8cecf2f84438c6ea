"""How far apart two bounds are, as a sum of named terms."""

from __future__ import annotations

import ast
from collections import Counter
from datetime import date

from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    key_of,
    literal,
    name_of,
    option,
)

MAX_DEPTH = 6
ONE = ""  # the name of the constant term
Sum = Counter[str]
_SPANS = ("timedelta", "Timedelta", "DateOffset", "relativedelta")
_WRAPPERS = ("int", "Timestamp", "to_datetime", "BDay", "str")


def is_an_overlap(distance: Sum) -> bool:
    return distance.keys() == {ONE} and distance[ONE] < 0


def between(routine: Routine, end: ast.expr, start: ast.expr) -> Sum | None:
    """None unless the two are reckoned from the same place, with no unknown term taken off the start."""
    first, gap = sum_of(routine, end), sum_of(routine, start)
    is_related = bool(first.keys() & gap.keys() - {ONE}) or first.keys() == gap.keys()
    gap.subtract(first)
    gap = Counter({name: count for name, count in gap.items() if count})
    return gap if is_related and all(count > 0 for name, count in gap.items() if name != ONE) else None


def sum_of(routine: Routine, node: ast.expr, depth: int = MAX_DEPTH) -> Sum:
    """A bound as a sum of named terms. Dates count in days, and `dates[k]` as `k`."""
    if isinstance(value := literal(node), int):
        return Counter({ONE: value})
    if day := _as_date(value):
        return Counter({ONE: day.toordinal()})
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        total = sum_of(routine, node.left, depth)
        (total.update if isinstance(node.op, ast.Add) else total.subtract)(sum_of(routine, node.right, depth))
        return total
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return Counter({name: -count for name, count in sum_of(routine, node.operand, depth).items()})
    inner = _stands_for(routine, node) if depth else None
    return sum_of(routine, inner, depth - 1) if inner is not None else Counter({routine.text(node): 1})


def _stands_for(routine: Routine, node: ast.expr) -> ast.expr | None:
    if isinstance(node, ast.Subscript) and not key_of(node) and literal(node.slice) is None:
        return None if isinstance(node.slice, ast.Slice | ast.Tuple) else node.slice
    if isinstance(node, ast.Call):
        given = arguments(node)
        if name_of(node) in ("min", "max"):  # A bound that is kept within the rows.
            return next(
                (each for each in given if isinstance(each, ast.BinOp) and "len(" not in routine.text(each)), None
            )
        is_in_days = name_of(node) in _SPANS and option(node, "days") is not None
        return given[0] if len(given) == 1 and (is_in_days or name_of(node) in _WRAPPERS) else None
    made = routine.definition(node)
    is_plain = made is not None and isinstance(routine.parent[made], ast.Assign | ast.AnnAssign | ast.Tuple)
    is_one_of_many = made is not None and isinstance(made, ast.Call | ast.Name) and _is_unpacked(routine, made)
    return made if is_plain and not is_one_of_many and not isinstance(literal(made), int) else None


def _is_unpacked(routine: Routine, value: ast.expr) -> bool:
    statement = routine.parent[value]
    return isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Tuple)


def _as_date(value: object) -> date | None:
    try:
        return date.fromisoformat(value) if isinstance(value, str) else None
    except ValueError:
        return None
