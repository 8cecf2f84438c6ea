"""A figure from all the rows, put back on each of them."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Weight
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.alignment.uses import serves_only_the_newest_row
from holdwater.servers.code.analyser.outline.functions import scopes
from holdwater.servers.code.analyser.outline.functions.carriers import carriers
from holdwater.servers.code.analyser.outline.functions.fates import Fate
from holdwater.servers.code.analyser.outline.functions.graph import callee
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    key_of,
    literal,
    name_of,
    option,
    receiver_of,
    subject_of,
)
from holdwater.servers.code.analyser.outline.functions.scopes import BARS
from holdwater.servers.code.analyser.outline.learning import handoffs
from holdwater.servers.code.analyser.outline.learning.axes import NOT_TIME, Axis, axis_of, is_a_fixture
from holdwater.servers.code.analyser.outline.learning.figures import EXTREMES, FIGURES, QUANTILES, STATISTIC
from holdwater.servers.code.analyser.outline.learning.parts import TRAIN, VALIDATION, is_held_out, names_in, split_after
from holdwater.servers.code.analyser.outline.learning.reuse import fate_of_all, put_back, use_of, weight_of
from holdwater.servers.code.analyser.outline.learning.windows import limits_of
from holdwater.servers.code.analyser.outline.signs import Sign
from holdwater.shared.i18n import say

BEFORE_THE_SPLIT = STATISTIC._replace(
    claim=say("This figure is taken before the rows are split, so it has seen the test rows")
)
WITH_ITS_FUTURE = STATISTIC._replace(
    claim=say("A window is scaled by a figure that takes in the span to be forecast"),
    establish=say("Does this window hold the rows that the model is to predict?"),
    look_at=say("how the window's length is made up"),
)
OF_FORECASTS = STATISTIC._replace(
    claim=say("The test rows' forecasts are cut at their own quantile, which is known only when the test has ended"),
    establish=say("Do these forecasts come from many dates, and does the cut pick trades?"),
    is_beyond_the_flow=True,
)

_RANKINGS_AT_TIMES = word_set("cut percentileofscore")
RANKINGS = word_set("rank qcut zscore rankdata winsorize minmax_scale robust_scale") | _RANKINGS_AT_TIMES
_OF_A_RANK = word_set("axis method numeric_only na_option ascending pct descending")
_OF_DATES = re.compile(r"date|time|(?<![a-z])(ts|dt)(?![a-z])|\.index|日期|时间|日付")
_EARNED = re.compile(r"(?<![a-z])(rets?|returns?|pnl|profits?|trades?|r)(?![a-z])")
_AHEAD = re.compile(r"pred|horizon|forecast|future")
_BEHIND = re.compile(r"look_?back|seq_?len|context|history|input|past")
_A_SHARE = re.compile(r"len\(\w+\) ?(\*|//)|\* ?len\(")
_OF_A_LIST = re.compile(r"sorted\(\w+[)\[.]|= (?:max|min)\(\w+\)|sum\(\w+\) / len\(")
_HINTS = (
    *("mean(", "std(", ".var(", "pd.cut(", "ofscore(", "stdev(", ".min(", ".max(", "nanm", "median(", "tile("),
    *("rank(", "rankdata(", "qcut(", "zscore(", "winsorize(", "_scale("),
)


def signs(routine: Routine) -> Iterator[Sign]:
    if routine.is_training or routine.name == "forward" or is_a_fixture(routine):
        return
    if routine.says(*_HINTS) or _OF_A_LIST.search(routine.code):
        for name, call in routine.calls:
            rows = _rows_of(routine, name, call)
            if rows is None or scopes.is_inside_a_group(routine, call):
                continue
            limits = limits_of(routine, rows)
            if sign := _of_a_part(routine, call, rows, limits) if limits else _of_all(routine, call, rows):
                yield sign


def _rows_of(routine: Routine, name: str, call: ast.Call) -> ast.expr | None:
    """What a library's call takes a figure or ranks of, along its rows."""
    if receiver_of(call) is None and name in ("sum", "min", "max"):
        above = routine.parent[call]
        is_a_figure = name != "sum" or (isinstance(above, ast.BinOp) and name_of(above.right) == "len")
        rows = call.args[0] if is_a_figure and len(call.args) == 1 and not call.keywords else None
        return rows if rows and routine.says("for ") and BARS.search(routine.history(rows)) else None
    if name == "sorted":
        return _sorted_for_a_quantile(routine, call)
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
    is_a_span = name in EXTREMES and _OF_DATES.search(routine.text(rows))
    is_a_date = re.search(r"""(date|time|stamp)s?["'\]]*$""", routine.text(rows))
    return None if is_a_span or is_a_date else rows


