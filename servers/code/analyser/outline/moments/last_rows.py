"""A table's last row, read while the clock stands earlier."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.functions.callers import every_caller
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    end_of,
    key_of,
    name_of,
    receiver_of,
    start_of,
)
from holdwater.servers.code.analyser.outline.functions.spreads import Spread, holder_of, names_in
from holdwater.servers.code.analyser.outline.moments.clock import TIMES, Clock, Moment, clock_of
from holdwater.servers.code.analyser.outline.moments.ends import (
    BAR,
    End,
    ends_in_callees,
    ends_of,
    held_ends,
    is_plain,
    own_methods,
    uncut,
)
from holdwater.servers.code.analyser.outline.moments.fallbacks import FALLBACK, on_uncut_rows, stands_in
from holdwater.servers.code.analyser.outline.moments.fetches import is_a_time_of_day, unbounded_sources
from holdwater.servers.code.analyser.outline.moments.figures import are_slow
from holdwater.servers.code.analyser.outline.moments.limits import limits_of
from holdwater.servers.code.analyser.outline.moments.providers import Supply, fetches_of
from holdwater.servers.code.analyser.outline.moments.replays import Replayed, conditions, is_replayed
from holdwater.servers.code.analyser.outline.moments.replies import Cut, cut_of
from holdwater.servers.code.analyser.outline.moments.sql import DATA
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

WHOLE_HISTORY = Concern(
    Hazard.STATISTIC,
    say(
        "A loop over dates hands the whole table to a function that reads its last row, so each date sees the final bar"
    ),
    say("Is the table cut at the current date before it gets here?"),
    say("where the table comes from"),
)
LAST_ROW = Concern(
    Hazard.STATISTIC,
    say("The last row of a range is used while looping over that range"),
    say("Does it bear on anything that is marked or traded on the earlier rows?"),
    say("the loop that follows"),
)
PAST_THE_BAR = WHOLE_HISTORY._replace(
    claim=say("The function is told which bar is the current one, and reads the end of the whole table")
)
NEWEST = Concern(
    Hazard.UNPUBLISHED,
    say("This code answers for a past moment, but takes the newest row of data that it has not cut there"),
    say("Was the data cut at that moment before it arrived?"),
    say("what the callers pass"),
)
ALL_ROWS = NEWEST._replace(claim=say("The table is cut at the moment, and this figure is taken from all of its rows"))
HANDED_WHOLE = WHOLE_HISTORY._replace(claim=say("One table is cut at the current bar, and another is handed on whole"))

_OWN_RECORD = re.compile(r"equity|(?<![a-z])nav|weight|position|portfolio|pnl|trades")
_A_TABLE = re.compile(r"(^|_|\.)(df|bars|candles|ohlcv|prices)(_|$)")


def signs(routine: Routine) -> Iterator[Sign]:
    clock = clock_of(routine)
    for loop in routine.nodes(ast.For) if routine.says("for ") else ():
        if loop in clock.loops or loop in clock.bar_loops:
            yield from _in_a_replay(clock, loop)
        yield from _before_a_loop(routine, loop)
    if routine.parameters and routine.says(".iloc["):
        yield from _past_a_given_bar(clock)
    if (clock.own or clock.loops) and not routine.says("get_analyzed_dataframe"):  # freqtrade cuts that itself.
        yield from _past_the_moment(clock)


def _picked_by(routine: Routine, keys: set[str], within: ast.AST) -> set[str]:
    """The tables of which a row is picked by one of these variables."""
    picks = (each for each in routine.nodes(ast.Subscript) if start_of(within) <= start_of(each) <= end_of(within))
    by_row = (each for each in picks if getattr(each.value, "attr", "") in ("iloc", "loc", "at", "iat", "index"))
    rows = ((each.value, each.slice.elts[0] if isinstance(each.slice, ast.Tuple) else each.slice) for each in by_row)
    return {uncut(routine, table) for table, row in rows if key_of(row) in keys} - {"", "self"}


def _in_a_replay(clock: Clock, loop: ast.For) -> Iterator[Sign]:
    """A table that is the same on every pass is read at its end."""
    routine = clock.routine
    counters = {*names_in(loop.target), *clock.loops.get(loop, ())}
    walked = _picked_by(routine, counters, loop)
    if name_of(loop.iter) in ("iterrows", "itertuples") and isinstance(loop.iter, ast.Call):
        walked.add(uncut(routine, receiver_of(loop.iter)))
    walked -= _grown_in(routine, loop)
    others = {*routine.parameters, *(key for key in routine.settings if _A_TABLE.search(key))} - _set_in(routine, loop)
    for node, table in ends_in_callees(routine, walked | others, loop):
        call = next(each for each in routine.ancestors(node) if isinstance(each, ast.Call))
        is_told_the_bar = clock.spread.reaches(call) and table not in walked
        yield WHOLE_HISTORY.at(routine, node, Weight.STRONG if is_told_the_bar else Weight.SURE, call)
    for node, table in ends_of(routine):
        if loop not in routine.ancestors(node):
            continue
        is_tested = _is_tested_in(routine, node, loop)
        # The last price alone may close a trade or a benchmark.
        is_an_input = is_tested or re.search(r"tail\(|rolling|ewm", routine.text(node))
        is_its_own = is_an_input and table in walked - _written_in(routine, loop)
        if (is_tested and table in others - walked) or (is_its_own and _runs_on_every_pass(routine, node, loop)):
            yield NEWEST.at(routine, node, Weight.SURE, node)
    if held := {each for each in walked | _cut_in(routine, loop) if each.startswith("self.")}:
        yield from _through_own_methods(routine, loop, held)
    yield from _beside_a_window(routine, loop, counters, others)


def _runs_on_every_pass(routine: Routine, end: ast.AST, loop: ast.For) -> bool:
    """Its value is kept, and it is not for the final pass or for a missing date."""
    tests = [test for test, _ in conditions(routine, end) if start_of(test) > start_of(loop)]
    is_a_case = any(
        re.search(r"len\(.*- ?1|last|final|\[-1\]|\bend| in |is none", routine.text(each)) for each in tests
    )
    is_handled = any(isinstance(each, ast.ExceptHandler) for each in routine.ancestors(end))
    statement = routine.statement(end)
    is_an_exit = isinstance(statement, ast.Assign) and re.search("exit|final|end", key_of(statement.targets[0]))
    return isinstance(statement, ast.Assign | ast.If) and not (is_a_case or is_handled or is_an_exit)


def _cut_in(routine: Routine, loop: ast.For) -> set[str]:
    limits = (each for each in limits_of(routine) if each.is_upper and loop in routine.ancestors(each.test))
    return {uncut(routine, each.dates) for each in limits}


def _written_in(routine: Routine, loop: ast.For) -> set[str]:
    stores = (each for each in routine.nodes(ast.Subscript) if isinstance(each.ctx, ast.Store))
    return {holder_of(each) for each in stores if loop in routine.ancestors(each)}


def _through_own_methods(routine: Routine, loop: ast.For, tables: set[str]) -> Iterator[Sign]:
    """The loop looks its object's tables up by date, and calls a method that reads them at their end."""
    for call, called in own_methods(routine).items():
        if loop in routine.ancestors(call) and _runs_on_every_pass(routine, call, loop):
            for home, (node, table) in held_ends(called):
                if table in tables - _set_in(routine, loop):
                    yield Sign(NEWEST, Weight.SURE, home.site(node), routine.site(call), routine.site(routine.node))


