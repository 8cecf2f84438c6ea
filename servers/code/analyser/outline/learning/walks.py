"""A walk forward that learns from the rows that it then forecasts."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Weight
from holdwater.servers.code.analyser.outline.functions.carriers import carriers, targets_of
from holdwater.servers.code.analyser.outline.functions.distances import ONE, between
from holdwater.servers.code.analyser.outline.functions.routines import Routine
from holdwater.servers.code.analyser.outline.learning.cuts import rows_forecast
from holdwater.servers.code.analyser.outline.learning.fits import FIT
from holdwater.servers.code.analyser.outline.learning.horizons import horizon_of
from holdwater.servers.code.analyser.outline.learning.parts import FORECASTS, learned_from, ranges_of
from holdwater.servers.code.analyser.outline.learning.teaching import bring_labels
from holdwater.servers.code.analyser.outline.signs import Sign


def signs(routine: Routine) -> Iterator[Sign]:
    if routine.says(*FORECASTS) and routine.says("for ", "while "):
        yield from _refits(routine)
        yield from _overlaps(routine)


def _overlaps(routine: Routine) -> Iterator[Sign]:
    """In a walk forward, the rows that are learnt from take in the first row that is forecast."""
    asked = {part for call in routine.calls_to(*FORECASTS) for each in call.args for part in routine.parts(each)}
    later = [each for each in ranges_of(routine) if each.node in asked and each.node not in learned_from(routine)]
    for node, _, upper in ranges_of(routine) if asked else ():
        if upper is None or node not in learned_from(routine) or node in asked or not routine.loop_around(node):
            continue
        starts = [each.lower for each in later if each.lower and not _compares(each.node, ast.Gt)]
        last_row = Counter({ONE: 0 if _compares(node, ast.LtE) else -1})
        gaps = (between(routine, upper, each) for each in (*starts, *rows_forecast(routine)))
        if last_row in gaps and bring_labels(routine, carriers(routine, node)):
            yield FIT.at(routine, node, Weight.SURE if horizon_of(routine).is_near else Weight.STRONG, node)
            return


def _refits(routine: Routine) -> Iterator[Sign]:
    """Each block of a walk forward is filled in by a model that was fitted up to the block's end."""
    ends = {
        routine.text(upper): fit
        for fit in routine.calls_to("fit")
        for node, _, upper in ranges_of(routine)
        if upper is not None and fit.args and routine.loop_around(fit) and node in routine.parts(fit.args[0])
    }
    for call in routine.calls_to(*FORECASTS) if ends else ():
        for block in (getattr(each, "slice", None) for each in targets_of(routine, call)):
            if isinstance(block, ast.Slice) and block.lower and (fit := ends.get(routine.text(block.upper))):
                yield FIT.at(routine, call, Weight.STRONG, fit)


def _compares(node: ast.AST, kind: type[ast.cmpop]) -> bool:
    return isinstance(node, ast.Compare) and isinstance(node.ops[-1], kind)
