"""Date bounds that are there, and still let through something from after the moment."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.functions.routines import Routine, arguments, key_of, name_of, option
from holdwater.servers.code.analyser.outline.functions.spreads import Spread, holder_of, names_in
from holdwater.servers.code.analyser.outline.moments.clock import TIMES, Clock, Moment, clock_of
from holdwater.servers.code.analyser.outline.moments.fetches import PROVIDER, is_set_back, unbounded_sources
from holdwater.servers.code.analyser.outline.moments.limits import SPAN, Limit, limits_of, table_of
from holdwater.servers.code.analyser.outline.moments.providers import Supply, fetches_of
from holdwater.servers.code.analyser.outline.moments.replies import cut_of
from holdwater.servers.code.analyser.outline.moments.sql import DATA, queries_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

OVERSHOOT = Concern(
    Hazard.LATER_INDEX,
    say("The bound is moved past the moment that was asked about"),
    say("Is the bound exclusive, so that nothing from after the moment comes back?"),
    PROVIDER,
    is_beyond_the_flow=True,
)
UNDATED_ITEMS = Concern(
    Hazard.UNPUBLISHED,
    say("Items without a date pass the date filter"),
    say("Can an undated item be newer than the moment that was asked about?"),
    PROVIDER,
)
OPEN_ENDED = Concern(
    Hazard.UNPUBLISHED,
    say("The rows are cut at a start that comes from the moment, and not at the moment itself"),
    say("Can the data hold rows from after that moment?"),
    say("what the callers pass"),
)
UNRESOLVED = Concern(
    Hazard.UNPUBLISHED,
    say("Earlier decisions are picked by the date on which they were made, and their outcomes are read"),
    say("Had each of those outcomes come about by the moment?"),
    say("when the outcomes are written"),
)

OUTCOME = re.compile(
    r"(?<![a-z])(pnl|profit|outcome|is_win|won|r_multiple|(fwd|forward|future|realized|actual)_ret\w*|ret(urn)?_\d+d"
    r"|t\d+_(pct|ret\w*))(?![a-z])"
)
RESOLVED = re.compile(r"(exit|close|closed|resol\w+|settle\w*|matur\w+|known|outcome|end)_(date|time|ts|at|dt|idx)")
_MADE = re.compile(r"(entry|open|opened|signal|decision|prediction)_(date|time|ts|at|dt)")
_PUBLICATION = re.compile("pub|created|posted|ann_|filing|filed")
_NEWS = re.compile("news|sentiment|headline|article|tweet")
_SCHEDULED = re.compile("expir|matur|calendar|holiday|event|earning|schedule|holding|horizon|forward|future|label|exit")
# The dates of what has happened, as against those of what is due.
_OBSERVED = re.compile(r"(?<![a-z_])(index|(trade_)?date|datetime|time(stamp)?|ts|pub\w+|created\w*)\b")
_LOGS = re.compile("trades|orders|positions|fills")
_A_LATER_END = re.compile(r"end|to$|to_|until")


def signs(routine: Routine) -> Iterator[Sign]:
    clock = clock_of(routine)
    if clock.own or clock.loops:
        for limit in (each for each in limits_of(routine) if each.is_upper):
            yield from _undated_items(clock, limit)
            yield from _unresolved(clock, limit)
        yield from _open_ended(clock)
        yield from _overshoots(clock)
        yield from _on_both_sides(clock)
    for call in routine.nodes(ast.Call) if routine.says("timeshift") else ():
        if any(each.arg == "timeshift" and "-" in routine.text(each.value) for each in call.keywords):
            yield OVERSHOOT.at(routine, call, Weight.FAIR)


def _is_a_filter(routine: Routine, test: ast.expr, dates: ast.expr) -> bool:
    """It picks among rows or items, as against testing one date."""
    if not isinstance(test, ast.Compare):
        return True
    loop = routine.loop_around(test)
    is_of_an_item = isinstance(loop, ast.For) and loop.iter in routine.lineage(dates)
    picks = (each for each in routine.ancestors(test) if isinstance(each, ast.Subscript | ast.comprehension))
    return is_of_an_item or any(picks) or any(name_of(each) in ("filter", "where") for each in routine.ancestors(test))


def _open_ended(clock: Clock) -> Iterator[Sign]:
    """A window that looks back from the moment, and has no end. A later row's age is below any limit."""
    routine, limits = clock.routine, limits_of(clock.routine)
    if not clock.is_simulated or any(each.is_upper for each in limits):
        return
    for limit in limits:
        test, dates = limit.test, limit.dates
        is_of_dates = limit.is_aged or TIMES.search(limit.column(routine)) or not isinstance(test, ast.Compare)
        is_a_window = is_of_dates and (limit.is_aged or is_set_back(routine, limit.bound))
        is_cut = not limit.name and clock.spread.reaches(dates)
        if is_a_window and not is_cut and _is_a_filter(routine, test, dates) and not _is_a_log(routine, limit):
            is_sure = any(unbounded_sources(routine, dates)) or _is_in_a_query(routine, test)
            yield OPEN_ENDED.at(routine, test, Weight.SURE if is_sure else Weight.STRONG, test)


