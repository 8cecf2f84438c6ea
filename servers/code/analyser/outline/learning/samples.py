"""A figure from all the rows, put back on each of them."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.domain.wording import is_chart
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions import scopes
from holdwater.servers.code.analyser.outline.functions.fates import Fate, fate_of, meetings
from holdwater.servers.code.analyser.outline.functions.graph import callee
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    key_of,
    literal,
    name_of,
    option,
    receiver_of,
    subject_of,
)
from holdwater.servers.code.analyser.outline.functions.scopes import BARS
from holdwater.servers.code.analyser.outline.functions.shapes import spine_of
from holdwater.servers.code.analyser.outline.learning.axes import NOT_TIME, Axis, axis_of
from holdwater.servers.code.analyser.outline.learning.parts import split_after
from holdwater.servers.code.analyser.outline.learning.reuse import fate_of_all, put_back, use_of, weight_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

STATISTIC = Concern(
    Hazard.STATISTIC,
    say("A figure from all the rows is applied to each of them, so early rows see later ones"),
    say("Do these rows run along time, and is the result used on any but the last of them?"),
    say("what the callers pass, and what they do with the result"),
)
BEFORE_THE_SPLIT = STATISTIC._replace(
    claim=say("This figure is taken before the rows are split, so it has seen the test rows")
)
WITH_ITS_FUTURE = STATISTIC._replace(
    claim=say("A window is scaled by a figure that takes in the span to be forecast"),
    establish=say("Does this window hold the rows that the model is to predict?"),
    look_at=say("how the window's length is made up"),
)
KEPT = Concern(
    Hazard.STATISTIC,
    say("A figure from all the rows is kept, and other code scales or tests single bars by it"),
    say("Are these rows all earlier than those that are traded or scored?"),
    say("what the callers pass"),
)

_SPREADS = word_set("std nanstd stdev pstdev var")
_QUANTILES = word_set("quantile percentile nanquantile nanpercentile median nanmedian")
_EXTREMES = word_set("min max nanmin nanmax")
FIGURES = _SPREADS | _QUANTILES | _EXTREMES | {"mean", "nanmean"}
_RANKINGS_AT_TIMES = word_set("cut percentileofscore")
RANKINGS = word_set("rank qcut zscore rankdata winsorize minmax_scale robust_scale") | _RANKINGS_AT_TIMES
_OF_A_RANK = word_set("axis method numeric_only na_option ascending pct descending")
_SETTING_UP = ("__init__", "__post_init__", "init", "reset")
_SIZED = re.compile(r"\w*(signal|position|weight|forecast)s?")
_OF_DATES = re.compile(r"date|time|(?<![a-z])(ts|dt)(?![a-z])|\.index|日期|时间|日付")
_AHEAD = re.compile(r"pred|horizon|forecast|future")
_BEHIND = re.compile(r"look_?back|seq_?len|context|history|input|past")
_OF_A_LIST = re.compile(r"= (?:max|min)\(\w+\)|sum\(\w+\) / len\(")
_HINTS = (
    *("mean(", "std(", ".var(", "pd.cut(", "ofscore(", "stdev(", ".min(", ".max(", "nanm", "median(", "tile("),
    *("rank(", "rankdata(", "qcut(", "zscore(", "winsorize(", "_scale("),
)


def signs(routine: Routine) -> Iterator[Sign]:
    if routine.is_training or routine.name == "forward":
        return
    if routine.says(*_HINTS) or _OF_A_LIST.search(routine.code):
        for name, call in routine.calls:
            rows = _rows_of(routine, name, call)
            if rows is None or scopes.is_inside_a_group(routine, call):
                continue
            limits = scopes.limits_of(routine, rows)
            if sign := _of_a_part(routine, call, rows, limits) if limits else _of_all(routine, call, rows):
                yield sign


def _rows_of(routine: Routine, name: str, call: ast.Call) -> ast.expr | None:
    """What a library's call takes a figure or ranks of, along its rows."""
    if receiver_of(call) is None and name in ("sum", "min", "max"):
        above = routine.parent[call]
        is_a_figure = name != "sum" or (isinstance(above, ast.BinOp) and name_of(above.right) == "len")
        rows = call.args[0] if is_a_figure and len(call.args) == 1 and not call.keywords else None
        return rows if rows and routine.says("for ") and BARS.search(routine.history(rows)) else None
    if name in _RANKINGS_AT_TIMES:
        return next(iter(call.args), None) if _ranks_every_row(routine, call) else None
    if (name not in FIGURES and name not in RANKINGS) or option(call, "length", "window", "period", "lookback"):
        return None
    if name == "var" and routine.says("cov("):
        return None  # a regression's slope
    if name == "rank" and not {each.arg for each in call.keywords} <= _OF_A_RANK:
        return None
    if key_of(receiver_of(call)) in ("", "self") and callee(routine, call):
        return None
    position = 2 if "tile" in name else 1
    position -= not call.args or subject_of(call) is not call.args[0]
    axis = option(call, "axis", "dim") or (next(iter(call.args[position:]), None) if name in FIGURES else None)
    rows = subject_of(call) if axis is None or literal(axis) in (0, "index") else None
    is_a_span = name in _EXTREMES and _OF_DATES.search(routine.text(rows))
    is_a_date = re.search(r"""(date|time|stamp)s?["'\]]*$""", routine.text(rows))
    return None if is_a_span or is_a_date else rows


