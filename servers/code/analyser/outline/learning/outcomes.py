"""Picks and averages that depend on outcomes which were not yet known."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.functions.carriers import carriers, holder_of
from holdwater.servers.code.analyser.outline.functions.fates import Fate, fate_of, meetings
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    key_of,
    name_of,
    option,
    receiver_of,
)
from holdwater.servers.code.analyser.outline.functions.shapes import series_in, spine_of
from holdwater.servers.code.analyser.outline.learning.axes import is_a_fixture
from holdwater.servers.code.analyser.outline.learning.horizons import horizon_of
from holdwater.servers.code.analyser.outline.learning.labels import (
    FORWARD,
    columns_ahead,
    is_a_labels_end,
    is_an_outcome,
    names_an_outcome,
    reads_ahead,
)
from holdwater.servers.code.analyser.outline.learning.parts import names_in, ranges_of
from holdwater.servers.code.analyser.outline.moments.clock import clock_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

BY_OUTCOME = Concern(
    Hazard.OUTCOME_AS_INPUT,
    say("Rows with no later outcome are dropped before the pick, so the pick knows which names went on trading"),
    say("Can an outcome be missing for some names only, as after a delisting or a halt?"),
    say("how the outcome is computed"),
)
RANKED_BY_OUTCOME = Concern(
    Hazard.OUTCOME_AS_INPUT,
    say("Rows are picked or ranked by a later outcome"),
    say("Is the result only described, or is it traded, trained or scored on?"),
    say("the code that reads the result"),
)
UNFINISHED = Concern(
    Hazard.OUTCOME_AS_INPUT,
    say("Outcomes are averaged over a window whose last ones have not yet ended"),
    say("Is the result lagged by the outcome's whole horizon before anything is decided on it?"),
    say("the horizon, and the code that reads the result"),
)
NOT_ENDED = UNFINISHED._replace(
    claim=say("Rows up to this moment are used with their outcomes, and the last outcomes have not yet ended")
)

PICK_WITHIN_LINES = 25
_PRESENCE = ("dropna", "drop_nulls", "notna", "notnull", "isfinite", "isnan", "is_not_null")
_TOPS = ("nlargest", "nsmallest", "top_k", "topk", "head", "tail")
_BUCKETS = ("qcut", "argsort", "argpartition", "rank", "rankdata")
_EARNED = re.compile(r"(?<![a-z])(ret|rets|returns?|target|label|actual|reali[sz]ed|y_true)(?![a-z])")
_AVERAGED = re.compile("mean_|median_|avg_")  # a row of a summary
_WINDOWS = ("rolling", "expanding", "ewm", "rolling_mean", "rolling_quantile", "rolling_std")


def signs(routine: Routine) -> Iterator[Sign]:
    if is_a_fixture(routine):
        return
    if routine.says(*_PRESENCE) and routine.says("nlargest", "nsmallest", "top", "sort", "qcut", "rank"):
        yield from _picked_among_survivors(routine)
    if routine.says(
        "fwd", "forward", "future", "shift(-", "next_", "outcome", "target", "label", *columns_ahead(routine)
    ):
        yield from _picked_by_outcome(routine)
        yield from _outcomes_so_far(routine)
        yield from _windows_of_outcomes(routine)


def _picked_among_survivors(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to(*_PRESENCE):
        tested = option(call, "subset") or next(iter(call.args), None) or receiver_of(call) or call
        columns = tested.elts if isinstance(tested, ast.List) else [tested]
        named = [each for each in columns if is_an_outcome(routine, each)]
        outcomes = {*map(_last_name, named or [each for each in columns if _EARNED.search(names_in(each))])} - {""}
        if not outcomes or _AVERAGED.search(routine.text(call)):
            continue
        left = carriers(routine, call)
        near = (each for _, each in routine.calls if each.func in left or each in left)
        pick = next((each for each in near if _is_a_pick(routine, each, outcomes)), None)
        if pick is None or pick.lineno - call.lineno > PICK_WITHIN_LINES or not _is_one_date(routine, pick):
            continue
        later = routine.text(routine.statement(pick)) + routine.after(pick, 8)
        is_aimed = arguments(call) or not name_of(call).startswith("drop")
        if name_of(pick) in _TOPS and (named or any(each in later for each in outcomes)):
            yield BY_OUTCOME.at(routine, call, Weight.SURE if is_aimed else Weight.STRONG, pick)
        elif name_of(pick) not in _TOPS and "corr" not in routine.after(call, 12):
            yield BY_OUTCOME.at(
                routine, call, Weight.STRONG if named or routine.loop_around(call) else Weight.FAIR, pick
            )


def _last_name(column: ast.expr) -> str:
    return names_in(column.slice if isinstance(column, ast.Subscript) else column).partition(" ")[0]


def _is_a_pick(routine: Routine, call: ast.Call, outcomes: set[str]) -> bool:
    """By anything but the outcomes. To rank those is only to describe them."""
    ranking: ast.Call | None = call
    if name_of(call) in ("head", "tail"):
        sources = routine.lineage(receiver_of(call) or call)[:2]
        calls = (part for each in sources for part in ast.walk(each) if isinstance(part, ast.Call))
        ranking = next((each for each in calls if "sort" in name_of(each)), None)
    elif name_of(call) not in (*_TOPS, *_BUCKETS) and "rank" not in name_of(call).split("_"):
        return False
    keys = arguments(ranking) or [ranking.func] if ranking else []
    return bool(keys) and outcomes.isdisjoint(" ".join(map(names_in, keys)).split())


def _is_one_date(routine: Routine, pick: ast.Call) -> bool:
    """A pick among names. One series has no outcome only at its end."""
    return name_of(pick) in _TOPS or routine.loop_around(pick) is not None or routine.says("groupby(")


def _picked_by_outcome(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("nlargest", "nsmallest", "sort_values", "idxmax"):
        by = " ".join(map(routine.text, arguments(call) or [receiver_of(call) or call]))
        if FORWARD.search(by) and not _AVERAGED.search(by):
            yield RANKED_BY_OUTCOME.at(routine, call, Weight.FAIR)
    for node in routine.nodes(ast.Assign) if routine.source.mentions(".fit(", "backtest", "signal") else ():
        bounded = (each.left for each in _narrowed_by(node) if not is_a_labels_end(routine, each.left))
        if any(names_an_outcome(routine, routine.text(each)) for each in bounded):
            left = carriers(routine, node.value)
            outcomes = {_last_name(each.left) for each in _narrowed_by(node)}
            picks = (each for _, each in routine.calls if each in left and name_of(each) in _TOPS)
            pick = next((each for each in picks if _is_a_pick(routine, each, outcomes)), None)
            is_known = any(reads_ahead(routine, each.left) for each in _narrowed_by(node))
            yield RANKED_BY_OUTCOME.at(routine, node, Weight.SURE if pick and is_known else Weight.STRONG, pick)


def _narrowed_by(node: ast.Assign) -> list[ast.Compare]:
    """The bounds in `table = table[...]`."""
    value = node.value
    picked = receiver_of(value) if isinstance(value, ast.Call) and name_of(value) == "copy" else value
    if not isinstance(picked, ast.Subscript) or key_of(node.targets[0]) != key_of(holder_of(picked)):
        return []
    tests = (part for part in ast.walk(picked.slice) if isinstance(part, ast.Compare))
    return [each for each in tests if not isinstance(each.ops[0], ast.Eq)]


def _outcomes_so_far(routine: Routine) -> Iterator[Sign]:
    """Rows up to a moment are kept by the date on which their outcomes begin."""
    clock = clock_of(routine)
    for node, _, upper in ranges_of(routine) if clock.own or clock.loops else ():
        statement = routine.statement(node)
        if upper is None or not isinstance(statement, ast.Assign) or key_of(upper) not in clock.at(node):
            continue
        reads = routine.uses(statement.targets[0], statement.value)
        uses = " ".join(routine.text(routine.statement(each)) for each in reads)
        is_by_end = re.search("exit|end|resolv|matur|clos", routine.text(getattr(node, "left", None)))
        if not is_by_end and names_an_outcome(routine, uses + routine.text(node)):
            is_a_period = re.search("end|split|valid", routine.text(upper))  # A study's limit is no moment of decision.
            yield NOT_ENDED.at(routine, node, Weight.FAIR if is_a_period else Weight.STRONG)


def _windows_of_outcomes(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to(*_WINDOWS):
        rows = receiver_of(call) or call
        written = " ".join(map(routine.text, routine.lineage(rows)[:2]))
        if not is_an_outcome(routine, rows) and not re.search(r"\[[\"'](target|label)\w*.\]", written):
            continue
        around = written + routine.text(routine.statement(call)) + routine.after(call, 4)
        lags, fate = re.findall(r"shift\( ?([^-)][^)]*)", around), fate_of(routine, call)
        if all(lag == "1" for lag in lags) and Fate.LABELLED not in fate and fate.escapes:
            is_acted_on = Fate.TRADED in fate or _weighs_its_factor(routine, call)
            is_too_soon = not lags or (horizon_of(routine).is_near and min(horizon_of(routine).bars) > 1)
            yield UNFINISHED.at(routine, call, Weight.SURE if is_acted_on and is_too_soon else Weight.STRONG)


def _weighs_its_factor(routine: Routine, skill: ast.Call) -> bool:
    """How well a factor went with the outcomes becomes its weight."""
    measures = [each for each in routine.parts(skill) if isinstance(each, ast.Call) and "corr" in name_of(each)]
    factors = frozenset().union(*(spine_of(routine, receiver_of(each)) for each in measures))
    met = meetings(routine, skill, lambda other: bool(factors & series_in(routine, other)))
    return any(name_of(each) == "mul" or isinstance(getattr(each, "op", None), ast.Mult) for each in met)
