"""How likely it is a leak that a figure or a fit is put back on the rows that it came from.

That turns on two things: what the rows run along, and what is done with the result.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from enum import Enum, auto

from holdwater.servers.code.analyser.domain.hazards import Weight
from holdwater.servers.code.analyser.domain.wording import is_outcome, names_in
from holdwater.servers.code.analyser.outline.functions.callers import callers_of, every_caller
from holdwater.servers.code.analyser.outline.functions.carriers import carriers, targets_of
from holdwater.servers.code.analyser.outline.functions.fates import Fate, full_fate, is_at_the_end, meetings
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    key_of,
    literal,
    name_of,
    start_of,
    subject_of,
)
from holdwater.servers.code.analyser.outline.functions.shapes import series_in, spine_of, sums_up
from holdwater.servers.code.analyser.outline.learning.axes import MAX_CALLERS, NOT_TIME, Axis, axis_of, works_on_series
from holdwater.servers.code.analyser.outline.learning.labels import reads_ahead

FEW_STEPS = 3
_TINY = re.compile(r"(?i)(?<![a-z])(eps|epsilon|tol|tolerance)(?![a-z])")
_OVER_ROWS = re.compile(r"range\((.*len\(|(\w+, )?n\b)|iterrows|itertuples|candles|bars")


class Use(Enum):
    DECIDES = auto()  # as a signal or a model's input, or bar by bar
    LASTS = auto()  # It is stored or handed back, with a value for each row.
    STUDIED = auto()  # It picks rows, or goes to callers that are not seen to keep it.


_WEIGHTS = {
    (Use.DECIDES, Axis.TIME): Weight.SURE,
    (Use.DECIDES, Axis.LIKELY_TIME): Weight.SURE,
    (Use.DECIDES, Axis.AMONG_SERIES): Weight.SURE,
    (Use.DECIDES, Axis.UNKNOWN): Weight.STRONG,
    (Use.DECIDES, Axis.UNLIKELY_TIME): Weight.FAIR,
    (Use.LASTS, Axis.TIME): Weight.SURE,
    (Use.LASTS, Axis.LIKELY_TIME): Weight.SURE,
    (Use.LASTS, Axis.AMONG_SERIES): Weight.STRONG,
    (Use.LASTS, Axis.UNKNOWN): Weight.FAIR,
    (Use.STUDIED, Axis.TIME): Weight.STRONG,
    (Use.STUDIED, Axis.LIKELY_TIME): Weight.FAIR,
}


def put_back(routine: Routine, figure: ast.AST, *rows: ast.expr) -> list[ast.AST]:
    """The operations in which a figure meets the rows that it was taken from."""
    own = frozenset().union(*(spine_of(routine, each) for each in rows))
    own |= {f"pl.col({routine.text(each.slice)})" for each in rows if isinstance(each, ast.Subscript)}
    met = meetings(routine, figure, lambda other: bool(own & series_in(routine, other)))
    met = met or _applied_from_a_store(routine, figure, own)
    return [*met, *(each for each in _applied_through_closures(routine, figure) if own & series_in(routine, each))]


def _applied_from_a_store(routine: Routine, figure: ast.AST, own: frozenset[str]) -> list[ast.AST]:
    """The figure is filed under a key, and read back."""
    if not any(isinstance(each, ast.Subscript) and not key_of(each) for each in targets_of(routine, figure)):
        return []
    held = carriers(routine, figure)
    steps = (each for each in held if isinstance(each, ast.BinOp) and each.right in held and each.left not in held)
    return [each for each in steps if own & series_in(routine, each.left)]


def _applied_through_closures(routine: Routine, figure: ast.AST) -> Iterator[ast.Call]:
    """Each `apply` of an inner function that reads the figure."""
    for call in routine.calls_to("apply", "map"):
        for inner in (each for each in routine.file if each.outer is routine and each.name in map(key_of, call.args)):
            read = (made for name in inner.loads for _, made in routine.settings.get(name, ()))
            if any(figure in routine.parts(each) for each in read):
                yield call


def fate_of_all(routine: Routine, figure: ast.AST, applied: list[ast.AST]) -> Fate:
    fate = Fate.NONE
    for node in applied:
        fate |= full_fate(routine, node) | _fate_in_place(routine, node)
        if _is_for_one_bar(routine, node, figure):
            fate |= Fate.TRADED | Fate.DECIDED | Fate.TIMED
    return _with_other_files(routine, fate) if Fate.UNSEEN in fate and not routine.callers else fate


def _with_other_files(routine: Routine, fate: Fate) -> Fate:
    """Of a result that only other files take."""
    theirs = [full_fate(caller, call) for caller, call in callers_of(routine)[:MAX_CALLERS]]
    are_all_seen = 0 < len(theirs) == len(every_caller(routine))
    if are_all_seen and all(each & (Fate.DRAWN | Fate.NEWEST) and not each.lasts for each in theirs):
        return fate & ~Fate.UNSEEN | Fate.NEWEST
    for each in theirs:
        fate |= each & (Fate.MODELLED | Fate.DECIDED | Fate.TRADED | Fate.TIMED | Fate.COLUMN | Fate.STORED)
    return fate


def _fate_in_place(routine: Routine, node: ast.AST) -> Fate:
    is_in_place = isinstance(node, ast.Call) and isinstance(routine.parent[node], ast.Expr)
    return Fate.STORED if is_in_place and "inplace=true" in routine.text(node) else Fate.NONE


def _is_for_one_bar(routine: Routine, meeting: ast.AST, figure: ast.AST) -> bool:
    """A loop over the rows tests each against the figure, or the function is told which bar is the current one."""
    cursors = {name for name in routine.parameters if routine.says(f".iloc[{name.lower()}]")}
    loop = routine.loop_around(meeting)
    if isinstance(loop, ast.For) and isinstance(meeting, ast.Compare) and walks_the_bars(routine, loop, figure):
        cursors |= {key_of(each) for each in ast.walk(loop.target)} - {""}
    if _is_only_counted(routine.statement(meeting)):
        return False
    may_be_a_window = loop is None or loop is routine.loop_around(figure)
    if not cursors or (may_be_a_window and any(key_of(part) in cursors for part in routine.parts(figure))):
        return False
    return any(key_of(part) in cursors for part in routine.parts(meeting))


def _is_only_counted(test: ast.AST) -> bool:
    steps = test.body if isinstance(test, ast.If) else []
    return bool(steps) and all(isinstance(each, ast.AugAssign) and literal(each.value) == 1 for each in steps)


def walks_the_bars(routine: Routine, loop: ast.For, figure: ast.AST | None = None) -> bool:
    """As against the buckets that a figure makes, or rows that were put in order of size."""
    written = routine.history(loop.iter)
    return bool(_OVER_ROWS.search(written)) and "argsort" not in written and figure not in routine.parts(loop.iter)


def use_of(fate: Fate) -> Use | None:
    """None if it is only drawn, summed up, or read at its last row."""
    if Fate.MODELLED in fate or (Fate.DECIDED in fate and (fate.escapes or Fate.TIMED in fate)):
        return Use.DECIDES
    if Fate.DRAWN in fate and Fate.DECIDED not in fate:
        return None
    if Fate.GROUPED in fate and not fate & (Fate.DECIDED | Fate.RETURNED | Fate.TIMED):
        return None  # buckets for a table of results
    only_picks = Fate.HANDED in fate and not fate & (Fate.STORED | Fate.TRADED | Fate.TIMED)
    if fate.lasts and Fate.GROUPED not in fate and not only_picks:
        return Use.LASTS
    if Fate.NEWEST in fate:
        return None
    return Use.STUDIED if fate.escapes or fate & (Fate.HANDED | Fate.GROUPED | Fate.DECIDED) else None


def weight_of(routine: Routine, figure: ast.AST, rows: ast.expr, fate: Fate) -> Weight | None:
    if (use := use_of(fate)) is None or (use is not Use.DECIDES and _is_only_regressed(routine, figure)):
        return None
    axis = axis_of(routine, rows)
    if Fate.TIMED in fate and axis not in NOT_TIME:
        axis = Axis.TIME
    elif Fate.DECIDED in fate and axis_of(routine, rows, hops=0) is Axis.TIME:
        axis = Axis.TIME  # Whatever part it is given, it trades that part.
    weight = _WEIGHTS.get((use, axis))
    if weight is not Weight.SURE:
        return weight
    is_in_doubt = _makes_a_label(routine, rows, fate) or _is_in_doubt(routine, figure, fate)
    return Weight.SURE if _is_for_trading(routine, figure, rows, fate) and not is_in_doubt else Weight.STRONG


def _is_for_trading(routine: Routine, figure: ast.AST, rows: ast.expr, fate: Fate) -> bool:
    """Reports, checks of data and numerical methods scale rows too. A finding needs one of these signs of purpose."""
    if Fate.DECIDED in fate and fate & (Fate.TIMED | Fate.COLUMN):
        return not routine.says("anomal") or routine.says("signal", "position")
    if Fate.TIMED in fate and name_of(figure) in ("rank", "qcut"):
        return True
    if Fate.MODELLED in fate and routine.source.mentions("train", "predict("):
        return not routine.says("outlier", "anomal")
    if not routine.name:  # A script shows all that it does.
        return bool(fate & (Fate.TRADED | Fate.TIMED))
    if _is_written_back(routine, figure) or (Fate.RETURNED in fate and _is_written_back_by_a_caller(routine)):
        return True
    if not (routine.source.is_about_markets or routine.project.is_about_markets):
        return False
    is_a_feature = Fate.TRADED in fate and Fate.STORED in fate and axis_of(routine, rows) is Axis.TIME
    is_in_time = Fate.TIMED in fate or axis_of(routine, rows) is Axis.TIME
    is_handed_on = Fate.RETURNED in fate and not routine.says("outlier", "anomal")
    return is_a_feature or (is_in_time and is_handed_on) or _is_all_that_it_does(routine, fate)


def _is_written_back(routine: Routine, figure: ast.AST) -> bool:
    """Into a table that outlives the call: one that was given, is the object's, or is handed back."""
    returned = (each.value for each in routine.nodes(ast.Return) if each.value)
    lasting = {key_of(part) for each in returned for part in _handed_back(each)} | set(routine.parameters)
    forecasts = (call for name, call in routine.calls if name.startswith("predict"))
    results = {figure, *(forecasts if name_of(figure) == "fit" else ())}
    for statement in routine.nodes(ast.Assign):
        target = statement.targets[0]
        if not results.isdisjoint((*routine.parts(statement.value), *routine.parts(getattr(target, "slice", target)))):
            holder = key_of(target.value if isinstance(target, ast.Subscript) else target).removesuffix(".loc")
            if holder.startswith("self.") or (isinstance(target, ast.Subscript) and holder in lasting):
                return True
    is_added = any(name_of(each) in ("with_columns", "assign") for each in carriers(routine, figure))
    return (is_added and bool(lasting)) or "inplace=true" in routine.text(routine.statement(figure))