def _is_a_log(routine: Routine, limit: Limit) -> bool:
    """The object's own record of what it has done, which ends at the present."""
    table = table_of(routine, limit).lower()
    return table.startswith("self.") and (routine.source.mentions(f"{table}.append(") or bool(_LOGS.search(table)))


def _is_in_a_query(routine: Routine, test: ast.expr) -> bool:
    written = routine.history(routine.statement(test))
    return bool(re.search(r"\.query\([a-z]|select\(|\.find\(\{|objects\.", written) and DATA.search(written))


def _undated_items(clock: Clock, limit: Limit) -> Iterator[Sign]:
    """From a source of the newest items, an undated one is as good as certain to be later than a past moment."""
    routine = clock.routine
    if (gap := _skipped_if_undated(routine, limit) or _kept_if_undated(routine, limit)) is None:
        return
    if any(each.supply is Supply.RECENT for each in unbounded_sources(routine, limit.dates)):
        yield UNDATED_ITEMS.at(routine, gap, Weight.SURE, limit.test)
    elif _PUBLICATION.search(limit.column(routine)):
        yield UNDATED_ITEMS.at(routine, gap, Weight.STRONG)


def _skipped_if_undated(routine: Routine, limit: Limit) -> ast.AST | None:
    """The test or the handler that lets an item with no date go round a filter which would `continue`."""
    guard = routine.statement(limit.test)
    if not isinstance(guard, ast.If) or not isinstance(guard.body[-1], ast.Continue):
        return None
    if isinstance(guard.test, ast.BoolOp) and isinstance(guard.test.op, ast.And):
        return guard if any(_asks_for(routine, each, limit) is True for each in guard.test.values) else None
    match routine.parent[guard]:
        case ast.If(test=test, body=body, orelse=[]) as outer if body[-1] is guard:
            return outer if _asks_for(routine, test, limit) is True else None
        case ast.Try(handlers=[handler], body=body) if body[-1] is guard:
            leaves = isinstance(handler.body[-1], ast.Continue | ast.Return | ast.Raise | ast.Break)
            return None if leaves else handler
    return None


def _kept_if_undated(routine: Routine, limit: Limit) -> ast.AST | None:
    match routine.parent[limit.test]:
        case ast.BoolOp(op=ast.Or(), values=others):
            pass
        case ast.BinOp(op=ast.BitOr(), left=left, right=right):
            others = [left, right]
        case _:
            return None
    last = getattr(routine.statement(limit.test), "body", [None])[-1]
    is_skipped = isinstance(last, ast.Continue | ast.Raise) or not _is_a_filter(routine, limit.test, limit.dates)
    return None if is_skipped else next((each for each in others if _asks_for(routine, each, limit) is False), None)


def _asks_for(routine: Routine, test: ast.expr, limit: Limit) -> bool | None:
    """How a test comes out if the date is there. None if it is about something else."""
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=inner):
            return None if (found := _asks_for(routine, inner, limit)) is None else not found
        case ast.Compare(left=subject, ops=[ast.Is() | ast.IsNot() as sign]):
            outcome = isinstance(sign, ast.IsNot)
        case ast.Call(func=ast.Attribute(value=subject, attr="isna" | "isnull" | "is_null" | "is_")):
            outcome = False
        case _:
            subject, outcome = test, True
    key = key_of(subject)
    if isinstance(subject, ast.Call) and name_of(subject) == "get" and subject.args:
        key = f"{holder_of(subject.func)}.{routine.text(subject.args[0])[1:-1]}"
    is_the_date = key and key.lower() in {key_of(each).lower() for each in routine.parts(limit.dates)}
    is_an_item = any(key in names_in(each.target) for each in routine.nodes(ast.For))
    return outcome if is_the_date and not is_an_item and not clock_of(routine).is_a_moment(subject) else None


def _unresolved(clock: Clock, limit: Limit) -> Iterator[Sign]:
    """A trade that was opened before the moment may have been closed after it."""
    routine = clock.routine
    if not _MADE.search(limit.column(routine)) or RESOLVED.search(routine.code) or limit.is_aged:
        return
    if clock.kind_at(limit.test) is Moment.END or not clock.is_a_moment(limit.bound):
        return
    kept = Spread(routine, origin=limit.test)
    fields: list[ast.expr] = [*routine.nodes(ast.Attribute), *routine.nodes(ast.Subscript)]
    outcomes = (each for each in fields if OUTCOME.search(key_of(each).rpartition(".")[2].lower()))
    if any(kept.reaches(routine.statement(each)) for each in outcomes):
        yield UNRESOLVED.at(routine, limit.test, Weight.STRONG)


