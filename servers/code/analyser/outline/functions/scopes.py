"""Whether some rows are all that a function was given, or a window, one date or the training part of them."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    key_of,
    name_of,
    receiver_of,
    subject_of,
)

NAMES = re.compile(
    r"ticker|symbol|code|asset|stock|instrument|pair|hour|weekday|dayofweek|(?<![a-z])(tic|dow|tod)(?![a-z])"
)
DATES = re.compile(r"date|time|\bday|month|week\b")
_TIME_OF_DAY = re.compile(r"(minute|time|bar|hour)_of_day|day_of_week|time_(slot|bucket)|(?<=\.)time\b")
BARS = re.compile(r"(?<![a-z])(close|high|low|volume|spread|atr|rsi|vix)(?![a-z])")
IN_TIME = re.compile(r"\.(shift|diff|pct_change|rolling|ewm|expanding|cumsum|cumprod|resample)\(")
_WINDOWS = word_set("rolling ewm expanding resample rolling_map window")
_JOINS = word_set("concat concatenate column_stack hstack")
_PART = re.compile(
    r"(?<!cons)train|(?<![a-z])(history|past|recent|window|win|tail|lookback|calib|ref|prior|warm|is|seg|today|[xy]_?tr)(?![a-z])"
    r"|^hist$"
)


def is_part(routine: Routine, rows: ast.expr) -> bool:
    return any(cuts_in(routine, rows))


def cuts_in(routine: Routine, rows: ast.expr) -> Iterator[ast.AST]:
    """Each step on the way to these rows that keeps only some, the last first. A variable counts by its name."""
    node: ast.AST | None = rows
    is_summed_up = False  # A window's mean has a value for every row again.
    is_ordered = False  # A list that is differenced or rolled is a series.
    is_a_table = False  # Its dictionary holds columns.
    for _ in range(24):
        if node is None:
            return
        name, made = name_of(node), routine.definition(node)
        is_a_group = name in ("groupby", "group_by") and not is_by_name(keys_of(routine, node))
        if ((is_a_group or name in _WINDOWS) and not is_summed_up) or name in ("tail", "head", "values"):
            yield node
        if isinstance(node, ast.Subscript) and not key_of(node) and _picks_rows(routine, node):
            yield node
        is_rolled = made is not None and IN_TIME.search(routine.text(made)) and "train" not in key_of(node)
        if _PART.search(key_of(node).lower()) and not is_rolled:
            yield node
        if made is not None and isinstance(routine.parent.get(made), ast.For | ast.comprehension):
            if "groupby" in routine.text(made) and not is_by_name(keys_of(routine, made)):
                yield made
            return
        if name_of(made or node) in ("zeros", "empty") and name_of(_walked(routine, made or node)) == "range":
            yield made or node  # filled afresh for each bar
        node = made or node
        if isinstance(node, ast.ListComp) and BARS.search(routine.text(node.elt)) and not node.generators[0].ifs:
            node = node.generators[0].iter
        elif isinstance(node, ast.List) and node.elts and name_of(routine.parent[node]) in _JOINS:
            node = node.elts[0]
        elif isinstance(node, ast.List | ast.ListComp | ast.Dict | ast.DictComp | ast.GeneratorExp):
            if not is_ordered and not (is_a_table and isinstance(node, ast.Dict | ast.DictComp)):
                yield node  # gathered one by one, and most often across names or trials
            return
        elif made is None:
            is_summed_up |= isinstance(node, ast.Call)
            is_ordered |= name in ("diff", "pct_change", "rolling", "ewm")
            is_a_table |= name == "DataFrame"
            node = _inner(node)


def _walked(routine: Routine, node: ast.AST) -> ast.AST:
    return getattr(routine.loop_around(node), "iter", node)


def limits_of(routine: Routine, rows: ast.expr) -> list[ast.AST]:
    """Those that leave out later rows, or all but the newest. Dropping a warm-up does neither."""
    return [each for each in cuts_in(routine, rows) if not _drops_a_warm_up(routine, each)]


def _drops_a_warm_up(routine: Routine, cut: ast.AST) -> bool:
    span = cut.slice if isinstance(cut, ast.Subscript) else None
    if not isinstance(span, ast.Slice) or span.upper is not None or routine.loop_around(cut):
        return False
    return "-" not in routine.history(span.lower)


def _picks_rows(routine: Routine, node: ast.Subscript) -> bool:
    first = node.slice.elts[0] if isinstance(node.slice, ast.Tuple) and node.slice.elts else node.slice
    if isinstance(first, ast.Slice):
        return bool(first.lower or first.upper)
    by_position = isinstance(node.value, ast.Attribute) and node.value.attr == "iloc"
    written = " ".join(map(routine.text, routine.lineage(first)[:2]))
    return by_position or bool(re.search(r"train|date|hour|session|index *[<>]|time|\b(dt?|ts?|day|i|tr)\b", written))


def _inner(node: ast.AST) -> ast.AST | None:
    if isinstance(node, ast.Call):
        return next(iter(node.args), None) if key_of(receiver_of(node)) == "self" else subject_of(node)
    if isinstance(node, ast.IfExp):
        return node.body
    if isinstance(node, ast.BinOp):
        return node.right if isinstance(node.left, ast.Constant) else node.left
    return getattr(node, "value", None) if key_of(node) != "self" and not isinstance(node, ast.Constant) else None


def keys_of(routine: Routine, node: ast.AST) -> str:
    """What an expression's rows are grouped by."""
    parts = (part for each in routine.lineage(node)[:2] for part in ast.walk(each) if isinstance(part, ast.Call))
    groupings = (part for part in parts if name_of(part) in ("groupby", "over", "group_by"))
    return " ".join(routine.text(each) for part in groupings for each in arguments(part))


def is_by_name(keys: str) -> bool:
    """Or by the time of day. Either way, a group's rows come from many dates."""
    keys = _TIME_OF_DAY.sub("hour", keys)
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
