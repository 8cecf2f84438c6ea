"""An epoch, a threshold, a model or a variant that is chosen on the test rows."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.functions.carriers import as_given, carriers, holder_of, is_returned
from holdwater.servers.code.analyser.outline.functions.graph import likely_callee, summary
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    key_of,
    literal,
    name_of,
    once,
    option,
    receiver_of,
    start_of,
    subject_of,
)
from holdwater.servers.code.analyser.outline.functions.shapes import SUMMARIES
from holdwater.servers.code.analyser.outline.learning.axes import is_a_fixture
from holdwater.servers.code.analyser.outline.learning.parts import (
    FORECASTS,
    HELD_OUT,
    TRAIN,
    VALIDATION,
    is_held_out,
    names_in,
)
from holdwater.servers.code.analyser.outline.learning.splits import has_timeless_rows
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

ON_TEST = Concern(
    Hazard.TUNING,
    say("A choice is made by a score on the test rows, which are then no longer unseen"),
    say("Is the final score taken on rows that played no part in this choice?"),
    say("where the result is reported"),
)
BEST = ON_TEST._replace(hazard=Hazard.SWEEP, claim=say("Variants are ranked by their score"))

MAX_STEPS = 10
_GAIN = re.compile(
    r"sharpe|score|return|pnl|profit|metric|sortino|calmar|cagr|fitness|precision|expectancy|monthly|lift|win_?rate"
    r"|(?<![a-z])(acc|accuracy|auc|f1|r2|ic|pf|ret|sr|tpr)(?![a-z])"
)
_LOSS = re.compile(r"loss|error|(?<![a-z])(r?mse|mae|mape|brier)(?![a-z])")
_STOPS = ("early_stop", "earlystop", "save_best", "use_best", "catboost", "od_wait")
_WATCHED = ("eval_set", "validation_data", "valid_sets", "evals", "eval_data")
_OF_A_SPLIT = ("train", "_tr", "y_te", "predict", "epoch", "oos", "holdout", "_sample")  # Else a test is a trial.
_PARTS = r"(?i)(?<!cons)train|in.?sample|walk.?forward|\.predict(_proba)?\(|epoch"
_NO_SCORE = re.compile(r"(?<![a-z])(end|start|date|size|n|count|len|groups?|id|idx|name|year|dd|drawdown|gap)(?![a-z])")
_WRAPPERS = ("Dataset", "DMatrix", "Pool")
_CURVES = ("precision_recall_curve", "roc_curve")
_SHARE = re.compile(r"\w*_(size|ratio|frac|fraction|pct)\b(?<!sharpe_ratio)")
_SHOWING = ("print", "info", "debug", "round", "format", "float", "get", "len")


class Choice(NamedTuple):
    node: ast.AST
    scores: list[ast.expr]  # what it goes by
    weight: Weight  # if those are from the test rows


def signs(routine: Routine) -> Iterator[Sign]:
    if has_timeless_rows(routine) or is_a_fixture(routine):
        return
    if routine.says("test", "oos", "holdout", "out_of_sample", "_te") and HELD_OUT.search(routine.code):
        for node, scores, weight in (*_choices(routine), *_choices_in_helpers(routine)):
            if _has_parts(routine) and any(_is_from_test_rows(routine, each) for each in scores):
                is_a_trial = isinstance(node, ast.If) and not routine.says(*_OF_A_SPLIT)
                yield ON_TEST.at(routine, node, Weight.FAIR if is_a_trial else weight, node)
    if routine.says(*_WATCHED):
        yield from _stopped_on_the_scored_rows(routine)
    if (
        routine.says("thresh")
        and routine.says("best")
        and routine.says("prob", "pred")
        and not routine.says("train", "val_")
    ):
        yield from (
            BEST.at(routine, each.node, Weight.FAIR) for each in _choices(routine)[:1] if each.weight >= Weight.STRONG
        )
    if routine.says("sharpe") and routine.says("key="):
        for call in routine.calls_to("max", "sorted", "sort"):
            key = routine.text(option(call, "key"))
            is_chosen = "sharpe" in key and _weight_of_pick(routine, call) is Weight.SURE
            if is_chosen and not TRAIN.search(key) and "val" not in key:
                yield BEST.at(routine, call, Weight.SLIGHT)


def _has_parts(routine: Routine) -> bool:
    """Where no rows are set aside, a test is only a trial."""
    return routine.says("y_te", "x_te", "oos", "holdout", "of_sample", "test_sharpe") or routine.source.matches(_PARTS)


def _is_from_test_rows(routine: Routine, score: ast.expr) -> bool:
    """By the nearest of its sources that names any part of the rows."""
    sources = routine.lineage(score)[:6]
    for source in (*sources, *_added_up_from(routine, sources)):
        names = _SHARE.sub("", names_in(source))
        if HELD_OUT.search(names) or TRAIN.search(names) or VALIDATION.search(names):
            return is_held_out(names) and not VALIDATION.search(names) and not re.search(r"(?<![a-z])is_", names)
    return False


def _added_up_from(routine: Routine, sources: list[ast.AST]) -> Iterator[ast.AST]:
    """What the loops walk through in which a total is built."""
    totals = {key_of(part) for each in sources for part in ast.walk(each)} - {""}
    steps = [each for each in routine.nodes(ast.AugAssign) if key_of(each.target) in totals]
    yield from (loop.iter for each in steps if isinstance(loop := routine.loop_around(each), ast.For))


@once
def _choices(routine: Routine) -> list[Choice]:
    found = [*_stops(routine), *_records(routine), *_extremes(routine)]
    for call in routine.calls_to("EvalCallback"):  # It keeps the agent that does best in this environment.
        watched = option(call, "eval_env") or next(iter(call.args), None)
        if watched is not None and option(call, "best_model_save_path") is not None:
            found.append(Choice(call, [watched], Weight.SURE if routine.says(".load(") else Weight.STRONG))
    is_an_objective = routine.calls_to("suggest_int", "suggest_float", "suggest_categorical", "suggest_loguniform")
    for node in routine.nodes(ast.Return) if is_an_objective else ():
        if node.value is not None:  # A fold's test rows are only for validation.
            found.append(Choice(node, [node.value], Weight.FAIR if routine.says(".split(") else Weight.SURE))
    return found


def _choices_in_helpers(routine: Routine) -> Iterator[Choice]:
    for _, call in routine.calls:
        if any(is_held_out(key_of(each).lower()) for each in arguments(call)) and (
            helper := likely_callee(routine, call)
        ):
            given = helper.given(call)
            if scores := [given[name] for name in _choosing_parameters(helper) if key_of(given.get(name))]:
                yield Choice(call, scores, Weight.STRONG if _has_later_rows(routine) else Weight.SURE)


@summary(list[str]())
def _choosing_parameters(routine: Routine) -> list[str]:
    """The rows that a function makes a choice on. One that names them as test rows has its own sign."""
    scores = [score for each in _choices(routine) if each.weight == Weight.SURE for score in each.scores]
    names = [name for name in routine.parameters if not HELD_OUT.search(name.lower())] if scores else []
    reached = {name: carriers(routine, *as_given(routine, name), through_figures=True) for name in names}
    return [name for name in names if any(each in reached[name] for each in scores)]


def _has_later_rows(routine: Routine) -> bool:
    """What is called the test may be the middle one of three parts."""
    return routine.says("holdout", "x_trade") and routine.says("test")


def _stops(routine: Routine) -> Iterator[Choice]:
    for call in routine.calls_to("fit", "train") if routine.says(*_WATCHED) else ():
        if (watched := option(call, *_WATCHED)) is None:
            continue
        listed = routine.definition(watched) or watched
        last = listed.elts[-1] if isinstance(listed, ast.List) and listed.elts else listed
        made = routine.definition(last) or last
        last = made.args[0] if isinstance(made, ast.Call) and name_of(made) in _WRAPPERS and made.args else last
        may_stop = routine.source.mentions(*_STOPS) or option(call, "callbacks") is not None
        if routine.says(*_STOPS):
            is_only_for_stopping = routine.is_training and not routine.calls_to(*FORECASTS)
            yield Choice(watched, [last], Weight.FAIR if is_only_for_stopping else Weight.SURE)
        else:
            yield Choice(watched, [last], Weight.STRONG if may_stop else Weight.SLIGHT)


def _stopped_on_the_scored_rows(routine: Routine) -> Iterator[Sign]:
    """Whatever they are called, the rows that stop the training are the only ones that are then forecast."""
    for node, (rows,), weight in _stops(routine):
        later = [call.args[0] for call in routine.calls_to(*FORECASTS) if call.args and start_of(call) > start_of(node)]
        asked = {routine.text(each) for each in later if not TRAIN.search(names_in(each))}
        if (
            weight == Weight.SURE
            and asked
            and asked <= {*map(routine.text, routine.parts(rows))}
            and not _is_from_test_rows(routine, rows)
        ):
            yield ON_TEST.at(routine, node, Weight.FAIR if routine.says(".suggest_") else Weight.STRONG)


def _records(routine: Routine) -> Iterator[Choice]:
    """In a loop, a record is beaten, and is set anew along with something else."""
    for test in routine.nodes(ast.If) if routine.says("for ", "while ") else ():
        for beaten in test.test.values if isinstance(test.test, ast.BoolOp) else [test.test]:
            if not isinstance(beaten, ast.Compare) or not isinstance(
                beaten.ops[0], ast.Gt | ast.GtE | ast.Lt | ast.LtE
            ):
                continue
            record = {key_of(part) for part in ast.walk(beaten.comparators[0])} - {""}
            stored = [
                target for each in test.body if isinstance(each, ast.Assign) for target in ast.walk(each.targets[0])
            ]
            is_kept = len(test.body) > 1 or len(stored) > 2
            if is_kept and record & {*map(key_of, stored)} and routine.loop_around(test):
                written = " ".join(map(routine.text, routine.lineage(beaten.left)[:2]))
                is_a_score = _GAIN.search(written) or _LOSS.search(written) or "eval" in written
                is_a_checkpoint = re.search(r"state_dict\(|\.save\w*\(", routine.text(test))
                is_sure = (
                    (is_a_score or is_a_checkpoint)
                    and "worst" not in routine.text(beaten)
                    and not _has_later_rows(routine)
                )
                yield Choice(test, [beaten.left], Weight.SURE if is_sure else Weight.FAIR)


def _extremes(routine: Routine) -> Iterator[Choice]:
    """The best of some scored items."""
    for call in routine.calls_to(
        "max", "min", "idxmax", "idxmin", "argmax", "argmin", "nlargest", "sorted", "sort", "sort_values"
    ):
        if (by := _ranked_by(routine, call)) is None:
            continue
        scores = [by] if HELD_OUT.search(names_in(by)) else _stored_scores(routine, call, by) or [by]
        written = " ".join(routine.text(each) for score in (by, *scores) for each in routine.lineage(score)[:2])
        is_least = name_of(call) in ("min", "idxmin", "argmin")
        is_along_classes = option(call, "axis", "dim") is not None or (name_of(call) == "argmax" and call.args[1:])
        is_named = not is_least and by is not subject_of(call) and is_held_out(names_in(by))
        is_a_score = is_named or (_LOSS if is_least else _GAIN).search(written.replace("return_counts", ""))
        is_a_forecast = any(_is_a_forecast(routine, each) for each in scores)  # Names are ranked by those.
        if is_a_score and not (is_along_classes or is_a_forecast or (is_named and _NO_SCORE.search(names_in(by)))):
            curve = next((each for each in routine.parts(by) if name_of(each) in _CURVES), None)
            if weight := Weight.SURE if curve else _weight_of_pick(routine, call):
                yield Choice(curve or call, scores, weight)


def _is_a_forecast(routine: Routine, score: ast.expr) -> bool:
    """As it came from the model, with no outcome set against it."""
    node: ast.AST | None = score
    for _ in range(MAX_STEPS):
        if node is None or name_of(node).startswith("predict"):
            break
        if isinstance(node, ast.Call):
            is_a_measure = len(node.args) > 1 or name_of(node) in SUMMARIES
            node = None if is_a_measure else subject_of(node)
        else:
            node = routine.definition(node) or getattr(node, "value", None)
            node = node if isinstance(node, ast.AST) else None
    return node is not None and name_of(node).startswith("predict")


def _are_pairs(routine: Routine, items: ast.expr) -> bool:
    """Each a score, with the variant that earned it."""
    made = routine.definition(items) or items
    return isinstance(made, ast.ListComp | ast.GeneratorExp) and isinstance(made.elt, ast.Tuple)


def _ranked_by(routine: Routine, call: ast.Call) -> ast.expr | None:
    if name_of(call) in ("max", "min", "sorted", "sort"):
        is_of_pairs = name_of(call) in ("max", "min") and len(call.args) == 1 and _are_pairs(routine, call.args[0])
        return option(call, "key") or (call.args[0] if is_of_pairs else None)
    if name_of(call) in ("nlargest", "sort_values"):
        return option(call, "by", "columns") or next(reversed(call.args), None)
    return subject_of(call)


def _stored_scores(routine: Routine, pick: ast.Call, by: ast.expr) -> list[ast.expr]:
    """What was put in the field that is ranked by, or else in the collection."""
    fields = {literal(each) for each in ast.walk(by) if isinstance(literal(each), str)}
    pairs = (pair for each in routine.nodes(ast.Dict) for pair in zip(each.keys, each.values, strict=True))
    if fields:
        return [value for key, value in pairs if literal(key) in fields and start_of(value) < start_of(pick)]
    items = next(iter(pick.args), None) or receiver_of(pick)
    name = key_of(receiver_of(items) if isinstance(items, ast.Call) else items)
    stores = [each for each in routine.nodes(ast.Assign) if isinstance(each.targets[0], ast.Subscript)]
    found = [each.value for each in stores if name and key_of(holder_of(each.targets[0])) == name]
    found += [
        each.args[0] for each in routine.calls_to("append") if each.args and name and key_of(receiver_of(each)) == name
    ]
    made = routine.definition(items) if items is not None else None
    return [each for each in found or filter(None, [made]) if not isinstance(each, ast.Dict | ast.Tuple)]


def _keeps_the_first_few(node: ast.AST) -> bool:
    return name_of(node) == "head" or isinstance(getattr(node, "slice", None), ast.Slice)


def _weight_of_pick(routine: Routine, pick: ast.Call) -> Weight | None:
    """A table that is only put in order chooses nothing, and a winner that is only shown may not be acted on."""
    is_in_place = isinstance(routine.parent[pick], ast.Expr)
    later = [each for each in routine.loads.get(key_of(receiver_of(pick)), ()) if start_of(each) > start_of(pick)]
    ranked = carriers(routine, *(later if is_in_place else [pick]))
    if "sort" in name_of(pick) or name_of(pick) == "nlargest":
        firsts = [each for each in ranked if isinstance(each, ast.Subscript) and literal(each.slice) == 0]
        if not firsts:
            is_cut = name_of(pick) == "nlargest" or any(map(_keeps_the_first_few, ranked))
            return Weight.FAIR if is_cut and is_returned(routine, ranked) else Weight.SLIGHT if is_cut else None
        ranked = carriers(routine, *firsts[:1])
    is_kept = any(isinstance(routine.parent[each], ast.Assign | ast.Return) for each in ranked)
    if not is_kept:
        return Weight.FAIR
    is_acted_on = any(
        isinstance(routine.parent[each], ast.Return | ast.Yield | ast.Dict)
        or (each is not pick and isinstance(each, ast.Call) and name_of(each) not in _SHOWING)
        or isinstance(each, ast.Compare)
        or (isinstance(above := routine.parent[each], ast.Assign) and not isinstance(above.targets[0], ast.Name))
        for each in ranked
    )
    is_for_a_chart = routine.name and routine.says("plt.", "fig.") and not routine.says(".fit(")
    return Weight.SURE if is_acted_on and not is_for_a_chart and not _has_later_rows(routine) else Weight.STRONG
