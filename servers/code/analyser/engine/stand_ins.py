"""Calls that are put off, since each function is followed in its own right. Their results carry a mark."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from functools import lru_cache

from holdwater.servers.code.analyser.domain.columns import opaque
from holdwater.servers.code.analyser.domain.facts import Audience
from holdwater.servers.code.analyser.domain.flow import as_data, depend
from holdwater.servers.code.analyser.domain.hazards import Tag
from holdwater.servers.code.analyser.domain.run import Call, Run
from holdwater.servers.code.analyser.domain.timing import Site, not_followed
from holdwater.servers.code.analyser.domain.values import Data, Frame, Function, Trait, Value
from holdwater.servers.code.analyser.libraries.unknown import note_effects
from holdwater.servers.code.analyser.operations.handing import hand_on
from holdwater.shared.i18n import say

STEPS_A_LINE = 20  # with the functions that it calls
SHORT_LINES = 4  # A helper this short costs less to follow than to stand in for.


def is_put_off(run: Run, function: Function, given: Iterable[Value]) -> bool:
    node, is_abroad = function.node, function.scope.file != run.path
    if isinstance(node, ast.Lambda):
        return False
    lines = (node.end_lineno or 0) - node.body[:2][-1].lineno  # past a docstring
    if lines < SHORT_LINES:
        return False
    if is_abroad and lines * STEPS_A_LINE >= run.steps_abroad:
        return True
    if not (run.allowance.is_thrifty and run.stack):
        return False
    is_followed_anyway = (is_abroad and run.uncalled is not None) or Site(function.scope.file, node) in run.called
    return is_followed_anyway and _is_timeless(run, function, given)


def _is_timeless(run: Run, function: Function, given: Iterable[Value]) -> bool:
    """Nothing in the function, or in what it is given, seems to have to do with time."""
    if run.project.source(function.scope.file).may_move_time(function.node):
        return False
    blocks = (as_data(value) for value in given if isinstance(value, Data | Frame))
    timed = Trait.TIMED | Trait.SIGNAL
    return not any((data.kind and not data.flags & Trait.OPAQUE) or data.flags & timed for data in blocks)


@lru_cache(maxsize=1024)
def _reason(name: str, is_final: bool) -> str:
    if is_final:
        return say("`{name}` lies too many steps into other files to follow", name=name)
    return say("`{name}` is followed from here only if this file is checked alone", name=name)


def stand_in(call: Call) -> Value:
    run, why = call.run, _reason(call.name, call.run.allowance.is_full)
    if not run.allowance.is_full:
        run.facts.put_off.add(call.site)
    given = [value for value in (*call.args, *call.kwargs.values()) if isinstance(value, Data | Frame)]
    for value in given:
        hand_on(run, call.site, Audience.INNER, "", value)
    note_effects(call, why)
    if run.uncalled is None and call.site in run.facts.handed_out:
        run.give_up(call.site, why)  # It may be the engine that trades on them.
    made = given[0] if given and isinstance(given[0], Frame) else opaque(call.name)
    return depend(made, (not_followed(call.site, why, Tag.ELSEWHERE),))
