"""Labels: which columns are made from later rows, and how many bars they reach."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.project import LONG_LEAD
from holdwater.servers.code.analyser.outline.functions.graph import imported_texts, likely_callee, summary
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    key_of,
    literal,
    name_of,
    once,
)

SEVERAL = math.inf  # bars, where the horizon is a setting whose value is not seen
HORIZON = re.compile(
    r"horizon(?!t|_idx)|(?<![a-z])(look_?(ahead|forward)|hold(ing)?_(period|days|bars))(?![a-z_])"
    r"|(forward|fwd|future|label|prediction|pred|target|forecast)_(days|bars|periods?|window|steps)"
)
FORWARD = re.compile(
    r"(?<![a-z])(?<!walk_)(fwd|forward|future|next)_?(?!fill|pe\b|test|date|day\b|open|time|start|end|s\b)[a-z{]|outcome"
)
_LONG_NAME = re.compile(r"(?:fwd|forward|future|target|label)_(?:ret[a-z]*_?)?([2-9]|[1-9]\d+)[a-z]?\b|triple_barrier")

_SHORT_DEFAULT = re.compile(r"horizon\w*(: int)? ?= ?1\b")


class Horizon(NamedTuple):
    bars: list[float]  # of each label. Empty if none is seen.
    is_near: bool  # seen in this file, in a function that it calls, or in a file that it imports

    @property
    def is_long(self) -> bool:
        return max(self.bars, default=0) > 1


def horizon_of(routine: Routine) -> Horizon:
    """By the nearest code that makes a label: this function with its helpers, its file, its imports, the project."""
    if bars := _reach_with_helpers(routine) or _reach_in_file(routine.file[0]):
        return Horizon(bars, True)
    if any(HORIZON.search(each) and each not in routine.defaults for each in routine.parameters):
        return Horizon([SEVERAL], True)
    texts = [each.lower() for each in imported_texts(routine.file[0]).values()]
    if any(LONG_LEAD.search(each) and not _SHORT_DEFAULT.search(each) for each in texts):
        return Horizon([SEVERAL], True)
    is_long = routine.project.has_long_labels or any(map(_LONG_NAME.search, texts))
    return Horizon([SEVERAL] if is_long or HORIZON.search(routine.source.lowered) else [], False)


def lead_of(node: ast.AST) -> ast.expr | None:
    """How far a negative shift reaches."""
    given = arguments(node) if isinstance(node, ast.Call) and name_of(node) in ("shift", "pct_change", "diff") else []
    is_negative = given and isinstance(given[0], ast.UnaryOp) and isinstance(given[0].op, ast.USub)
    return given[0].operand if is_negative and isinstance(given[0], ast.UnaryOp) else None


@once
def reach_of(routine: Routine) -> list[float]:
    """How many bars each of a function's own looks ahead spans."""
    if not routine.says("(-", "=-", "horizon", "ahead", "forward", "fwd", "future", "hold"):
        return []
    leads = [lead for _, call in routine.calls if (lead := lead_of(call))]
    for node in routine.nodes(ast.BinOp) if HORIZON.search(routine.code) else ():
        is_an_index = isinstance(routine.parent[node], ast.Subscript | ast.Slice)
        if is_an_index and isinstance(node.op, ast.Add) and HORIZON.search(key_of(node.right).lower()):
            leads.append(node.right)
    return [_bars(routine, each) for each in leads]


def _bars(routine: Routine, horizon: ast.expr) -> float:
    """A setting that an object holds is looked for by its name."""
    if bars := routine.number(horizon):
        return bars
    name = getattr(horizon, "attr", "").replace("_", "[_-]")
    field = re.search(rf"\b{name}(?:: int = |[\"'],.*default=)(\d+)", routine.source.text) if name else None
    return float(field[1]) if field else SEVERAL


@summary(list[float]())
def _reach_with_helpers(routine: Routine) -> list[float]:
    """Only what a helper is asked for, or says of itself, is taken: its own helpers are not searched."""
    found = list(reach_of(routine))
    for name, call in routine.calls if not found else ():
        asked = [each.value for each in call.keywords if HORIZON.search(each.arg or "")]
        asked += [each for each in call.args if isinstance(each, ast.Attribute) and HORIZON.search(each.attr)]
        if asked:
            found += [_bars(routine, each) for each in asked]
        elif call.args and isinstance(routine.parent[call], ast.Assign) and name and not routine.loop_around(call):
            found += reach_of(helper) if (helper := likely_callee(routine, call)) else ()
    return found


@once
def _reach_in_file(top: Routine) -> list[float]:
    """Failing any shift, a setting or a column's name may tell."""
    if found := [bars for routine in top.file for bars in reach_of(routine)]:
        return found
    settings = re.findall(rf"(?:{HORIZON.pattern})\w*(?:: int)? ?= ?(\d+)\b", top.source.lowered)
    named = [float(each or SEVERAL) for each in _LONG_NAME.findall(top.source.lowered)]
    return [float(each[-1]) for each in settings if each[-1] != "0"] or named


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
