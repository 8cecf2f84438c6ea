"""What an object keeps from one moment to the next: its clock, its tables and its caches."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Weight
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, once, receiver_of, start_of
from holdwater.servers.code.analyser.outline.functions.spreads import Spread
from holdwater.servers.code.analyser.outline.moments.clock import Clock, clock_of
from holdwater.servers.code.analyser.outline.moments.ends import ends_of, uncut
from holdwater.servers.code.analyser.outline.moments.fetches import UNDATED
from holdwater.servers.code.analyser.outline.moments.last_rows import NEWEST
from holdwater.servers.code.analyser.outline.moments.limits import limits_of, table_of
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
    slots = ((each.targets[0], each.value) for each in routine.nodes(ast.Assign))
    stores = [(slot.value, slot.slice, value) for slot, value in slots if isinstance(slot, ast.Subscript)]
    calls = (each for each in routine.calls_to("set", "put", "setex") if len(each.args) > 1)
    stores += [(receiver_of(each) or each, each.args[0], each.args[-1]) for each in calls]
    for cache, key, value in stores:
        is_read_first = any(each.lineno < cache.lineno for each in routine.loads.get(key_of(cache), ()))
        is_kept = "cache" in key_of(cache).lower() and is_read_first
        if is_kept and clock.spread.reaches(value) and not any(map(clock.spread.reaches, (cache, key))):
            yield CACHED.at(routine, routine.definition(key) or key, Weight.FAIR)
        elif is_kept and not clock.spread.reaches(key):
            yield from _handed_out_whole(routine, cache, value)


def _handed_out_whole(routine: Routine, cache: ast.expr, table: ast.expr) -> Iterator[Sign]:
    """A table is kept whole and then cut. On the next call it is handed out as it was kept."""
    clock = clock_of(routine)
    cuts = (each for each in limits_of(routine) if each.is_upper and start_of(each.test) > start_of(table))
    if key_of(table) and any(table_of(routine, each) == key_of(table) for each in cuts):
        for result in routine.nodes(ast.Return):
            is_from_it = key_of(cache) in map(key_of, routine.parts(result)) and start_of(result) < start_of(table)
            if is_from_it and not clock.bears_on(result) and is_replayed(routine, result) is Replayed.YES:
                yield CACHED.at(routine, result, Weight.SURE, result)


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
