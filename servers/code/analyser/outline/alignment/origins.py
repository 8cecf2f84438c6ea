"""What a value was made from, beyond its own function."""

from __future__ import annotations

import ast
import re

from holdwater.servers.code.analyser.outline.functions.callers import callers_of
from holdwater.servers.code.analyser.outline.functions.graph import callee
from holdwater.servers.code.analyser.outline.functions.routines import Routine

MAX_FUNCTIONS = 10
START = r"open_?(time|ts|ms)|(bar|candle|kline|bucket)_(start|open_)"
_DRAWN = re.compile(r"random\.(rand|normal|uniform|lognormal)|rng\.(normal|standard|uniform)|random\.gauss")


def story_of(routine: Routine, node: ast.AST, *, with_callers: bool = True) -> str:
    """The code that made it: here, in the helpers that handed it back, and in the callers that passed it."""
    steps, seen = [(routine, node)], {node}
    for inside, value in steps:
        for part in inside.parts(value):
            onward: list[tuple[Routine, ast.AST | None]] = []
            if isinstance(part, ast.Call) and (helper := callee(inside, part)):
                onward = [(helper, each.value) for each in helper.nodes(ast.Return)]
            elif with_callers and isinstance(part, ast.Name) and part.id in inside.parameters:
                onward = [(caller, inside.given(call).get(part.id)) for caller, call in callers_of(inside)]
            for home, each in onward:
                if each is not None and each not in seen and len(steps) < MAX_FUNCTIONS:
                    seen.add(each)
                    steps.append((home, each))
    return " ; ".join(inside.history(value) for inside, value in steps)


def is_made_up(routine: Routine, rows: ast.AST) -> bool:
    """Prices that were drawn by lot, for a demonstration."""
    if not routine.source.mentions("random"):
        return False
    story = story_of(routine, rows, with_callers=False)
    return bool(_DRAWN.search(story)) and not re.search(r"read_|load|fetch", story)
