"""Labels: which columns are made from later rows."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    key_of,
    literal,
    name_of,
    once,
)

FORWARD = re.compile(
    r"(?<![a-z])(?<!walk_)(fwd|forward|future|next)_?(?!fill|pe\b|test|date|day\b|open|time|start|end|s\b)[a-z{]|outcome"
)
_LATER_DATES = re.compile(r"(date|time|stamp|index|to_series)\W*\.shift\(-")


def lead_of(node: ast.AST) -> ast.expr | None:
    """How far a negative shift reaches."""
    given = arguments(node) if isinstance(node, ast.Call) and name_of(node) in ("shift", "pct_change", "diff") else []
    by = given[0] if given else None
    while isinstance(by, ast.BinOp) and not isinstance(by.op, ast.Add):  # as in `-h - 1` and `-days * 24`
        by = by.left
    return by.operand if isinstance(by, ast.UnaryOp) and isinstance(by.op, ast.USub) else None


@once
def columns_made_ahead(routine: Routine) -> dict[str, ast.Subscript]:
    """Of a formatted name, its start."""
    found: dict[str, ast.Subscript] = {}
    for node in routine.nodes(ast.Assign) if routine.says("shift(-") else ():
        target = node.targets[0]
        if isinstance(target, ast.Subscript) and column_of(target) and _is_ahead(routine, node.value):
            found[column_of(target)] = target
    return found


def _is_ahead(routine: Routine, value: ast.expr) -> bool:
    is_lagged_back = name_of(value) == "shift" and lead_of(value) is None
    return not is_lagged_back and any(map(lead_of, routine.parts(value)))


def column_of(node: ast.Subscript) -> str:
    name = literal(node.slice.values[0] if isinstance(node.slice, ast.JoinedStr) and node.slice.values else node.slice)
    return name.lower() if isinstance(name, str) else ""


@once
def _columns_ahead(top: Routine) -> set[str]:
    return {name for each in top.file for name in columns_made_ahead(each)} if top.source.mentions("shift(-") else set()


def columns_ahead(routine: Routine) -> set[str]:
    """The columns that this file makes from later rows."""
    return _columns_ahead(routine.file[0])


def _names_a_column_ahead(routine: Routine, code: str) -> bool:
    return any(re.search(rf"[\"'.]{re.escape(name)}\b", code) for name in columns_ahead(routine))


def is_a_labels_end(routine: Routine, node: ast.AST) -> bool:
    """A column of dates that were taken from later rows."""
    column = key_of(node).rpartition(".")[2].lower()
    if column not in columns_ahead(routine):
        return False
    made = ((home, target) for home in routine.file if (target := columns_made_ahead(home).get(column)))
    values = (home.text(getattr(home.parent[target], "value", None)) for home, target in made)
    return any(_LATER_DATES.search(each) for each in values)


def reads_ahead(routine: Routine, node: ast.AST) -> bool:
    """Made by a negative shift, here or as one of this file's columns."""
    written = " ".join(map(routine.text, routine.lineage(node)[:3]))
    return "shift(-" in written or _names_a_column_ahead(routine, written)


def names_an_outcome(routine: Routine, code: str) -> bool:
    return bool(FORWARD.search(code)) or _names_a_column_ahead(routine, code)


def is_an_outcome(routine: Routine, node: ast.AST) -> bool:
    """It reads ahead, or is named as being from the future."""
    return reads_ahead(routine, node) or any(FORWARD.search(routine.text(each)) for each in routine.lineage(node)[:2])


def labels_in(node: ast.AST) -> Iterator[ast.AST]:
    """The variables and columns of an expression that are named as labels."""
    for part in ast.walk(node):
        name = getattr(part, "id", None) or getattr(part, "attr", None) or literal(part)
        if isinstance(name, str) and " " not in name and wording.is_label(name):
            yield part
