"""How many bars a label reaches, by the nearest code in the project that shows it."""

from __future__ import annotations

import ast
import math
import re
from typing import NamedTuple

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.project import LONG_LEAD
from holdwater.servers.code.analyser.outline.functions import scopes
from holdwater.servers.code.analyser.outline.functions.callers import callers_of
from holdwater.servers.code.analyser.outline.functions.graph import file_at, imported_texts, likely_callee, summary
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, once, option
from holdwater.servers.code.analyser.outline.learning.labels import columns_made_ahead, lead_of
from holdwater.servers.code.analyser.outline.learning.parts import kept_as, lessons_of
from holdwater.servers.code.analyser.outline.learning.settings import numbers_of, values_of

SEVERAL = math.inf  # bars, where the horizon is a setting whose value is not seen
MAX_HOPS = 2  # through callers
HORIZON = re.compile(
    r"horizon(?!t|_idx)|(?<![a-z])(?:look_?(?:ahead|forward)|hold(?:ing)?_(?:period|days|bars)|max_hold(?:ing)?)(?![a-z_])"
    r"|(?:forward|fwd|future|label|prediction|pred|predict|target|forecast)_(?:days|bars|periods?|window|steps|len)"
    r"|(?:n|days|bars|steps|periods)_(?:ahead|forward)"
)
_LONG_NAME = re.compile(
    r"(?:fwd|forward|future|target|label)_(?:(?:excess_|log_)?ret[a-z]*_?)?([2-9]|[1-9]\d+)(?:\b|[a-z](?![a-z]))"
    r"|ret[a-z]*_([2-9]|[1-9]\d+)[a-z]?_(?:fwd|forward|ahead)|triple_barrier"
)
_NEXT_ROW = re.compile(r"\.shift\(|\.pct_change\(|\[i ?: ?i ?\+")


class Horizon(NamedTuple):
    bars: list[float]  # of each label. Empty if none is seen.
    is_near: bool  # seen in code that these rows come through, or go on to

    @property
    def is_long(self) -> bool:
        return max(self.bars, default=0) > 1


@once
def horizon_of(routine: Routine) -> Horizon:
    if bars := _reach_around(routine, MAX_HOPS):
        return Horizon(bars, True)
    source, texts = routine.source, [each.lower() for each in imported_texts(routine.file[0]).values()]
    is_named = any(map(_LONG_NAME.search, texts)) or HORIZON.search(source.lowered)
    if is_named or any(map(LONG_LEAD.search, texts)):
        return Horizon([SEVERAL], False)
    if not routine.name and not texts and _NEXT_ROW.search(source.text):
        return Horizon([1], False)  # A script that makes its own rows from prices, and never looks further ahead.
    return Horizon([SEVERAL] if routine.project.has_long_labels else [], False)


def _reach_around(routine: Routine, hops: int) -> list[float]:
    """By the label that is learnt, then this function with its helpers, its file, its imports and its callers."""
    top = routine.file[0]
    if bars := _reach_of_what_is_learnt(routine) or _reach_with_helpers(routine) or _reach_in_file(top):
        return bars
    told = (name for name in routine.parameters if HORIZON.search(name))
    if bars := [each for name in told for read in routine.loads.get(name, [None])[:1] for each in _bars(routine, read)]:
        return bars
    if bars := [each for other in _imported(top) for inside in other.file for each in label_reach_of(inside)]:
        return bars
    callers = dict.fromkeys(caller for caller, _ in callers_of(routine)) if hops else ()
    return [each for caller in callers for each in _reach_around(caller, hops - 1)]


@once
def _imported(top: Routine) -> list[Routine]:
    """The imported files that may make labels."""
    paths = (path for path, text in imported_texts(top).items() if "shift(-" in text or "horizon" in text)
    return [other for path in paths for other in file_at(top.project, path)[:1]]


