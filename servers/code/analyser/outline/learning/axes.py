"""What some rows run along. A figure from all of them reads ahead only if that is time."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from enum import Enum, auto

from holdwater.servers.code.analyser.outline.functions import scopes
from holdwater.servers.code.analyser.outline.functions.callers import callers_of
from holdwater.servers.code.analyser.outline.functions.graph import callee
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    key_of,
    name_of,
    once,
    receiver_of,
    subject_of,
)
from holdwater.servers.code.analyser.outline.functions.shapes import spine_of, sums_up
from holdwater.servers.code.analyser.outline.learning.parts import TEST

MAX_HOPS = 2  # through callers
MAX_CALLERS = 8
NEAR_LINES = 6  # in a script


def _words(choices: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{'|'.join(choices.split())})(?![a-z])")


_STEPS = ("shift", "diff", "pct_change", "rolling", "ewm", "expanding", "resample", "rolling_mean", "rolling_std")
_INDICATORS = ("ta", "talib", "pta", "qtpylib")
_OF_BARS = _words("close closes high low volumes? spread atr rsi vix macd obv vol volatility candles bars ohlcv?")
_OF_ONE_DATE = _words("importances? scores? row day group grp g snap snapshot candidates logits?")
_OF_RESULTS = _words(
    """pnls? profits? equity drawdowns? trades errors? loss losses metrics ics? p_?values? sharpes? durations? weights?
    w samples sims? simulated boot bootstrap null perm batch rewards? rew adv advantages? priorities embeddings?
    counts components p_?vals"""
)
_OF_ITEMS = re.compile(r"components_|\.t\b|corr(elation)?_?mat|\.corr\(\)|embedding")
_ITEMS = _words("results strategies items")
_STAMPS = _words("dates? times? timestamps? datetime ts index")
_DRAWN_BY_LOT = re.compile(r"random\w*\.|rng\w*\.")
# One pattern for each, since a search for a literal is many times quicker than one for alternatives.
_ACROSS = [
    re.compile(each)
    for each in (
        *("cross.?section", "across (all )?(assets|stocks|symbols|tickers)", "neutrali[sz]", "截面", "中性"),
        *("xs(?![a-z])(?<![a-z]xs)", "cs(?![a-z])(?<![a-z]cs)"),
    )
]
_ALONG = re.compile(r"(?i)temporal|(over|across|along) time")
_BY_DATE = re.compile(r"group_?by\((level|[^)]*(date|day|time))|\.over\(.(\w+_)?date")
_OF_TABLES = ("axis=0", "dim=0", ", 0)", "feature", "factor", "signal", "return_", "returns", "price", "col", "df")
_OF_SERIES = (".rolling(", ".shift(", ".pct_change(", ".ewm(", "seq_len", "sequence", "lstm", "lookback", "ohlc")


class Axis(Enum):
    TIME = auto()
    LIKELY_TIME = auto()  # They are the rows of a table of prices or features.
    AMONG_SERIES = auto()  # Nothing says so of these rows, but their file works on series.
    UNKNOWN = auto()
    UNLIKELY_TIME = auto()  # By their name, or by what the callers pass, they are one date's names or a past window.
    OTHER = auto()  # results, random draws, or what `apply` hands over for each window or date


NOT_TIME = frozenset((Axis.UNLIKELY_TIME, Axis.OTHER))


@once
def is_a_fixture(routine: Routine) -> bool:
    """It is part of a unit test, whose leaks are made on purpose."""
    source, outer = routine.source, routine.outer
    if not source.has_unit_tests or outer is None:
        return False
    is_private = routine.name.startswith("_") and routine.owner is None
    return source.is_a_unit_test(outer.node) or (
        is_private and all(source.is_a_unit_test(caller.node) for caller, _ in routine.callers)
    )


def axis_of(routine: Routine, rows: ast.expr, hops: int = MAX_HOPS) -> Axis:
    if are_no_market_data(routine, rows):
        return Axis.OTHER
    if applied_along := _axis_as_applied(routine):
        return applied_along
    passed = _given_as(routine, rows) if hops else ()
    given = {_axis_as_given(caller, value, hops - 1, caller.source is routine.source) for caller, value in passed}
    if given and given <= NOT_TIME:
        return Axis.UNLIKELY_TIME
    if _is_a_whole_panel(routine, rows):
        return Axis.TIME
    is_across = _is_said_to_be_across_names(routine, rows)
    if _are_stepped_along(routine, rows) or (Axis.TIME in given and Axis.UNLIKELY_TIME not in given):
        return Axis.UNKNOWN if is_across else Axis.TIME
    if is_across or _OF_ONE_DATE.search(routine.text(rows)):
        return Axis.UNLIKELY_TIME
    if routine.name and _ALONG.search(ast.get_docstring(routine.node) or ""):
        return Axis.TIME
    if _has_panels(routine.file[0]):
        return Axis.UNKNOWN
    if _OF_BARS.search(routine.history(rows)) or _come_from_a_stepping_helper(routine, rows):
        return Axis.TIME
    if routine.says(*_OF_TABLES) or Axis.LIKELY_TIME in given:
        return Axis.LIKELY_TIME
    return Axis.AMONG_SERIES if works_on_series(routine) else Axis.UNKNOWN


def _axis_as_given(caller: Routine, rows: ast.expr, hops: int, is_near: bool) -> Axis:
    """Test rows are a part, but their own figure is from their future. Another file's wording clears nothing."""
    limits = scopes.limits_of(caller, rows)
    is_one_table = isinstance(rows, ast.Subscript) and all(isinstance(each, ast.Dict) for each in limits)
    if limits and not is_one_table and not TEST.search(caller.text(rows)):
        return Axis.UNLIKELY_TIME
    axis = axis_of(caller, rows, hops)
    return axis if is_near or axis is not Axis.UNLIKELY_TIME else Axis.UNKNOWN


