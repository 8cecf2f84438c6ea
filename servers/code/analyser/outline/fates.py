"""What becomes of a value within its function."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Callable
from enum import Flag, auto

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.routines import Routine, key_of, literal, name_of, receiver_of
from holdwater.servers.code.analyser.outline.shapes import sums_up

MAX_STEPS = 120
ALONG_TIME = word_set("shift diff pct_change rolling ewm expanding cumsum cumprod cummax ffill resample rolling_mean")
_APPLYING = word_set("clip where fillna mask cut digitize select between gt lt ge le sub div nan_to_num fill_null")


class Fate(Flag):
    NONE = 0
    STORED = auto()  # in a column or an attribute
    COLUMN = auto()  # under a name, in a table
    RETURNED = auto()
    TIMED = auto()  # shifted, differenced or rolled, so its rows run along time
    MODELLED = auto()  # given to a model
    HANDED = auto()  # given to a function of the project, or used to pick rows
    DRAWN = auto()
    GROUPED = auto()  # rows are tallied by it
    LABELLED = auto()  # named as a label
    OUTCOME = auto()  # named in a way that suits a later value
    TRADED = auto()  # named as a signal, a position or a feature

    @property
    def escapes(self) -> bool:
        return bool(self & (Fate.STORED | Fate.RETURNED | Fate.MODELLED))


def fate_of(routine: Routine, start: ast.AST) -> Fate:
    """Follows a series for as long as it keeps its rows, into the callers in the same file."""
    fate, seen, left = Fate.NONE, {start}, [(routine, start)]
    while left and len(seen) < MAX_STEPS:
        inside, node = left.pop()
        met, onward = _step(inside, node)
        fate |= met
        if Fate.RETURNED in met and inside is routine and routine.name:
            left += [each for each in routine.callers if each[1] not in seen]
            seen.update(call for _, call in routine.callers)
        left += [(inside, each) for each in onward if each not in seen]
        seen.update(onward)
    return fate & ~(Fate.LABELLED | Fate.OUTCOME) if Fate.TRADED in fate else fate


def meetings(routine: Routine, figure: ast.AST, is_wanted: Callable[[ast.AST], bool]) -> list[ast.AST]:
    """The operations in which a figure, or what is made of it, meets a wanted value."""
    found: list[ast.AST] = []
    seen: set[ast.AST] = set()
    left = [figure]
    while left and len(seen) < MAX_STEPS // 2:
        seen.add(node := left.pop())
        above = routine.parent.get(node)
        above = routine.parent[above] if isinstance(above, ast.keyword) else above
        if above is not None and (isinstance(above, ast.BinOp | ast.Compare) or name_of(above) in _APPLYING):
            others = (each for each in ast.iter_child_nodes(above) if each is not node)
            walked = (each.generators[0].iter for each in routine.ancestors(above) if isinstance(each, ast.ListComp))
            if isinstance(above, ast.Compare) and isinstance(above.ops[0], ast.Eq):
                continue  # It only finds the row that holds the figure.
            if any(map(is_wanted, (*others, *walked))):
                found.append(above)
                continue
        if isinstance(above, ast.Assign | ast.AnnAssign) and node is above.value:
            first = above.targets[0] if isinstance(above, ast.Assign) else above.target
            targets = first.elts if isinstance(first, ast.Tuple) else [first]
            left += [each for target in targets for each in routine.uses(target, node) if each not in seen]
        elif isinstance(above, ast.expr) and above not in seen and not isinstance(above, ast.JoinedStr):
            left.append(above)
    return found


def _step(routine: Routine, node: ast.AST) -> tuple[Fate, list[ast.AST]]:
    above = routine.parent.get(node)
    if isinstance(above, ast.Return | ast.Yield):
        return Fate.RETURNED, []
    if isinstance(above, ast.Assign | ast.AnnAssign | ast.AugAssign):
        return _assigned(routine, above) if node is above.value else (Fate.NONE, [])
    if isinstance(above, ast.Subscript) and node is above.value and literal(above.slice) == -1:
        return Fate.NONE, []
    if isinstance(above, ast.BinOp) and isinstance(above.op, ast.MatMult):
        is_applied = node is above.left and key_of(above.right).startswith("self.")
        return Fate.MODELLED if is_applied else Fate.NONE, []
    if isinstance(above, ast.Subscript) and node is above.slice and isinstance(above.ctx, ast.Store):
        return Fate.STORED | Fate.COLUMN, []  # It marks rows.
    if isinstance(above, ast.Subscript) and node is above.slice:
        return Fate.HANDED, [above]
    if isinstance(above, ast.For) and node is above.iter:
        return Fate.NONE, [
            use for part in ast.walk(above.target) if isinstance(part, ast.Name) for use in routine.uses(part, node)
        ]
    if isinstance(above, ast.Call):
        return _called(above, node)
    if isinstance(above, ast.keyword) and name_of(routine.parent[above]) == "assign":
        return Fate.STORED | Fate.COLUMN | _named(above.arg or ""), []
    is_value = isinstance(above, ast.expr | ast.keyword) and not isinstance(above, ast.JoinedStr)
    return Fate.NONE, [above] if above is not None and is_value else []


def _called(call: ast.Call, node: ast.AST) -> tuple[Fate, list[ast.AST]]:
    name = name_of(call)
    if wording.is_chart(name):
        return Fate.DRAWN, []
    if name == "append" and node is not call.func:
        return Fate.STORED, []
    if name in ("alias", "with_columns") and call.args:
        return Fate.STORED | Fate.COLUMN | _named(wording.names_in(call.args[0]) if name == "alias" else ""), []
    if name in ("fit", "predict", "predict_proba", "train_test_split", "fit_predict") and node is not call.func:
        return Fate.MODELLED, []
    if name in ("groupby", "crosstab", "pivot_table") and node is not call.func:
        return Fate.GROUPED, []
    if sums_up(call):
        return Fate.NONE, []
    is_handed = node is not call.func and key_of(receiver_of(call)) in ("", "self") and not hasattr(builtins, name)
    return Fate.TIMED if name in ALONG_TIME else Fate.HANDED if is_handed else Fate.NONE, [call]


def _assigned(routine: Routine, statement: ast.Assign | ast.AnnAssign | ast.AugAssign) -> tuple[Fate, list[ast.AST]]:
    first = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
    fate: Fate = Fate.NONE
    onward: list[ast.AST] = []
    for target in first.elts if isinstance(first, ast.Tuple) else [first]:
        name = key_of(target).rpartition(".")[2] or wording.names_in(getattr(target, "slice", target))
        fate |= _named(name) | (Fate.NONE if isinstance(target, ast.Name) else Fate.STORED)
        if isinstance(target, ast.Subscript) and isinstance(target.slice, ast.Constant | ast.JoinedStr | ast.Name):
            fate |= Fate.COLUMN
            fate |= (
                Fate.GROUPED
                if name and routine.says(f'groupby("{name.lower()}', f"groupby('{name.lower()}")
                else Fate.NONE
            )
        if re.search("(?i)(?<![a-z])train|train$", name):
            fate |= Fate.MODELLED
        if not wording.is_label(name):
            onward += routine.uses(target, statement.value or statement)
    return fate, onward


def _named(name: str) -> Fate:
    if wording.is_label(name):
        return Fate.LABELLED | Fate.OUTCOME
    if wording.is_outcome(name) and "signal" not in name:
        return Fate.OUTCOME
    return Fate.TRADED if wording.is_decision(name) or wording.is_indicator(name) else Fate.NONE
