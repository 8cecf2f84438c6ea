"""Slow bars that are joined onto faster rows before they have closed."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.alignment.columns import are_known_at_the_start, columns_in
from holdwater.servers.code.analyser.outline.alignment.origins import START
from holdwater.servers.code.analyser.outline.alignment.slow_rows import (
    BY_PERIOD,
    JOINS,
    Known,
    Slow,
    is_moved,
    period_of,
    rows_of,
    slow_bars_made_by,
)
from holdwater.servers.code.analyser.outline.alignment.timeframes import (
    DAY,
    HIGHER,
    HOUR,
    length_named,
    length_of_rule,
    shortest_in,
)
from holdwater.servers.code.analyser.outline.alignment.trails import Trail, is_a_result
from holdwater.servers.code.analyser.outline.functions.fates import Fate, fate_of
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    key_of,
    literal,
    name_of,
    option,
    receiver_of,
)
from holdwater.servers.code.analyser.outline.functions.shapes import spine_of
from holdwater.servers.code.analyser.outline.functions.spreads import names_in
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

STAMPING = say("where the bars are loaded or built, and the vendor's docs")
CARRIED = Concern(
    Hazard.SLOW_BAR,
    say("Slower bars are carried onto faster ones from their stamp, with no lag, so each is seen before it has closed"),
    say("Is each of the slower rows stamped at or after the time when it was complete?"),
    STAMPING,
)
RESAMPLED = Concern(
    Hazard.SLOW_BAR,
    say("Resampling stamps each bar with its start"),
    say("Is each of these bars used only after it has closed?"),
    say("where they meet faster bars or a clock"),
)
PRICES = ("close", "price", "ohlc", "candle", "kline", "bars")
_ON_ANOTHER_CLOCK = re.compile(r"macro|funding|open_interest|fear|sentiment|(?<![a-z])(us|mtf)_")
_FILLS = re.compile(r"ffill|\bpad\b|\bforward(_fill)?\b|interpolate")
_ROUNDED = re.compile(r"(time|stamp|ts|index)\W*(dt\.)?(date\b|normalize\(|floor\(|truncate\()")
_OF_BARS = re.compile(r"(?<![a-z])(close|high|low|rsi|atr|ema|sma|trend|regime)(?![a-z])")
_RESTAMPED = re.compile(
    r"label ?= ?.right|close_?time|(index|time\w*\W+|stamp\W+) ?(\+=|= .*\+) .*(delta|offset|duration)"
)


def signs(routine: Routine) -> Iterator[Sign]:
    blamed = set()
    for carry, source, onto in (*_joins(routine), *_fills(routine)):
        slow = rows_of(routine, source)
        if isinstance(slow, Slow) and (weight := _weight_of_carrying(routine, carry, source, slow, onto)):
            blamed.add(slow.made)
            if slow.made and slow.made in routine.parent:
                yield CARRIED.at(routine, slow.made, weight, carry)
                weight = min(weight, Weight.STRONG)
            yield CARRIED._replace(is_beyond_the_flow=slow.made is None).at(routine, carry, weight)
        elif slow is None and (weight := _weight_of_unknown_rows(routine, carry, source)):
            yield CARRIED.at(routine, carry, weight)
    yield from (each for each in _resampled(routine) if each.site.node not in blamed)


def is_restamped(routine: Routine) -> bool:
    """Somewhere in the file bars are given the stamp of their end, and these may be they."""
    return bool(_RESTAMPED.search(routine.source.lowered))


def weight_beside_faster_rows(routine: Routine, slow: Slow, *, is_faster: bool = False) -> Weight:
    """For slow bars that are used at the times of other rows, which are known to be faster or only may be."""
    minutes, top = slow.minutes or HIGHER, routine.file[0]
    if minutes > DAY and slow.made is None:
        return Weight.FAIR  # Weeks and months mostly bear the stamp of their end.
    if minutes < HOUR and slow.made is None and not is_faster:
        is_slower = shortest_in(routine) < minutes
        return Weight.STRONG if is_slower else Weight.FAIR
    # Days are often resampled from days, to fill the calendar. Rows that are grouped by their date lie within it.
    is_made_slower = slow.made is not None and (minutes != DAY or name_of(slow.made) != "resample")
    is_slower = is_faster or minutes == HIGHER or shortest_in(routine) < minutes or is_made_slower
    if not is_slower and shortest_in(top) >= minutes:
        # A table is named for its hours where those differ from the rest.
        return Weight.FAIR if slow.made else Weight.STRONG if minutes < DAY else Weight.SLIGHT
    is_doubtful = slow.is_doubtful or (slow.made is None and is_restamped(routine))
    is_plain = is_slower or slow.made is not None or minutes < DAY
    return Weight.SURE if is_plain and not is_doubtful else Weight.STRONG


class Carry(NamedTuple):
    """A call that puts one table's rows onto another's."""

    call: ast.Call
    source: ast.expr
    onto: ast.expr | None


def _joins(routine: Routine) -> Iterator[Carry]:
    for call in routine.calls_to("reindex", "reindex_like", "align", "map", *JOINS):
        name, receiver = name_of(call), receiver_of(call)
        tables = [*([] if key_of(receiver) == "pd" or receiver is None else [receiver]), *call.args]
        tables += [each.value for each in call.keywords if each.arg in ("left", "right", "index", "other")]
        is_text = isinstance(receiver, ast.Constant) or key_of(receiver).endswith("path")
        if len(tables) > 1 and not is_text and (receiver is not None or name != "map"):
            yield Carry(call, tables[1], tables[0]) if name in ("map", *JOINS) else Carry(call, tables[0], tables[1])


def _fills(routine: Routine) -> Iterator[Carry]:
    """A fill carries slow bars that were resampled back, concatenated, or stored as a column of faster rows."""
    for call in routine.calls_to("resample"):
        rows = receiver_of(call)
        summed = rows_of(routine, next((each for each in routine.ancestors(call) if isinstance(each, ast.Call)), None))
        is_spread = (
            _is_filled_forward(routine, call) and summed is not Known.IN_TIME and not slow_bars_made_by(routine, call)
        )
        if rows is not None and is_spread and _is_made_slow(routine, rows):
            yield Carry(call, rows, None)
    for call in routine.calls_to("ffill"):
        filled = receiver_of(call)
        made = routine.definition(filled) if filled else None
        whole = made or filled
        if isinstance(whole, ast.Call) and name_of(whole) == "concat" and whole.args and option(whole, "axis"):
            tables = getattr(whole.args[0], "elts", [])
            yield from (Carry(call, each, tables[0]) for each in tables[1:])
        elif isinstance(filled, ast.Subscript) and made and _is_made_slow(routine, made):
            is_empty = routine.text(routine.definition(filled.value)).endswith("dataframe()")
            yield from () if is_empty else [Carry(call, made, filled.value)]


def _never_lags(routine: Routine) -> bool:
    return not routine.says("shift(", "delta") and not is_restamped(routine)


def _is_made_slow(routine: Routine, rows: ast.expr) -> bool:
    return isinstance(slow := rows_of(routine, rows), Slow) and slow.made is not None


def _is_filled_forward(routine: Routine, carry: ast.Call) -> bool:
    written = routine.text(routine.statement(carry)) + routine.after(carry, 3)
    return "asof" in name_of(carry) or bool(_FILLS.search(written))


def _weight_of_carrying(
    routine: Routine, carry: ast.Call, source: ast.expr, slow: Slow, onto: ast.expr | None
) -> Weight | None:
    taker = rows_of(routine, onto)
    is_on_ends = any(is_moved(routine, each) for each in (option(carry, "right_on"), option(carry, "on")))
    is_beside_its_like = isinstance(taker, Slow) and (taker.minutes or HIGHER) >= (slow.minutes or HIGHER)
    if is_on_ends or is_beside_its_like or (slow.minutes or HIGHER) <= 1 or is_a_result(routine, source):
        return None
    if are_known_at_the_start(routine, columns_in(source)):
        return None
    is_keyed = _is_keyed_by_period(routine, carry, onto)
    is_faster = isinstance(taker, Slow) and taker.minutes is not None
    is_faster |= is_keyed and slow.made is None and bool(_OF_BARS.search(_columns_of(routine, source)))
    if slow.minutes is None and slow.made is None and _never_lags(routine) and routine.loop_around(carry):
        slow = Slow(None)  # Each of several timeframes is carried onto one table.
    weight = weight_beside_faster_rows(routine, slow, is_faster=is_faster)
    if slow.minutes == DAY and BY_PERIOD.search(routine.history(onto)) and name_of(carry) == "map":
        weight = max(weight, Weight.STRONG)  # Times that are cut down to their dates lie within days.
    is_by_period = (
        name_of(carry) == "map"
        or is_keyed
        or period_of(routine, carry)
        or (slow.made and name_of(slow.made) != "resample")
    )
    if not _is_filled_forward(routine, carry) and not is_by_period:  # Rows that match one for one are of one length.
        return min(weight, Weight.STRONG if slow.made else Weight.FAIR) if weight > Weight.FAIR else None
    trail = Trail(routine, carry)
    # A lag of one fast bar does not wait for a slow one.
    is_doubtful = trail.is_held_back or trail.is_an_outcome or is_moved(routine, onto) or taker is Known.IN_TIME
    is_doubtful |= option(carry, "allow_exact_matches") is not None or Fate.DRAWN in fate_of(routine, carry)
    is_doubtful |= taker is None and _may_be_as_slow(routine, source, slow, onto)
    return min(weight, Weight.STRONG) if is_doubtful else weight


def _may_be_as_slow(routine: Routine, source: ast.expr, slow: Slow, onto: ast.expr | None) -> bool:
    """Bars that the code makes go onto a grid, or onto other rows than those that they were made from."""
    if onto is None or slow.made is None:
        return False
    if slow.made not in routine.parent:  # Most tables have a row for each day.
        given = {
            name for each in routine.lineage(source) if isinstance(each, ast.Call) for name in map(key_of, each.args)
        }
        return slow.minutes == DAY and given.isdisjoint(spine_of(routine, onto))
    reads = (each for each in routine.parts(onto) if name_of(each).startswith("read_"))
    shared = spine_of(routine, slow.made) & spine_of(routine, onto)
    return "date_range(" in routine.history(onto) or not shared.difference(*map(names_in, reads))


def _is_keyed_by_period(routine: Routine, carry: ast.Call, onto: ast.expr | None) -> bool:
    """The rows that receive are matched by their times, rounded down. So several lie in one period."""
    written = option(carry, "left_on", "on")
    keys = {literal(each) for each in ast.walk(written)} if written else set()
    table = key_of(onto)
    made = (value for key in keys for _, value in routine.settings.get(f"{table}.{key}", ()))
    return any(_ROUNDED.search(routine.text(each)) for each in made)


def _columns_of(routine: Routine, table: ast.expr) -> str:
    """Those that are picked from it, and how they were made."""
    names = {literal(each) for each in ast.walk(table)}
    made = (value for key, each in routine.settings.items() if key.partition(".")[2] in names for _, value in each)
    return " ".join(map(routine.text, (table, *made)))


def _weight_of_unknown_rows(routine: Routine, carry: ast.Call, source: ast.expr) -> Weight | None:
    """Nothing says how long the rows that are filled forward are."""
    if (
        not _is_filled_forward(routine, carry)
        or is_a_result(routine, source)
        or is_moved(routine, option(carry, "right_on"))
    ):
        return None
    history = routine.history(source)
    grid = routine.history(next(iter(carry.args), None)) if name_of(carry) == "reindex" else ""
    is_on_its_own_grid = re.search(rf"date_range\([^;]*\b{re.escape(routine.text(source))}\.index", grid)
    is_strict = literal(option(carry, "allow_exact_matches")) is False and not routine.says("timeframe", "htf", "_tf")
    if is_on_its_own_grid or is_strict or re.search("lagged|shifted", routine.text(source)):
        return None
    if "asof" in name_of(carry) and re.search(START, routine.text(option(carry, "right_on", "on"))):
        is_of_another_length = routine.says("timeframe", "interval", "_tf") and _never_lags(routine)
        return Weight.SURE if is_of_another_length else Weight.FAIR
    is_loaded_by_length = re.search(r"(load|fetch|get)\w*\([^;]*(timeframe|\btf\b|interval)", history)
    statement = routine.statement(carry)
    is_kept_as_slow = (
        isinstance(statement, ast.Assign) and HOUR <= (length_named(routine.text(statement.targets[0])) or 0) < DAY
    )
    if (is_loaded_by_length or is_kept_as_slow) and name_of(carry) not in ("merge", "join") and _never_lags(routine):
        return Weight.SURE
    if routine.says("timeframe", "htf", "_tf"):
        return Weight.STRONG
    if _ON_ANOTHER_CLOCK.search(history) or routine.source.mentions("timeframe", "htf"):
        return Weight.FAIR
    is_within_days = routine.says(*PRICES) and shortest_in(routine.file[0]) < DAY
    return Weight.SLIGHT if "asof" in name_of(carry) or is_within_days else None


def _resampled(routine: Routine) -> Iterator[Sign]:
    """Bars that leave the function, or stay in it, under the stamp of their start."""
    made = [call for call in routine.calls_to("resample", "group_by_dynamic") if slow_bars_made_by(routine, call)]
    made += [call for call in routine.calls_to("to_timestamp") if not arguments(call) and routine.says("to_period(")]
    for call in made if routine.says("close", "ohlc", "last(") else ():
        is_moved_on = re.search(r"shift\((?! ?-)|delta|offset|close_?(time|ns|ts)", routine.after(call, 15))
        is_reported = is_a_result(routine, call.func) or re.search(r"return|\bret\b|stats", routine.text(call.func))
        if not is_moved_on and not is_reported and not re.search(r"\Wprod\(", routine.text(routine.statement(call))):
            is_one_of_several = (
                routine.says("merge", "htf", "timeframes", "time_frames") and name_of(call) != "to_timestamp"
            )
            is_of_ticks = length_of_rule(literal(next(iter(call.args), None))) == 1
            yield RESAMPLED.at(
                routine, call, Weight.SLIGHT if is_of_ticks else Weight.STRONG if is_one_of_several else Weight.FAIR
            )