def _sorted_for_a_quantile(routine: Routine, call: ast.Call) -> ast.expr | None:
    """As in `sorted(ranges)[int(0.8 * len(ranges))]`."""
    if len(call.args) != 1 or call.keywords or not BARS.search(routine.history(call)):
        return None
    picks = (each for each in carriers(routine, call) if isinstance(each, ast.Subscript))
    is_picked = any(
        not isinstance(each.slice, ast.Slice) and _A_SHARE.search(routine.history(each.slice)) for each in picks
    )
    rows = call.args[0]
    if isinstance(rows, ast.GeneratorExp) and not rows.generators[0].ifs:
        rows = rows.generators[0].iter
    return rows if is_picked else None


def _ranks_every_row(routine: Routine, call: ast.Call) -> bool:
    """`cut` takes its edges from the rows if it is only told how many. `percentileofscore` ranks one value."""
    if name_of(call) == "cut":
        return routine.number(option(call, "bins") or next(iter(call.args[1:]), None)) is not None
    return scopes.applying(routine, call) is not None


def _applied(routine: Routine, figure: ast.Call, rows: ast.expr) -> list[ast.AST]:
    return [figure] if name_of(figure) in RANKINGS else put_back(routine, figure, rows)


def _of_all(routine: Routine, figure: ast.Call, rows: ast.expr) -> Sign | None:
    if _is_an_earlier_forecast(routine, rows):
        return None
    applied = _applied(routine, figure, rows)
    fate = fate_of_all(routine, figure, applied)
    if _fills_a_column(routine, figure, rows):
        fate |= Fate.COLUMN | Fate.STORED
    if name_of(figure) in QUANTILES and (sign := _of_forecasts(routine, figure, rows, applied, fate)):
        return sign
    if not fate:
        return handoffs.sign_of(routine, figure, rows)
    is_split = fate.escapes and Fate.GROUPED not in fate and (split := split_after(routine, figure, rows))
    if is_split and axis_of(routine, rows) not in NOT_TIME:
        return BEFORE_THE_SPLIT.at(routine, figure, Weight.SURE, split)
    if name_of(figure) in RANKINGS and Fate.TIMED in fate:
        fate |= Fate.STORED  # Ranks that are compared from bar to bar stand for what was known at each.
    if applied and _is_a_tail(routine, figure, applied):
        return None
    weight = weight_of(routine, figure, rows, fate)
    most = weight and _most_weight(routine, figure, rows, applied, fate)
    if weight is most is Weight.SURE and serves_only_the_newest_row(routine):
        most = Weight.FAIR
    return STATISTIC.at(routine, figure, min(weight, most)) if weight and most else None


def _is_an_earlier_forecast(routine: Routine, rows: ast.expr) -> bool:
    """Of training or validation rows, which is where a cut-off should come from."""
    forecast = _forecast_in(routine, rows)
    asked = names_in(forecast.args[0]) if forecast else ""
    return bool(TRAIN.search(asked) or VALIDATION.search(asked))


def _forecast_in(routine: Routine, rows: ast.expr) -> ast.Call | None:
    calls = (each for each in routine.parts(rows) if isinstance(each, ast.Call)) if routine.says("predict") else ()
    return next((each for each in calls if name_of(each).startswith("predict") and each.args), None)


def _of_forecasts(
    routine: Routine, figure: ast.Call, rows: ast.expr, applied: list[ast.AST], fate: Fate
) -> Sign | None:
    """The forecasts of a test period are cut at their own quantile. Those of one date's names may be."""
    forecast = _forecast_in(routine, rows)
    tests = [each for each in applied if isinstance(each, ast.Compare)]
    if not tests or forecast is None:
        return None
    asked, walked = names_in(forecast.args[0]), routine.text(getattr(routine.loop_around(figure), "iter", None))
    is_of_a_test = is_held_out(asked) or (routine.calls_to("fit") and re.search(r"(?<![a-z])te", asked))
    if not is_of_a_test or re.search("date|day|group", walked) or axis_of(routine, rows) is Axis.OTHER:
        return None
    is_traded = Fate.DECIDED in fate or any(_EARNED.search(names_in(each)) for each in carriers(routine, *tests))
    is_sure = is_traded and not routine.source.mentions("cross-section", "cross_section")
    return OF_FORECASTS.at(routine, figure, Weight.SURE if is_sure else Weight.STRONG, tests[0])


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
        return Weight.FAIR if sets_a_column and name not in EXTREMES else None
    if name in EXTREMES and any(name_of(each) == "fillna" for each in applied):
        return None  # a stand-in that sorts or draws last
    if sets_a_column or (name not in EXTREMES and Fate.TRADED in fate):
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
    if name in EXTREMES:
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
