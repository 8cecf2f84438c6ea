"""Spotting each kind of crossing by its form alone."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator

from holdwater.servers.code.analyser.outline.functions.fates import meetings
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    key_of,
    literal,
    name_of,
    once,
    option,
    receiver_of,
    subject_of,
)
from holdwater.servers.code.analyser.outline.functions.scopes import is_by_name, keys_of
from holdwater.servers.code.analyser.outline.learning.axes import are_no_market_data
from holdwater.servers.code.analyser.outline.moments.clock import clock_of, wall_clocks
from holdwater.servers.code.analyser.outline.moments.providers import fetches_of
from holdwater.servers.code.analyser.outline.moments.sql import queries_of

Spots = Iterator[ast.AST]
_TIME = re.compile(r"(?<![a-z])(date|dt|ts|time|timestamp|datetime|day|index|as_?of|cutoff|now|today)(?![a-z])")
_CUT_OFFS = ("quantile", "percentile", "nanquantile", "nanpercentile", "qcut", "rank", "median")
_FIGURES = ("mean", "std", "nanmean", "nanstd", "min", "max")
_TRAILING = ("rolling", "ewm", "expanding")
_SCALING = re.compile(r"_?(normali[sz]e|scale|standardi[sz]e|winsori[sz]e|zscore)(_(feature|data|col|input)\w*)?")
_SPLIT_POINT = re.compile(r"(train_end|test_start|val_start|split(_(idx|index|point|date))?)\w*")
_BAR_PRICE = re.compile(r"[\"'._](close|high|low)\b(?!\()|\b(close|high|low)s?(\[|\.i?loc|\.i?at)|price_col")


def calls(names: str) -> Callable[[Routine], list[ast.Call]]:
    listed = names.split()
    return lambda routine: routine.calls_to(*listed)


@once
def _summaries(routine: Routine) -> list[ast.Call]:
    """Figures of rows that are not seen to be a trailing window, one date's names, or results."""
    found = []
    for call in routine.calls_to(*_CUT_OFFS, *_FIGURES, "var", "cov"):
        rows = subject_of(call)
        if rows is None or receiver_of(call) is None or name_of(rows) in _TRAILING:
            continue
        keys = keys_of(routine, rows) if routine.says("group", ".over(") else ""
        is_across = re.search(r"axis ?= ?-?1", routine.text(call)) or (keys and not is_by_name(keys))
        if not is_across and not are_no_market_data(routine, rows):
            found.append(call)
    return found


def cut_offs(routine: Routine) -> Spots:
    return (each for each in _summaries(routine) if name_of(each) in _CUT_OFFS)


def scales(routine: Routine) -> Spots:
    """A mean that is taken off, or a spread that is divided by."""
    for call in (each for each in _summaries(routine) if name_of(each) not in _CUT_OFFS):
        uses = meetings(routine, call, lambda other: literal(other) is None)
        wanted = ast.Div if re.search("std|var|cov|max", name_of(call)) else ast.Sub
        steps = (each for each in uses if isinstance(each, ast.BinOp) and isinstance(each.op, wanted))
        if any(call in routine.parts(each.right) for each in steps):
            yield call


def figures(routine: Routine) -> Spots:
    yield from (each for each in _summaries(routine) if name_of(each) in _FIGURES)
    yield from (each for each in routine.calls_to("transform") if "groupby(" in routine.text(each))
    yield from routine.calls_to("over")


def fits(routine: Routine) -> Spots:
    fitting = ("fit", "fit_transform", "fit_predict", "fit_resample", "train", "polyfit", "linregress", "lstsq")
    for call in routine.calls_to(*fitting):
        if call.args and not re.search("encod|(?<![a-z])le(?![a-z])", routine.text(call.func)):
            yield call
    if routine.says("normali", "scale", "standardi", "winsori", "zscore"):
        yield from (call for name, call in routine.calls if call.args and _SCALING.fullmatch(name))


