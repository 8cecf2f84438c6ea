"""The row that is nearest to a time, or the next after it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.alignment.cuts import is_a_time, sought_in, steps_back
from holdwater.servers.code.analyser.outline.alignment.trails import Trail, is_a_result, is_acted_on
from holdwater.servers.code.analyser.outline.functions.routines import Routine, arguments, literal, name_of, option
from holdwater.servers.code.analyser.outline.functions.spreads import Spread
from holdwater.servers.code.analyser.outline.moments.clock import clock_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

NEAREST = Concern(
    Hazard.FORWARD_JOIN,
    say("This takes the nearest or the next row to a date, which can be a later one"),
    say("Is the row used to decide, or only as a fill or an outcome?"),
    say("the code that reads the result"),
)
_BY_TIME = re.compile(r"(?<!candi)date|time(?!step|frame)|\.index -|(?<![a-z])ts(?![a-z])")


def signs(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("get_indexer", "get_loc", "merge_asof", "reindex", "join_asof"):
        how = literal(option(call, "method", "direction", "strategy"))
        if how in ("nearest", "bfill", "backfill", "forward"):
            yield NEAREST.at(routine, call, _weight(routine, call, is_nearest=how == "nearest"))
    for call in routine.calls_to("argmin", "idxmin", "min") if routine.says("abs") else ():
        is_pick = name_of(call) != "min" or option(call, "key") is not None
        steps = routine.lineage(call)[: 1 if name_of(call) == "min" else 2]
        distances = (part for each in steps for part in ast.walk(each) if name_of(part) == "abs")
        written = " ".join(map(routine.text, distances))
        if is_pick and _BY_TIME.search(written) and not re.search("expir|matur", routine.text(call) + written):
            yield NEAREST.at(routine, call, _weight(routine, call, is_nearest=True))
    for call in routine.calls_to("searchsorted", "bisect_left"):
        if _reads_the_next_row(routine, call):
            yield NEAREST.at(routine, call, Weight.STRONG)


def _weight(routine: Routine, call: ast.Call, *, is_nearest: bool) -> Weight:
    """The next row is what a fill or a label wants. The nearest is right for nothing that runs in time."""
    trail = Trail(routine, call)
    is_drawn = routine.source.mentions("bokeh", "plotly", "matplotlib") and not routine.says("signal", "price")
    is_drawn |= routine.says("fig.", "plt.", "ax.")
    steps = [node for _, node in trail.steps[:30]]
    # A study of what followed an event reads on from the row that it finds.
    reads_on = any(isinstance(node, ast.Slice) and node.lower for node in steps[:12]) or any(
        isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add) and literal(node.right) for node in steps
    )
    if is_drawn or reads_on or is_a_result(routine, call) or trail.is_an_outcome:
        return Weight.SLIGHT
    if name_of(call) in ("merge_asof", "reindex", "join_asof"):
        is_a_price = re.search("open|close|price|px|ret", routine.text(routine.statement(call)))
        is_a_feature = name_of(call) == "reindex" and (trail.is_acted_on or (trail.marks_rows and not is_a_price))
        return Weight.SURE if is_nearest or is_a_feature else Weight.STRONG
    if not is_nearest:
        return Weight.FAIR
    return Weight.SURE if _answers_for_a_moment(routine, call) else Weight.STRONG


def _answers_for_a_moment(routine: Routine, call: ast.Call) -> bool:
    """The function is given a time, and hands back what it finds for it."""
    clock = clock_of(routine)
    is_a_date = routine.says("calendar", "trading_day", "business") and not routine.says("close", "price")
    return bool(clock.own) and clock.bears_on(call) and Spread(routine, origin=call).is_handed_back() and not is_a_date


def _reads_the_next_row(routine: Routine, search: ast.Call) -> bool:
    """A search gives the place after a time that lies between rows, and a signal is read from there."""
    given = sought_in(search)
    if len(given) < 2 or not is_a_time(routine, given[0]) or steps_back(routine, search):
        return False
    if not any(map(clock_of(routine).is_a_moment, arguments(search))) or routine.says(" == ", " != "):
        return False
    steps = (node for inside, node in Trail(routine, search).steps[:15] if inside is routine)
    picks = (each for each in steps if isinstance(each, ast.Subscript) and not isinstance(each.slice, ast.Slice))
    return any(is_acted_on(routine.text(each.value)) for each in picks)