def _is_written_back_by_a_caller(routine: Routine) -> bool:
    """A table's column is passed, and the result becomes a column of that table."""
    for caller, call in callers_of(routine)[:MAX_CALLERS]:
        tables = {key_of(each.value) for each in call.args if isinstance(each, ast.Subscript)} - {""}
        stored = (target for each in carriers(caller, call) for target in targets_of(caller, each))
        if tables and any(isinstance(each, ast.Subscript) and key_of(each.value) in tables for each in stored):
            return works_on_series(caller) and not routine.says("outlier", "anomal")
    return False


def _is_only_regressed(routine: Routine, figure: ast.AST) -> bool:
    """A regression fits as well whatever its inputs are scaled by, and one that forecasts nothing only describes."""
    callers = [caller for caller, _ in routine.callers] if name_of(figure) in ("mean", "std") else []
    return bool(callers) and all(each.says("lstsq(", "ols(", "pinv(") and not each.says("predict") for each in callers)


def _handed_back(value: ast.AST) -> Iterator[ast.AST]:
    """The tables in `return a, b.dropna(), Result(marks=c)`."""
    yield value
    if isinstance(value, ast.Tuple):
        for each in value.elts:
            yield from _handed_back(each)
    elif isinstance(value, ast.Subscript | ast.Attribute):
        yield from _handed_back(value.value)
    elif isinstance(value, ast.Call) and not sums_up(value):
        for each in filter(None, (subject_of(value), *(field.value for field in value.keywords))):
            yield from _handed_back(each)


