"""Today's date and today's figures, where no moment is at hand to bound them."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, name_of, receiver_of
from holdwater.servers.code.analyser.outline.functions.spreads import Spread
from holdwater.servers.code.analyser.outline.moments.clock import Clock, clock_of, has_a_simulated_clock, wall_clocks
from holdwater.servers.code.analyser.outline.moments.fetches import WALL_CLOCK, ignores_its_date
from holdwater.servers.code.analyser.outline.moments.providers import Fetch, Supply, fetches_of, today_in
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

_OF_TODAY = word_set(
    """news fundament financ earning .info _info insider market_cap constituent estimate sentiment holder overview
    _spot latest period= limit= days= now( today("""
)


def signs(routine: Routine) -> Iterator[Sign]:
    clock = clock_of(routine)
    if clock.is_simulated:
        yield from _ages(clock)
    if routine.name and not clock.own and routine.project.replays_history and routine.says(*_OF_TODAY):
        for fetch in fetches_of(routine).values():
            if fetch.supply >= Supply.RECENT and not is_given_a_date(routine, fetch.node):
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
