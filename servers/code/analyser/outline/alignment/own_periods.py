"""A figure for a whole day or period, read by the rows that lie within it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.alignment.columns import are_known_at_the_start, columns_read
from holdwater.servers.code.analyser.outline.alignment.slow_rows import (
    Known,
    Slow,
    covers_a_part,
    is_a_lag,
    period_of,
    rows_of,
)
from holdwater.servers.code.analyser.outline.alignment.stamps import PRICES, weight_beside_faster_rows
from holdwater.servers.code.analyser.outline.alignment.timeframes import DAY, HOUR, shortest_in
from holdwater.servers.code.analyser.outline.alignment.trails import Trail, is_a_result
from holdwater.servers.code.analyser.outline.functions.carriers import carriers
from holdwater.servers.code.analyser.outline.functions.graph import callee
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, literal, name_of, receiver_of
from holdwater.servers.code.analyser.outline.functions.spreads import holder_of, names_in
from holdwater.servers.code.analyser.outline.moments.clock import clock_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

OWN_PERIOD = Concern(
    Hazard.SLOW_BAR,
    say("Each row is given a figure for the whole of its own day or period, later rows included"),
    say("Is the figure read only after that period has ended?"),
    say("the code that reads the result"),
)
_TRADING = ("signal", "entry", "regime")
_A_DATE_OF = re.compile(r"\.date\(\)|normalize\(\)|\.floor\(")
_A_MONTH_OF = re.compile(r"\[:7\]|strftime\(.%y-?%m.\)|to_period\(.[mq]")
_OF_THE_WHOLE = re.compile(r"(?<![a-z])(close|high|low|regime|trend|atr|signal|bias|vix)(?![a-z]|_time)")
_ACTS = re.compile(r"signal|entry|buy|sell|order|position")
_BOOKED = re.compile(r"pnl|profit|exit|gain|(?<![a-z])(ret|r)(?![a-z])|return|outcome|fwd|future|move")
_A_DAY = re.compile(r"(\w+_)?(day|date|session|d)")
_OVER_DAYS = re.compile(rf"for \(?{_A_DAY.pattern}[, ].*:")


def signs(routine: Routine) -> Iterator[Sign]:
    yield from _spread_over_groups(routine)
    if routine.source.mentions(*PRICES, "timeframe", "intraday"):
        yield from _picked_by_period(routine)
        yield from _picked_by_month(routine)
        yield from _repeated(routine)
        for loop in _loops_over_days(routine):
            yield from _daily_rows_beside_faster(routine, loop)
            yield from _the_days_last_close(routine, loop)


def _spread_over_groups(routine: Routine) -> Iterator[Sign]:
    """`groupby(day).transform("max")`, and polars' `max().over(day)`."""
    for call in routine.calls_to("transform", "over"):
        rows = receiver_of(call)
        if name_of(call) == "over":
            figure, grouping = name_of(rows or call), call
        else:
            figure = str(literal(next(iter(call.args), None)))
            groupings = (each for each in routine.parts(call.func) if name_of(each) in ("groupby", "resample"))
            grouping = next((each for each in groupings if isinstance(each, ast.Call)), call)
        is_by_period = name_of(grouping) == "resample" or period_of(routine, grouping)
        if figure in ("max", "min", "last", "sum", "mean", "std") and is_by_period:
            trail = Trail(routine, call)
            if not trail.is_an_outcome:
                is_doubtful = covers_a_part(routine, rows) or any(is_a_lag(node) for _, node in trail.steps)
                is_of_bars = re.search("high|low|close|volume", routine.text(call))
                is_sure = is_of_bars and not is_doubtful and (trail.is_acted_on or trail.marks_rows)
                yield OWN_PERIOD.at(routine, call, Weight.SURE if is_sure else Weight.STRONG)


def _picked_by_period(routine: Routine) -> Iterator[Sign]:
    """`daily.loc[now.date()]`, and `slow[i // 4]`."""
    if not routine.says(".date()", "normalize()", ".floor(", "//"):
        return
    for node, table, key in _picks(routine):
        steps = routine.lineage(key)[:3]
        written = " ".join(map(routine.text, steps))
        is_dated = _A_DATE_OF.search(written) and not re.search(r"[<>]|prev|delta|offset|- ?1", written)
        is_divided = any(_is_own_block(routine, part) for each in steps for part in ast.walk(each))
        if (is_dated or is_divided) and (weight := _weight_of_picking(routine, node, table, key, is_divided)):
            yield OWN_PERIOD.at(routine, node, weight)