def _beside_a_window(routine: Routine, loop: ast.For, counters: set[str], whole: set[str]) -> Iterator[Sign]:
    """A function that is given the bars so far is not told which bar is the current one."""
    for call in (each for each in ast.walk(loop) if isinstance(each, ast.Call)):
        given = arguments(call)
        tables = [each for each in given if key_of(each) in whole and _A_TABLE.search(key_of(each))]
        if tables and not counters & set(map(key_of, given)):
            made = (routine.definition(each) or each for each in given)
            if any(
                counters & names_in(part) for each in made for part in ast.walk(each) if isinstance(part, ast.Slice)
            ):
                yield HANDED_WHOLE.at(routine, tables[0], Weight.STRONG)


def _set_in(routine: Routine, loop: ast.For) -> set[str]:
    """What may change from one pass to the next."""
    stores = (each for each in ast.walk(loop) if isinstance(getattr(each, "ctx", None), ast.Store))
    grown = (receiver_of(each) for each in routine.calls_to("append", "extend", "update"))
    return set(map(holder_of, (*stores, *grown)))


def _grown_in(routine: Routine, loop: ast.For) -> set[str]:
    """A table that gets its rows in the loop ends at the current one."""
    stores = (each.targets[0] for each in routine.nodes(ast.Assign) if loop in routine.ancestors(each))
    return {holder_of(each) for each in stores if re.search(r"\.loc\[[^,]*\]$", routine.text(each))}


