"""A table's last row, read while the clock stands earlier. It is carried up the call graph."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.bounds import limits_of
from holdwater.servers.code.analyser.outline.clock import Clock, Moment, clock_of
from holdwater.servers.code.analyser.outline.graph import likely_callee, summary
from holdwater.servers.code.analyser.outline.providers import Supply, fetches_of
from holdwater.servers.code.analyser.outline.replays import Replayed, is_replayed
from holdwater.servers.code.analyser.outline.replies import Cut, cut_of
from holdwater.servers.code.analyser.outline.routines import (
    Routine,
    arguments,
    end_of,
    key_of,
    literal,
    name_of,
    once,
    receiver_of,
    start_of,
)
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.servers.code.analyser.outline.spreads import Spread, holder_of, names_in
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
FALLBACK = Concern(
    Hazard.UNPUBLISHED,
    say("When nothing is found for the moment, this falls back on rows that were not cut there"),
    say("Can the row that it falls back on be later than the moment?"),
    say("the dates that the data covers"),
)

_KEEPS_THE_END = word_set(
    """copy dropna rolling mean std sum max min ewm pct_change diff astype to_numpy abs tolist ffill fillna shift
    sort_index sort_values reset_index"""
)
_NOT_VALUES = re.compile(r"(index|shape|columns|dates?|times?|timestamps?|datetime)\W*(iloc|values)?$")
_BAR = re.compile(r"i|idx|(bar|current|curr|cur|row)_(i|idx|index)")


class End(NamedTuple):
    node: ast.AST
    table: str  # the variable whose last rows it reads


def signs(routine: Routine) -> Iterator[Sign]:
    clock = clock_of(routine)
    if routine.says("for "):
        for loop in routine.nodes(ast.For):
            yield from _in_a_loop(clock, loop)
    if routine.parameters and routine.says(".iloc["):
        yield from _past_a_given_bar(routine)
    if (clock.own or clock.loops) and not routine.says("get_analyzed_dataframe"):  # freqtrade cuts that itself.
        yield from _past_the_moment(clock)


@once
def ends_of(routine: Routine) -> list[End]:
    """Where the function itself reads the last values of a whole table."""
    if not routine.says("[-", ".tail("):
        return []
    picks: list[tuple[ast.AST, ast.AST | None]] = [(call, receiver_of(call)) for call in routine.calls_to("tail")]
    picks += [(each, each.value) for each in routine.nodes(ast.Subscript) if _is_at_the_end(each)]
    of_values = ((node, rows) for node, rows in picks if not _NOT_VALUES.search(routine.text(rows)))
    return [End(node, table) for node, rows in of_values if (table := uncut(routine, rows))]


def _is_at_the_end(pick: ast.Subscript) -> bool:
    rows = pick.slice
    is_a_tail = isinstance(rows, ast.Slice) and isinstance(rows.lower, ast.UnaryOp) and rows.upper is None
    return isinstance(pick.ctx, ast.Load) and (literal(rows) == -1 or is_a_tail)


def _ends_in_callees(routine: Routine, tables: set[str], within: ast.AST | None = None) -> Iterator[End]:
    """Where one of these tables is handed whole to a function that reads its last rows."""
    for name, call in routine.calls:
        if within and not start_of(within) <= start_of(call) <= end_of(within):
            continue
        if name != "len" and any(key_of(each) and uncut(routine, each) in tables for each in arguments(call)):
            called = likely_callee(routine, call)
            for parameter, given in called.given(call).items() if called else ():
                if called and (table := uncut(routine, given)) in tables and parameter in _read_at_the_end(called):
                    yield End(given, table)


@summary(frozenset[str]())
def _read_at_the_end(routine: Routine) -> frozenset[str]:
    """The parameters whose last rows go into the function's result, itself or through the functions that it calls."""
    parameters = set(routine.parameters)
    ends = (each for each in (*ends_of(routine), *_ends_in_callees(routine, parameters)) if each.table in parameters)
    return frozenset(table for node, table in ends if _is_plain(routine, node))


