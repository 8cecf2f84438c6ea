"""Whether a function that knows of no moment is called, at any remove, by code that answers for a past one."""

from __future__ import annotations

import ast

from holdwater.servers.code.analyser.domain.hazards import Weight
from holdwater.servers.code.analyser.domain.timing import Site
from holdwater.servers.code.analyser.outline.functions.callers import callers_of
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, once
from holdwater.servers.code.analyser.outline.functions.spreads import Spread
from holdwater.servers.code.analyser.outline.moments.clock import clock_of
from holdwater.servers.code.analyser.outline.moments.fetches import REACHED, drops_the_moment
from holdwater.servers.code.analyser.outline.moments.replays import Replayed, is_replayed
from holdwater.servers.code.analyser.outline.moments.replies import takes_a_date
from holdwater.servers.code.analyser.outline.signs import Sign

MOST_FUNCTIONS = 30  # Beyond these the question stands.


def reached(routine: Routine, source: ast.AST, place: ast.AST) -> Sign | None:
    """A finding, if today's data from this source is handed up to a replay."""
    if not routine.project.replays_history or not _hands_on(routine, source) or not (use := _replay_of(routine)):
        return None
    return Sign(REACHED, Weight.SURE, routine.site(place), use, routine.site(routine.node))


def _hands_on(routine: Routine, source: ast.AST) -> bool:
    if not routine.name or routine.name == "__init__" or takes_a_date(routine):
        return False
    reply = Spread(routine, origin=source)
    return is_replayed(routine, source) is Replayed.YES and any(map(reply.reaches, routine.nodes(ast.Return)))


@once
def _replay_of(routine: Routine) -> Site | None:
    """The nearest call at which the moment is left behind."""
    found = [routine]
    as_rows = {routine}  # What has become a sentence or a score on the way can no longer be cut at a date.
    for called in found:
        for caller, call in callers_of(called):
            clock = clock_of(caller)
            if clock.own or clock.loops or clock.bar_loops:
                if drops_the_moment(clock, call, may_be_cut=called in as_rows):
                    return caller.site(call)
            elif caller not in found and len(found) < MOST_FUNCTIONS and _hands_on(caller, call):
                found.append(caller)
                as_rows |= {caller} if called in as_rows and not _sums_up(caller) else set()
    return None


def _sums_up(routine: Routine) -> bool:
    results = [each.value for each in routine.nodes(ast.Return) if each.value]
    is_text = any(isinstance(part, ast.JoinedStr) for each in results for part in routine.lineage(each)[:2])
    return is_text or key_of(getattr(routine.node, "returns", None)) in ("str", "float", "bool")
