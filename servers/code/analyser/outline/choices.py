"""Rows, names, features and settings that are picked by what came later."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.clock import clock_of
from holdwater.servers.code.analyser.outline.fates import Fate, fate_of
from holdwater.servers.code.analyser.outline.parts import (
    TRAIN,
    columns_ahead,
    names_a_column_ahead,
    ranges_of,
    reads_ahead,
    split_after,
)
from holdwater.servers.code.analyser.outline.routines import (
    Routine,
    arguments,
    key_of,
    literal,
    name_of,
    option,
    receiver_of,
    subject_of,
)
from holdwater.servers.code.analyser.outline.scopes import is_part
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
ON_TEST = Concern(
    Hazard.TUNING,
    say("A choice is made by a score on the test rows, which are then no longer unseen"),
    say("Is the final score taken on rows that played no part in this choice?"),
    say("where the result is reported"),
)
BEST = ON_TEST._replace(hazard=Hazard.SWEEP, claim=say("Variants are ranked by their score"))
ALL_BUT = Concern(
    Hazard.OUTCOME_AS_INPUT,
    say("The model's inputs are all the columns but a listed few"),
    say("Does the list hold every column that is made from later rows?"),
    say("every place that adds a column to the table"),
)
LEFT_IN = ALL_BUT._replace(
    claim=say("The model's inputs are all the columns but a listed few, and a later value is not listed")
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
FEATURES = Concern(
    Hazard.FIT,
    say("Features are picked by how they go with the label"),
    say("Do these rows include any that the model is later scored on?"),
    say("where the rows are split"),
)

_FORWARD = re.compile(
    r"(?<![a-z])(fwd|forward|future|next)_?(?!fill|pe\b|test|date|day\b|open|time|start|end)[a-z{]|outcome"
)
_PICKS = re.compile(r"nlargest\(|nsmallest\(|\.rank\(|qcut\(|sort_values\(.*(\n.*)?(head|tail|iloc)|argsort\(|top_k\(")
_HELD_OUT = re.compile(r"(?<![a-z])(test|oos|holdout)(?![a-z])|out_?of_?sample")
_SCORE = re.compile(
    r"sharpe|score|acc|auc|loss|f1|r2|mse|mae|return|pnl|profit|metric|sortino|calmar|(?<![a-z])ic(?![a-z])"
)


def signs(routine: Routine) -> Iterator[Sign]:
    is_ahead = routine.says("fwd", "forward", "future", "shift(-", *columns_ahead(routine))
    if is_ahead or routine.says("next_", "outcome"):
        yield from _by_outcome(routine)
    if routine.says(" not in ", ".drop(", "select_dtypes") and routine.says("feature", "x =", "x_"):
        yield from _all_but(routine)
    if is_ahead or routine.says("target", "label"):
        yield from _past_outcomes(routine)
    if routine.says("early_stop", "earlystop"):
        yield from _stopped_on_the_scored_rows(routine)
    if routine.says("sharpe") and routine.says("key="):
        yield from _best(routine)
    if routine.says("test", "oos", "holdout", "out_of_sample") and _HELD_OUT.search(routine.code):
        yield from _on_test(routine)
    for call in (
        routine.calls_to("corr") if routine.says("target", "label") and routine.says("sort", "nlargest") else ()
    ):
        if re.search("target|label", routine.text(routine.statement(call))) and not TRAIN.search(routine.history(call)):
            yield _features(routine, call, subject_of(call) or call)
    for call in routine.calls_to("corr") if is_ahead and routine.says("*") else ():
        if call.args and _is_an_outcome(routine, call.args[0]) and not is_part(routine, receiver_of(call) or call):
            products = (each for each in routine.nodes(ast.BinOp) if isinstance(each.op, ast.Mult))
            if any(
                call in routine.parts(each) and literal(each.right) is None and "sqrt" not in routine.text(each)
                for each in products
            ):
                yield FEATURES.at(routine, call, Weight.FAIR)
    for call in routine.calls_to("corrwith", "mutual_info_classif", "mutual_info_regression"):
        rows = receiver_of(call) if name_of(call) == "corrwith" else next(iter(call.args), None)
        if (
            rows is not None
            and not is_part(routine, rows)
            and _PICKS.search(routine.text(call) + routine.after(call, 8))
        ):
            yield _features(routine, call, rows)


def _features(routine: Routine, call: ast.Call, rows: ast.expr) -> Sign:
    split = split_after(routine, call, rows)
    return FEATURES.at(routine, call, Weight.FAIR if split is None else Weight.SURE, split)


def _all_but(routine: Routine) -> Iterator[Sign]:
    """The inputs are all the columns but a listed few, and the file makes a later value that is not listed."""
    picks: list[ast.AST] = [
        each for each in routine.nodes(ast.ListComp) if re.search(r"\.columns.* not in ", routine.text(each))
    ]
    picks += [call for call in routine.calls_to("drop") if re.search("columns|axis ?= ?1", routine.text(call))]
    for pick in picks:
        if not re.match(r"(self\.)?(x|\w*feat\w*|x_\w+) =", routine.text(routine.statement(pick))):
            continue
        top, parts = routine.file[0], routine.parts(pick)
        lists = [part for part in parts if isinstance(part, ast.List | ast.Set | ast.Tuple)]
        lists += [value for part in parts for _, value in top.settings.get(key_of(part), ()) if routine is not top]  # type: ignore[misc]
        written = " ".join(map(routine.text, (pick, *lists)))
        dropped = " ".join(re.findall(r"(?:drop\(|del |pop\().*", routine.source.lowered))
        left_in = lists and any(name not in written + dropped for name in columns_ahead(routine))
        if left_in and not re.search("startswith|endswith| in c", written):
            yield LEFT_IN.at(routine, pick, Weight.STRONG)
        elif not columns_ahead(routine) and routine.project.has_long_labels:
            yield ALL_BUT.at(routine, pick, Weight.SLIGHT)


def _is_an_outcome(routine: Routine, node: ast.AST) -> bool:
    return bool(_FORWARD.search(" ".join(map(routine.text, routine.lineage(node)[:3])))) or reads_ahead(routine, node)


def _by_outcome(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("dropna", "drop_nulls", "notna", "notnull", "isfinite", "is_not_null"):
        tested = arguments(call) or [receiver_of(call) or call]
        later = routine.after(call, 12)
        if any(_is_an_outcome(routine, part) for part in tested) and (pick := _PICKS.search(later)):
            is_top = pick[0].startswith(("nlargest", "nsmallest", "sort", "top")) and (
                arguments(call) or name_of(call) == "notna"
            )
            is_top = is_top and not pick[0].endswith("iloc") and not re.search("mean_|median_|avg_", routine.text(call))
            yield BY_OUTCOME.at(routine, call, Weight.SURE if is_top else Weight.FAIR, call)
    for call in routine.calls_to("nlargest", "nsmallest", "sort_values", "idxmax"):
        if _FORWARD.search(" ".join(map(routine.text, arguments(call) or [receiver_of(call) or call]))):
            yield RANKED_BY_OUTCOME.at(routine, call, Weight.FAIR)
    for node in routine.nodes(ast.Assign) if routine.source.mentions(".fit(", "backtest", "signal") else ():
        bounded = (routine.text(each.left) for each in _narrowed_by(node))
        if any(_FORWARD.search(each) or names_a_column_ahead(routine, each) for each in bounded):
            yield RANKED_BY_OUTCOME.at(routine, node, Weight.STRONG)


def _narrowed_by(node: ast.Assign) -> list[ast.Compare]:
    """The bounds in `table = table[...]`."""
    value = node.value
    picked = receiver_of(value) if isinstance(value, ast.Call) and name_of(value) == "copy" else value
    if not isinstance(picked, ast.Subscript) or key_of(node.targets[0]) != key_of(picked.value).removesuffix(".loc"):
        return []
    tests = (part for part in ast.walk(picked.slice) if isinstance(part, ast.Compare))
    return [each for each in tests if not isinstance(each.ops[0], ast.Eq)]


def _is_test_score(written: str) -> bool:
    return bool(_HELD_OUT.search(written) and _SCORE.search(written)) and not TRAIN.search(written)


def _on_test(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("fit", "train"):
        watched = routine.text(option(call, "eval_set", "validation_data", "valid_sets", "evals"))
        if _HELD_OUT.search(watched):
            stops = routine.says("early_stop", "earlystop", "save_best", "use_best")
            yield ON_TEST.at(routine, call, Weight.SURE if stops else Weight.SLIGHT, call)
    for call in routine.calls_to("max", "min", "idxmax", "argmax", "nlargest", "sorted", "sort", "sort_values"):
        by = option(call, "key", "by") or (None if name_of(call) in ("max", "min", "sorted", "sort") else call)
        by = call.args[-1] if by is call and name_of(call) in ("nlargest", "sort_values") and call.args else by
        if by is not None and _is_test_score(routine.text(by)):
            is_taken = re.match(r"\w*(best|winner|chosen|selected)\w* *=", routine.text(routine.statement(call)))
            is_printed = any(
                name_of(each) == "print" or isinstance(each, ast.JoinedStr) for each in routine.ancestors(call)
            )
            if not is_printed:
                yield ON_TEST.at(routine, call, Weight.SURE if is_taken else Weight.FAIR, call)
        elif by is not None and name_of(call) in ("max", "min", "argmax") and _holds_test_scores(routine, call):
            yield ON_TEST.at(routine, call, Weight.STRONG if "val" in routine.code else Weight.SURE, call)
    for call in routine.calls_to("precision_recall_curve", "roc_curve") if routine.says("argmax") else ():
        if _HELD_OUT.search(routine.text(call)):
            yield ON_TEST.at(routine, call, Weight.SURE, call)
    for node in routine.nodes(ast.Return) if routine.says(".suggest_") else ():
        if node.value is not None and any(
            _is_test_score(routine.text(each)) for each in routine.lineage(node.value)[:3]
        ):
            yield ON_TEST.at(routine, node, Weight.STRONG if routine.says(".split(") else Weight.SURE, node)
    for test in routine.nodes(ast.If):
        comparison = test.test.values[-1] if isinstance(test.test, ast.BoolOp) else test.test
        if isinstance(comparison, ast.Compare) and _keeps_the_best(routine, test, comparison):
            written = routine.text(comparison.left)
            if _is_test_score(written):
                yield ON_TEST.at(routine, test, Weight.SURE, test)
            elif not TRAIN.search(written) and _is_scored_on_test(routine, comparison.left):
                is_sure = not re.search(r"(?<![a-z])val|holdout", routine.code) and routine.loop_around(test)
                yield ON_TEST.at(routine, test, Weight.SURE if is_sure else Weight.STRONG, test)


def _holds_test_scores(routine: Routine, pick: ast.Call) -> bool:
    """The models that it picks among were each scored on the test rows."""
    scores = next(iter(pick.args), None)
    stored = [
        each.value
        for each in routine.nodes(ast.Assign)
        if scores and key_of(getattr(each.targets[0], "value", None)) == key_of(scores) != ""
    ]
    made = [*stored, *filter(None, [scores and routine.definition(scores)])]
    written = " ".join(routine.text(each) for value in made for each in routine.lineage(value)[:2])
    return bool(re.search(r"(score|error|auc)\w*\(\w*test", written))


def _keeps_the_best(routine: Routine, test: ast.If, comparison: ast.Compare) -> bool:
    """A record is beaten, and is set anew along with something else."""
    record = {key_of(part) for part in ast.walk(comparison.comparators[0])} - {""}
    stored = [
        part for each in test.body for part in ast.walk(each) if isinstance(getattr(part, "ctx", None), ast.Store)
    ]
    is_ordered = isinstance(comparison.ops[0], ast.Gt | ast.GtE | ast.Lt | ast.LtE)
    return is_ordered and bool(record & {*map(key_of, stored)}) and (len(stored) > 1 or len(test.body) > 1)


def _stopped_on_the_scored_rows(routine: Routine) -> Iterator[Sign]:
    """Whatever they are called, the rows that stop the training are the only ones that are then forecast."""
    asked = {key_of(call.args[0]) for call in routine.calls_to("predict", "predict_proba", "evaluate") if call.args}
    for call in routine.calls_to("fit", "train") if asked else ():
        watched = option(call, "eval_set", "validation_data", "valid_sets", "evals")
        if watched is not None and asked <= {
            key_of(part) for each in (watched, *call.args) for part in routine.parts(each)
        }:
            yield ON_TEST.at(routine, watched, Weight.STRONG if routine.loop_around(call) else Weight.FAIR)


def _is_scored_on_test(routine: Routine, score: ast.expr) -> bool:
    return any(_HELD_OUT.search(routine.text(each)) for each in routine.lineage(score)[1:3])


def _outcomes_so_far(routine: Routine) -> Iterator[Sign]:
    """Rows up to a moment are kept by the date on which their outcomes begin."""
    clock = clock_of(routine)
    for node, _, upper in ranges_of(routine) if clock.own or clock.loops else ():
        statement = routine.statement(node)
        if upper is None or not isinstance(statement, ast.Assign) or key_of(upper) not in clock.at(node):
            continue
        uses = " ".join(
            routine.text(routine.statement(each)) for each in routine.uses(statement.targets[0], statement.value)
        )
        is_by_end = re.search("exit|end|resolv|matur|clos", routine.text(getattr(node, "left", None)))
        if not is_by_end and (_FORWARD.search(uses + routine.text(node)) or names_a_column_ahead(routine, uses)):
            yield NOT_ENDED.at(routine, node, Weight.STRONG)


def _past_outcomes(routine: Routine) -> Iterator[Sign]:
    yield from _outcomes_so_far(routine)
    for call in routine.calls_to("rolling", "expanding", "ewm"):
        rows = receiver_of(call)
        written = " ".join(map(routine.text, routine.lineage(rows)[:2])) if rows is not None else ""
        if not (
            _FORWARD.search(written)
            or (rows and reads_ahead(routine, rows))
            or re.search(r"\[.(target|label)\w*.\]", written)
        ):
            continue
        lags = re.findall(
            r"shift\( ?([^-)][^)]*)", written + routine.text(routine.statement(call)) + routine.after(call, 4)
        )
        fate = fate_of(routine, call)
        if all(lag == "1" for lag in lags) and Fate.LABELLED not in fate and fate.escapes:
            yield UNFINISHED.at(routine, call, Weight.SURE if Fate.TRADED in fate and not lags else Weight.STRONG)


def _best(routine: Routine) -> Iterator[Sign]:
    """The best of some scored variants, where the name of the score does not say which rows it is from."""
    for call in routine.calls_to("max", "sorted", "sort"):
        key, variants = routine.text(option(call, "key")), receiver_of(call) or next(iter(call.args), None)
        if "sharpe" in key and not TRAIN.search(key) and "val" not in key:
            is_held_out = _HELD_OUT.search(routine.history(variants))
            yield ON_TEST.at(routine, call, Weight.STRONG) if is_held_out else BEST.at(routine, call, Weight.SLIGHT)