def _overshoots(clock: Clock) -> Iterator[Sign]:
    """The moment plus a span ends some rows that do not start at the moment, as an outcome's would."""
    routine = clock.routine
    for end in routine.nodes(ast.BinOp) if routine.says("delta(", "offset(", "bday(") else ():
        if not _is_moved_on(clock, end):
            continue
        days = _days_in(routine, end.right)
        if weight := _weight_as_a_limit(clock, end, days) or _weight_as_an_argument(clock, end, days):
            # What came after a signal or a trade may be its outcome.
            is_the_present = re.search("as_?of|curr|cutoff", routine.history(end.left))
            if is_the_present or (weight is Weight.SURE and _looks_back(routine)):
                yield OVERSHOOT.at(routine, end, weight, end)
            elif weight > Weight.SLIGHT:
                yield OVERSHOOT.at(routine, end, Weight.FAIR)


def _is_moved_on(clock: Clock, node: ast.BinOp) -> bool:
    routine = clock.routine
    span = routine.text(node.right)
    is_later = isinstance(node.op, ast.Add) and SPAN.search(span) and "-" not in span
    is_a_moment = is_later and clock.is_a_moment(node.left) and clock.kind_at(node) is not Moment.END
    return bool(is_a_moment) and not _SCHEDULED.search(routine.text(routine.statement(node))[:300])


def _days_in(routine: Routine, span: ast.expr) -> float | None:
    if not isinstance(span, ast.Call):
        return None
    if option(span, "hours", "minutes", "seconds"):
        return 0
    weeks = routine.number(option(span, "weeks", "months"))
    return weeks * 7 if weeks else routine.number(option(span, "days") or next(iter(span.args), None))


def _looks_back(routine: Routine) -> bool:
    return any(is_set_back(routine, each) for each in routine.nodes(ast.BinOp))


def _weight_as_a_limit(clock: Clock, end: ast.BinOp, days: float | None) -> Weight | None:
    routine, limits = clock.routine, limits_of(clock.routine)
    moved = [each for each in limits if each.is_upper and end in routine.parts(each.bound)]
    if not moved or any(clock.is_a_moment(each.bound) for each in limits):
        return None
    limit = moved[0]
    starts_later = any(not each.is_upper and not is_set_back(routine, each.bound) for each in limits)
    is_observed = _OBSERVED.search(limit.name or routine.text(limit.dates)) or isinstance(limit.test, ast.Subscript)
    is_taken_back = isinstance(getattr(routine.parent[end], "op", None), ast.Sub)
    if starts_later or is_taken_back or not is_observed or not _is_a_filter(routine, limit.test, limit.dates):
        return None
    if _SCHEDULED.search(limit.column(routine)):
        return None
    if days is None:
        return Weight.STRONG
    if days > 1:
        return Weight.SURE
    # The next midnight is the end of the day for what is stamped by the second, and is the next daily bar.
    if days < 1 or limit.order == "lt":
        return None
    is_daily = not _NEWS.search(routine.code) and not re.search("time(?!delta|stamp\\()|minute|hour", routine.code)
    return Weight.SURE if is_daily else Weight.SLIGHT


def _weight_as_an_argument(clock: Clock, end: ast.BinOp, days: float | None) -> Weight | None:
    """One day may be an exclusive bound. With days to spare, the last row that comes back is a later one."""
    routine = clock.routine
    for call in routine.nodes(ast.Call):
        is_named = any(
            _A_LATER_END.match(each.arg or "") and end in routine.parts(each.value) for each in call.keywords
        )
        if not is_named and not (call in fetches_of(routine) and end in routine.parts(call)):
            continue
        starts = [each for each in arguments(call) if clock.bears_on(each) and end not in routine.parts(each)]
        if not all(is_set_back(routine, each) for each in starts) or cut_of(routine, call) or days == 0:
            return None
        if days == 1:
            return Weight.SLIGHT
        takes_the_last = any(each.takes_the_newest for each in queries_of(routine))
        return Weight.SURE if days and (takes_the_last or (starts and "[-1]" in routine.after(call))) else Weight.FAIR
    return None


def _on_both_sides(clock: Clock) -> Iterator[Sign]:
    """Items are kept by their distance from the moment, whichever side of it they lie on."""
    routine = clock.routine
    for call in routine.calls_to("abs"):
        test = routine.parent[call]
        if not isinstance(test, ast.Compare) or not routine.says("days", "delta(") or _SCHEDULED.search(routine.code):
            continue
        for gap in (each for each in ast.walk(call) if isinstance(each, ast.BinOp) and isinstance(each.op, ast.Sub)):
            others = [each for each in (gap.left, gap.right) if not clock.is_a_moment(each)]
            if len(others) == 1 and _is_a_filter(routine, test, others[0]):
                yield OVERSHOOT.at(routine, test, Weight.SURE if _NEWS.search(routine.code) else Weight.FAIR, test)
