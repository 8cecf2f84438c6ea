"""Names that are picked with hindsight."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.functions.routines import Routine, literal, option, receiver_of
from holdwater.servers.code.analyser.outline.functions.scopes import is_by_name, is_part, keys_of
from holdwater.servers.code.analyser.outline.functions.spreads import Spread
from holdwater.servers.code.analyser.outline.moments.clock import Moment, clock_of
from holdwater.servers.code.analyser.outline.moments.replays import Replayed, is_replayed
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

SURVIVORS = Concern(
    Hazard.SURVIVORS,
    say("Names are kept by their whole history, or by their status today"),
    say("Does this set of names stand for earlier dates too?"),
    say("how the universe is used"),
)
TODAYS_NAMES = SURVIVORS._replace(claim=say("This is today's list of names, in a project that also replays the past"))

LISTED = re.compile(
    r"list_status\W{1,6}l(?![\w,])|is_delisted\W{1,6}(false|0)|(?<![a-z])(is_)?active\W{1,6}(true|1)\b"
    r"|delist\w* is null"
)
_KEEPS_THE_DELISTED = re.compile(r"delist\w*\W{0,4}[<>]|status\W{1,6}d\W|[\"']l[\"'], *[\"']d|active\W{1,6}false")
_OF_NAMES = re.compile(r"stock|ticker|symbol|asset|instrument|securit|compan|universe")


def signs(routine: Routine) -> Iterator[Sign]:
    if routine.says("axis=1", "nlargest"):
        yield from _survivors(routine)
    if routine.says("list_status", "delist", "active"):
        yield from _still_listed(routine)
    for call in routine.calls_to("mean", "median", "sum", "size", "count") if routine.says("isin(") else ():
        groups = receiver_of(call)
        is_whole = groups is not None and is_by_name(keys_of(routine, groups)) and not is_part(routine, groups)
        if is_whole and any(call in routine.parts(each) for kept in routine.calls_to("isin") for each in kept.args):
            yield SURVIVORS.at(routine, call, Weight.STRONG)
    if routine.says("wikipedia.org/wiki/") and routine.project.replays_history:
        for call in routine.calls_to("read_html", "get"):
            if re.search(r"wiki/(list_of|nasdaq|dow_|ftse|nifty)", routine.history(call)):
                yield TODAYS_NAMES.at(routine, call, Weight.FAIR)


def _still_listed(routine: Routine) -> Iterator[Sign]:
    tests: list[ast.AST] = [*routine.nodes(ast.Compare), *routine.nodes(ast.keyword)]
    for test in tests:
        if (found := LISTED.search(routine.text(test))) is None or len(routine.text(test)) > 2 * len(found[0]) + 20:
            continue
        is_dated = isinstance(test, ast.keyword) and clock_of(routine).bears_on(routine.parent[test])
        weight = None if is_dated else weight_of_listing(routine, test)
        table = getattr(routine.parent[test], "func", test) if isinstance(test, ast.keyword) else test
        if weight and ("list" in found[0] or (weight is Weight.SURE and _OF_NAMES.search(routine.history(table)))):
            yield SURVIVORS.at(routine, test, weight, test)


def weight_of_listing(routine: Routine, test: ast.AST) -> Weight | None:
    """Of a test that keeps the names which are listed today."""
    if _KEEPS_THE_DELISTED.search(routine.code) or not (replayed := is_replayed(routine, test)):
        return None
    is_for_the_past = clock_of(routine).kind_at(test) is Moment.PRESENT and replayed is Replayed.YES
    if not is_for_the_past or not Spread(routine, origin=test).is_handed_back():
        return Weight.SLIGHT
    return Weight.SURE if clock_of(routine).is_replayed and not routine.says('how="left"') else Weight.STRONG


def _survivors(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("dropna"):
        is_of_names = literal(option(call, "axis")) in (1, "columns") and literal(option(call, "how")) != "all"
        if is_of_names and re.search("price|close|ret", routine.text(call)) and not is_part(routine, call):
            yield SURVIVORS.at(routine, call, Weight.FAIR)
    for call in routine.calls_to("nlargest"):
        history = routine.history(receiver_of(call))
        if (
            re.search(r"(volume|liquid|cap|turnover|amount).*\.(mean|median|sum)\(\)", history)
            and "rolling" not in history
        ):
            yield SURVIVORS.at(routine, call, Weight.FAIR)
