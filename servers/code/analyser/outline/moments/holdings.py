"""What an object keeps from one moment to the next: its clock, its tables and its caches."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Weight
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, once
from holdwater.servers.code.analyser.outline.functions.spreads import Spread
from holdwater.servers.code.analyser.outline.moments.bounds import limits_of
from holdwater.servers.code.analyser.outline.moments.clock import Clock, clock_of
from holdwater.servers.code.analyser.outline.moments.ends import ends_of, uncut
from holdwater.servers.code.analyser.outline.moments.fetches import UNDATED
from holdwater.servers.code.analyser.outline.moments.last_rows import NEWEST
from holdwater.servers.code.analyser.outline.moments.providers import Supply, fetches_of
from holdwater.servers.code.analyser.outline.moments.replays import Replayed, is_replayed
from holdwater.servers.code.analyser.outline.moments.replies import is_given_a_date
from holdwater.servers.code.analyser.outline.signs import Sign
from holdwater.shared.i18n import say

CACHED = UNDATED._replace(claim=say("This code answers for a past moment, but looks in a cache without that moment"))


def signs(routine: Routine) -> Iterator[Sign]:
    clock = clock_of(routine)
    if clock.is_simulated and routine.says("cache"):
        yield from _cached(clock)
    if routine.is_a_method and not clock.own and (keepers := _keepers(routine.file[0]).get(routine.owner)):
        yield from _forgetful(routine, keepers)


def _cached(clock: Clock) -> Iterator[Sign]:
    """An answer that depends on the moment is kept under a key that does not, and is handed out again."""
    routine = clock.routine
    for store in routine.nodes(ast.Assign):
        slot = store.targets[0]
        if isinstance(slot, ast.Subscript) and "cache" in (cache := key_of(slot.value)).lower():
            is_read_first = any(each.lineno < store.lineno for each in routine.loads.get(cache, ()))
            if is_read_first and clock.spread.reaches(store.value) and not clock.spread.reaches(slot.slice):
                yield CACHED.at(routine, routine.definition(slot.slice) or slot, Weight.FAIR)


@once
def _keepers(top: Routine) -> dict[ast.ClassDef | None, list[Routine]]:
    """By class: the methods that read a moment from their object."""
    found: dict[ast.ClassDef | None, list[Routine]] = {}
    for each in top.file:
        if each.is_a_method and any(name.startswith("self.") and "now" not in name for name in clock_of(each).own):
            found.setdefault(each.owner, []).append(each)
    return found


def _forgetful(routine: Routine, keepers: list[Routine]) -> Iterator[Sign]:
    """A method does not look at the clock that others of its class go by."""
    is_past = any(clock_of(each).is_plainly_past for each in keepers)
    cut = {uncut(each, limit.dates) for each in keepers for limit in limits_of(each) if limit.is_upper}
    for node, table in ends_of(routine):
        if table.startswith("self.") and table in cut and Spread(routine, origin=node).is_handed_back():
            yield NEWEST.at(routine, node, Weight.SURE, node)
    for node, supply, is_seen in fetches_of(routine).values() if is_past else ():
        is_of_today = supply >= Supply.RECENT and not is_given_a_date(routine, node)
        if is_of_today and is_replayed(routine, node) is Replayed.YES:
            yield UNDATED.at(routine, node, Weight.STRONG if is_seen else Weight.FAIR)
