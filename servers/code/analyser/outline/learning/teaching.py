"""Whether some rows bring labels with them to a model."""

from __future__ import annotations

import ast
import re

from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions.callers import callers_of
from holdwater.servers.code.analyser.outline.functions.carriers import as_given, carriers, is_returned, targets_of
from holdwater.servers.code.analyser.outline.functions.graph import likely_callee
from holdwater.servers.code.analyser.outline.functions.routines import Routine, arguments, key_of, name_of, once
from holdwater.servers.code.analyser.outline.learning.horizons import reach_of
from holdwater.servers.code.analyser.outline.learning.labels import is_a_labels_end, labels_in, lead_of
from holdwater.servers.code.analyser.outline.learning.parts import lessons_of

MAX_HOPS = 2  # through helpers
LIBRARIES = (".fit(", ".train(", "torch", "lightgbm", "xgboost", "sklearn")
_TAUGHT = re.compile(r"y_tr|train_?y\b|(target|label)_col|\.backward\(")
_TRIMMING = re.compile(r"^: ?-(?!1$)|(label|target|exit)_?(end|date|time)\w*\W* ?<|t1\W* ?<")
_DROPPING = re.compile(r"\.head\(-(?!1\))|\.drop\(\w+\.(tail\((?!1\))|index\[-(?!1:)[\w.]+:)")
_COPYING = word_set("copy list array append to_numpy reset_index tolist dict range arange slice isin dropna where")


def bring_labels(routine: Routine, rows: dict[ast.AST, None], hops: int = MAX_HOPS) -> bool:
    """Labels are cut or taken from these rows, or a model learns from them, with no shift on the way."""
    if are_labelled_later(routine, rows):
        return False
    lessons = (call for call in lessons_of(routine) if name_of(call) != "train")
    if any(any(labels_in(each)) for each in rows if isinstance(each, ast.Subscript)) or any(
        given in rows for call in lessons for given in arguments(call)[:2]
    ):
        return True
    for call in (each for each in rows if isinstance(each, ast.Call)) if hops else ():
        if helper := likely_callee(routine, call):
            names = [name for name, value in helper.given(call).items() if value in rows]
            if names and bring_labels(helper, carriers(helper, *as_given(helper, names[0])), hops - 1):
                return True
    return False


def are_labelled_later(routine: Routine, rows: dict[ast.AST, None]) -> bool:
    """Labels that are made from a part alone end with it."""
    kept = (each for each in rows if isinstance(each, ast.Call) and isinstance(routine.parent[each], ast.Assign))
    helpers = (likely_callee(routine, each) for each in kept)
    return any(map(lead_of, rows)) or any(each is not None and reach_of(each) for each in helpers)


def are_trimmed(routine: Routine, rows: dict[ast.AST, None]) -> bool:
    """The last of them are taken off: by a count, by when their labels end, or by a function that is for that."""
    for each in rows:
        pick = routine.text(each.slice) if isinstance(each, ast.Subscript) and not key_of(each) else ""
        if _TRIMMING.search(pick) or re.search("purg|embargo|overlap", name_of(each)):
            return True
        if name_of(each) in ("head", "drop") and _DROPPING.search(routine.text(each)):
            return True
        bounded = each.left if isinstance(each, ast.Compare) and isinstance(each.ops[0], ast.Lt | ast.LtE) else None
        if bounded and is_a_labels_end(routine, bounded):
            return True
    return False


def received_by(routine: Routine, part: ast.AST) -> list[tuple[Routine, dict[ast.AST, None]]]:
    """Where some rows go on in each caller."""
    calls = callers_of(routine) if is_handed_out(routine, part) else []
    return [(caller, carriers(caller, call)) for caller, call in calls]


def is_handed_out(routine: Routine, part: ast.AST) -> bool:
    """As rows, alone or in a record. What is only worked out from them does not count."""
    rows = carriers(routine, part)
    worked_out = carriers(routine, *(each for each in rows if _works_something_out(each)))
    plain = {each: None for each in rows if each not in worked_out}
    is_kept = any(key_of(target).startswith("self.") for each in plain for target in targets_of(routine, each))
    return is_kept or is_returned(routine, plain)


def _works_something_out(node: ast.AST) -> bool:
    name = name_of(node)
    return bool(name) and name not in _COPYING and not name[0].isupper()


@once
def has_labels(top: Routine) -> bool:
    """A file in which a model is given inputs and what to predict."""
    return bool(_TAUGHT.search(top.source.lowered)) or any(lessons_of(each) for each in top.file)
