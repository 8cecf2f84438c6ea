"""A figure from all the rows that meets them only in other code: another method, or a function that it goes to."""

from __future__ import annotations

import ast
import builtins
import re

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.domain.wording import is_chart
from holdwater.servers.code.analyser.outline.functions.carriers import as_given, carriers, holder_of, targets_of
from holdwater.servers.code.analyser.outline.functions.fates import Fate, fate_of, meetings
from holdwater.servers.code.analyser.outline.functions.graph import callee
from holdwater.servers.code.analyser.outline.functions.routines import Routine, arguments, key_of, name_of, receiver_of
from holdwater.servers.code.analyser.outline.functions.shapes import spine_of
from holdwater.servers.code.analyser.outline.learning.axes import NOT_TIME, Axis, axis_of
from holdwater.servers.code.analyser.outline.learning.figures import QUANTILES, SPREADS, STATISTIC
from holdwater.servers.code.analyser.outline.learning.reuse import walks_the_bars
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

KEPT = Concern(
    Hazard.STATISTIC,
    say("A figure from all the rows is kept, and other code scales or tests single bars by it"),
    say("Are these rows all earlier than those that are traded or scored?"),
    say("what the callers pass"),
)

_SETTING_UP = ("__init__", "__post_init__", "init", "reset")
_SIZED = re.compile(r"\w*(signal|position|weight|forecast)s?")
_BOUND = re.compile(r"thresh|thr\b|cut|bound|edges|bins")


def sign_of(routine: Routine, figure: ast.Call, rows: ast.expr) -> Sign | None:
    return _kept(routine, figure, rows) or _used_on_others(routine, figure, rows)


def _kept(routine: Routine, figure: ast.Call, rows: ast.expr) -> Sign | None:
    """An object keeps the figure, and its other methods use it."""
    kept_as = key_of(next(iter(targets_of(routine, figure)), None))
    if not re.fullmatch(r"self\.\w+", kept_as):
        return None
    methods = [each for each in routine.file if each.owner is routine.owner and each is not routine]
    uses = [(each, use) for each in methods if each.says(kept_as.lower()) for use in each.loads.get(kept_as, ())]
    held = {each.lower() for each in spine_of(routine, rows) if each.startswith("self.")}
    if not uses or any(each.says(f"{name}.append(") for each in (routine, *methods) for name in held):
        return None  # What is gathered bar by bar holds only the past.
    if (axis := axis_of(routine, rows)) in NOT_TIME:
        return None
    is_at_the_start = any(each.name in _SETTING_UP for each in (routine, *(each for each, _ in routine.callers)))
    is_applied = any(isinstance(each.parent[use], ast.BinOp | ast.Compare) for each, use in uses)
    steps = any(each.name in ("step", "next", "on_bar") for each in methods) or any(
        re.search(r"iloc\[(self\.|i\b|idx)|\[self\.\w+\]|yield ", each.code) for each, _ in uses
    )
    if any(_meets_a_bar_of(each, use, held) for each, use in uses):
        return KEPT.at(routine, figure, Weight.SURE)
    if is_at_the_start and steps and (is_applied or axis is Axis.TIME):
        return KEPT.at(routine, figure, Weight.SURE)
    if is_applied and is_at_the_start:
        return KEPT.at(routine, figure, Weight.STRONG)
    return KEPT.at(routine, figure, Weight.FAIR) if axis is Axis.TIME and name_of(figure) in QUANTILES else None


def _meets_a_bar_of(method: Routine, figure: ast.AST, tables: set[str]) -> bool:
    """It is set against one row, picked by a parameter or a loop, of the very table that it was taken from."""
    meeting = method.parent[figure]
    picks = (
        each for each in method.parts(meeting) if isinstance(each, ast.Subscript) and isinstance(each.slice, ast.Name)
    )
    loop = method.loop_around(figure)
    cursors = {*method.parameters, key_of(getattr(loop, "target", None))}
    return isinstance(meeting, ast.BinOp | ast.Compare) and any(
        key_of(each.slice) in cursors
        and method.text(each.value).endswith((".iloc", ".loc"))
        and key_of(holder_of(each)).lower() in tables
        for each in picks
    )


def _used_on_others(routine: Routine, figure: ast.Call, rows: ast.expr) -> Sign | None:
    """The figure does not meet its own rows here. It sizes a signal, or goes with its table to another function."""
    name = name_of(figure)
    if name in SPREADS and routine.says("sig", "pos", "weight", "forecast"):
        sized = meetings(routine, figure, lambda other: bool(_SIZED.fullmatch(key_of(other))))
        is_used = any(isinstance(each, ast.BinOp) and fate_of(routine, each).escapes for each in sized)
        if is_used and axis_of(routine, rows) not in NOT_TIME:
            return STATISTIC.at(routine, figure, Weight.STRONG)
    if name not in QUANTILES:
        return None
    own = spine_of(routine, rows)
    for _, call in routine.calls:
        given = arguments(call) if key_of(receiver_of(call)) in ("", "self") else []
        others = [each for each in given if figure not in routine.parts(each)]
        is_with_its_table = len(others) < len(given) and any(own & spine_of(routine, each) for each in others)
        if is_with_its_table and not (hasattr(builtins, name_of(call)) or is_chart(name_of(call))):
            if (axis := axis_of(routine, rows)) in NOT_TIME:
                return None
            if _tests_bars_by(routine, call, [each for each in given if each not in others]):
                return STATISTIC.at(routine, figure, Weight.SURE, call)
            return STATISTIC.at(routine, figure, Weight.STRONG if axis is Axis.TIME else Weight.FAIR)
    is_a_bound = any(_BOUND.search(key_of(each).lower()) for each in targets_of(routine, figure))
    is_for_others = is_a_bound and "tile" in name and not routine.says("histogram(")
    return (
        STATISTIC.at(routine, figure, Weight.FAIR) if is_for_others and axis_of(routine, rows) not in NOT_TIME else None
    )


def _tests_bars_by(routine: Routine, call: ast.Call, figures: list[ast.expr]) -> bool:
    """The function that is called compares with these, in a loop over its bars or to make a signal."""
    if (helper := callee(routine, call)) is None:
        return False
    names = [name for name, value in helper.given(call).items() if value in figures]
    tests = (
        each for name in names for each in carriers(helper, *as_given(helper, name)) if isinstance(each, ast.Compare)
    )
    return any(
        (isinstance(loop := helper.loop_around(each), ast.For) and walks_the_bars(helper, loop))
        or Fate.DECIDED in fate_of(helper, each)
        for each in tests
    )