def _reach_of_what_is_learnt(routine: Routine) -> list[float]:
    """The label's column is looked for where it is made. Failing that, its name may tell."""
    given = (option(call, "y", "label", "labels") or call.args[1] for call in lessons_of(routine))
    picks = [part for each in given for part in routine.parts(each) if isinstance(part, ast.Subscript)]
    keys = (
        each.slice.elts[-1] if isinstance(each.slice, ast.Tuple) and each.slice.elts else each.slice for each in picks
    )
    columns = {name.lower() for key in keys for name in values_of(routine, key) if isinstance(name, str)}
    for files in ([routine], routine.file, [each for other in _imported(routine.file[0]) for each in other.file]):
        made = ((each, columns_made_ahead(each).get(name)) for each in files for name in sorted(columns))
        if bars := [reach for each, target in made if target for reach in _reach_into(each, target)]:
            return bars
    return _reach_by_name(" ".join(sorted(columns)))


def _reach_into(routine: Routine, target: ast.AST) -> list[float]:
    parts = routine.parts(getattr(routine.statement(target), "value", target))
    return [bars for part in parts if (lead := lead_of(part)) for bars in _bars(routine, lead)]


def _reach_by_name(text: str) -> list[float]:
    return [float(first or second or SEVERAL) for first, second in _LONG_NAME.findall(text)]


@once
def _leads(routine: Routine) -> list[ast.expr]:
    """How far each of a function's own looks ahead goes."""
    if not routine.says("(-", "=-", "horizon", "ahead", "forward", "fwd", "future", "hold", "pred_len"):
        return []
    leads = [lead for _, call in routine.calls if (lead := lead_of(call))]
    for node in routine.nodes(ast.BinOp) if HORIZON.search(routine.code) else ():
        is_an_index = isinstance(routine.parent[node], ast.Subscript | ast.Slice)
        if is_an_index and isinstance(node.op, ast.Add) and HORIZON.search(key_of(node.right).lower()):
            leads.append(node.right)
    return leads


@once
def reach_of(routine: Routine) -> list[float]:
    return [bars for each in _leads(routine) for bars in _bars(routine, each)]


def label_reach_of(routine: Routine) -> list[float]:
    """Of the looks ahead that are kept as labels. An indicator's displaced line is none."""
    kept = (each for each in _leads(routine) if wording.is_outcome(f"{kept_as(routine, each)} {routine.text(each)}"))
    return [bars for each in kept for bars in _bars(routine, each)]


def leads_by_name(routine: Routine) -> bool:
    """It looks ahead within each name of a panel."""
    statements = (routine.statement(each) for each in _leads(routine))
    return any(scopes.is_by_name(scopes.keys_of(routine, getattr(each, "value", None) or each)) for each in statements)


def _bars(routine: Routine, horizon: ast.expr | None) -> list[float]:
    return [each for each in numbers_of(routine, horizon) if each] or [SEVERAL]


@summary(list[float]())
def _reach_with_helpers(routine: Routine) -> list[float]:
    """Only what a helper is asked for, or says of itself, is taken: its own helpers are not searched."""
    found = list(reach_of(routine))
    for name, call in routine.calls if not found else ():
        asked = [each.value for each in call.keywords if HORIZON.search(each.arg or "")]
        asked += [each for each in call.args if isinstance(each, ast.Attribute) and HORIZON.search(each.attr)]
        if asked:
            found += [bars for each in asked for bars in _bars(routine, each)]
        elif call.args and isinstance(routine.parent[call], ast.Assign) and name and not routine.loop_around(call):
            found += reach_of(helper) if (helper := likely_callee(routine, call)) else ()
    return found


@once
def _reach_in_file(top: Routine) -> list[float]:
    """Failing any shift, a setting or a column's name may tell."""
    if found := [bars for routine in top.file for bars in reach_of(routine)]:
        return found
    settings = re.findall(rf"({HORIZON.pattern})\w*(?:: int)? ?= ?(\d+)\b", top.source.lowered)
    bars = [float(size) for name, size in settings if size != "0" and "hold" not in name]  # That may be only a trade's.
    return bars or _reach_by_name(top.source.lowered)