def _before_a_loop(routine: Routine, loop: ast.For) -> Iterator[Sign]:
    """The last value of a range is read first, and compared with its rows one by one."""
    for node, table in ends_of(routine):
        is_walked = end_of(node) < start_of(loop) and any(key_of(each) == table for each in routine.parts(loop.iter))
        if is_walked and isinstance(routine.statement(node), ast.Assign) and _is_tested_in(routine, node, loop):
            is_of_rows = f"{table}.".lower() in routine.text(loop) or ".index" in routine.history(loop.iter)
            if is_of_rows and ".columns" not in routine.text(loop.iter):
                yield LAST_ROW.at(routine, routine.statement(node), Weight.STRONG)


def _is_tested_in(routine: Routine, end: ast.AST, loop: ast.For) -> bool:
    if not routine.text(end).endswith("iloc[-1]"):
        return False
    value = Spread(routine, origin=end)
    return any(value.reaches(each) for each in ast.walk(loop) if isinstance(each, ast.Compare))


def _past_a_given_bar(clock: Clock) -> Iterator[Sign]:
    """The function is told which row of a table is the current one, and reads the end of the same table."""
    routine = clock.routine
    tables = _picked_by(routine, set(routine.parameters) - clock.own.keys(), routine.node)
    for node, table in (*ends_of(routine), *ends_in_callees(routine, tables)) if tables else ():
        is_a_default = re.search(r"len\(|none", " ".join(map(routine.text, routine.tests_around(node))))
        if table in tables and not is_a_default:
            is_sure = any(map(BAR.fullmatch, routine.parameters)) and is_plain(routine, node)
            yield PAST_THE_BAR.at(routine, node, Weight.SURE if is_sure else Weight.STRONG, node if is_sure else None)


def _past_the_moment(clock: Clock) -> Iterator[Sign]:
    routine = clock.routine
    limits = limits_of(routine)
    split = {uncut(routine, each.dates) for each in limits if not each.is_upper and clock.is_a_moment(each.bound)}
    split.update(re.findall(r"(\w+)\.loc\[\w+ ?:\]", routine.code))  # Its later rows are a sample of their own.
    cut = {uncut(routine, each.dates) for each in limits if each.is_upper} - split - {""}
    picked = _picked_by_date(clock)
    handed_on = ends_in_callees(routine, cut) if cut and clock.is_simulated else ()
    for end in (*ends_of(routine), *handed_on):
        kind = clock.kind_at(end.node)
        if kind is None or clock.bears_on(end.node) or is_replayed(routine, end.node) is not Replayed.YES:
            continue
        if stands_in(clock, end):
            is_sure = _is_of_rows(routine, end) and kind is not Moment.END
            yield FALLBACK.at(routine, end.node, Weight.SURE if is_sure else Weight.FAIR, end.node)
        elif clock.own and not clock.spread.reaches(end.node) and (weight := _weight(clock, end, cut, picked)):
            yield NEWEST.at(routine, end.node, weight, end.node)
    yield from on_uncut_rows(clock)
    yield from _of_all_rows(clock, cut) if clock.is_simulated else ()


