"""Bars that are looked up, or joined, by their time stamps."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.moments import Clock
from holdwater.servers.code.analyser.outline.routines import Routine, literal, name_of, option, receiver_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign

_STAMPING = "where the bars are loaded or built, and the vendor's docs"
LOOKUP = Concern(
    Hazard.SLOW_BAR,
    "This takes the last bar that is stamped at or before a moment",
    "Is a bar stamped at its start? If so, its close was still to come at that moment.",
    _STAMPING,
)
CARRIED = Concern(
    Hazard.SLOW_BAR,
    "Slower bars are carried onto faster ones from their stamp, with no lag, so each is seen before it has closed",
    "Is each of the slower rows stamped at or after the time when it was complete?",
    _STAMPING,
)
RESAMPLED = Concern(
    Hazard.SLOW_BAR,
    "Resampling stamps each bar with its start",
    "Is each of these bars used only after it has closed?",
    "where they meet faster bars or a clock",
)
NEAREST = Concern(
    Hazard.FORWARD_JOIN,
    "This takes the nearest or the next row to a date, which can be a later one",
    "Is the row used to decide, or only as a fill or an outcome?",
    "the code that reads the result",
)

_TIMES = re.compile(r"date|time|stamp|(?<![a-z])(ts|dt|idx|index|day|now)s?(?![a-z])")
_PRICES = ("close", "price", "ohlc", "candle", "kline", "bars")
_INTRADAY = ("intraday", "minute", "hourly", "normalize()", ".dt.date", "index.date")
_SLOWER = re.compile(
    r"htf|higher|daily|weekly|monthly|hourly|informative|(?<![a-z0-9])([14]h|h[14]|1[dw]|d1)(?![a-z0-9])"
)
_LAGGED = re.compile(r"shift\((?! ?-)|timedelta|offset|close_?time|label ?= ?.right|avail|(?<![a-z])lag|allow_exact")
_RIGHT_LABELLED = re.compile(r"\d*(B?[MQYA]E?|W)(-\w+)?")


def signs(routine: Routine) -> Iterator[Sign]:
    yield from _nearest(routine)
    yield from _joins(routine)
    if routine.source.mentions(*_PRICES):
        yield from _lookups(routine)


def _nearest(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("get_indexer", "get_loc", "merge_asof", "reindex", "join_asof"):
        how = literal(option(call, "method", "direction", "strategy"))
        if how in ("nearest", "bfill", "backfill", "forward"):
            yield NEAREST.at(routine, call, Weight.SURE if how == "nearest" else Weight.FAIR)
    for call in routine.calls_to("argmin", "idxmin", "min") if routine.says("abs") else ():
        written = routine.text(call)
        is_pick = name_of(call) != "min" or option(call, "key") is not None
        if is_pick and "abs" in written and re.search(r"date|time|\.index -", written) and "expir" not in written:
            yield NEAREST.at(routine, call, Weight.STRONG)


def _stamps_at_start(routine: Routine, resample: ast.Call) -> bool:
    rule = literal(resample.args[0] if resample.args else option(resample, "rule"))
    label = option(resample, "label")
    return literal(label) == "left" if label else not (isinstance(rule, str) and _RIGHT_LABELLED.fullmatch(rule))


def _joins(routine: Routine) -> Iterator[Sign]:
    resamples = [call for call in routine.calls_to("resample") if _stamps_at_start(routine, call)]
    blamed = set()
    for call in routine.calls_to("reindex", "merge_asof", "join_asof"):
        is_reindex = name_of(call) == "reindex"
        slower = receiver_of(call) if is_reindex else call.args[-1] if call.args else option(call, "right")
        if slower is None or (is_reindex and not re.search("ffill|pad", routine.text(routine.statement(call)))):
            continue
        parts = [part for each in routine.lineage(slower) for part in ast.walk(each)]
        history = routine.history(slower)
        if _LAGGED.search(history) or re.search(r"\.index *\+?=.*(delta|offset)", routine.code):
            continue
        if made := next((each for each in resamples if each in parts), None):
            blamed.add(made)
            is_daily = literal(next(iter(made.args), None)) in ("D", "1D", "B")  # The rows may be daily already.
            yield CARRIED.at(routine, made, Weight.STRONG if is_daily else Weight.SURE, call)
        elif "resample" not in history and (not is_reindex or routine.says(*_PRICES) or _SLOWER.search(history)):
            is_slower = bool(_SLOWER.search(history)) and routine.says(*_PRICES)
            is_sure = (
                is_slower
                and re.search("htf|higher|informative|[14]h|h[14]", history)
                and not _LAGGED.search(routine.code)
            )
            yield CARRIED.at(routine, call, Weight.SURE if is_sure else Weight.STRONG if is_slower else Weight.SLIGHT)
    for call in (
        routine.calls_to("merge", "join", "map") if routine.says(*_INTRADAY) and routine.says("daily", "eod") else ()
    ):
        given = " ".join(map(routine.history, call.args))
        if re.search("daily|eod", given) and "path" not in routine.text(call.func) and not _LAGGED.search(given):
            yield CARRIED.at(routine, call, Weight.FAIR)
    for call in resamples:
        if call not in blamed and routine.says("close", "ohlc") and not _LAGGED.search(routine.after(call, 15)):
            yield RESAMPLED.at(routine, call, Weight.STRONG if routine.says("merge", "join", "<=") else Weight.FAIR)


def _lookups(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("searchsorted", "bisect_right", "bisect", "asof", "get_indexer"):
        written, name = routine.text(call), name_of(call)
        is_range = re.search(r"\(\s*(\w+, *)?(end|last|self)", written)  # the end of a range, and no moment
        if (
            (name == "asof" or re.search("right|bisect\\(|ffill|pad", written))
            and _TIMES.search(written)
            and not is_range
        ):
            yield LOOKUP.at(routine, call, Weight.FAIR if routine.says(*_PRICES) else Weight.SLIGHT)
    if not routine.says("<=", "loc[:") or not routine.says(*_PRICES, "tail(", "iloc[-1]"):
        return
    clock = Clock(routine)
    for node in routine.parent if clock.names or clock.loops or routine.says("current_", "now") else ():
        bound: ast.expr | None = None
        if (
            isinstance(node, ast.Compare)
            and isinstance(node.ops[0], ast.LtE)
            and _TIMES.search(routine.text(node.left))
        ):
            is_filter = isinstance(routine.statement(node), ast.Assign | ast.Return)
            bound = node.comparators[0] if is_filter and not isinstance(routine.parent[node], ast.BinOp) else None
        elif isinstance(node, ast.Slice) and node.lower is None and ".loc[" in routine.text(routine.parent[node]):
            bound = None if isinstance(routine.parent[routine.parent[node]], ast.Return) else node.upper
        if bound is not None and (clock.bears_on(bound) or re.match("current_|now", routine.text(bound))):
            is_end = routine.text(bound).startswith("end")
            yield LOOKUP.at(routine, bound, Weight.SLIGHT if is_end else Weight.FAIR)
