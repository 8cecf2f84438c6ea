"""Slow figures that are looked up by a date's own year, quarter or month, which has not ended on that date."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Weight
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    key_of,
    literal,
    option,
    receiver_of,
)
from holdwater.servers.code.analyser.outline.moments.clock import Clock, Moment, clock_of
from holdwater.servers.code.analyser.outline.moments.figures import ACCOUNTS, BY_PERIOD, are_slow, heeds_publication
from holdwater.servers.code.analyser.outline.signs import Sign
from holdwater.shared.i18n import say

OWN_PERIOD = BY_PERIOD._replace(
    claim=say("Each date is given the figures of its own year, quarter or month, which come out after that has ended")
)

_COARSENED = re.compile(r"\.(year|quarter)\b|to_period\(|strftime\(.%y(-?%m)?.\)|(date|day|as_of)(_str)?\)?\[:[467]\]")
_EARLIER = re.compile(r"(?<!month)(?<!month ) ?- ?[\w(]|shift\(|prev|last_|range\(")
_MOVED = re.compile(r"(year|quarter|month|period)\w*\W{0,3}([-+]=|(?<!month )(?<!month)[-+] ?\d)|shift\(|offset\(")


def by_own_period(routine: Routine) -> Iterator[Sign]:
    if not routine.says(".year", ".quarter", "to_period(", "%y", "[:4]", "[:6]", "[:7]"):
        return
    if not are_slow(routine.code) or _MOVED.search(routine.code) or heeds_publication(routine):
        return
    clock = clock_of(routine)
    for place, figures in _look_ups(clock) if clock.own or clock.loops else ():
        if clock.kind_at(place) is not Moment.END and are_slow(figures):
            # An index of prices may only deflate a report.
            yield OWN_PERIOD.at(routine, place, Weight.SURE if ACCOUNTS.search(figures) else Weight.STRONG, place)
    yield from _joins(routine)


def _look_ups(clock: Clock) -> Iterator[tuple[ast.AST, str]]:
    """Each place where the moment's period is a key, with the words that say what it is a key to."""
    routine = clock.routine

    def is_own(key: ast.AST) -> bool:
        written = re.sub("%y-%m", "%y%m", " ".join(map(routine.text, routine.lineage(key)[:2])))
        return bool(_COARSENED.search(written)) and not _EARLIER.search(written) and clock.bears_on(key)

    for test in routine.nodes(ast.Compare):
        is_a_filter = isinstance(test.ops[0], ast.Eq | ast.LtE) and not isinstance(routine.statement(test), ast.If)
        if is_a_filter and is_own(test.comparators[0]) and not clock.bears_on(test.left):
            yield test, routine.history(routine.statement(test))
    for pick in routine.nodes(ast.Subscript):
        is_a_key = not any(isinstance(each, ast.Compare | ast.Slice) for each in ast.walk(pick.slice))
        if isinstance(pick.ctx, ast.Load) and is_a_key and is_own(pick.slice):
            yield pick, routine.history(pick.value)
    for name, call in routine.calls:
        key = next(iter(call.args), None) if name == "get" else option(call, "year", "fiscal_year")
        if key is not None and is_own(key) and not name[:1].isupper():
            yield call, routine.history(call.func)


def _joins(routine: Routine) -> Iterator[Sign]:
    """Rows are joined to figures on a column that was made from their own dates."""
    made = {
        key.rpartition(".")[::2]
        for key, settings in routine.settings.items()
        for _, value in settings
        if "." in key and _COARSENED.search(routine.text(value))
    }
    for call in routine.calls_to("merge", "join"):
        tables = call.args[:2] if key_of(receiver_of(call)) in ("pd", "pandas") else [receiver_of(call), *call.args[:1]]
        keys = option(call, "on", "left_on")
        if keys is None or len(tables) < 2:
            continue
        rows, figures = tables
        is_by_own = any((key_of(rows), literal(each)) in made for each in ast.walk(keys))
        if is_by_own and are_slow(routine.history(figures)) and not are_slow(routine.text(rows)):
            is_moved_elsewhere = _MOVED.search(routine.source.lowered) and key_of(figures) in routine.parameters
            yield OWN_PERIOD.at(routine, call, Weight.STRONG if is_moved_elsewhere else Weight.SURE, call)