def _is_plain(routine: Routine, end: ast.AST) -> bool:
    """It bears on the result, and is neither a default for a missing bar nor where a search ran out of rows."""
    asked = {name for test in routine.tests_around(end) for name in names_in(test) if name in routine.parameters}
    is_a_default = any(_BAR.fullmatch(name) or name in clock_of(routine).own for name in asked)
    searches = (each for each in routine.nodes(ast.For) if end_of(each) < start_of(end))
    if is_a_default or any(isinstance(part, ast.Return | ast.Break) for each in searches for part in ast.walk(each)):
        return False
    value = Spread(routine, origin=end)
    return value.is_handed_back() or any(value.reaches(each.test) for each in routine.nodes(ast.If))


def uncut(routine: Routine, node: ast.AST | None) -> str:
    """The variable that a series comes from with all its rows. Empty if it may have been cut on the way."""
    for _ in range(16):
        made = routine.definition(node) if node is not None else None
        is_a_variable = isinstance(node, ast.Name) or key_of(getattr(node, "value", None)) == "self"
        if is_a_variable and (made is None or not _keeps_rows(made)):
            is_set_again = made is not None and (key_of(node) in routine.parameters or _is_cut(routine, key_of(node)))
            return "" if is_set_again else key_of(node)
        if is_a_variable:
            node = made
        elif node is not None and _keeps_rows(node):
            node = receiver_of(node) if isinstance(node, ast.Call) else getattr(node, "value", None)
        else:
            break
    return ""


def _keeps_rows(node: ast.AST) -> bool:
    is_a_column = isinstance(node, ast.Subscript) and re.search("^$|col", key_of(node.slice)) and key_of(node.slice)
    return bool(key_of(node) or is_a_column) or isinstance(node, ast.Attribute) or name_of(node) in _KEEPS_THE_END


def _is_cut(routine: Routine, name: str) -> bool:
    """It is somewhere set to some rows of another table, or grown."""
    settings = routine.settings[name]
    return any(re.search(r"loc\[.*:|\[.*:|<|tail\(|head\(|concat|append", routine.text(each)) for _, each in settings)


def _picked_by(routine: Routine, keys: set[str], within: ast.AST) -> set[str]:
    """The tables of which a row is picked by one of these variables."""
    picks = (each for each in routine.nodes(ast.Subscript) if start_of(within) <= start_of(each) <= end_of(within))
    by_row = (each for each in picks if getattr(each.value, "attr", "") in ("iloc", "loc", "at", "iat", "index"))
    rows = ((each.value, each.slice.elts[0] if isinstance(each.slice, ast.Tuple) else each.slice) for each in by_row)
    return {uncut(routine, table) for table, row in rows if key_of(row) in keys} - {"", "self"}


def _in_a_loop(clock: Clock, loop: ast.For) -> Iterator[Sign]:
    routine = clock.routine
    is_by_row = name_of(loop.iter) in ("iterrows", "itertuples")
    if loop not in clock.loops and not is_by_row and name_of(loop.iter) != "range":
        return
    walked = _picked_by(routine, {*names_in(loop.target), *clock.loops.get(loop, ())}, loop)
    if is_by_row and loop in clock.loops and isinstance(loop.iter, ast.Call):
        walked.add(uncut(routine, receiver_of(loop.iter)))
    walked -= {"", *_grown_in(routine, loop)}
    for node, _ in _ends_in_callees(routine, walked, loop) if walked else ():
        yield WHOLE_HISTORY.at(routine, node, Weight.SURE, node)
    for node, table in ends_of(routine):
        if (table in walked or any(key_of(each) == table for each in routine.parts(loop.iter))) and _is_tested_in(
            routine, node, loop
        ):
            yield LAST_ROW.at(routine, routine.statement(node), Weight.STRONG)


