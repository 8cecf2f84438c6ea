"""Figures that are dated by the period that they describe, and not by the day they were published."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Weight
from holdwater.servers.code.analyser.outline.functions.callers import every_caller
from holdwater.servers.code.analyser.outline.functions.graph import callee
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    key_of,
    name_of,
    option,
    receiver_of,
)
from holdwater.servers.code.analyser.outline.functions.shapes import spine_of
from holdwater.servers.code.analyser.outline.moments.calendars import by_own_period
from holdwater.servers.code.analyser.outline.moments.clock import Clock, Moment, clock_of
from holdwater.servers.code.analyser.outline.moments.figures import (
    ACCOUNTS,
    BY_PERIOD,
    MONTHLY,
    PERIOD,
    PUBLISHED,
    are_slow,
    heeds_publication,
)
from holdwater.servers.code.analyser.outline.moments.limits import Limit, limits_of
from holdwater.servers.code.analyser.outline.moments.providers import fetches_of
from holdwater.servers.code.analyser.outline.signs import Sign
from holdwater.shared.i18n import say

GUESSED = BY_PERIOD._replace(claim=say("A publication date is made up from the period that the figures describe"))

LONGEST_GUESS = 160  # characters
_MAY_BE_SLOW = re.compile(r"(?<![a-z])(fred|m2|inflation|earnings?)(?![a-z])")
_NAMED_DATE = re.compile(rf"({PERIOD.pattern})\w*.: *.date\W|\[.date.\] = .*({PERIOD.pattern})")
_DEALINGS = re.compile(r"insider|congress|senat|form_?4")
_LONG_DELAY = re.compile(r"months=[1-9]|days=([4-9]\d|\d{3})")
_DELAY = re.compile(r"shift\((?! ?-|12\b)|timedelta|offset|bday")


def signs(routine: Routine) -> Iterator[Sign]:
    clock = clock_of(routine)
    if clock.own or clock.loops:
        yield from _cut_by_period(clock)
    if routine.says("merge", "index(", "join", "ffill") and not heeds_publication(routine):
        yield from _joined_by_period(routine)
    yield from by_own_period(routine)
    if routine.says("period", "fiscal", "end_date", "report_date") and PUBLISHED.search(routine.code):
        yield from _guessed(routine)


def _is_a_period(routine: Routine, words: str) -> bool:
    """`report_date` and `end_date` have other meanings, away from accounts."""
    found = PERIOD.search(words)
    if found and not re.fullmatch("(report|stat)_?date", found[0]) and not routine.says("window", "fold"):
        return True
    return bool((found or re.search(r"[\"'.]end_date", words)) and ACCOUNTS.search(routine.code))


def _cut_by_period(clock: Clock) -> Iterator[Sign]:
    routine = clock.routine
    uppers = [each for each in limits_of(routine) if each.is_upper]
    if (not uppers and not routine.says("observation_end")) or heeds_publication(routine):
        return
    for limit in uppers:
        # A second bound on the same rows may be the day of publication.
        beside = (each for each in uppers if _picks_the_same_rows(routine, each, limit))
        if len({each.name or routine.text(each.dates) for each in beside}) > 1:
            continue
        if weight := _weight_of_cutting(clock, limit):
            moves = routine.history(limit.bound) + routine.history(limit.dates)
            is_a_doubt = limit.is_aged or _DELAY.search(moves) or clock.kind_at(limit.test) is Moment.END
            is_a_doubt = is_a_doubt or _are_given_as_published(routine, limit.dates)
            if not _LONG_DELAY.search(moves):
                yield BY_PERIOD.at(routine, limit.test, Weight.FAIR if is_a_doubt else weight, limit.test)
    for call in routine.nodes(ast.Call) if routine.says("observation_end") else ():
        if (
            (end := option(call, "observation_end"))
            and clock.is_a_moment(end)
            and clock.kind_at(call) is not Moment.END
        ):
            yield BY_PERIOD.at(routine, call, Weight.SURE if MONTHLY.search(routine.code) else Weight.FAIR, call)


def _are_given_as_published(routine: Routine, rows: ast.AST) -> bool:
    """Every caller has already cut this table by a day of publication."""
    tables = spine_of(routine, rows).intersection(routine.parameters)
    given = [(caller, routine.given(call).get(name)) for name in tables for caller, call in every_caller(routine)]
    return bool(given) and all(
        table is not None
        and any(isinstance(each, ast.Compare) and PUBLISHED.search(caller.text(each)) for each in caller.parts(table))
        for caller, table in given
    )


def _picks_the_same_rows(routine: Routine, one: Limit, other: Limit) -> bool:
    """Unless one is plainly of prices."""
    return one is other or not re.search(r"price|bars|hist|close|ohlc", routine.text(routine.statement(one.test)))


def _weight_of_cutting(clock: Clock, limit: Limit) -> Weight | None:
    routine = clock.routine
    column, table = limit.column(routine), routine.history(limit.dates)
    if _is_a_period(routine, column):
        return Weight.FAIR if "earnings" in routine.text(limit.dates) else Weight.SURE
    if re.search("transaction_?date", column) and _DEALINGS.search(routine.name + routine.code):
        return Weight.STRONG  # Dealings are reported days or weeks after they are made.
    is_of_dates = re.search("columns|date|index|period", column) or not isinstance(limit.test, ast.Compare)
    if not is_of_dates or not are_slow(table) or "snapshot" in column:
        return None
    # Vendors label a statement's columns, and an economic series' rows, with their periods.
    sources = (
        each for each in fetches_of(routine).values() if each.is_seen and each.node in routine.parts(limit.dates)
    )
    is_a_vendors = any(each.supply and are_slow(routine.text(each.node)) for each in sources)
    return Weight.SURE if is_a_vendors or ("columns" in table and clock.is_simulated) else Weight.STRONG


def _joined_by_period(routine: Routine) -> Iterator[Sign]:
    """Slow figures are carried onto later days from the dates that they come with."""
    for call in routine.calls_to("merge_asof", "merge", "set_index", "reindex", "join_asof", "join", "resample"):
        is_as_of = "asof" in name_of(call)
        is_carried = is_as_of or routine.says("ffill")
        keys = " ".join(map(routine.text, arguments(call))) + (_period_named_date(routine, call) if is_as_of else "")
        if _is_a_period(routine, keys) or (is_as_of and PERIOD.search(keys) and not routine.says("earning")):
            is_sure = is_as_of and not _DELAY.search(routine.code) and not _moves_a_period(routine)
            weight = Weight.SURE if is_sure else Weight.STRONG if is_carried else Weight.SLIGHT
            yield BY_PERIOD.at(routine, call, weight, call)
        elif is_carried and name_of(call) != "set_index" and (likely := _weight_of_carrying(routine, call)):
            yield BY_PERIOD.at(routine, call, likely, call)


def _moves_a_period(routine: Routine) -> bool:
    """Something is added to a column of periods, whatever it is called."""
    sums = (each for each in routine.nodes(ast.BinOp) if isinstance(each.op, ast.Add))
    return any(PERIOD.search(key_of(each.left).lower()) for each in sums)


def _period_named_date(routine: Routine, join: ast.Call) -> str:
    """The period that was put in the column `date`, here or in a function that gives one of the tables."""
    calls = (part for each in join.args for part in routine.parts(each) if isinstance(part, ast.Call))
    for home in (routine, *filter(None, (callee(routine, each) for each in calls))):
        if (found := _NAMED_DATE.search(home.code)) and not heeds_publication(home) and not _DELAY.search(home.code):
            return " " + found[0]
    return ""


def _weight_of_carrying(routine: Routine, call: ast.Call) -> Weight | None:
    history = routine.history(call)
    is_slow = are_slow(history) or _MAY_BE_SLOW.search(history)
    if not is_slow or _DELAY.search(history) or "path" in routine.text(call.func):
        return None
    is_as_of = name_of(call) == "merge_asof" and len(call.args) > 1
    figures = call.args[1] if is_as_of else receiver_of(call) or call
    figures = call.args[0] if name_of(call) == "join" and call.args else figures
    words = " ".join(map(routine.text, routine.lineage(figures)[:2]))
    is_filled_here = is_as_of or (
        name_of(call) in ("reindex", "resample", "join") and "ffill" in routine.text(routine.statement(call))
    )
    if not is_filled_here or not are_slow(words) or "resample" in words:
        return Weight.FAIR
    # The interpreter follows a script's own figures, and another function may have moved their dates.
    return Weight.SURE if routine.name and not any(map(_may_delay_figures, routine.file)) else Weight.STRONG


def _may_delay_figures(routine: Routine) -> bool:
    """As against one that dates news or ratings by their publication."""
    return (routine.says("lag") or are_slow(routine.name + routine.code)) and heeds_publication(routine)


def _guessed(routine: Routine) -> Iterator[Sign]:
    """The period stands for the day of publication: always, where that is missing, or after a short delay."""
    named = [(key_of(target).rpartition(".")[2], value) for each in routine.settings.values() for target, value in each]
    named += [(each.arg or "", each.value) for each in routine.nodes(ast.keyword)]
    named += [(routine.text(each.values[0]), each) for each in routine.nodes(ast.BoolOp) if isinstance(each.op, ast.Or)]
    for name, value in named:
        written = routine.text(value)
        if (
            not PUBLISHED.search(name.lower())
            or re.search("lag|period$|type|title|note", name.lower())
            or _LONG_DELAY.search(written)
        ):
            continue
        if len(written) < LONGEST_GUESS and (PERIOD.search(written) or re.search("[\"']end_date", written)):
            is_a_day = re.search(r"(date|_at|_on|_from|time|filed)$", name.lower()) and "year" not in written
            is_always = is_a_day and key_of(value) and not PUBLISHED.search(written) and not routine.tests_around(value)
            weight = Weight.SURE if is_always else Weight.FAIR if _DELAY.search(written) else Weight.STRONG
            yield GUESSED.at(routine, value, weight, value)
