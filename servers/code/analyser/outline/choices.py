"""Rows, names, features and settings that are picked by what came later."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.fates import Fate, fate_of
from holdwater.servers.code.analyser.outline.routines import Routine, arguments, literal, name_of, option, receiver_of
from holdwater.servers.code.analyser.outline.samples import is_part
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.servers.code.analyser.outline.splits import TRAIN

BY_OUTCOME = Concern(
    Hazard.OUTCOME_AS_INPUT,
    "Rows with no later outcome are dropped before the pick, so the pick knows which names went on trading",
    "Can an outcome be missing for some names only, as after a delisting or a halt?",
    "how the outcome is computed",
)
RANKED_BY_OUTCOME = Concern(
    Hazard.OUTCOME_AS_INPUT,
    "Rows are picked or ranked by a later outcome",
    "Is the result only described, or is it traded, trained or scored on?",
    "the code that reads the result",
)
ON_TEST = Concern(
    Hazard.TUNING,
    "A choice is made by a score on the test rows, which are then no longer unseen",
    "Is the final score taken on rows that played no part in this choice?",
    "where the result is reported",
)
BEST = ON_TEST._replace(hazard=Hazard.SWEEP, claim="Variants are ranked by their score")
UNFINISHED = Concern(
    Hazard.OUTCOME_AS_INPUT,
    "Outcomes are averaged over a window whose last ones have not yet ended",
    "Is the result lagged by the outcome's whole horizon before anything is decided on it?",
    "the horizon, and the code that reads the result",
)
SURVIVORS = Concern(
    Hazard.SURVIVORS,
    "Names are kept by their whole history, or by their status today",
    "Does this set of names stand for earlier dates too?",
    "how the universe is used",
)
FEATURES = Concern(
    Hazard.FIT,
    "Features are picked by how they go with the label",
    "Do these rows include any that the model is later scored on?",
    "where the rows are split",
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
    if routine.says("fwd", "forward", "future", "next_", "outcome"):
        yield from _by_outcome(routine)
    if routine.says("fwd", "forward", "future", "target", "label"):
        yield from _past_outcomes(routine)
    if routine.says("sharpe") and routine.says("key="):
        yield from _best(routine)
    if routine.says("axis=1", "nlargest", "notna()", "list_status", "is_active", "delist"):
        yield from _survivors(routine)
    if routine.says("test", "oos", "holdout", "out_of_sample"):
        yield from _on_test(routine)
    for call in (
        routine.calls_to("corr") if routine.says("target", "label") and routine.says("sort", "nlargest") else ()
    ):
        if re.search("target|label", routine.text(routine.statement(call))) and not TRAIN.search(routine.history(call)):
            yield FEATURES.at(routine, call, Weight.FAIR)
    for call in routine.calls_to("corrwith", "mutual_info_classif", "mutual_info_regression"):
        rows = receiver_of(call) if name_of(call) == "corrwith" else next(iter(call.args), None)
        if (
            rows is not None
            and not is_part(routine, rows)
            and _PICKS.search(routine.text(call) + routine.after(call, 8))
        ):
            yield FEATURES.at(routine, call, Weight.FAIR)


def _by_outcome(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("dropna", "drop_nulls", "notna", "notnull", "isfinite", "is_not_null"):
        tested = arguments(call) or [receiver_of(call) or call]
        written = " ".join(routine.text(each) for part in tested for each in routine.lineage(part)[:3])
        later = routine.after(call, 12)
        if _FORWARD.search(written) and (pick := _PICKS.search(later)):
            is_top = pick[0].startswith(("nlargest", "nsmallest", "sort", "top")) and arguments(call)
            yield BY_OUTCOME.at(routine, call, Weight.SURE if is_top else Weight.FAIR, call)
    for call in routine.calls_to("nlargest", "nsmallest", "sort_values", "idxmax"):
        if _FORWARD.search(" ".join(map(routine.text, arguments(call) or [receiver_of(call) or call]))):
            yield RANKED_BY_OUTCOME.at(routine, call, Weight.FAIR)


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
        if by is not None and _is_test_score(routine.text(by)):
            is_taken = re.match(r"\w*(best|winner|chosen|selected)\w* *=", routine.text(routine.statement(call)))
            yield ON_TEST.at(routine, call, Weight.SURE if is_taken else Weight.FAIR, call)
    for test in routine.nodes(ast.If) if routine.says("best") else ():
        comparison = test.test.values[-1] if isinstance(test.test, ast.BoolOp) else test.test
        if isinstance(comparison, ast.Compare) and "best" in routine.text(comparison.comparators[0]):
            written = routine.text(comparison.left)
            if _is_test_score(written):
                yield ON_TEST.at(routine, test, Weight.SURE, test)
            elif not TRAIN.search(written) and "val" not in written and _is_scored_on_test(routine, comparison.left):
                yield ON_TEST.at(routine, test, Weight.STRONG)


def _is_scored_on_test(routine: Routine, score: ast.expr) -> bool:
    return any(_HELD_OUT.search(routine.text(each)) for each in routine.lineage(score)[1:3])


def _past_outcomes(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("rolling", "expanding", "ewm"):
        rows = receiver_of(call)
        written = " ".join(map(routine.text, routine.lineage(rows)[:2])) if rows is not None else ""
        if not (_FORWARD.search(written) or re.search(r"\[.(target|label)\w*.\]", written)):
            continue
        lags = re.findall(
            r"shift\( ?([^-)][^)]*)", written + routine.text(routine.statement(call)) + routine.after(call, 4)
        )
        fate = fate_of(routine, call)
        if all(lag == "1" for lag in lags) and Fate.LABELLED not in fate and fate.escapes:
            yield UNFINISHED.at(routine, call, Weight.SURE if Fate.TRADED in fate and not lags else Weight.STRONG)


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


def _best(routine: Routine) -> Iterator[Sign]:
    """The best of some scored variants, where the name of the score does not say which rows it is from."""
    for call in routine.calls_to("max", "sorted", "sort"):
        key, variants = routine.text(option(call, "key")), receiver_of(call) or next(iter(call.args), None)
        if "sharpe" in key and not TRAIN.search(key) and "val" not in key:
            is_held_out = _HELD_OUT.search(routine.history(variants))
            yield ON_TEST.at(routine, call, Weight.STRONG) if is_held_out else BEST.at(routine, call, Weight.SLIGHT)
