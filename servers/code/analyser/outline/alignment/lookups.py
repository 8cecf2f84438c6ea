"""The last bar that is stamped by a moment, which need not have closed by then."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.alignment import nearest, own_periods
from holdwater.servers.code.analyser.outline.alignment.columns import are_known_at_the_start, columns_read
from holdwater.servers.code.analyser.outline.alignment.cuts import Cut, Form, cuts_of, is_a_time
from holdwater.servers.code.analyser.outline.alignment.origins import START, story_of
from holdwater.servers.code.analyser.outline.alignment.slow_rows import Known, Rows, Slow, is_moved, rows_of
from holdwater.servers.code.analyser.outline.alignment.stamps import (
    PRICES,
    RESAMPLED,
    STAMPING,
    is_restamped,
    weight_beside_faster_rows,
)
from holdwater.servers.code.analyser.outline.alignment.timeframes import (
    A_TIMEFRAME,
    DAY,
    HIGHER,
    length_numbered,
    shortest_in,
)
from holdwater.servers.code.analyser.outline.alignment.trails import Trail
from holdwater.servers.code.analyser.outline.alignment.uses import draws
from holdwater.servers.code.analyser.outline.functions.branches import reaching
from holdwater.servers.code.analyser.outline.functions.callers import every_caller
from holdwater.servers.code.analyser.outline.functions.carriers import carriers
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, literal
from holdwater.servers.code.analyser.outline.functions.shapes import spine_of
from holdwater.servers.code.analyser.outline.functions.spreads import holder_of
from holdwater.servers.code.analyser.outline.moments.clock import Moment, clock_of
from holdwater.servers.code.analyser.outline.moments.sql import queries_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

LOOKUP = Concern(
    Hazard.SLOW_BAR,
    say("This takes the last bar that is stamped at or before a moment"),
    say("Is a bar stamped at its start? If so, its close was still to come at that moment."),
    STAMPING,
    is_beyond_the_flow=True,
)
UNCLOSED = LOOKUP._replace(claim=say("This takes bars by their start, so the last of them may not have closed yet"))
FORMING = Concern(
    Hazard.SLOW_BAR,
    say("The last bar that an exchange sends is still forming"),
    say("Is it dropped before signals are worked out, as it is in a backtest on closed bars?"),
    say("the code that reads the result"),
)
_LIVE_BARS = ("fetch_ohlcv", "get_klines", "futures_klines", "copy_rates_from_pos")
_AN_END = re.compile(r"(?<![a-z])(end|split|start|last|max|train|expiry)(?![a-z])|\[-1\]")
_NOW = re.compile(r"(self\.)?_?(current_|now|clock|sim_)")
_STARTS = re.compile(rf"{START}|\[0\][^;]* in \w*(klines|ohlcv)")
_EVENTS = re.compile(r"funding|news|event|ticks|trades|fills|earning|liquidation")
_NO_BARS = re.compile(r"trades|positions|orders|sessions|market_open")
_END_RULE, _START_RULE = r"""["'](ME|QE|W-FRI)["']""", r"""["']([MQY]S|\d+(h|H|T|min))["']"""  # for `resample`
_EARLIER = re.compile(r"prev|prior|yesterday|closed|complete")


def signs(routine: Routine) -> Iterator[Sign]:
    yield from nearest.signs(routine)
    yield from own_periods.signs(routine)
    if not routine.source.mentions(*PRICES, "timeframe"):
        return
    for cut in cuts_of(routine):
        yield from _at_a_moment(routine, cut)
    yield from _in_sql(routine)
    yield from _still_forming(routine)


def _at_a_moment(routine: Routine, cut: Cut) -> Iterator[Sign]:
    if _ends_a_range(routine, cut):
        if cut.form is Form.BOUND and not cut.is_strict and _is_now(routine, cut) and _takes_a_timeframe(routine):
            yield LOOKUP.at(routine, cut.node, Weight.SLIGHT)
        return
    slow = _rows_cut(routine, cut)
    if not (weight := _weight(routine, cut, slow)) or _reads_no_close(routine, cut):
        return
    if weight is Weight.SURE and not _may_be_harmless(routine, cut):
        # No caller can mend it, so the line is its own use.
        yield UNCLOSED.at(routine, cut.node, Weight.SURE, cut.node)
        if isinstance(slow, Slow) and slow.made in routine.parent and slow.made:
            yield RESAMPLED.at(routine, slow.made, Weight.STRONG)
    else:
        yield LOOKUP.at(routine, cut.node, min(weight, Weight.STRONG))


def _weight(routine: Routine, cut: Cut, slow: Rows) -> Weight | None:
    doubt = _weight_of_any_rows(routine, cut)
    if slow is Known.IN_TIME or (isinstance(slow, Slow) and slow.minutes == _length_at(routine, cut.moment)):
        return doubt and Weight.SLIGHT
    is_slower = isinstance(slow, Slow) and (slow.minutes or HIGHER) > _length_at(routine, cut.moment)
    by_length = _weight_of_slow_bars(routine, cut, slow) if isinstance(slow, Slow) and is_slower else None
    by_stamps = _weight_of_starts(routine, cut)
    if by_stamps is Weight.STRONG and by_length is Weight.STRONG and _length_at(routine, cut.moment):
        by_stamps = Weight.SURE  # Each settles what the other leaves open.
    weight = max(filter(None, (doubt, by_length, by_stamps)), default=None)
    if not weight or not _allows_for_a_length(routine, cut):
        return weight
    is_on_one_branch = len(reaching(routine, cut.moment)) > 1
    return min(weight, Weight.FAIR) if is_on_one_branch else None


def _allows_for_a_length(routine: Routine, cut: Cut) -> bool:
    """Something is added to the stamps or taken off the moment, or the last of the rows is left out."""
    if is_a_time(routine, cut.stamps) and is_moved(routine, cut.stamps):
        return True
    if any(isinstance(each, ast.BinOp) and isinstance(each.op, ast.Add) for each in routine.lineage(cut.stamps)[:2]):
        return True
    made = routine.lineage(cut.moment)[:2]
    parts = (part for each in made for part in ast.walk(each))
    if any(
        isinstance(each, ast.BinOp) and isinstance(each.op, ast.Sub) and _is_a_span(routine, each) for each in parts
    ):
        return True
    is_worked_out = any(A_TIMEFRAME.fullmatch(key_of(given)) for each in made for given in getattr(each, "args", ()))
    is_earlier = _EARLIER.search(" ".join(map(routine.text, made)))
    return is_worked_out or bool(is_earlier) or _drops_the_last(routine, cut) or _is_cut_by_its_end(routine, cut)


def _rows_kept(routine: Routine, cut: Cut) -> ast.AST:
    above = routine.parent[cut.node]
    return routine.parent[above] if isinstance(above, ast.comprehension) else cut.node


def _is_cut_by_its_end(routine: Routine, cut: Cut) -> bool:
    """The same rows must also have ended by the same moment."""
    rows = carriers(routine, _rows_kept(routine, cut))
    return any(
        each.node is not cut.node
        and routine.text(each.moment) == routine.text(cut.moment)
        and (_rows_kept(routine, each) in rows or routine.parent[each.node] is routine.parent[cut.node])
        and not isinstance(getattr(routine.parent[each.node], "op", None), ast.Or | ast.BitOr)
        and (is_moved(routine, each.stamps) or isinstance(getattr(each.stamps, "op", None), ast.Add))
        for each in cuts_of(routine)
    )


def _takes_off_the_last(routine: Routine, rows: ast.AST) -> bool:
    """By `pop()`, `del rows[-1]`, `head(-1)`, `[:-1]` or `*closed, forming = rows`."""
    for _, node in (each for each in Trail(routine, rows).steps[:20] if each[0] is routine):
        if isinstance(node, ast.Tuple) and [type(each) for each in node.elts] == [ast.Starred, ast.Name]:
            return True
        is_deleted = isinstance(getattr(node, "ctx", None), ast.Del) and routine.text(node).endswith("[-1]")
        if is_deleted or re.search(r"(\.pop\((-1)?\)|\.head\(-1\)|\[: ?-1\])$", routine.text(node)):
            return True
    return False


def _is_a_span(routine: Routine, difference: ast.BinOp) -> bool:
    """As against rounding a time down, or an earlier row's number."""
    return "%" not in routine.text(difference.right) and not isinstance(routine.parent.get(difference), ast.Subscript)


def _drops_the_last(routine: Routine, cut: Cut) -> bool:
    steps = [node for inside, node in Trail(routine, cut.node).steps[:20] if inside is routine]
    if _takes_off_the_last(routine, _rows_kept(routine, cut)) or any(
        routine.text(each).endswith("[-2]") for each in steps
    ):
        return True
    sums = [each for each in steps if isinstance(each, ast.BinOp)] if isinstance(cut.node, ast.Call) else []
    back = sum(1 if isinstance(each.op, ast.Sub) else -1 for each in sums if literal(each.right) == 1)
    is_an_end = any(isinstance(each, ast.Slice) and each.upper in steps for each in steps)
    is_picked = any(
        isinstance(each, ast.Subscript) and each.slice in steps and not isinstance(each.slice, ast.Slice)
        for each in steps
    )
    return any(literal(each.right) == 2 for each in sums) or back > 1 or (back == 1 and is_an_end and not is_picked)


def _may_be_harmless(routine: Routine, cut: Cut) -> bool:
    """It serves a chart or an outcome, or the code knows about the bars' ends and may have dealt with them."""
    is_aware = bool(re.search(r": ?-1\]|\[-2\]|is_closed|close_?time", routine.after(cut.node, 8)))
    is_aware |= is_moved(routine, cut.moment) and not re.search(START, routine.text(cut.stamps))
    is_aware |= routine.source.matches(_END_RULE) and not routine.source.matches(_START_RULE)
    return (
        is_aware
        or _is_of_dates(routine, cut)
        or draws(routine)
        or Trail(routine, cut.node).is_made_as_an_outcome
        or "exit" in routine.text(cut.moment)
        or (bool(callers := every_caller(routine)) and all(_takes_off_the_last(*each) for each in callers))
    )


def _ends_a_range(routine: Routine, cut: Cut) -> bool:
    """The end of a sample, or a split, and no moment at which anything is decided."""
    moment, last = cut.moment, key_of(cut.moment).rpartition(".")[2]
    if last.isupper() or _AN_END.search(routine.text(moment) if not last else last.lower()):
        return True
    return not clock_of(routine).at(moment) and bool(re.search(r"\(.\d{4}-", routine.text(routine.definition(moment))))


def _is_now(routine: Routine, cut: Cut) -> bool:
    return bool(_NOW.match(key_of(cut.moment))) or clock_of(routine).bears_on(cut.moment)


def _is_a_clock(routine: Routine, cut: Cut) -> bool:
    """One time that the function is asked about, or that a loop has come to. Not one of two that bound a range."""
    if re.search(r"(?<![a-z])(to|until|hi|stop)(?![a-z])", routine.text(cut.moment)):
        return False
    is_walked = any(isinstance(routine.parent[each], ast.For) for each in routine.lineage(cut.moment)[1:3])
    return _is_now(routine, cut) or (is_walked and is_a_time(routine, cut.moment))


def _is_simulated(routine: Routine, cut: Cut) -> bool:
    """As against today's date, by which a live feed has nothing later to show."""
    if re.search(r"now\(|time\.time\(|today\(", routine.history(cut.moment)):
        return False
    moments = clock_of(routine).at(cut.moment)
    is_given = any(moments.get(key_of(each)) is Moment.PRESENT for each in routine.parts(cut.moment))
    return is_given or bool(_NOW.match(key_of(cut.moment))) or routine.loop_around(cut.node) is not None


def _takes_a_timeframe(routine: Routine) -> bool:
    return any(map(A_TIMEFRAME.fullmatch, routine.parameters))


def _rows_cut(routine: Routine, cut: Cut) -> Rows:
    """`bars_75` is taken for a length only beside a moment from other bars, since `sma_75` is none."""
    found = rows_of(routine, cut.rows)
    minutes = length_numbered(spine_of(routine, cut.rows)) if found is None else None
    return Slow(minutes) if minutes and _length_at(routine, cut.moment) else found


def _length_at(routine: Routine, moment: ast.expr) -> float:
    """Of the bars that a moment is the stamp of. Zero if that is not known."""
    own = rows_of(routine, moment)
    return (own.minutes if isinstance(own, Slow) else length_numbered(spine_of(routine, moment))) or 0


def _is_its_own_stamp(routine: Routine, cut: Cut) -> bool:
    table = holder_of(cut.rows)
    walked = routine.definition(next((each for each in ast.walk(cut.rows) if key_of(each) == table), cut.rows))
    is_an_item = walked is not None and isinstance(routine.parent[walked], ast.For | ast.comprehension)
    return (holder_of(walked) if is_an_item else table) in spine_of(routine, cut.moment)


def _weight_of_any_rows(routine: Routine, cut: Cut) -> Weight | None:
    """Nothing says how long they are, or how they are stamped."""
    is_asked = cut.form is Form.BOUND and _is_now(routine, cut) and routine.says(*PRICES, "tail(", "iloc[-1]")
    if cut.is_strict or not (is_asked or cut.form is Form.SEARCH):
        return None
    if _NO_BARS.search(" ".join(spine_of(routine, cut.rows))):
        return Weight.SLIGHT
    if not routine.says(*PRICES):
        return Weight.FAIR if is_asked else Weight.SLIGHT
    return Weight.STRONG if _takes_a_timeframe(routine) else Weight.FAIR


def _weight_of_slow_bars(routine: Routine, cut: Cut, slow: Slow) -> Weight | None:
    if (slow.minutes or HIGHER) <= 1 or _is_its_own_stamp(routine, cut):
        return None
    history, minutes = routine.history(cut.moment), slow.minutes or HIGHER
    is_rounded = re.search(r"floor|normalize\(|replace\(|\.date\(\)|//", history)
    if cut.is_strict and (is_rounded or (minutes >= DAY and not _length_at(routine, cut.moment))):
        return None  # The dates before today's are over. The hourly bar that was stamped before 10:15 is not.
    is_faster = bool(_length_at(routine, cut.moment)) or (minutes == DAY and _lies_within_a_day(routine, cut, slow))
    if cut.form is Form.TEST and not is_faster and not _is_a_clock(routine, cut):
        return None
    if slow.minutes is None and slow.made is None:  # Of a store's timeframes, all but the shortest are slow.
        if not _is_simulated(routine, cut):
            return Weight.FAIR
        return Weight.STRONG if cut.is_strict or is_restamped(routine) else Weight.SURE
    weight = weight_beside_faster_rows(routine, slow, is_faster=is_faster)
    is_plain = is_faster or (minutes < DAY and not (cut.is_strict and slow.minutes is None))
    return weight if is_plain else min(weight, Weight.STRONG)


def _lies_within_a_day(routine: Routine, cut: Cut, slow: Slow) -> bool:
    """A time of day was cut down to its date, or the function goes on to that day's faster bars."""
    is_cut_down = re.search(r"(_time|(?<![a-z])(ts|now))\W*(dt\.)?(normalize\(|date\b)", routine.history(cut.moment))
    has_faster_bars = slow.made is not None or shortest_in(routine.file[0]) < DAY
    walked = (rows_of(routine, each.iter) for each in routine.nodes(ast.For) if each.lineno > cut.moment.lineno)
    goes_on = any(isinstance(each, Slow) and (each.minutes or DAY) < DAY for each in walked)
    return goes_on or bool(has_faster_bars and (is_cut_down or _is_a_cut_down_column(routine, cut.moment)))


def _is_a_cut_down_column(routine: Routine, moment: ast.expr) -> bool:
    columns = {key_of(each).rpartition(".")[2] for each in routine.lineage(moment)} - {""}
    made = (value for key, each in routine.settings.items() if key.partition(".")[2] in columns for _, value in each)
    return any(re.search(r"time\W*dt\.(normalize|date)", routine.text(each)) for each in made)


def _weight_of_starts(routine: Routine, cut: Cut) -> Weight | None:
    """The stamps are plainly the bars' opening times. That is harmless at the stamp of a bar of the same length."""
    source = routine.source
    if not source.mentions("open_t", "opent", "open_ms", "_start", "klines", "ohlcv"):
        return None
    is_named = re.search(START, routine.history(cut.stamps))
    if not is_named and (cut.form is not Form.SEARCH or not source.mentions("kline", "open_time")):
        is_a_kline = routine.text(cut.stamps).endswith("[0]") and re.search("klines|ohlcv", routine.history(cut.rows))
        if not is_a_kline:
            return None
    elif not is_named and not _STARTS.search(story_of(routine, cut.stamps)):
        return None
    if _NO_BARS.search(routine.history(cut.rows)) or _is_its_own_stamp(routine, cut):
        return None
    if isinstance(cut.stamps, ast.Name) and cut.form is not Form.SEARCH:
        return None  # One time, such as the market's opening.
    is_of_any_length = _takes_a_timeframe(routine) and _is_simulated(routine, cut) and not cut.is_strict
    is_between_bars = _EVENTS.search(story_of(routine, cut.moment))
    return Weight.SURE if is_of_any_length or is_between_bars else Weight.FAIR if cut.is_strict else Weight.STRONG


def _is_of_dates(routine: Routine, cut: Cut) -> bool:
    is_named = cut.form is not Form.SEARCH and re.fullmatch(r"(\w+_)?(dates|calendar|days)", key_of(cut.rows))
    return bool(is_named) and not routine.says(*PRICES)


def _reads_no_close(routine: Routine, cut: Cut) -> bool:
    """Only a date is taken, or what is known from the bar's start."""
    if _is_of_dates(routine, cut):
        return rows_of(routine, cut.rows) is None
    return are_known_at_the_start(routine, columns_read(routine, cut.node))


def _in_sql(routine: Routine) -> Iterator[Sign]:
    for query in queries_of(routine) if routine.says("open_t", "bar_start") else ():
        is_up_to = re.search(rf"({START}) *<=? *[?$%:{{]", query.text) and not re.search(rf"({START}) *>", query.text)
        if is_up_to and "close_time <" not in query.text and not routine.says("delta", "_ms -", "duration"):
            is_simulated = clock_of(routine).is_simulated or any(map(_NOW.match, routine.parameters))
            is_sure = query.takes_the_newest and _takes_a_timeframe(routine) and is_simulated
            yield (UNCLOSED if is_sure else LOOKUP).at(routine, query.node, Weight.SURE if is_sure else Weight.STRONG)


def _still_forming(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to(*_LIVE_BARS):
        is_history = re.search("since|start", routine.text(call))
        if not is_history and not routine.source.mentions(":-1]", "[-2]", "forming", "unclosed", "incomplete"):
            yield FORMING.at(routine, routine.statement(call), Weight.SLIGHT)
