"""Trades and decisions that are placed on the very bar of their signal, by a date, an index or a setting."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, option
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

FROM_THE_SIGNAL = Concern(
    Hazard.SAME_BAR,
    say("The trade begins on the first bar that is stamped at or after its signal, which can be the signal's own bar"),
    say("Was the signal known before the price that is taken from that bar?"),
    say("how the signal and the bars are stamped"),
)
NO_LAG = Concern(
    Hazard.SAME_BAR,
    say("The lag is a setting, and it is 0 unless a caller says otherwise"),
    say("Does every backtest pass a lag of at least one bar?"),
    say("its callers"),
)
NOT_LAGGED = Concern(
    Hazard.SAME_BAR,
    say("The columns around this one are lagged by a bar, and this one is not"),
    say("Is it known as early as they are?"),
    say("when the decision that reads these columns is made"),
)

_EVENT = re.compile(
    r"(signal|sig|event|filing|announce\w*|ann|rebal\w*|decision|news|earnings|alert)[_.]?(date|dt|time|ts)"
)


def signs(routine: Routine) -> Iterator[Sign]:
    if routine.says("entry", "buy", "ret", "fill") and _EVENT.search(routine.code):
        yield from _from_the_signal(routine)
    for call in routine.calls_to("shift") if routine.says("lag", "delay", "shift_") else ():
        if call.args and key_of(call.args[0]) and routine.number(call.args[0]) == 0:
            yield NO_LAG.at(routine, call, Weight.STRONG)
    if routine.code.count("shift(1)") >= 2:
        yield from _odd_one_out(routine)


def _from_the_signal(routine: Routine) -> Iterator[Sign]:
    for test in routine.nodes(ast.Compare):
        is_from = isinstance(test.ops[0], ast.GtE) and _EVENT.search(routine.text(test.comparators[0]))
        if is_from and re.search(r"\[0\]|head\(|first", routine.text(routine.statement(test)) + routine.after(test, 6)):
            yield from [] if "+" in routine.text(test) else [FROM_THE_SIGNAL.at(routine, test, Weight.STRONG)]
    for call in routine.calls_to("searchsorted", "bisect_left", "get_loc"):
        written = routine.text(routine.statement(call)) + routine.after(call, 4)
        if _EVENT.search(routine.text(call)) and "right" not in routine.text(option(call, "side")):
            yield from (
                [] if re.search(r"[-+] ?1\b|delta", written) else [FROM_THE_SIGNAL.at(routine, call, Weight.FAIR)]
            )
    for node in routine.nodes(ast.Assign):
        if re.search(r"(entry|exec\w*|fill)_(date|time|ts)$", key_of(node.targets[0])) and _EVENT.fullmatch(
            key_of(node.value).rpartition(".")[2]
        ):
            yield FROM_THE_SIGNAL.at(routine, node, Weight.STRONG)


def _odd_one_out(routine: Routine) -> Iterator[Sign]:
    columns = [each for each in routine.nodes(ast.Assign) if isinstance(each.targets[0], ast.Subscript)]
    rolled = [each for each in columns if re.search(r"rolling\(|ewm\(|pct_change\(|rank\(", routine.text(each.value))]
    unlagged = [each for each in rolled if "shift(" not in routine.history(each.value)]
    if len(rolled) - len(unlagged) >= max(2, len(unlagged)):
        for node in unlagged:
            if not re.search(re.escape(routine.text(node.targets[0])) + r"\)?\.shift\(", routine.code):
                yield NOT_LAGGED.at(routine, node, Weight.FAIR)