def _picks(routine: Routine) -> Iterator[tuple[ast.expr, ast.expr, ast.expr]]:
    """Each read by a key, with its table and that key."""
    reads = (each for each in routine.nodes(ast.Subscript) if isinstance(each.ctx, ast.Load) and not key_of(each))
    yield from ((each, each.value, each.slice) for each in reads)
    yield from ((call, call.func, call.args[0]) for call in routine.calls_to("get") if call.args)


def _weight_of_picking(
    routine: Routine, pick: ast.AST, table: ast.expr, key: ast.expr, is_divided: bool
) -> Weight | None:
    slow = rows_of(routine, table)
    if slow is Known.IN_TIME or is_a_result(routine, table) or re.search(r"\w ?- ?1\]", routine.text(pick)):
        return None
    if are_known_at_the_start(routine, columns_read(routine, pick)):
        return None
    is_of_the_whole = _OF_THE_WHOLE.search(routine.text(pick) + routine.after(pick, 3))
    if slow is None:  # Whatever is kept by date may not have been known all day.
        is_within_a_day = not is_divided and (shortest_in(routine.file[0]) < DAY or routine.says("daily"))
        return Weight.FAIR if is_within_a_day and is_of_the_whole and routine.source.mentions(*_TRADING) else None
    if (slow.minutes or DAY) < HOUR:
        return None
    own = rows_of(routine, key)
    is_faster = isinstance(own, Slow) and (own.minutes or DAY) < (slow.minutes or 0)
    weight = weight_beside_faster_rows(routine, slow, is_faster=is_faster)
    if is_divided or (is_of_the_whole and (slow.made or (is_faster and not _may_be_lagged(routine)))):
        return weight
    if not is_of_the_whole and not routine.source.mentions(*_TRADING):
        return None
    return min(max(weight, Weight.FAIR), Weight.STRONG if is_of_the_whole else Weight.FAIR)


def _may_be_lagged(routine: Routine) -> bool:
    """A daily table that is known only by its name may hold the day before's figures."""
    return routine.source.mentions("shift(", "prev_", "prior_", "yesterday")


def _is_own_block(routine: Routine, node: ast.AST) -> bool:
    """A row's number divided by the rows in a slow bar, with nothing taken off."""
    if not isinstance(node, ast.BinOp) or not isinstance(node.op, ast.FloorDiv):
        return False
    made = routine.definition(node.left) or node.left
    return name_of(made) in ("range", "arange") and not isinstance(routine.parent[node], ast.BinOp)


def _repeated(routine: Routine) -> Iterator[Sign]:
    """`np.repeat(slow, k)` gives each block of rows its own last value, unless something is put before it."""
    for call in routine.calls_to("repeat"):
        if len(call.args) < 2 or re.search(
            r"concatenate|roll\(|shift\(|r_\[", routine.text(routine.statement(call)) + routine.after(call, 3)
        ):
            continue
        slow, history = rows_of(routine, call.args[0]), routine.history(call.args[0])
        is_in_blocks = (
            slow is None and re.search(r"- ?1 ?::|reshape\(-1", history) and re.search("close|high|low", history)
        )
        if isinstance(slow, Slow) or is_in_blocks:
            yield OWN_PERIOD.at(routine, call, Weight.STRONG)


def _picked_by_month(routine: Routine) -> Iterator[Sign]:
    """A date that is asked about is turned into its month, and figures are looked up by that."""
    if not routine.source.mentions("[:7]", "%y-%m'", '%y-%m"', "to_period(") or not routine.says("month", "period"):
        return
    clock = clock_of(routine)
    for node in (*routine.nodes(ast.Call), *routine.nodes(ast.Subscript)) if clock.own else ():
        above = routine.parent[node]
        helper = callee(routine, node) if isinstance(node, ast.Call) and len(node.args) == 1 else None
        is_short = helper is not None and len(helper.node.body) <= 2
        written = helper.code if helper and is_short else routine.text(node)[-18:]
        if _A_MONTH_OF.search(written) and clock.bears_on(node) and not isinstance(above, ast.Return | ast.BinOp):
            uses = (routine.parent[each] for each in carriers(routine, node))
            if any(_is_a_key(routine, each) for each in uses) and not routine.says("start", "prev", "- 1"):
                yield OWN_PERIOD.at(routine, node, Weight.FAIR)


def _is_a_key(routine: Routine, use: ast.AST) -> bool:
    if isinstance(use, ast.Compare):
        return isinstance(use.ops[0], ast.Eq | ast.LtE) and isinstance(routine.parent[use], ast.Subscript)
    helper = callee(routine, use) if isinstance(use, ast.Call) else None
    return helper is not None and helper.says("== month", "== period") and helper.says(*PRICES)