def _is_all_that_it_does(routine: Routine, fate: Fate) -> bool:
    """A short helper that only scales or clips what it is given, for other files."""
    return Fate.RETURNED in fate and not routine.callers and len(routine.nodes(ast.Assign)) <= FEW_STEPS


def _is_in_doubt(routine: Routine, figure: ast.AST, fate: Fate) -> bool:
    return (
        (Fate.TIMED not in fate and _picks_the_best(routine, figure, fate))
        or _is_in_a_report(routine, fate)
        or _is_learned(routine, figure)
        or _is_read_at_its_end(routine, figure)
        or _is_switched_off(routine, figure)
        or _is_a_tolerance(routine, figure)
    )


def _is_a_tolerance(routine: Routine, figure: ast.AST) -> bool:
    steps = (each for each in carriers(routine, figure) if isinstance(each, ast.BinOp))
    return any(isinstance(each.op, ast.Mult) and _TINY.search(key_of(each.right)) for each in steps)


def _makes_a_label(routine: Routine, rows: ast.expr, fate: Fate) -> bool:
    """Out of outcomes, which read ahead anyway."""
    return Fate.LABELLED in fate and (reads_ahead(routine, rows) or is_outcome(names_in(rows)))


def _is_in_a_report(routine: Routine, fate: Fate) -> bool:
    is_drawn = routine.says("plt.", "ax.") and not routine.says("signal", "position")
    is_measured = routine.says("risk_free", "rf ", "rfr", "drawdown") and not routine.says("rolling(")
    return routine.name != "" and (is_drawn or (is_measured and Fate.DECIDED not in fate))


