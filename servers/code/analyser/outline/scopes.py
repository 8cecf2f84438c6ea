"""Whether some rows are all that a function was given, or a window, one date or the training part of them."""

from __future__ import annotations

import ast
import re

from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.routines import Routine, arguments, key_of, name_of, once, subject_of

NAMES = re.compile(r"ticker|symbol|code|asset|stock|instrument|pair|hour|weekday|dayofweek|(?<![a-z])tic(?![a-z])")
DATES = re.compile(r"date|time|\bday|month|week\b")
BARS = re.compile(r"(?<![a-z])(close|high|low|volume|spread|atr|rsi|vix)(?![a-z])")
IN_TIME = re.compile(r"\.(shift|diff|pct_change|rolling|ewm|expanding|cumsum|cumprod|resample)\(")
_WINDOWS = word_set("rolling ewm expanding resample rolling_map window")
_PART = re.compile(
    r"(?<!cons)train|(?<![a-z])(history|past|recent|window|win|tail|lookback|calib|ref|prior|warm|is|seg|[xy]_?tr)(?![a-z])"
    r"|^hist$"
)
_ACROSS = re.compile(
    r"cross.?section|(?<![a-z])(xs|cs)(?![a-z])|across (all )?(assets|stocks|symbols|tickers)|截面|neutrali[sz]|中性"
)
_ONE_DATE = re.compile(r"weight|importance|(?<![a-z])(w|scores?|row|day|group|grp|g|snapshot|probs?|logits?)(?![a-z])")
_BY_DATE = re.compile(r"group_?by\((level|[^)]*(date|day|time))|\.over\(.(\w+_)?date")


def is_part(routine: Routine, rows: ast.expr) -> bool:
    node: ast.AST | None = rows
    is_summed_up = False  # A window's mean has a value for every row again.
    for _ in range(24):
        if node is None:
            break
        if name_of(node) in ("groupby", "group_by") and not is_summed_up and not is_by_name(keys_of(routine, node)):
            return True
        if (name_of(node) in _WINDOWS and not is_summed_up) or name_of(node) in ("tail", "head"):
            return True
        if isinstance(node, ast.Subscript) and not key_of(node) and _picks_rows(routine, node):
            return True
        made = routine.definition(node)
        if _PART.search(key_of(node).lower()) and not (
            made and IN_TIME.search(routine.text(made)) and "train" not in key_of(node)
        ):
            return True
        if made is not None and isinstance(routine.parent.get(made), ast.For | ast.comprehension):
            return "groupby" in routine.text(made) and not is_by_name(keys_of(routine, made))
        node = made or node
        if isinstance(node, ast.ListComp) and BARS.search(routine.text(node.elt)) and not node.generators[0].ifs:
            node = node.generators[0].iter
        elif isinstance(node, ast.List | ast.ListComp | ast.Dict | ast.DictComp | ast.GeneratorExp):
            return True  # gathered one by one, and most often across names or trials
        elif made is None:
            is_summed_up |= isinstance(node, ast.Call)
            node = _inner(node)
    return False


def _picks_rows(routine: Routine, node: ast.Subscript) -> bool:
    first = node.slice.elts[0] if isinstance(node.slice, ast.Tuple) and node.slice.elts else node.slice
    if isinstance(first, ast.Slice):
        return bool(first.lower or first.upper)
    by_position = isinstance(node.value, ast.Attribute) and node.value.attr == "iloc"
    written = " ".join(map(routine.text, routine.lineage(first)[:2]))
    return by_position or bool(re.search(r"train|date|hour|session|index *[<>]|time|\b(dt?|ts?|day|i|tr)\b", written))


def _inner(node: ast.AST) -> ast.AST | None:
    if isinstance(node, ast.Call):
        return next(iter(node.args), None) if key_of(node.func).startswith("self._") else subject_of(node)
    if isinstance(node, ast.BinOp):
        return node.right if isinstance(node.left, ast.Constant) else node.left
    return getattr(node, "value", None) if key_of(node) != "self" and not isinstance(node, ast.Constant) else None


def keys_of(routine: Routine, node: ast.AST) -> str:
    """What an expression's rows are grouped by."""
    parts = (part for each in routine.lineage(node)[:2] for part in ast.walk(each) if isinstance(part, ast.Call))
    groupings = (part for part in parts if name_of(part) in ("groupby", "over", "group_by"))
    return " ".join(routine.text(each) for part in groupings for each in arguments(part))


def is_by_name(keys: str) -> bool:
    return bool(NAMES.search(keys)) and not DATES.search(keys)


def applying(routine: Routine, node: ast.AST) -> ast.AST | None:
    """The call that takes this expression over groups or windows."""
    takers = ("apply", "transform", "agg", "over", "map_groups")
    return next((each for each in routine.ancestors(node) if name_of(each) in takers), None)


def is_inside_a_group(routine: Routine, node: ast.AST) -> bool:
    """Taken for one window or one date at a time."""
    if (taker := applying(routine, node)) is None:
        return False
    keys = keys_of(routine, taker)
    return bool(
        re.search(r"rolling|expanding|axis ?= ?1|agg\(", routine.text(taker)) or (keys and not is_by_name(keys))
    )


@once
def works_across_names(routine: Routine) -> bool:
    """By its own account."""
    return bool(_ACROSS.search(f"{routine.code} {ast.get_docstring(routine.node) or ''}".lower()))


def is_of_one_date(routine: Routine, rows: ast.expr) -> bool:
    return works_across_names(routine) or bool(_ONE_DATE.search(routine.text(rows)))


def may_be_given_a_part(routine: Routine) -> bool:
    """Its file works across names, hands it a part of some rows, or has a window or a group applied through it."""
    text = routine.source.lowered
    if _ACROSS.search(text) or _BY_DATE.search(text) or re.search(rf"apply\((self\.)?{routine.name.lower()}\b", text):
        return True
    return any(is_part(each, given) for each, call in routine.callers for given in call.args[:1])
