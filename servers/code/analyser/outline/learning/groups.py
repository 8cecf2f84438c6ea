"""A group's figure, written on each of its rows."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.domain.wording import is_label
from holdwater.servers.code.analyser.outline.functions import scopes
from holdwater.servers.code.analyser.outline.functions.fates import Fate, fate_of
from holdwater.servers.code.analyser.outline.functions.routines import Routine, arguments, literal, name_of, receiver_of
from holdwater.servers.code.analyser.outline.functions.shapes import spine_of
from holdwater.servers.code.analyser.outline.learning.axes import is_a_fixture
from holdwater.servers.code.analyser.outline.learning.figures import FIGURES, STATISTIC
from holdwater.servers.code.analyser.outline.learning.labels import names_an_outcome
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

PERIOD = Concern(
    Hazard.SLOW_BAR,
    say("A figure for a whole period is written on each of its rows"),
    say("Does the period hold several bars, the earlier of which then see the later?"),
    say("how far apart the rows are"),
)
ENCODED = STATISTIC._replace(
    hazard=Hazard.OUTCOME_AS_INPUT,
    claim=say("Each row is given its group's average outcome, which takes in its own and later ones"),
)

_SEASONS = re.compile(r"\.(month|dayofweek|day_of_week|weekday|quarter|dayofyear)\b")
_ONE_PERIOD = re.compile(r"period|year|quarter|era|session|fold|event|(?<![a-z])(dt|ts|id|ym)(?![a-z])")
_PERIODS = re.compile(r"day|session|week|month|\.date|normalize")
_COARSER = re.compile(r"\.dt\.date|index\.date|normalize\(|floor\(|to_period\(|grouper\(")


def signs(routine: Routine) -> Iterator[Sign]:
    if (not routine.says("groupby(") and not routine.says(".transform(")) or is_a_fixture(routine):
        return
    yield from _mapped_back(routine)
    for call in routine.calls_to("transform"):
        how, groups = literal(next(iter(call.args), None)), receiver_of(call)
        if groups is None or (how not in FIGURES and how not in ("last", "sum", "rank")):
            continue
        keys = scopes.keys_of(routine, groups)
        if sign := _across_dates(routine, call, groups, call):
            yield sign
        elif scopes.is_by_name(keys):
            continue
        elif _PERIODS.search(keys) or (scopes.DATES.search(keys) and (how == "last" or _is_a_days_bar(routine, call))):
            yield PERIOD.at(routine, call, _period_weight(routine, call, groups))


def _mapped_back(routine: Routine) -> Iterator[Sign]:
    """As in `table["month"].map(table.groupby("month")["gain"].mean())`."""
    for back in routine.calls_to("map"):
        figure = (routine.definition(back.args[0]) or back.args[0]) if back.args else None
        figure = receiver_of(figure) if isinstance(figure, ast.Call) and name_of(figure) == "to_dict" else figure
        if not isinstance(figure, ast.Call) or name_of(figure) not in FIGURES or not (groups := receiver_of(figure)):
            continue
        is_own = spine_of(routine, back) & spine_of(routine, groups)
        if is_own and (sign := _across_dates(routine, figure, groups, back)):
            yield sign


def _across_dates(routine: Routine, figure: ast.Call, groups: ast.expr, back: ast.Call) -> Sign | None:
    """Each group has rows from many dates: those of one name, one season, or one kind whose outcomes are averaged."""
    keys = scopes.keys_of(routine, groups)
    grouping = next((each for each in routine.parts(groups) if name_of(each) == "groupby"), None)
    if not isinstance(grouping, ast.Call) or scopes.is_part(routine, receiver_of(grouping) or groups):
        return None
    by = next(iter(arguments(grouping)), grouping)
    column = routine.text(groups.slice) if isinstance(groups, ast.Subscript) else ""
    made = " ".join(_makings(routine, by))
    is_seasonal = bool(_SEASONS.search(made)) and "year" not in keys.replace("ofyear", "")
    is_of_kinds = isinstance(literal(by), str) and not scopes.DATES.search(keys) and not _ONE_PERIOD.search(keys)
    is_an_outcome = is_label(column) or names_an_outcome(routine, column)
    is_of_kinds &= not isinstance(routine.parent[back], ast.BinOp)  # An outcome less its peers' is an outcome again.
    if not (scopes.is_by_name(keys) or is_seasonal or (is_of_kinds and is_an_outcome)):
        return None
    fate = fate_of(routine, back)
    is_sure = fate.escapes and (Fate.LABELLED not in fate or not is_an_outcome)
    concern = ENCODED if is_an_outcome else STATISTIC
    return concern.at(routine, figure, Weight.SURE if is_sure else Weight.FAIR)


def _makings(routine: Routine, key: ast.expr) -> Iterator[str]:
    """A key as it is written, and as its column was made."""
    yield routine.text(key)
    for name, settings in routine.settings.items() if isinstance(column := literal(key), str) else ():
        yield from (routine.text(made) for _, made in settings if name.endswith(f".{column}"))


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