def _picked_by_date(clock: Clock) -> set[str]:
    """The tables of many dates, from which the moment's own rows are taken."""
    routine = clock.routine
    tests = (each for each in routine.nodes(ast.Compare) if isinstance(routine.parent[each], ast.Subscript))
    equal = (each for each in tests if isinstance(each.ops[0], ast.Eq) and clock.is_a_moment(each.comparators[0]))
    return {uncut(routine, each.left) for each in equal} - {""}


def _of_all_rows(clock: Clock, cut: set[str]) -> Iterator[Sign]:
    routine = clock.routine
    for call in routine.calls_to("mean", "std", "max", "min", "median", "quantile") if cut else ():
        column = receiver_of(call)
        is_of_values = isinstance(column, ast.Subscript) and key_of(column) and not TIMES.search(key_of(column).lower())
        is_whole = is_of_values and uncut(routine, column) in cut and not clock.spread.reaches(call)
        if is_whole and is_replayed(routine, call) is Replayed.YES and is_plain(routine, call):
            yield ALL_ROWS.at(routine, call, Weight.SURE, call)


def _is_of_rows(routine: Routine, end: End) -> bool:
    """As against the last item of a list."""
    return not isinstance(end.node, ast.Subscript) or ".iloc[" in routine.text(end.node)


def _weight(clock: Clock, end: End, cut: set[str], picked: set[str]) -> Weight | None:
    """A function that cuts tables at the moment does not count on its callers to have done so."""
    routine = clock.routine
    is_a_price = bool(re.search("close|price", routine.history(end.node)))
    if not (is_a_price or _is_of_rows(routine, end)):
        return None
    if _is_loaded_whole(clock, end):
        return Weight.SURE
    if _is_cut_by_callers(routine):
        return None
    if not clock.is_simulated:
        return Weight.SLIGHT if is_a_price and _is_of_rows(routine, end) else None
    if _runs_to_today(routine, end.node):
        return Weight.SURE
    is_handed_in = end.table in routine.parameters or end.table.startswith("self.")
    is_beside_a_cut = is_handed_in and (cut or (picked - {end.table} and clock.is_replayed))
    if end.table in cut or (is_beside_a_cut and _is_of_markets(routine, end)):
        return Weight.SURE if _is_of_rows(routine, end) and is_plain(routine, end.node) else Weight.STRONG
    return Weight.FAIR


def _is_of_markets(routine: Routine, end: End) -> bool:
    """As against the run's own record, which ends at the present, and a table of names."""
    words = routine.history(end.node)
    is_dated = DATA.search(words) or are_slow(words) or re.search("close|volume|date|rsi|vix", words)
    return bool(is_dated) and not _OWN_RECORD.search(routine.text(end.node))


def _is_loaded_whole(clock: Clock, end: End) -> bool:
    """It is loaded here without the moment, and is never cut. A provider that cannot be seen may keep the clock."""
    routine = clock.routine
    if not clock.is_simulated or not clock.is_replayed or is_a_time_of_day(clock):
        return False
    if not _is_of_markets(routine, end) or not is_plain(routine, end.node):
        return False
    sources = (each for each in unbounded_sources(routine, end.node) if not cut_of(routine, each.node))
    return any(each.supply <= Supply.MARKET and (each.is_seen or clock.is_plainly_past) for each in sources)


def _runs_to_today(routine: Routine, end: ast.AST) -> bool:
    """It is fetched here, with no date, and only some other use of it is cut."""
    fetches = (each for each in fetches_of(routine).values() if each.node in routine.parts(end))
    return any(each.supply is Supply.RECENT and cut_of(routine, each.node) is Cut.YES for each in fetches)


def _is_cut_by_callers(routine: Routine) -> bool:
    calls = [each.history(call) for each, call in every_caller(routine)]
    return bool(calls and all(re.search(r"loc\[ ?:|<=? ", each) for each in calls)) or routine.says("assert ")
