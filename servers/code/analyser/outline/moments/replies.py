"""What is asked of a source and what becomes of its reply, carried up the call graph."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import chain
from typing import NamedTuple, cast

from holdwater.servers.code.analyser.outline.functions.graph import callee, likely_callee, summary
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    end_of,
    key_of,
    name_of,
    receiver_of,
)
from holdwater.servers.code.analyser.outline.functions.spreads import Spread, names_in
from holdwater.servers.code.analyser.outline.moments.clock import clock_of, wall_clocks
from holdwater.servers.code.analyser.outline.moments.providers import WHEN, Fetch, Supply, fetches_of, today_in
from holdwater.servers.code.analyser.outline.moments.replays import Replayed, is_replayed
from holdwater.servers.code.analyser.outline.moments.sql import BOUNDED, BUILT_BOUND, DATA, newest_built, queries_of

_SAYS = re.compile(
    r"print|debug|info|warn(ing)?|error|exception|log|isinstance|format\w*|dumps|append|update|partial|a?invoke|render"
)
_LOOKS_UP = ("asof", "truncate", "get", "searchsorted", "query", "filter", "reindex", "xs")


class Cut(IntEnum):
    NO = 0
    PERHAPS = 1  # handed on together with the moment
    YES = 2


class Present(NamedTuple):
    """Where a function's result comes from today's data."""

    routine: Routine
    fetch: Fetch
    hops: int


@summary(cast("Present | None", None))
def present_in(routine: Routine) -> Present | None:
    """Of a function that knows of no moment, and hands back what it fetches, itself or through those that it calls."""
    if not routine.says("return", "yield") or takes_a_date(routine):
        return None
    found = (
        each
        for node, each in presents_in(routine)
        if is_replayed(routine, node) is Replayed.YES and Spread(routine, origin=node).is_handed_back()
    )
    return next(found, None)


def takes_a_date(routine: Routine) -> bool:
    return bool(clock_of(routine).own) or any(map(WHEN.search, routine.parameters))


def presents_in(routine: Routine) -> Iterator[tuple[ast.AST, Present]]:
    """Each place where today's data comes into a function."""
    for query in queries_of(routine):
        if query.takes_the_newest and query.is_of_data and not BOUNDED.search(routine.code):
            yield query.node, Present(routine, Fetch(query.node, Supply.RECENT, True), 0)
    for built in newest_built(routine):
        if built.is_of_data and not BUILT_BOUND.search(routine.code):
            yield built.node, Present(routine, Fetch(built.node, Supply.RECENT, True), 0)
    for now in windows_from_today(routine):
        yield now, Present(routine, Fetch(now, Supply.RECENT, False), 0)
    fetches = fetches_of(routine)
    for node, fetch in fetches.items():
        is_of_today = fetch.supply >= Supply.RECENT and not is_given_a_date(routine, node)
        if is_of_today and (fetch.is_seen or body_of(routine, node) is None):
            yield node, Present(routine, fetch, 0)
    for inner in _inner(routine):  # handed to a thread, or to something that retries
        if routine.loads.get(inner.name) and (found := present_in(inner)):
            yield routine.loads[inner.name][0], found
    for _, call in routine.calls:
        if not isinstance(routine.parent[call], ast.Expr):
            called = body_of(routine, call) if call in fetches else callee(routine, call)
            if called and called.name != "__init__" and (found := present_in(called)):
                is_a_wrapper = isinstance(routine.statement(call), ast.Return)
                yield call, found._replace(hops=found.hops + (not is_a_wrapper))


def windows_from_today(routine: Routine) -> Iterator[ast.Call]:
    """Each reading of today's date from which a span is taken off, to pick the records since then."""
    for now in wall_clocks(routine) if routine.says("delta(") and DATA.search(routine.name + routine.code) else ():
        step = routine.parent[now]
        if isinstance(step, ast.BinOp) and isinstance(step.op, ast.Sub) and "days" in routine.text(step.right):
            tests = (each for each in routine.nodes(ast.Compare) if now in routine.parts(each))
            picks = (above for each in tests for above in routine.ancestors(each))
            if any(isinstance(each, ast.Subscript | ast.comprehension) or name_of(each) == "filter" for each in picks):
                yield now


def _inner(routine: Routine) -> list[Routine]:
    return [each for each in routine.file if each.outer is routine] if routine.says("def ") else []


