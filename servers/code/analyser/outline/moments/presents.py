"""Today's date and today's figures, where no moment is at hand to bound them."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from itertools import islice

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    key_of,
    name_of,
    option,
    receiver_of,
)
from holdwater.servers.code.analyser.outline.functions.spreads import Spread, names_in
from holdwater.servers.code.analyser.outline.moments import snapshots
from holdwater.servers.code.analyser.outline.moments.clock import (
    Clock,
    Moment,
    clock_of,
    has_a_simulated_clock,
    wall_clocks,
)
from holdwater.servers.code.analyser.outline.moments.fetches import WALL_CLOCK, ignores_its_date
from holdwater.servers.code.analyser.outline.moments.limits import limits_of
from holdwater.servers.code.analyser.outline.moments.providers import Fetch, Supply, fetches_of, today_in
from holdwater.servers.code.analyser.outline.moments.reach import reached
from holdwater.servers.code.analyser.outline.moments.replays import Replayed, is_replayed
from holdwater.servers.code.analyser.outline.moments.replies import body_of, is_given_a_date, reaches_out
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

SNAPSHOT = Concern(
    Hazard.UNPUBLISHED,
    say("This fetches data with no date, in a project that also replays the past"),
    say("Does a backtest reach this line, and get today's data for a past day?"),
    say("its callers"),
)
TODAY = WALL_CLOCK._replace(claim=say("Data is picked by today's date, in a project that also replays the past"))

LAST_DAY = WALL_CLOCK._replace(claim=say("Each day of a replay is given data as of the replay's last day"))

_AS_OF = re.compile(r"as_?of(_date)?|(trade|curr|analysis)_date")
_OF_TODAY = word_set(
    """news fundament financ earning .info _info insider market_cap constituent estimate sentiment holder overview
    _spot latest period= limit= days= now( today("""
)


def signs(routine: Routine) -> Iterator[Sign]:
    yield from snapshots.signs(routine)
    clock = clock_of(routine)
    if clock.is_simulated:
        yield from _ages(clock)
        yield from _overwritten(clock)
    for loop, moments in clock.loops.items():
        yield from _told_another_date(clock, loop) if Moment.PRESENT in moments.values() else ()
    if routine.name and not clock.own and routine.project.replays_history and routine.says(*_OF_TODAY):
        recent = (each for each in fetches_of(routine).values() if each.supply >= Supply.RECENT)
        undated = [each for each in recent if not is_given_a_date(routine, each.node)]
        plain = ((node, today_in(routine, node) or (node if is_seen else None)) for node, _, is_seen in undated)
        found = filter(None, (reached(routine, node, place) for node, place in plain if place))
        yield from islice(found, 1)  # One date would mend them all.
        for fetch in undated:
            yield from _snapshot(routine, fetch)


def _ages(clock: Clock) -> Iterator[Sign]:
    """Records are aged or filtered by today's date, though the moment is at hand."""
    routine = clock.routine
    for now in wall_clocks(routine):
        tests = (each for each in routine.nodes(ast.Compare) if now in routine.parts(each))
        of_records = (each for each in tests if _is_of_records(routine.history(each)))
        is_by_today = any(not clock.spread.reaches(each) for each in of_records)
        if is_by_today and is_replayed(routine, now) is Replayed.YES and not clock.bears_on(routine.statement(now)):
            weight = Weight.SURE if ignores_its_date(routine) else Weight.STRONG
            yield WALL_CLOCK.at(routine, now, weight if clock.is_plainly_past else Weight.FAIR, now)


def _overwritten(clock: Clock) -> Iterator[Sign]:
    routine = clock.routine
    for now in wall_clocks(routine):
        store = routine.statement(now)
        name = key_of(store.targets[0]) if isinstance(store, ast.Assign) and store in routine.node.body else ""
        is_the_moment = name in routine.parameters and clock.own.get(name) is Moment.PRESENT
        if is_the_moment and isinstance(store, ast.Assign) and name not in names_in(store.value):
            yield WALL_CLOCK.at(routine, now, Weight.SURE, now)


def _told_another_date(clock: Clock, loop: ast.AST) -> Iterator[Sign]:
    """On each day of a replay, data is asked for as of the replay's last day, or as of today."""
    routine, day = clock.routine, Spread(clock.routine, clock.loops[loop])
    days = getattr(loop, "iter", None)
    span = (
        next((each for each in routine.lineage(days) if name_of(each).endswith("date_range")), None) if days else None
    )
    last = key_of(option(span, "end") or next(iter(span.args[1:]), None)) if isinstance(span, ast.Call) else ""
    for place, date in _dates_given(routine):
        if loop not in routine.ancestors(place) or day.reaches(place) or is_replayed(routine, place) < Replayed.YES:
            continue
        reply = Spread(routine, origin=place)
        uses: list[ast.AST] = [*routine.nodes(ast.Compare), *routine.nodes(ast.Subscript)]
        if any(reply.reaches(each) and names_in(each) & clock.loops[loop].keys() for each in uses):
            continue  # It is cut at the day afterwards.
        if last and key_of(date) == last:
            yield LAST_DAY.at(routine, place, Weight.SURE, place)
        elif any(each in routine.parts(date) for each in wall_clocks(routine)) and not day.reaches(date):
            yield WALL_CLOCK.at(routine, place, Weight.SURE, place)


def _dates_given(routine: Routine) -> Iterator[tuple[ast.AST, ast.expr]]:
    """Each date up to which something is fetched, cut or asked for."""
    yield from ((each.test, each.bound) for each in limits_of(routine) if each.order == "lte" and not each.is_aged)
    for call in routine.nodes(ast.Call):
        if not name_of(call)[:1].isupper() and not isinstance(routine.parent[call], ast.Expr):
            yield from ((call, each.value) for each in call.keywords if _AS_OF.fullmatch(each.arg or ""))
        if (fetch := fetches_of(routine).get(call)) and fetch.supply and "start" not in routine.text(call):
            yield from ((call, each) for each in arguments(call))


def _is_of_records(words: str) -> bool:
    return bool(re.search("date[^t]|publish|stamp|days", words)) and "cache" not in words


def _snapshot(routine: Routine, fetch: Fetch) -> Iterator[Sign]:
    """A function that cannot be told a date hands back today's data. Only its callers can show whether that matters."""
    node = fetch.node
    called = None if fetch.is_seen else body_of(routine, node)
    if (called and not reaches_out(called)) or not Spread(routine, origin=node).is_handed_back():
        return
    is_near_a_replay = has_a_simulated_clock(routine.file[0])
    is_of_bars = fetch.supply is Supply.QUOTE or bool(re.search("(period|days|limit)=", routine.text(node)))
    is_own = isinstance(node, ast.Call) and key_of(receiver_of(node)) == "self" and not fetch.is_seen
    if now := today_in(routine, node):
        if is_near_a_replay or routine.parameters:
            yield TODAY.at(routine, now, Weight.FAIR if is_near_a_replay else Weight.SLIGHT)
    elif is_near_a_replay:
        is_revised = not is_of_bars or "news" in name_of(node)
        is_likely = is_revised and not is_own and (fetch.is_seen or bool(routine.parameters))
        yield SNAPSHOT.at(routine, node, Weight.STRONG if is_likely else Weight.FAIR)
    elif fetch.is_seen or not (is_own or is_of_bars):
        yield SNAPSHOT.at(routine, node, Weight.FAIR if fetch.is_seen and not is_of_bars else Weight.SLIGHT)
