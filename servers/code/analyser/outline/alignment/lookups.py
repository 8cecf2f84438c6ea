"""One bar that is looked up by a time: the last before it, the one of its date, or the nearest."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.alignment.slow_rows import (
    Known,
    Slow,
    is_moved,
    rows_of,
)
from holdwater.servers.code.analyser.outline.alignment.stamps import (
    OWN_PERIOD,
    PRICES,
    STAMPING,
    weight_beside_faster_rows,
)
from holdwater.servers.code.analyser.outline.alignment.timeframes import DAY, HIGHER, HOUR, shortest_in
from holdwater.servers.code.analyser.outline.alignment.trails import Trail, is_a_result
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    key_of,
    literal,
    name_of,
    option,
    receiver_of,
)
from holdwater.servers.code.analyser.outline.moments.clock import TIMES, clock_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

LOOKUP = Concern(
    Hazard.SLOW_BAR,
    say("This takes the last bar that is stamped at or before a moment"),
    say("Is a bar stamped at its start? If so, its close was still to come at that moment."),
    STAMPING,
)
NEAREST = Concern(
    Hazard.FORWARD_JOIN,
    say("This takes the nearest or the next row to a date, which can be a later one"),
    say("Is the row used to decide, or only as a fill or an outcome?"),
    say("the code that reads the result"),
)

FORMING = Concern(
    Hazard.SLOW_BAR,
    say("The last bar that an exchange sends is still forming"),
    say("Is it dropped before signals are worked out, as it is in a backtest on closed bars?"),
    say("the code that reads the result"),
)
_TRADING = ("signal", "entry", "regime")
_LIVE_BARS = ("fetch_ohlcv", "get_klines", "futures_klines", "copy_rates_from_pos")
_A_DATE_OF = re.compile(r"\.date\(\)|normalize\(\)|\.floor\(")


def signs(routine: Routine) -> Iterator[Sign]:
    yield from _nearest(routine)
    if not routine.source.mentions(*PRICES, "timeframe"):
        return
    for node, stamps, moment in _searches(routine):
        yield from _at_a_moment(routine, node, stamps, moment, Weight.FAIR if routine.says(*PRICES) else Weight.SLIGHT)
    for node, stamps, moment in _cuts(routine):
        is_now = clock_of(routine).bears_on(moment) or routine.text(moment).startswith(("current_", "now"))
        is_asked = is_now and routine.says(*PRICES, "tail(", "iloc[-1]") and not _is_strict(node)
        otherwise = Weight.SLIGHT if routine.text(moment).startswith("end") else Weight.FAIR
        yield from _at_a_moment(routine, node, stamps, moment, otherwise if is_asked else None)
    yield from _by_own_period(routine)
    yield from _still_forming(routine)


def _nearest(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("get_indexer", "get_loc", "merge_asof", "reindex", "join_asof"):
        how = literal(option(call, "method", "direction", "strategy"))
        if how in ("nearest", "bfill", "backfill", "forward"):
            is_drawn = routine.source.mentions("bokeh", "plotly", "matplotlib") and not routine.says("signal", "price")
            is_drawn |= routine.says("fig.", "plt.", "ax.")
            trail = Trail(routine, call)
            starts_a_run = any(isinstance(node, ast.Slice) and node.lower for _, node in trail.steps[:12])
            is_reported = is_drawn or starts_a_run or is_a_result(routine, call) or trail.is_an_outcome
            # The next row is what a fill or a label wants. The nearest is right for nothing that runs in time.
            weight = (
                Weight.SURE if how == "nearest" else Weight.FAIR if name_of(call).startswith("get") else Weight.STRONG
            )
            yield NEAREST.at(routine, call, Weight.FAIR if is_reported else weight)
    for call in routine.calls_to("argmin", "idxmin", "min") if routine.says("abs") else ():
        written = routine.text(call)
        is_pick = name_of(call) != "min" or option(call, "key") is not None
        is_by_time = re.search(r"(?<!candi)date|time(?!step|frame)|\.index -", written) and "expir" not in written
        if is_pick and is_by_time and "abs" in written:
            yield NEAREST.at(routine, call, Weight.STRONG)


def _searches(routine: Routine) -> Iterator[tuple[ast.AST, ast.expr, ast.expr]]:
    """Each search for the last stamp at or before a moment, with the stamps and the moment."""
    for call in routine.calls_to("searchsorted", "bisect_right", "bisect", "asof", "get_indexer", "get_loc"):
        written, name, receiver = routine.text(call), name_of(call), receiver_of(call)
        given = (
            call.args if key_of(receiver) in ("np", "bisect", "torch") or receiver is None else [receiver, *call.args]
        )
        if len(given) < 2 or re.match(r"(end|last|self)", routine.text(given[1])):  # the end of a range, and no moment
            continue
        is_of_times = TIMES.search(written) or (
            routine.source.mentions("timeframe") and not re.search("close|price|bin", written)
        )
        is_backward = name == "asof" or re.search("ffill|pad", written)
        if is_of_times and (is_backward or (re.search(r"right|bisect\(", written) and _steps_back(routine, call))):
            yield call, given[0], given[1]


def _steps_back(routine: Routine, search: ast.Call) -> bool:
    """The place that was found is used less one, or as the end of the rows so far."""
    for _, node in Trail(routine, search).steps[:8]:
        is_less_one = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub) and literal(node.right) == 1
        if is_less_one or (isinstance(node, ast.Slice) and node.upper is not None and not key_of(node.lower)):
            return True
    return False


def _cuts(routine: Routine) -> Iterator[tuple[ast.AST, ast.expr, ast.expr]]:
    """Each `bars.index <= moment` and `bars.loc[:moment]`."""
    if not routine.says("<", "loc[:") or not routine.says("time", "date", "index <", "loc[:", "ts"):
        return
    for test in routine.nodes(ast.Compare):
        if isinstance(test.ops[0], ast.LtE | ast.Lt) and _is_a_time(routine, test.left) and _picks_rows(routine, test):
            filters = (
                each for each in routine.ancestors(test) if isinstance(each, ast.Call) and name_of(each) == "filter"
            )
            yield test, next(map(receiver_of, filters), None) or test.left, test.comparators[0]
    for cut in routine.nodes(ast.Slice):
        table = getattr(routine.parent[cut], "value", None)
        is_returned = isinstance(routine.parent[routine.parent[cut]], ast.Return)
        if cut.lower is None and cut.upper and table and routine.text(table).endswith(".loc") and not is_returned:
            yield cut.upper, table, cut.upper


def _picks_rows(routine: Routine, test: ast.Compare) -> bool:
    """A filter with no other bound, or the test that moves a pointer on."""
    statement, is_alone = (
        routine.statement(test),
        not isinstance(routine.parent[test], ast.BinOp | ast.IfExp | ast.BoolOp),
    )
    is_a_pointer = isinstance(statement, ast.While) and "[" in routine.text(test.left)
    return literal(test.comparators[0]) is None and (
        is_a_pointer or (is_alone and isinstance(statement, ast.Assign | ast.Return))
    )


def _is_a_time(routine: Routine, node: ast.expr) -> bool:
    name = key_of(node).rpartition(".")[2].lower() or routine.text(node)
    return name != "idx" and bool(TIMES.search(name))


def _is_on_a_boundary(routine: Routine, moment: ast.expr) -> bool:
    return bool(re.search(r"floor|normalize\(|replace\(|\.date\(\)|//", routine.history(moment)))


def _is_strict(node: ast.AST) -> bool:
    return isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Lt)


def _at_a_moment(
    routine: Routine, node: ast.AST, stamps: ast.expr, moment: ast.expr, otherwise: Weight | None
) -> Iterator[Sign]:
    slow, weight = rows_of(routine, stamps), otherwise
    if slow is Known.IN_TIME or (_is_a_time(routine, stamps) and is_moved(routine, stamps)):
        slow, weight = None, Weight.SLIGHT if otherwise else None
    is_a_range = re.search(r"end|split|start|last|\[-1\]|max[(_]", routine.text(moment))
    if isinstance(slow, Slow) and not is_a_range and not is_moved(routine, moment):
        # The dates before today's are over. The hourly bar that was stamped before 10:15 is not.
        if _is_strict(node) and ((slow.minutes or HIGHER) >= DAY or _is_on_a_boundary(routine, moment)):
            return
        drops_the_last = re.search(r": ?-1\]|\[-2\]|(idx|pos|\)) ?- ?2\b", routine.after(node, 8))
        by_length = weight_beside_faster_rows(routine, slow)
        is_within_a_day = (slow.minutes or HIGHER) < DAY or (
            shortest_in(routine) < DAY and _is_on_a_boundary(routine, moment)
        )
        is_plain = is_within_a_day and not drops_the_last and not (_is_strict(node) and slow.minutes is None)
        weight = max(by_length if is_plain else min(by_length, Weight.STRONG), otherwise or Weight.SLIGHT)
    if weight:
        yield LOOKUP._replace(is_beyond_the_flow=True).at(routine, node, weight)


def _by_own_period(routine: Routine) -> Iterator[Sign]:
    """`daily.loc[now.date()]`, and `slow[i // 4]`."""
    if not routine.says(".date()", "normalize()", ".floor(", "//"):
        return
    picks = [
        (each, each.value, each.slice)
        for each in routine.nodes(ast.Subscript)
        if isinstance(each.ctx, ast.Load) and not key_of(each)
    ]
    gets = [(call, call.func, call.args[0]) for call in routine.calls_to("get") if call.args]
    for node, table, key in (*picks, *gets):
        steps = routine.lineage(key)[:3]
        written = " ".join(map(routine.text, steps))
        is_dated = _A_DATE_OF.search(written) and not re.search(r"[<>]|prev|delta|offset|- ?1", written)
        is_divided = any(_is_own_block(routine, part) for each in steps for part in ast.walk(each))
        if (is_dated or is_divided) and (weight := _weight_of_own_period(routine, node, table, is_divided=is_divided)):
            yield OWN_PERIOD.at(routine, node, weight)


def _weight_of_own_period(routine: Routine, pick: ast.AST, table: ast.expr, *, is_divided: bool) -> Weight | None:
    slow = rows_of(routine, table)
    if slow is Known.IN_TIME or is_a_result(routine, table) or re.search(r"\w ?- ?1\]", routine.text(pick)):
        return None
    is_of_the_whole = re.search(
        "close|high|low|regime|trend|atr|signal|bias|vix", routine.text(pick) + routine.after(pick, 3)
    )
    if slow is None:  # Whatever is kept by date may not have been known all day.
        is_within_a_day = not is_divided and (shortest_in(routine.file[0]) < DAY or routine.says("daily"))
        return Weight.FAIR if is_within_a_day and is_of_the_whole and routine.source.mentions(*_TRADING) else None
    weight = weight_beside_faster_rows(routine, slow)
    if (slow.minutes or DAY) < HOUR:
        return None
    if is_divided or (is_of_the_whole and slow.made):
        return weight
    return min(max(weight, Weight.FAIR), Weight.STRONG if is_of_the_whole else Weight.FAIR)


def _is_own_block(routine: Routine, node: ast.AST) -> bool:
    """A row's number divided by the rows in a slow bar, with nothing taken off."""
    if not isinstance(node, ast.BinOp) or not isinstance(node.op, ast.FloorDiv):
        return False
    made = routine.definition(node.left) or node.left
    return name_of(made) in ("range", "arange") and not isinstance(routine.parent[node], ast.BinOp)


def _still_forming(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to(*_LIVE_BARS):
        is_history = re.search("since|start", routine.text(call))
        if not is_history and not routine.source.mentions(":-1]", "[-2]", "forming", "unclosed", "incomplete"):
            yield FORMING.at(routine, routine.statement(call), Weight.SLIGHT)