def _loops_over_days(routine: Routine) -> Iterator[ast.For]:
    for loop in routine.nodes(ast.For) if routine.says("for ") and _OVER_DAYS.search(routine.code) else ():
        if _A_DAY.fullmatch(_day_of(loop).lower()):
            yield loop


def _day_of(loop: ast.For) -> str:
    return key_of(loop.target.elts[0] if isinstance(loop.target, ast.Tuple) else loop.target)


def _daily_rows_beside_faster(routine: Routine, loop: ast.For) -> Iterator[Sign]:
    """One date picks both a daily row and that day's faster bars."""
    if not routine.says("minute", "groupby(") and shortest_in(routine.file[0]) >= DAY:
        return
    day = _day_of(loop)
    reads: list[ast.expr] = [pick for pick, _, key in _picks(routine) if _is_just(routine, key, day)]
    loads = (call for name, call in routine.calls if re.search("load|fetch|read|get_|bars", name))
    reads += [call for call in loads if any(key_of(each) == day for each in call.args)]
    reads = [each for each in reads if loop in routine.ancestors(each)]
    reads += [loop.iter] if name_of(loop.iter) == "groupby" else []
    lengths = {
        each: slow.minutes for each in reads if isinstance(slow := rows_of(routine, each), Slow) and slow.minutes
    }
    faster = [each for each, minutes in lengths.items() if minutes < DAY]
    if name_of(loop.iter) == "groupby" and isinstance(loop.iter, ast.Call) and period_of(routine, loop.iter):
        faster.append(loop.iter)  # Rows that are grouped by their date lie within it.
    for read in (each for each, minutes in lengths.items() if minutes == DAY and each not in faster and faster):
        columns = columns_read(routine, read)
        if Trail(routine, read).is_an_outcome or are_known_at_the_start(routine, columns):
            continue
        walks = [each for each in _inner_loops(routine, loop) if any(_is_over(routine, each, rows) for rows in faster)]
        is_sure = columns & {"close", "high", "low"} and any(_decides(routine, read, w) for w in walks)
        yield OWN_PERIOD._replace(is_beyond_the_flow=True).at(routine, read, Weight.SURE if is_sure else Weight.FAIR)


def _is_just(routine: Routine, key: ast.expr, day: str) -> bool:
    """`[day]`, `[day, "close"]` or `[table["date"] == day]`."""
    key = key.elts[0] if isinstance(key, ast.Tuple) and key.elts else key
    if isinstance(key, ast.Compare) and isinstance(key.ops[0], ast.Eq):
        return day in names_in(key.comparators[0]) and not isinstance(key.comparators[0], ast.BinOp)
    return key_of(key) == day


def _inner_loops(routine: Routine, loop: ast.For) -> list[ast.For]:
    return [each for each in routine.nodes(ast.For) if loop in routine.ancestors(each)]


def _is_over(routine: Routine, walk: ast.For, rows: ast.AST) -> bool:
    return rows in routine.parts(walk.iter)


def _decides(routine: Routine, figure: ast.AST, walk: ast.For) -> bool:
    """A branch turns on its size, on each pass of a loop. Whether a trade has won is no such branch."""
    inside = (each for each in routine.nodes(ast.If) if walk in routine.ancestors(each))
    tests = (part for each in inside for part in ast.walk(each.test) if isinstance(part, ast.Compare))
    tests = (each for each in tests if not _BOOKED.search(routine.text(each)))
    weighed = (each for each in tests if isinstance(each.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE))
    return any(each in carriers(routine, figure, through_figures=True) for each in weighed)


def _the_days_last_close(routine: Routine, loop: ast.For) -> Iterator[Sign]:
    """The last close of a day's rows bears on a test in a walk over those same rows."""
    if not routine.says("[-1]") or not _ACTS.search(routine.text(loop)):
        return
    for last in routine.nodes(ast.Subscript):
        if literal(last.slice) != -1 or routine.loop_around(last) is not loop or "close" not in routine.text(last):
            continue
        rows = holder_of(last)
        made = [value for _, value in routine.settings.get(rows, ())]
        is_the_days = len(made) == 1 and loop.iter in routine.parts(made[0])
        for walk in _inner_loops(routine, loop) if is_the_days else ():
            is_walked = any(rows in names_in(each) for each in routine.lineage(walk.iter)[:2])
            if is_walked and walk.lineno > last.lineno and _decides(routine, last, walk):
                yield OWN_PERIOD._replace(is_beyond_the_flow=True).at(routine, last, Weight.SURE)