def stacks(routine: Routine) -> Spots:
    """A list of tables is put end to end and left unsorted, in a file that divides rows for a model."""
    if routine.source.mentions("timeseriessplit", "train_test_split", "x_train", "split_idx"):
        for call in routine.calls_to("concat", "vstack", "concatenate"):
            is_a_list = call.args and key_of(call.args[0]) and option(call, "axis") is None
            if is_a_list and "sort" not in routine.text(routine.statement(call)) + routine.after(call, 8):
                yield call
    yield from routine.calls_to("GroupKFold", "StratifiedGroupKFold", "GroupShuffleSplit")


def splits(routine: Routine) -> Spots:
    yield from routine.calls_to("shuffle", "permutation", "train_test_split", "TimeSeriesSplit", "KFold")
    for name, settings in routine.settings.items() if routine.says("train", "split") else ():
        for _, value in settings:
            is_a_part = "train" in name.lower() and isinstance(value, ast.Subscript) and not key_of(value)
            if is_a_part or (_SPLIT_POINT.fullmatch(name) and literal(value) is None and not key_of(value)):
                yield value


def all_but(routine: Routine) -> Spots:
    if routine.says("columns", "select_dtypes") and routine.source.mentions("feature"):
        lists = routine.nodes(ast.ListComp)
        yield from (each for each in lists if re.search(r"\.columns\s+if .*not ", routine.text(each)))
        yield from routine.calls_to("select_dtypes")


def known_outcomes(routine: Routine) -> Spots:
    tests = routine.calls_to("dropna", "notna", "isfinite", "drop_nulls", "isnan")
    return (each for each in tests if re.search("ret|fwd|forward|label|target|future", routine.text(each)))


def choices(routine: Routine) -> Spots:
    for node in routine.nodes(ast.Assign) if routine.says("best") else ():
        if key_of(node.targets[0]).startswith("best") and re.search(r"max\(|min\(|sort|\[0\]", routine.text(node)):
            yield node


def both_sides(routine: Routine) -> Spots:
    yield from routine.calls_to("bfill", "backfill", "interpolate", "argrelextrema", "find_peaks", "savgol_filter")
    for given in routine.nodes(ast.keyword) if routine.says("center", "bfill", "backward") else ():
        if (given.arg, literal(given.value)) in (("center", True), ("method", "bfill"), ("strategy", "backward")):
            yield given


def later_rows(routine: Routine) -> Spots:
    yield from (each for each in routine.calls_to("shift") if each.args and routine.text(each.args[0]).startswith("-"))
    yield from routine.calls_to("roll")
    for node in routine.nodes(ast.Subscript) if routine.says("+") and routine.says("close", "high", "price") else ():
        last = node.slice.upper if isinstance(node.slice, ast.Slice) else node.slice
        is_later = isinstance(last, ast.BinOp) and isinstance(last.op, ast.Add) and isinstance(node.ctx, ast.Load)
        if is_later and not _ends_on_the_bar(routine, node):
            yield node


def _ends_on_the_bar(routine: Routine, rows: ast.Subscript) -> bool:
    return isinstance(rows.slice, ast.Slice) and bool(re.search(r"\+ ?1$", routine.text(rows.slice.upper)))


def regrained(routine: Routine) -> Spots:
    yield from routine.calls_to("resample", "group_by_dynamic", "to_period", "asfreq")
    yield from (each for each in routine.calls_to("normalize", "floor") if _TIME.search(routine.text(each.func)))
    yield from (each for each in routine.calls_to("to_datetime") if "unit=" in routine.text(each))
    for node in routine.nodes(ast.Attribute) if routine.says(".dt.date", "index.date") else ():
        is_only_parsed = name_of(getattr(node.value, "value", node)) == "to_datetime"
        if node.attr == "date" and getattr(node.value, "attr", "") in ("dt", "index") and not is_only_parsed:
            yield node


