"""Bars that are looked up, or joined, by their time stamps."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.clock import TIMES, clock_of
from holdwater.servers.code.analyser.outline.routines import (
    Routine,
    arguments,
    key_of,
    literal,
    name_of,
    option,
    receiver_of,
)
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

_STAMPING = say("where the bars are loaded or built, and the vendor's docs")
LOOKUP = Concern(
    Hazard.SLOW_BAR,
    say("This takes the last bar that is stamped at or before a moment"),
    say("Is a bar stamped at its start? If so, its close was still to come at that moment."),
    _STAMPING,
)
CARRIED = Concern(
    Hazard.SLOW_BAR,
    say("Slower bars are carried onto faster ones from their stamp, with no lag, so each is seen before it has closed"),
    say("Is each of the slower rows stamped at or after the time when it was complete?"),
    _STAMPING,
)
RESAMPLED = Concern(
    Hazard.SLOW_BAR,
    say("Resampling stamps each bar with its start"),
    say("Is each of these bars used only after it has closed?"),
    say("where they meet faster bars or a clock"),
)
NEAREST = Concern(
    Hazard.FORWARD_JOIN,
    say("This takes the nearest or the next row to a date, which can be a later one"),
    say("Is the row used to decide, or only as a fill or an outcome?"),
    say("the code that reads the result"),
)

_PRICES = ("close", "price", "ohlc", "candle", "kline", "bars")
_INTRADAY = ("intraday", "minute", "hourly", "normalize()", ".dt.date", "index.date")
_SLOWER = re.compile(
    r"htf|higher|daily|weekly|monthly|hourly|informative|(?<![a-z0-9])([14]h|h[14]|1[dw]|d1)(?![a-z0-9])"
)
_LAGGED = re.compile(
    r"shift\((?! ?-)|timedelta|offset|close_?time|label ?= ?.right|avail\w*_|(?<![a-z])lag|allow_exact"
)
_RIGHT_LABELLED = re.compile(r"\d*(B?[MQYA]E?|W)(-\w+)?")


def signs(routine: Routine) -> Iterator[Sign]:
    yield from _nearest(routine)
    yield from _joins(routine)
    for call in routine.calls_to("to_timestamp") if routine.says("last(", "sum(", "prod(", "close") else ():
        if not arguments(call) and routine.says("to_period(") and not _LAGGED.search(routine.after(call, 6)):
            yield RESAMPLED.at(routine, call, Weight.FAIR)
    if routine.source.mentions(*_PRICES, "timeframe"):
        yield from _lookups(routine)


def _nearest(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("get_indexer", "get_loc", "merge_asof", "reindex", "join_asof"):
        how = literal(option(call, "method", "direction", "strategy"))
        if how in ("nearest", "bfill", "backfill", "forward"):
            is_drawn = routine.source.mentions("bokeh", "plotly", "matplotlib") and not routine.says("signal", "price")
            is_drawn |= routine.says("fig.", "plt.", "ax.")
            yield NEAREST.at(routine, call, Weight.SURE if how == "nearest" and not is_drawn else Weight.FAIR)
    for call in routine.calls_to("argmin", "idxmin", "min") if routine.says("abs") else ():
        written = routine.text(call)
        is_pick = name_of(call) != "min" or option(call, "key") is not None
        if (
            is_pick
            and "abs" in written
            and re.search(r"date|time(?!step|frame)|\.index -", written)
            and "expir" not in written
        ):
            yield NEAREST.at(routine, call, Weight.STRONG)


def _stamps_at_start(routine: Routine, resample: ast.Call) -> bool:
    rule = literal(resample.args[0] if resample.args else option(resample, "rule"))
    label = option(resample, "label")
    return literal(label) == "left" if label else not (isinstance(rule, str) and _RIGHT_LABELLED.fullmatch(rule))


def _joins(routine: Routine) -> Iterator[Sign]:
    if not routine.says("resample(", "reindex(", "asof(", "merge(", "join(", ".map(", "align("):
        return
    made_slower = [call for call in routine.calls_to("resample", "groupby") if _is_stamped_early(routine, call)]
    blamed = set()
    for call, slower in _carried(routine):
        history = routine.history(slower)
        if _LAGGED.search(history) or re.search(r"\.index *\+?=.*(delta|offset)", routine.code):
            continue
        if made := next((each for each in made_slower if each in routine.parts(slower)), None):
            blamed.add(made)
            yield from _made_and_carried(routine, made, call)
        elif "resample" not in history and name_of(call) in ("reindex", "merge_asof", "join_asof"):
            if weight := _carried_weight(routine, call, history):
                yield CARRIED.at(routine, call, weight)
        elif routine.says(*_INTRADAY) and re.search("daily|eod", history) and "resample" not in history:
            yield CARRIED.at(routine, call, Weight.STRONG if routine.says("close") else Weight.FAIR)
    for call in made_slower:
        is_open = name_of(call) == "resample" and call not in blamed and not _LAGGED.search(routine.after(call, 15))
        if (
            is_open
            and routine.says("close", "ohlc")
            and not re.search("equity|nav|pnl|return", routine.text(call.func))
        ):
            yield RESAMPLED.at(routine, call, Weight.STRONG if routine.says("merge", "join", "<=") else Weight.FAIR)


def _is_stamped_early(routine: Routine, call: ast.Call) -> bool:
    """It makes slower bars, under a stamp that comes before their end."""
    if name_of(call) == "resample":
        is_own = key_of(receiver_of(call)) in ("", "self") and not isinstance(
            receiver_of(call), ast.Call | ast.Subscript
        )
        return (
            not is_own
            and _stamps_at_start(routine, call)
            and not re.search(r"\.(first|ffill|interpolate|asfreq)\(", routine.text(routine.statement(call)))
        )
    keys = " ".join(routine.history(each) for each in call.args)
    keys += " ".join(
        routine.text(value)
        for name, each in routine.settings.items()
        for _, value in each
        if f"{name.rpartition('.')[2]}" in keys and "." in name
    )
    statement = routine.text(routine.statement(call))
    is_summed_up = re.search(r"\.(max|min|last|sum|mean|agg)\(", statement) and re.search(
        "close|high|low|volume", statement
    )
    is_early_part = re.search("between_time|hour|minute|session|\\.time", routine.history(receiver_of(call)))
    return bool(
        isinstance(routine.statement(call), ast.Assign)
        and is_summed_up
        and not is_early_part
        and re.search(r"\.dt\.date|index\.date|normalize\(|floor\(|to_period\(", keys)
    )


def _carried(routine: Routine) -> Iterator[tuple[ast.Call, ast.expr]]:
    """Each call that puts one table's rows onto another's, with the table that is put."""
    for call in routine.calls_to("reindex", "align", "merge_asof", "join_asof", "merge", "join", "map"):
        if name_of(call) in ("reindex", "align"):
            is_filled = re.search("ffill|pad", routine.text(routine.statement(call)) + routine.after(call, 1))
            slower = receiver_of(call) if is_filled else None
        else:
            slower = call.args[-1] if call.args else option(call, "right")
        if (
            slower is not None
            and not isinstance(receiver_of(call), ast.Constant)
            and "path" not in routine.text(call.func)
        ):
            yield call, slower


def _made_and_carried(routine: Routine, made: ast.Call, carry: ast.Call) -> Iterator[Sign]:
    rule = literal(next(iter(made.args), None))
    may_be_the_same = name_of(made) == "resample" and rule in ("D", "1D", "B", "1min", "1T")  # as the rows already are
    is_beside_its_like = name_of(carry) in ("merge", "join") and "resample" in routine.history(
        receiver_of(carry) if key_of(receiver_of(carry)) != "pd" else carry.args[0]
    )
    is_lagged_after = re.search(
        r"shift\((?! ?-)|delta",
        routine.text(routine.statement(carry)) + routine.after(made, carry.lineno - made.lineno + 4),
    )
    is_sure = not (may_be_the_same or is_beside_its_like or is_lagged_after)
    yield CARRIED.at(routine, made, Weight.SURE if is_sure else Weight.STRONG, carry)
    yield CARRIED.at(routine, carry, Weight.FAIR)


def _carried_weight(routine: Routine, carry: ast.Call, history: str) -> Weight | None:
    """The slower rows come from elsewhere."""
    is_of_bars = routine.says(*_PRICES)
    is_named_so = re.search(r"htf|higher|informative|(?<![a-z0-9])([14]h|h[14])(?![a-z0-9])", history)
    loaded = re.search(r"(load|fetch|get)\w*\([^;]*(timeframe|\btf\b|interval)", history)
    onto = carry.args[0] if carry.args else carry
    is_given = not any(isinstance(part, ast.Call) for part in routine.parts(onto))
    if is_named_so or (loaded and is_given):
        return Weight.STRONG if _LAGGED.search(routine.code) else Weight.SURE
    if routine.says("timeframe", "htf") or (_SLOWER.search(history) and is_of_bars and routine.says(*_INTRADAY)):
        return Weight.STRONG
    if _SLOWER.search(history):
        return Weight.FAIR
    return (
        Weight.SLIGHT if name_of(carry) != "reindex" or (is_of_bars and routine.source.mentions(*_INTRADAY)) else None
    )


def _with_its_uses(routine: Routine, call: ast.Call) -> str:
    statement = routine.statement(call)
    uses = routine.uses(statement.targets[0], statement.value) if isinstance(statement, ast.Assign) else []
    around = (routine.parent[each] for each in uses)
    return " ".join(
        [
            routine.text(statement),
            *("[:" if isinstance(each, ast.Slice) and not each.lower else routine.text(each) for each in around),
        ]
    )


def _lookups(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("searchsorted", "bisect_right", "bisect", "asof", "get_indexer"):
        written, name = routine.text(call), name_of(call)
        is_range = re.search(r"\(\s*(\w+, *)?(end|last|self)", written)  # the end of a range, and no moment
        if (
            (name == "asof" or re.search("right|bisect\\(|ffill|pad", written))
            and (TIMES.search(written) or routine.source.mentions("timeframe"))
            and (
                name in ("asof", "get_indexer")
                or re.search(r"- ?1\b|\[ ?:|^(end|stop|hi)", _with_its_uses(routine, call))
            )
            and not is_range
        ):
            yield LOOKUP.at(routine, call, Weight.FAIR if routine.says(*_PRICES) else Weight.SLIGHT)
    if not routine.says("<=", "loc[:") or not routine.says(*_PRICES, "tail(", "iloc[-1]"):
        return
    clock = clock_of(routine)
    for node in routine.parent if clock.own or clock.loops or routine.says("current_", "now") else ():
        bound: ast.expr | None = None
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.LtE) and TIMES.search(routine.text(node.left)):
            is_filter = isinstance(routine.statement(node), ast.Assign | ast.Return)
            bound = node.comparators[0] if is_filter and not isinstance(routine.parent[node], ast.BinOp) else None
        elif isinstance(node, ast.Slice) and node.lower is None and ".loc[" in routine.text(routine.parent[node]):
            bound = None if isinstance(routine.parent[routine.parent[node]], ast.Return) else node.upper
        if bound is not None and (clock.bears_on(bound) or re.match("current_|now", routine.text(bound))):
            is_end = routine.text(bound).startswith("end")
            yield LOOKUP.at(routine, bound, Weight.SLIGHT if is_end else Weight.FAIR)