def _picks_the_best(routine: Routine, figure: ast.AST, fate: Fate) -> bool:
    """As a screen of one day's names does."""
    ordering = re.search(r"nlargest\(|sort_values\((?![^)]*(date|time))[^)]*ascending=(?!true)", routine.after(figure))
    return Fate.SORTED in fate or ordering is not None


def _is_learned(routine: Routine, figure: ast.AST) -> bool:
    """The figure is handed back beside the rows, to be used on others. So these are meant to be training rows."""
    for value in (each.value for each in routine.nodes(ast.Return)):
        fields = value.values if isinstance(value, ast.Dict) else value.elts if isinstance(value, ast.Tuple) else []
        if any(routine.definition(each) is figure or _holds(routine, each, figure) for each in fields):
            return True
    return False


def _holds(routine: Routine, field: ast.expr, figure: ast.AST) -> bool:
    """A field is the figure, or one number that is worked out from it."""
    return figure in routine.parts(field) and not series_in(routine, field)


def _is_read_at_its_end(routine: Routine, figure: ast.AST) -> bool:
    """It is stored in a table or an attribute of which only the newest rows are read, as in live trading."""
    statement = routine.statement(figure)
    target = statement.targets[0] if isinstance(statement, ast.Assign) else None
    holder = key_of(target.value if isinstance(target, ast.Subscript) else target)
    if holder.startswith("self."):
        methods = (each for each in routine.file if each.owner is routine.owner and each.says(holder.lower()))
        uses = [(each, use) for each in methods for use in each.loads.get(holder, ())]
        return bool(uses) and all(_is_cut_to_its_end(*each) for each in uses)
    later = [each for each in routine.loads.get(holder, ()) if start_of(each) > start_of(figure)]
    is_handed_back = any(isinstance(routine.parent[each], ast.Return | ast.Tuple) for each in later)
    return not is_handed_back and any(_is_cut_to_its_end(routine, each) for each in later)


def _is_cut_to_its_end(routine: Routine, use: ast.AST) -> bool:
    return any(
        (isinstance(each, ast.Subscript) and is_at_the_end(each)) or name_of(each) == "tail"
        for each in routine.ancestors(use)
    )


def _is_switched_off(routine: Routine, figure: ast.AST) -> bool:
    """It runs only if a caller turns off a parameter that is on by default, or has left out an earlier fit."""
    if any(re.search(r"not .*(fitted|trained)", routine.text(each)) for each in routine.tests_around(figure)):
        return True
    on = {name for name, default in routine.defaults.items() if literal(default) is True}
    passed = (pair for _, call in (callers_of(routine) if on else ()) for pair in routine.given(call).items())
    on -= {name for name, value in passed if literal(value) is False}
    around = set(routine.ancestors(figure))
    return any(isinstance(each, ast.If) and key_of(each.test) in on and around & {*each.orelse} for each in around)
