"""Calls into other files that are not followed again, since each function there is followed in its own review."""

from __future__ import annotations

import ast

from holdwater.servers.code.analyser.domain.columns import opaque
from holdwater.servers.code.analyser.domain.facts import Audience
from holdwater.servers.code.analyser.domain.flow import as_data, depend
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.timing import not_followed
from holdwater.servers.code.analyser.domain.values import Data, Frame, Function, Trait, Value
from holdwater.servers.code.analyser.operations.handing import hand_on

STEPS_A_LINE = 20  # with the functions that it calls
SHORT_LINES = 4  # A helper this short costs less to follow than to stand in for.


def summarised(call: Call, function: Function) -> Value | None:
    """A stand-in for the call's result, or None if the call has to be followed."""
    run, node = call.run, function.node
    given = [value for value in (*call.args, *call.kwargs.values()) if isinstance(value, Data | Frame)]
    first = given[0] if given else opaque(function.name)
    if run.uncalled is not None and run.stack and _is_timeless(call, function, given):
        return first
    lines = 0 if isinstance(node, ast.Lambda) else (node.end_lineno or 0) - node.body[:2][-1].lineno  # past a docstring
    if lines < SHORT_LINES or lines * STEPS_A_LINE < run.steps_abroad:
        return None
    why = f"`{function.name}` is followed from here only if this file is checked alone"
    for value in given:
        hand_on(run, call.site, Audience.INNER, "", value)
    if any(as_data(value).flags & Trait.SIGNAL and value.rows for value in given) and run.uncalled is None:
        run.give_up(call.site, why)  # It may be the engine that trades on them.
    return depend(first if isinstance(first, Frame) else opaque(function.name), (not_followed(call.site, why),))


def _is_timeless(call: Call, function: Function, given: list[Data | Frame]) -> bool:
    """Nothing in the function, or in what it is given, has to do with time."""
    if call.run.project.source(function.scope.file).may_move_time(function.node):
        return False
    blocks = map(as_data, given)
    return not any(
        (data.kind and not data.flags & Trait.OPAQUE) or data.flags & (Trait.TIMED | Trait.SIGNAL) for data in blocks
    )
