"""Names that are picked with hindsight."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.functions.routines import Routine, literal, option, receiver_of
from holdwater.servers.code.analyser.outline.functions.scopes import is_by_name, is_part, keys_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

SURVIVORS = Concern(
    Hazard.SURVIVORS,
    say("Names are kept by their whole history, or by their status today"),
    say("Does this set of names stand for earlier dates too?"),
    say("how the universe is used"),
)
TODAYS_NAMES = SURVIVORS._replace(claim=say("This is today's list of names, in a project that also replays the past"))


def signs(routine: Routine) -> Iterator[Sign]:
    if routine.says("axis=1", "nlargest", "list_status", "delist"):
        yield from _survivors(routine)
    for call in routine.calls_to("mean", "median", "sum", "size", "count") if routine.says("isin(") else ():
        groups = receiver_of(call)
        is_whole = groups is not None and is_by_name(keys_of(routine, groups)) and not is_part(routine, groups)
        if is_whole and any(call in routine.parts(each) for kept in routine.calls_to("isin") for each in kept.args):
            yield SURVIVORS.at(routine, call, Weight.STRONG)
    if routine.says("wikipedia.org/wiki/") and routine.project.replays_history:
        for call in routine.calls_to("read_html", "get"):
            if re.search(r"wiki/(list_of|nasdaq|dow_|ftse|nifty)", routine.history(call)):
                yield TODAYS_NAMES.at(routine, call, Weight.FAIR)


def _survivors(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("dropna"):
        is_of_names = literal(option(call, "axis")) in (1, "columns") and literal(option(call, "how")) != "all"
        if is_of_names and re.search("price|close|ret", routine.text(call)) and not is_part(routine, call):
            yield SURVIVORS.at(routine, call, Weight.FAIR)
    for node in (*routine.nodes(ast.Compare), *routine.nodes(ast.keyword)):
        if re.search(r"list_status\W{1,5}l\W|is_delisted\W{1,6}false", routine.text(node) + " "):
            yield SURVIVORS.at(routine, node, Weight.SLIGHT)
    for call in routine.calls_to("nlargest"):
        history = routine.history(receiver_of(call))
        if (
            re.search(r"(volume|liquid|cap|turnover|amount).*\.(mean|median|sum)\(\)", history)
            and "rolling" not in history
        ):
            yield SURVIVORS.at(routine, call, Weight.FAIR)