def _is_a_whole_panel(routine: Routine, rows: ast.expr) -> bool:
    """A column of a table that was just put in order of date and name, whatever the comments say."""
    table = routine.definition(rows.value) if isinstance(rows, ast.Subscript) else None
    order = re.search(r"sort_values\(([^)]*)", routine.text(table))
    return bool(order and "date" in order[1] and scopes.NAMES.search(order[1]) and "==" not in routine.text(table))


def _is_said_to_be_across_names(routine: Routine, rows: ast.expr) -> bool:
    near = routine.before(rows, NEAR_LINES) + routine.text(routine.statement(rows)) + routine.after(rows, NEAR_LINES)
    said = f"{routine.code} {ast.get_docstring(routine.node) or ''}".lower() if routine.name else near
    return any(each.search(said) for each in _ACROSS)


@once
def _has_panels(top: Routine) -> bool:
    """Then its helpers may be meant for one date at a time."""
    return any(each.search(top.source.lowered) for each in (*_ACROSS, _BY_DATE))


def are_no_market_data(routine: Routine, rows: ast.expr) -> bool:
    named = " ".join((routine.text(rows), *spine_of(routine, rows))).lower()
    steps = (subject_of(part) for part in routine.parts(rows) if isinstance(part, ast.Call) and name_of(part) == "diff")
    if any(_STAMPS.search(routine.text(each)) for each in steps):
        return True  # the gaps between stamps
    return bool(_OF_RESULTS.search(named) or _DRAWN_BY_LOT.search(routine.history(rows)))


def works_on_series(routine: Routine) -> bool:
    return routine.source.mentions(*_OF_SERIES)


def are_items(routine: Routine, rows: ast.expr) -> bool:
    """A row for each name or result: a matrix that is turned round or holds correlations, or gathered records."""
    if _OF_ITEMS.search(routine.history(rows)):
        return True
    tables = (routine.definition(each) for each in routine.parts(rows) if isinstance(each, ast.Name))
    if any(map(_is_a_table_of_figures, tables)):
        return True
    lists = {key_of(each) for each in routine.parts(rows)} - {""}
    loops = (routine.loop_around(each) for each in routine.calls_to("append") if key_of(receiver_of(each)) in lists)
    return any(isinstance(each, ast.For) and _ITEMS.search(routine.text(each.iter)) for each in loops)


def _is_a_table_of_figures(made: ast.expr | None) -> bool:
    """As `DataFrame({"mean": returns.mean(), "risk": returns.std()})` is, with a row for each name."""
    given = made.args[0] if isinstance(made, ast.Call) and name_of(made) == "DataFrame" and made.args else None
    columns = given.values if isinstance(given, ast.Dict) else []
    figures = [each.left if isinstance(each, ast.BinOp) else each for each in columns]
    return bool(figures) and all(isinstance(each, ast.Call) and sums_up(each) for each in figures)


def _are_stepped_along(routine: Routine, rows: ast.expr) -> bool:
    """They were made by a shift, a window or an indicator, or their table goes through one, or holds one name."""
    if scopes.is_by_name(scopes.keys_of(routine, scopes.applying(routine, rows) or rows)):
        return True
    for part in routine.parts(rows):
        if isinstance(part, ast.Call) and (name_of(part) in _STEPS or key_of(receiver_of(part)) in _INDICATORS):
            return True
        if isinstance(part, ast.Constant) and str(part.value).lower() in _stepped_columns(routine.file[0]):
            return True
    own = spine_of(routine, rows)
    return any(own & spine_of(routine, call) for call in routine.calls_to(*_STEPS))


def _come_from_a_stepping_helper(routine: Routine, rows: ast.expr) -> bool:
    helpers = (callee(routine, part) for part in routine.parts(rows) if isinstance(part, ast.Call))
    return any(each and each.says(".rolling(", ".ewm(", ".pct_change(") for each in helpers)


@once
def _stepped_columns(top: Routine) -> set[str]:
    return set(re.findall(r"""\[["'](\w+)["']\] ?= .*\.(?:rolling|ewm|pct_change|shift|diff)\(""", top.source.lowered))


def _given_as(routine: Routine, rows: ast.expr) -> Iterator[tuple[Routine, ast.expr]]:
    """What the callers pass for the parameter that these rows come from."""
    own = spine_of(routine, rows)
    for caller, call in callers_of(routine)[:MAX_CALLERS] if own.intersection(routine.parameters) else ():
        yield from ((caller, value) for name, value in routine.given(call).items() if name in own)


@once
def _axis_as_applied(routine: Routine) -> Axis | None:
    """Where the function itself is handed to `apply` or its like: for each window or date, or for each name."""
    if not routine.name or routine.source.lowered.count(routine.name.lower()) < 2:
        return None
    for other in (each for each in routine.file if each is not routine and each.says(routine.name.lower())):
        for call in other.calls_to("apply", "transform", "rolling_map", "map_groups", "agg"):
            named = (part for each in arguments(call) for part in ast.walk(each))
            if any(key_of(part) in (routine.name, f"self.{routine.name}") for part in named):
                by_name = Axis.TIME if scopes.is_by_name(scopes.keys_of(other, call)) else None
                return Axis.OTHER if scopes.is_inside_a_group(other, call.func) else by_name
    return None
