"""Operations that read later rows outright: two-sided filters and negative shifts."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.alignment import backfills
from holdwater.servers.code.analyser.outline.alignment.slow_rows import is_a_lag
from holdwater.servers.code.analyser.outline.alignment.trails import Trail, is_acted_on
from holdwater.servers.code.analyser.outline.alignment.uses import (
    READERS,
    draws,
    if_used,
    is_an_adjustment,
    waits_for_confirmation,
)
from holdwater.servers.code.analyser.outline.functions.fates import Fate, fate_of
from holdwater.servers.code.analyser.outline.functions.graph import callee
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    literal,
    name_of,
    option,
    receiver_of,
    subject_of,
)
from holdwater.servers.code.analyser.outline.functions.scopes import is_part
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

TWO_SIDED = Concern(
    Hazard.TWO_SIDED,
    say("Each value depends on the rows on both sides of it"),
    say("Is the result used before the later rows have closed?"),
    READERS,
)
LEAD = Concern(
    Hazard.NEGATIVE_SHIFT,
    say("A negative shift reads later rows"),
    say("Is this later value only a label or an outcome, or does it reach a signal, a filter or a model's inputs?"),
    READERS,
)
PRICED = re.compile("close|price|high|low")
_PEAKS = (
    "argrelextrema",
    "argrelmax",
    "argrelmin",
    "find_peaks",
    "find_peaks_cwt",
    "swing_highs_lows",
    "peak_valley_pivots",
)
_FILTERS = ("savgol_filter", "filtfilt", "sosfiltfilt", "gaussian_filter1d", "hpfilter")
_SMOOTHERS = ("convolve", "gradient", "uniform_filter1d", "maximum_filter1d", "minimum_filter1d", "medfilt")
_DECOMPOSITIONS = ("lowess", "detrend", "seasonal_decompose", "STL", "waverec", "ifft", "irfft", "hilbert")
_CENTRED = ("rolling", "rolling_max", "rolling_min", "rolling_mean", "rolling_median", "rolling_std")
_SQL_WINDOW = re.compile(r"(?i)(\w+)\([^()]*\)\s+over\s*\(([^()]*)\)\s+as\s+(\w+)")
_OF_BARS = ("close", "price", "candle", "ohlc", "feature", "indicator", "signal")


def signs(routine: Routine) -> Iterator[Sign]:
    yield from backfills.signs(routine)
    yield from _two_sided(routine)
    yield from _negative_shifts(routine)
    yield from _in_sql(routine)


def _two_sided(routine: Routine) -> Iterator[Sign]:
    centred = routine.calls_to(*_CENTRED) if routine.says("center") else []
    calls = [each for each in centred if literal(option(each, "center")) is True]
    calls += routine.calls_to("smooth") if routine.says("kalman", "kf.smooth") else []
    for call in (*calls, *routine.calls_to(*_PEAKS, *_FILTERS, *_SMOOTHERS, *_DECOMPOSITIONS)):
        name, trail = name_of(call), Trail(routine, call, leaves_the_file=True)
        if (name == "convolve" and "same" not in routine.text(call)) or callee(routine, call):
            continue
        rows = receiver_of(call) if name in _CENTRED else next(iter(call.args), None)
        is_past = trail.is_of_a_window or (rows is not None and name not in _CENTRED and is_part(routine, rows))
        is_doubtful = (
            is_past or trail.is_held_back or trail.is_an_outcome or waits_for_confirmation(routine) or draws(routine)
        )
        is_of_prices = bool(PRICED.search(routine.history(rows)))
        if name in _SMOOTHERS:  # These serve for much else than series in time.
            is_on_bars = trail.is_acted_on and trail.marks_rows and is_of_prices
        elif name in _DECOMPOSITIONS:
            is_on_bars = trail.marks_rows and is_of_prices
        elif name in _PEAKS:  # Peaks that are only listed are most often the levels of a window that is past.
            is_on_bars = trail.marks_rows or trail.replay is not None
        else:
            is_on_bars = trail.is_acted_on and routine.says(*_OF_BARS, "high", "low")
            is_on_bars |= is_of_prices and (trail.marks_rows or name in _CENTRED)
        is_sure = is_on_bars and not is_doubtful and not trail.ends_in_the_last_rows
        # A feature that is handed on leaks, whatever the one script that was followed did with it.
        concern = TWO_SIDED._replace(is_beyond_the_flow=trail.is_acted_on and trail.marks_rows)
        found = list(if_used(routine, call, concern, Weight.SURE if is_sure else Weight.STRONG))
        if is_past or trail.is_held_back or not (found or Fate.DRAWN in fate_of(routine, call)):
            found = [TWO_SIDED.at(routine, call, Weight.FAIR)]
        yield from found


def _negative_shifts(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("shift", "roll") if routine.says("(-", " -", "=-", ",-") else ():
        is_a_roll = name_of(call) == "roll"
        periods = option(call, "periods") or next(iter(call.args[is_a_roll:]), None)
        rows = subject_of(call)
        if not isinstance(periods, ast.UnaryOp) or re.search(
            "date|time|_dt|open", routine.text(rows)
        ):  # The next open is a fill.
            continue
        trail, fate = Trail(routine, call), fate_of(routine, call)
        if trail.is_an_outcome or Fate.OUTCOME in fate:
            continue
        is_earned = any(
            isinstance(each, ast.BinOp) and isinstance(each.op, ast.Mult) for each in routine.ancestors(call)
        )
        name, above = next(iter(trail.names), ""), routine.parent[call]
        is_a_fill = isinstance(above, ast.Assign) and not wording.is_indicator(name)  # entry = close.shift(-1)
        is_named_so = is_acted_on(name) and not is_earned and not is_a_fill
        is_a_factor = name_of(rows or call) == "bfill" and is_an_adjustment(routine, call)
        if trail.is_held_back or is_a_factor or (is_a_fill and "price" in routine.text(rows) and fate.escapes):
            yield LEAD.at(routine, call, Weight.SLIGHT)
        elif is_named_so or _is_tested_on_both_sides(routine, call):
            is_lagged = routine.number(periods) == -1 and any(is_a_lag(node) for _, node in trail.steps[:12])
            # A decision may only be moved to the row on which it is booked.
            is_a_move = re.search("signal|pos|weight|side|entry|exit", routine.text(rows)) and not isinstance(
                above, ast.Compare
            )
            yield LEAD.at(
                routine, call, Weight.STRONG if is_lagged or is_a_move or trail.is_of_a_window else Weight.SURE
            )
        elif fate.escapes:
            yield LEAD.at(routine, call, Weight.STRONG if trail.is_acted_on else Weight.SLIGHT)


def _is_tested_on_both_sides(routine: Routine, lead: ast.Call) -> bool:
    """A fractal or a gap: earlier and later prices are in one test."""
    rows = routine.text(receiver_of(lead))
    lags = (each for each in ast.walk(routine.statement(lead)) if isinstance(each, ast.Call) and is_a_lag(each))
    is_tested = isinstance(routine.parent[lead], ast.Compare) and PRICED.search(rows)
    return bool(is_tested) and any(PRICED.search(routine.text(each)) for each in lags)


def _in_sql(routine: Routine) -> Iterator[Sign]:
    for text in routine.nodes(ast.Constant) if routine.says("following", "lead(") else ():
        for found in _SQL_WINDOW.finditer(text.value) if isinstance(text.value, str) else ():
            function, frame, name = found.groups()
            is_centred = re.search(r"(?is)[1-9}]\s+preceding\s+and\s+\S+\s+following", frame)
            if (is_centred or function.lower() == "lead") and not wording.is_outcome(name):
                weight = Weight.STRONG if is_centred or is_acted_on(name) else Weight.SLIGHT
                yield (TWO_SIDED if is_centred else LEAD).at(routine, text, weight)