def bounds(routine: Routine) -> Spots:
    """Rows that are cut off at a date, and dates that are moved before they serve as one."""
    for test in routine.nodes(ast.Compare) if routine.says("<") and _TIME.search(routine.code) else ():
        is_of_dates = _TIME.search(routine.text(test.left)) and not isinstance(test.left, ast.Call | ast.BinOp)
        is_upper = isinstance(test.ops[-1], ast.Lt | ast.LtE) and literal(test.comparators[-1]) is None
        if is_of_dates and is_upper and "len(" not in routine.text(test) and key_of(test.left) != "index":
            yield test
    for rows in routine.nodes(ast.Slice) if routine.says(".loc[") else ():
        if rows.upper is not None and routine.text(getattr(routine.parent[rows], "value", None)).endswith(".loc"):
            yield rows.upper
    for moved in routine.nodes(ast.BinOp) if routine.says("delta(", "offset(") else ():
        is_a_step = name_of(moved.right).lower().endswith(("delta", "offset"))
        if is_a_step and (isinstance(moved.op, ast.Add) or clock_of(routine).bears_on(moved.left)):
            yield moved


def queries(routine: Routine) -> Spots:
    yield from (_filter_of(routine, each.node) for each in queries_of(routine) if _TIME.search(routine.code))
    for call in routine.calls_to("order_by", "sort", "sorted", "sort_values"):
        how = routine.text(call).removeprefix(routine.text(call.func))
        if re.search(r"(date|time).*(reverse=true|desc|ascending=false)", how):
            yield call


def _filter_of(routine: Routine, query: ast.expr) -> ast.AST:
    """A stand-in for the lines of a long query from its last `WHERE` on."""
    last = query.end_lineno or query.lineno
    lines = range(query.lineno, last + 1)
    first = max((n for n in lines if "where" in routine.source.lines()[n - 1].lower()), default=query.lineno)
    stand_in = ast.Pass(lineno=first, end_lineno=last, col_offset=0, end_col_offset=0)
    routine.parent[stand_in] = query
    return stand_in


def fetches(routine: Routine) -> Spots:
    if routine.says("get", "fetch", "load", "history", "query", ".info"):
        yield from (each.node for each in fetches_of(routine).values() if each.supply)


def newest(routine: Routine) -> Spots:
    yield from routine.calls_to("tail")
    yield from (
        each for each in wall_clocks(routine) if re.search("delta|offset|end", routine.text(routine.statement(each)))
    )
    yield from (each for each in routine.calls_to("max") if not each.args and _TIME.search(routine.text(each)))
    if routine.says(".iloc[-1]"):
        yield from (each for each in routine.nodes(ast.Subscript) if routine.text(each).endswith(".iloc[-1]"))


def bar_prices(routine: Routine) -> Spots:
    """One bar's price, put in a variable or handed back, in a file that simulates trades."""
    if routine.says("close", "high", "price_col") and _simulates(routine):
        statements: list[ast.Assign | ast.Return] = [*routine.nodes(ast.Assign), *routine.nodes(ast.Return)]
        for node in statements:
            written = routine.text(node.value)
            if _BAR_PRICE.search(written) and not re.search(
                r"rolling|ewm|shift|pct_change|[\[{] ?[\"']\w+[\"'] ?[,:]", written
            ):
                yield node


def earnings(routine: Routine) -> Spots:
    for node in routine.nodes(ast.BinOp) if routine.says("ret", "pct_change") and routine.says("*") else ():
        written = routine.text(node) if isinstance(node.op, ast.Mult) else ""
        if re.search("pos|sig(?!n_|n\\b|ma)|weight|expos|lev", written) and re.search("ret|pct_change", written):
            yield node


def windows(routine: Routine) -> Spots:
    """All the rows up to the current bar and with it, as they are shown to a strategy."""
    for node in routine.nodes(ast.Subscript) if routine.says("+ 1]", "+1]") and _simulates(routine) else ():
        if _ends_on_the_bar(routine, node) and getattr(node.slice, "lower", None) is None:
            yield node


def own_bar(routine: Routine) -> Spots:
    """Trailing figures with no lag."""
    trailing = routine.calls_to(*_TRAILING, "rolling_mean", "rolling_std") if _simulates(routine) else ()
    return (each for each in trailing if "shift(" not in routine.text(routine.statement(each)))


def _simulates(routine: Routine) -> bool:
    return routine.source.mentions("backtest", "slippage", "position", "signal")