def _ranks_every_row(routine: Routine, call: ast.Call) -> bool:
    """`cut` takes its edges from the rows if it is only told how many. `percentileofscore` ranks one value."""
    if name_of(call) == "cut":
        return routine.number(option(call, "bins") or next(iter(call.args[1:]), None)) is not None
    return scopes.applying(routine, call) is not None


def _applied(routine: Routine, figure: ast.Call, rows: ast.expr) -> list[ast.AST]:
    return [figure] if name_of(figure) in RANKINGS else put_back(routine, figure, rows)


def _of_all(routine: Routine, figure: ast.Call, rows: ast.expr) -> Sign | None:
    applied = _applied(routine, figure, rows)
    fate = fate_of_all(routine, figure, applied)
    if _fills_a_column(routine, figure, rows):
        fate |= Fate.COLUMN | Fate.STORED
    if not fate:
        return _kept(routine, figure, rows) or _used_on_others(routine, figure, rows)
    is_split = fate.escapes and Fate.GROUPED not in fate and (split := split_after(routine, figure, rows))
    if is_split and axis_of(routine, rows) not in NOT_TIME:
        return BEFORE_THE_SPLIT.at(routine, figure, Weight.SURE, split)
    if name_of(figure) in RANKINGS and Fate.TIMED in fate:
        fate |= Fate.STORED  # Ranks that are compared from bar to bar stand for what was known at each.
    if applied and _is_a_tail(routine, figure, applied):
        return None
    weight = weight_of(routine, figure, rows, fate)
    most = weight and _most_weight(routine, figure, rows, applied, fate)
    return STATISTIC.at(routine, figure, min(weight, most)) if weight and most else None


def _most_weight(
    routine: Routine, figure: ast.Call, rows: ast.expr, applied: list[ast.AST], fate: Fate
) -> Weight | None:
    """Some figures have many innocent uses, and need more to be shown."""
    name, is_in_time = name_of(figure), axis_of(routine, rows) is Axis.TIME
    if name in ("rank", "rankdata") and not is_in_time and not fate & (Fate.TIMED | Fate.MODELLED):
        return Weight.STRONG if name == "rank" else None  # Most ranks are of names, or for a test.
    if _is_telling(routine, figure, applied) or (Fate.MODELLED in fate and is_in_time):
        return Weight.SURE
    sets_a_column = any(_sets_a_column(routine, each) for each in applied) or _fills_a_column(routine, figure, rows)
    if not is_in_time:
        return Weight.FAIR if sets_a_column and name not in _EXTREMES else None
    if name in _EXTREMES and any(name_of(each) == "fillna" for each in applied):
        return None  # a stand-in that sorts or draws last
    if sets_a_column or (name not in _EXTREMES and Fate.TRADED in fate):
        return Weight.SURE
    return Weight.STRONG if Fate.DECIDED in fate else Weight.FAIR if fate.lasts else None


def _sets_a_column(routine: Routine, node: ast.AST) -> bool:
    statement = routine.statement(node)
    return isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Subscript)


def _fills_a_column(routine: Routine, figure: ast.Call, rows: ast.expr) -> bool:
    """As in `table["usual"] = table["volume"].mean()`."""
    statement = routine.statement(figure)
    if not isinstance(statement, ast.Assign) or statement.value is not figure or not isinstance(rows, ast.Subscript):
        return False
    return receiver_of(figure) is rows and key_of(statement.targets[0]).rpartition(".")[0] == (
        key_of(rows.value) or None
    )


def _is_a_tail(routine: Routine, figure: ast.Call, applied: list[ast.AST]) -> bool:
    """The rows beyond a bound are picked out of the very series that gave it, as for an expected shortfall."""
    picks = (routine.parent[each] for each in applied)
    rows = routine.text(subject_of(figure)).removesuffix(".dropna()")
    return all(isinstance(each, ast.Subscript) and routine.text(each.value) == rows for each in picks)


def _is_telling(routine: Routine, figure: ast.Call, applied: list[ast.AST]) -> bool:
    """A mean alone is often a step towards a covariance, and an extreme is often the level of a past window."""
    name = name_of(figure)
    if name in _EXTREMES:
        quotients = (each for each in routine.nodes(ast.BinOp) if isinstance(each.op, ast.Div))
        is_a_range = routine.says("min(") and routine.says("max(")
        return is_a_range and any(figure in routine.parts(each.right) for each in quotients)
    return "mean" not in name or not all(map(_is_a_difference, applied))


def _is_a_difference(meeting: ast.AST) -> bool:
    return name_of(meeting) == "sub" or (isinstance(meeting, ast.BinOp) and not isinstance(meeting.op, ast.Div))