def body_of(routine: Routine, call: ast.AST) -> Routine | None:
    """The function that is called, unless it is only declared."""
    called = likely_callee(routine, call) if isinstance(call, ast.Call) else None
    return called if called and called.says("return ", "yield ") and not called.says("notimplemented") else None


@summary(False)
def reaches_out(routine: Routine) -> bool:
    """It fetches, itself or through those that it calls."""
    called = chain(_inner(routine), (callee(routine, call) for _, call in routine.calls))
    return bool(fetches_of(routine)) or any(reaches_out(each) for each in called if each and each.file is routine.file)


def is_given_a_date(routine: Routine, call: ast.AST) -> bool:
    """Some date that is not today's, or arguments that cannot be seen."""
    if not isinstance(call, ast.Call):
        return False
    written = " ".join(
        routine.text(each) for each in (*call.args, *call.keywords) if not isinstance(each, ast.Constant)
    )
    is_hidden = any(each.arg is None for each in call.keywords) or any(type(each) is ast.Starred for each in call.args)
    return is_hidden or (bool(re.search(r"date|as_?of|\bend\b|until", written)) and not today_in(routine, call))


def cut_of(routine: Routine, fetch: ast.AST) -> Cut:
    """Whether the reply is afterwards filtered or looked up by the moment."""
    reply, moment = Spread(routine, origin=fetch), clock_of(routine).spread

    def meet(*operands: ast.AST) -> bool:
        holders = [each for each in operands if reply.reaches(each)]
        return any(moment.reaches(each) for one in holders for each in operands if each is not one)

    def is_later(node: ast.AST) -> bool:
        return node is not fetch and end_of(node) >= end_of(fetch)

    if any(meet(each.left, *each.comparators) for each in filter(is_later, routine.nodes(ast.Compare))):
        return Cut.YES
    picks = (each for each in routine.nodes(ast.Subscript) if is_later(each) and isinstance(each.ctx, ast.Load))
    if any(meet(each.value, each.slice) and not _is_a_field(each, reply) for each in picks):
        return Cut.YES
    if any(reply.reaches(call.func) for call in routine.calls_to("discard", "remove")):
        return Cut.PERHAPS  # Later changes are undone, one by one.
    calls = (call for call in routine.nodes(ast.Call) if is_later(call) and _may_select(routine, call))
    handed = (call for call in calls if meet(*filter(None, [receiver_of(call)]), *arguments(call)))
    return max((_cut_by(routine, call) for call in handed), default=Cut.NO)


def _may_select(routine: Routine, call: ast.Call) -> bool:
    """A message, a record or a cache only sets the two side by side."""
    name = name_of(call)
    return not _SAYS.fullmatch(name) and not name[:1].isupper() and "cache" not in routine.text(call.func)


def _is_a_field(pick: ast.Subscript, reply: Spread) -> bool:
    """The key comes from the reply itself."""
    return bool(names := names_in(pick.slice)) and names <= reply.since.keys()


def _cut_by(routine: Routine, call: ast.Call) -> Cut:
    if (called := likely_callee(routine, call)) is None:
        return Cut.YES if name_of(call) in _LOOKS_UP else Cut.PERHAPS
    dates = [name for name, value in called.given(call).items() if clock_of(routine).spread.reaches(value)]
    return Cut.YES if orders_by(called, dates) else Cut.PERHAPS


def orders_by(routine: Routine, parameters: list[str], hops: int = 2) -> bool:
    """It compares something with one of these, or slices at it, itself or in a function that it calls."""
    given = Spread(routine, parameters)
    tests = (each for each in routine.nodes(ast.Compare) if not isinstance(each.ops[0], ast.Is | ast.IsNot))
    if any(map(given.reaches, (*tests, *routine.nodes(ast.Slice)))):
        return True
    for _, call in routine.calls if hops else ():
        if given.reaches(call) and (called := callee(routine, call)):
            passed = [name for name, value in called.given(call).items() if key_of(value) in parameters]
            if passed and orders_by(called, passed, hops - 1):
                return True
    return False


def only_says(node: ast.AST) -> bool:
    """A log line or a sentence: it repeats the date and selects nothing by it."""
    if isinstance(node, ast.JoinedStr):
        words = "".join(str(part.value) for part in node.values if isinstance(part, ast.Constant))
        return " " in words and not re.search(r"(?i)select |where |[<=>]|before|until|from ", words)
    return isinstance(node, ast.Raise) or bool(re.fullmatch("print|debug|info|warning|error|exception", name_of(node)))
