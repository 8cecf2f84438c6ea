"""A group's figure, written on each of its rows."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.functions import scopes
from holdwater.servers.code.analyser.outline.functions.fates import Fate, fate_of
from holdwater.servers.code.analyser.outline.functions.routines import Routine, literal, receiver_of
from holdwater.servers.code.analyser.outline.learning.samples import FIGURES, STATISTIC
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

PERIOD = Concern(
    Hazard.SLOW_BAR,
    say("A figure for a whole period is written on each of its rows"),
    say("Does the period hold several bars, the earlier of which then see the later?"),
    say("how far apart the rows are"),
)

_PERIODS = re.compile(r"day|session|week|month|\.date|normalize")
_COARSER = re.compile(r"\.dt\.date|index\.date|normalize\(|floor\(|to_period\(|grouper\(")


def signs(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("transform"):
        how, groups = literal(next(iter(call.args), None)), receiver_of(call)
        if groups is None or (how not in FIGURES and how not in ("last", "sum", "rank")):
            continue
        keys = scopes.keys_of(routine, groups)
        if scopes.is_by_name(keys):
            if not scopes.is_part(routine, groups):
                yield STATISTIC.at(routine, call, Weight.SURE if fate_of(routine, call).escapes else Weight.FAIR)
        elif _PERIODS.search(keys) or (scopes.DATES.search(keys) and (how == "last" or _is_a_days_bar(routine, call))):
            yield PERIOD.at(routine, call, _period_weight(routine, call, groups))


def _is_a_days_bar(routine: Routine, transform: ast.Call) -> bool:
    is_as_in_a_bar = re.search(r"(high.*max|low.*min|volume.*sum)", routine.text(transform))
    return bool(is_as_in_a_bar) and _holds_one_name(routine)


def _holds_one_name(routine: Routine) -> bool:
    """Then the rows of one date are its bars."""
    return not routine.source.mentions("symbol", "ticker", "code", "asset", "stocks", "instrument", "cross")


def _period_weight(routine: Routine, transform: ast.Call, groups: ast.expr) -> Weight:
    written = routine.text(routine.statement(transform)) + routine.after(transform, 3)
    if not scopes.BARS.search(routine.text(groups)) or re.search(r"shift\((?! ?-)", written):
        return Weight.SLIGHT
    holds_several_bars = _COARSER.search(routine.code) or _holds_one_name(routine)
    is_early_part = routine.says("between_time", "where(", "mask")
    fate = fate_of(routine, transform)
    is_plain = holds_several_bars and fate.escapes and Fate.OUTCOME not in fate and not is_early_part
    return Weight.SURE if is_plain else Weight.STRONG