def _of_a_part(routine: Routine, figure: ast.Call, rows: ast.expr, limits: list[ast.AST]) -> Sign | None:
    cut = next((each for each in limits if not key_of(each)), None)
    if cut is None and not any("train" in key_of(each).lower() for each in limits):
        # Only a name says that this is a window, and `history` may be all of it.
        sign = _of_all(routine, figure, rows)
        if sign is None or sign.weight < Weight.SURE:
            return None
        is_all = all("hist" in key_of(each).lower() for each in limits) and axis_of(routine, rows) is Axis.TIME
        return sign if is_all and _sets_a_column(routine, figure) else sign._replace(weight=Weight.FAIR)
    if cut is not None and _spans_a_forecast(routine, cut):
        is_used = use_of(fate_of_all(routine, figure, _applied(routine, figure, rows)))
        return WITH_ITS_FUTURE.at(routine, figure, Weight.SURE) if is_used else None
    return None


def _spans_a_forecast(routine: Routine, cut: ast.AST) -> bool:
    """The window's length is a look-back and a horizon, added up."""
    if not isinstance(cut, ast.Subscript) or not isinstance(cut.slice, ast.Slice) or cut.slice.upper is None:
        return False
    ends = routine.parts(cut.slice.upper)
    homes = (each for each in routine.file if each.owner is routine.owner and each.name == "__init__")
    held = [home.text(made) for home in homes for part in ends for _, made in home.settings.get(key_of(part), ())]
    lengths = (*held, *map(routine.text, routine.lineage(cut.slice.upper)))
    is_both = any("+" in each and _AHEAD.search(each) and _BEHIND.search(each) for each in lengths)
    return is_both and not _BEHIND.search(routine.text(cut.slice.lower))


def _kept(routine: Routine, figure: ast.Call, rows: ast.expr) -> Sign | None:
    """An object keeps the figure, and its other methods use it."""
    statement = routine.statement(figure)
    kept_as = key_of(statement.targets[0]) if isinstance(statement, ast.Assign) else ""
    if not re.fullmatch(r"self\.\w+", kept_as) or (axis := axis_of(routine, rows)) in NOT_TIME:
        return None
    methods = [each for each in routine.file if each.owner is routine.owner and each is not routine]
    uses = [(each, use) for each in methods if each.says(kept_as.lower()) for use in each.loads.get(kept_as, ())]
    held = {each.lower() for each in spine_of(routine, rows) if each.startswith("self.")}
    if not uses or any(each.says(f"{name}.append(") for each in (routine, *methods) for name in held):
        return None  # What is gathered bar by bar holds only the past.
    is_at_the_start = any(each.name in _SETTING_UP for each in (routine, *(each for each, _ in routine.callers)))
    is_applied = any(isinstance(each.parent[use], ast.BinOp | ast.Compare) for each, use in uses)
    steps = any(each.name in ("step", "next", "on_bar") for each in methods) or any(
        re.search(r"iloc\[(self\.|i\b|idx)|\[self\.\w+\]|yield ", each.code) for each, _ in uses
    )
    if is_at_the_start and steps and (is_applied or axis is Axis.TIME):
        return KEPT.at(routine, figure, Weight.SURE)
    if is_applied and is_at_the_start:
        return KEPT.at(routine, figure, Weight.STRONG)
    return KEPT.at(routine, figure, Weight.FAIR) if axis is Axis.TIME and name_of(figure) in _QUANTILES else None


def _used_on_others(routine: Routine, figure: ast.Call, rows: ast.expr) -> Sign | None:
    """The figure does not meet its own rows here. It sizes a signal, or goes with its table to another function."""
    name = name_of(figure)
    if name in _SPREADS and routine.says("sig", "pos", "weight", "forecast"):
        sized = meetings(routine, figure, lambda other: bool(_SIZED.fullmatch(key_of(other))))
        is_used = any(isinstance(each, ast.BinOp) and fate_of(routine, each).escapes for each in sized)
        if is_used and axis_of(routine, rows) not in NOT_TIME:
            return STATISTIC.at(routine, figure, Weight.STRONG)
    if name not in _QUANTILES or (axis := axis_of(routine, rows)) in NOT_TIME:
        return None
    own = spine_of(routine, rows)
    for _, call in routine.calls:
        given = arguments(call) if key_of(receiver_of(call)) in ("", "self") else []
        others = [each for each in given if figure not in routine.parts(each)]
        is_with_its_table = len(others) < len(given) and any(own & spine_of(routine, each) for each in others)
        if is_with_its_table and not (hasattr(builtins, name_of(call)) or is_chart(name_of(call))):
            return STATISTIC.at(routine, figure, Weight.STRONG if axis is Axis.TIME else Weight.FAIR)
    is_a_bound = re.match(r"[^=]*(thresh|thr\b|cut|bound|edges|bins)", routine.text(routine.statement(figure)))
    return STATISTIC.at(routine, figure, Weight.FAIR) if is_a_bound and "tile" in name else None