def _grown_in(routine: Routine, loop: ast.For) -> set[str]:
    """A table that gets its rows in the loop ends at the current one."""
    stores = (each.targets[0] for each in routine.nodes(ast.Assign) if loop in routine.ancestors(each))
    return {holder_of(each) for each in stores if re.search(r"\.loc\[[^,]*\]$", routine.text(each))}


def _is_tested_in(routine: Routine, end: ast.AST, loop: ast.For) -> bool:
    """One last value is read before the loop, and compared within it."""
    if end_of(end) > start_of(loop) or not routine.text(end).endswith("iloc[-1]"):
        return False
    value = Spread(routine, origin=end)
    return any(value.reaches(each) for each in ast.walk(loop) if isinstance(each, ast.Compare))


def _past_a_given_bar(routine: Routine) -> Iterator[Sign]:
    """The function is told which row of a table is the current one, and reads the end of the same table."""
    tables = _picked_by(routine, set(routine.parameters), routine.node)
    for node, table in (*ends_of(routine), *_ends_in_callees(routine, tables)) if tables else ():
        is_a_default = re.search(r"len\(|none", " ".join(map(routine.text, routine.tests_around(node))))
        if table in tables and not is_a_default:
            is_sure = any(map(_BAR.fullmatch, routine.parameters)) and _is_plain(routine, node)
            yield PAST_THE_BAR.at(routine, node, Weight.SURE if is_sure else Weight.STRONG, node if is_sure else None)


def _past_the_moment(clock: Clock) -> Iterator[Sign]:
    routine = clock.routine
    for node, table in ends_of(routine):
        kind = clock.kind_at(node)
        if kind is None or clock.bears_on(node) or is_replayed(routine, node) is not Replayed.YES:
            continue
        is_of_rows = bool(re.search(r"\.iloc\[|\.tail\(", routine.text(node)))
        if _stands_in(clock, node, table):
            is_sure = is_of_rows and kind is not Moment.END
            yield FALLBACK.at(
                routine, node, Weight.SURE if is_sure else Weight.STRONG if is_of_rows else Weight.FAIR, node
            )
        elif clock.own and not clock.spread.reaches(node) and not _is_cut_by_callers(routine):
            if kind is Moment.PRESENT and _runs_to_today(routine, node):
                yield NEWEST.at(routine, node, Weight.SURE, node)
            elif kind is Moment.PRESENT and (is_of_rows or re.search("close|price", routine.history(node))):
                yield NEWEST.at(routine, node, Weight.STRONG if _is_cut_elsewhere(routine, table) else Weight.FAIR)
            elif re.search("close|price", routine.history(node)):
                yield NEWEST.at(routine, node, Weight.SLIGHT)


def _is_cut_elsewhere(routine: Routine, table: str) -> bool:
    """So the function does not count on its callers to have cut it."""
    return any(table in names_in(each.dates) for each in limits_of(routine))


def _runs_to_today(routine: Routine, end: ast.AST) -> bool:
    """It is fetched here, with no date. Other readers pass it if some other use of it is cut."""
    fetches = (each for each in fetches_of(routine).values() if each.node in routine.parts(end))
    return any(each.supply is Supply.RECENT and cut_of(routine, each.node) is Cut.YES for each in fetches)


def _is_cut_by_callers(routine: Routine) -> bool:
    calls = [each.history(call) for each, call in routine.callers]
    return bool(calls and all(re.search(r"loc\[ ?:|<=? ", each) for each in calls)) or routine.says("assert ")


def _stands_in(clock: Clock, node: ast.AST, table: str) -> bool:
    """It is reached by a test of whether the same table had anything for the moment."""
    routine = clock.routine
    for test in routine.tests_around(node):
        if re.search(r"empty|len\(| in |any\(", routine.text(test)) and clock.bears_on(test):
            is_from_the_moment_on = any(
                not each.is_upper and each.test in routine.parts(test) for each in limits_of(routine)
            )
            if not is_from_the_moment_on and any(key_of(part) == table for part in routine.parts(test)):
                return True
    return False
