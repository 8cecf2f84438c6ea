"""How rows are divided into training and test, and what was done to them before."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.fates import Fate, fate_of
from holdwater.servers.code.analyser.outline.routines import (
    Routine,
    key_of,
    literal,
    name_of,
    option,
    receiver_of,
    start_of,
)
from holdwater.servers.code.analyser.outline.samples import FIT, is_part
from holdwater.servers.code.analyser.outline.signs import Concern, Sign

SHUFFLED = Concern(
    Hazard.SPLIT,
    "Rows are split without regard to time, so training rows surround the test rows",
    "Do these rows run along time, or overlap in it?",
    "how the rows and their labels are built",
)
FIT_BEFORE_SPLIT = FIT._replace(claim="This is fitted before the rows are split, so it has seen the test rows")
FIT_ON_TEST = FIT._replace(claim="This is fitted on the test rows, so each of them is scaled by later ones")

TRAIN = re.compile(r"(?<!cons)train|(?<![a-z])(tr|is|fit)(?![a-z_])|(?<![a-z])(tr|is)_(idx|end|mask|df)|in_?sample")
TEST = re.compile(r"(?<![a-z])(test|te|oos|val|valid|validation|holdout)(?![a-z])|testing|out_?of_?sample")
_TRANSFORMER = re.compile(
    r"scal|pca|normali[sz]|imput|select|quantiletr|powertr|kmeans|hmm|gmm|mixture|\b(sc|ss|mms)\b"
)
_TEXT = ("tfidf", "tokeniz", "countvectorizer", "mnist", "load_iris")
_DIVIDES = re.compile(r"train_test_split\(|\.split\(x|(train|tr)\w*(, *\w+)* *=.*(\[.*:.*\]|\[.*[<>].*\]|int\(|mask)")


def signs(routine: Routine) -> Iterator[Sign]:
    if routine.source.mentions(*_TEXT):
        return
    yield from _shuffles(routine)
    yield from _early_fits(routine)
    if not routine.is_training:
        yield from _in_sample(routine)


def _shuffles(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("train_test_split", "random_split", "ShuffleSplit", "StratifiedShuffleSplit"):
        given, is_own = option(call, "shuffle"), any(each.name == name_of(call) for each in routine.file)
        is_shuffled = literal(given) is True or (given is None and all(each.arg for each in call.keywords))
        if is_shuffled and not is_own and key_of(receiver_of(call)) != "self":
            of_names = re.search("ticker|symbol|files", routine.text(next(iter(call.args), None)))
            yield SHUFFLED.at(routine, call, Weight.SLIGHT if of_names else Weight.SURE, call)
    for call in routine.calls_to("KFold", "StratifiedKFold"):
        yield SHUFFLED.at(routine, call, Weight.SURE if literal(option(call, "shuffle")) else Weight.FAIR, call)
    for call in routine.calls_to("cross_val_score", "cross_val_predict", "GridSearchCV", "RandomizedSearchCV"):
        if option(call, "cv") is None or isinstance(literal(option(call, "cv")), int):
            yield SHUFFLED.at(routine, call, Weight.FAIR, call)
    for call in routine.calls_to("shuffle", "permutation", "randperm", "sample"):
        if name_of(call) == "sample" and option(call, "frac") is None:
            continue
        later, own = routine.after(call, 25), routine.text(routine.statement(call))
        is_cut = (_DIVIDES.search(later) and TEST.search(later)) or re.search(
            r"(\w+) = int\(.*len\((?s:.*)\[:\1\](?s:.*)\[\1:\]", later
        )
        if is_cut and not TRAIN.search(own) and not routine.loop_around(call):
            yield SHUFFLED.at(routine, call, Weight.SURE, call)


def _early_fits(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("fit_transform", "fit", "fit_resample"):
        fitted = routine.history(receiver_of(call))
        is_transformer = bool(_TRANSFORMER.search(fitted)) or name_of(call) != "fit"
        if (
            not call.args
            or not is_transformer
            or re.search("encod|polynom|vectoriz|pipe|(?<![a-z])le(?![a-z])", fitted)
        ):
            continue
        rows, written = call.args[0], routine.text(call.args[0])
        if TEST.search(written) and not TRAIN.search(written):
            yield FIT_ON_TEST.at(routine, call, Weight.SURE, call)
        elif TRAIN.search(written) or is_part(routine, rows):
            if _split_after(routine, call) is not None:  # into training and validation rows
                yield FIT_BEFORE_SPLIT.at(routine, call, Weight.FAIR)
        elif (split := _split_after(routine, call)) is not None:
            yield FIT_BEFORE_SPLIT.at(routine, call, Weight.SURE, split)
        elif _TRANSFORMER.search(fitted) and not routine.is_training and not routine.source.mentions("cross-section"):
            yield FIT.at(routine, call, _unsplit_weight(routine, call))


def _unsplit_weight(routine: Routine, fit: ast.Call) -> Weight:
    """Nothing is split here. Rows that are scaled whole, and then handed on or cut into windows, are split later."""
    fate, later = fate_of(routine, fit), routine.after(fit)
    if _DIVIDES.search(later) and TEST.search(later):
        return Weight.SURE
    given = (routine.text(call) for each in routine.file if routine.name for call in each.calls_to(routine.name))
    applied_to = {routine.text(each) for call in routine.calls_to("transform") for each in call.args[:1]}
    own = routine.text(fit.args[0])
    is_for_training = any(map(TRAIN.search, (*given, *routine.parameters))) or applied_to - {own}
    if is_for_training or Fate.MODELLED in fate or isinstance(routine.parent[routine.statement(fit)], ast.If):
        return Weight.FAIR
    is_timed = re.search(r"close|seq_?len|sequence_length|look_?back|time_?step|window", routine.code)
    is_applied = own in applied_to or (name_of(fit) == "fit_transform" and fate.escapes)
    is_scaler = "scal" in routine.history(receiver_of(fit)) and routine.source.is_about_markets
    return Weight.SURE if is_applied and (is_timed or is_scaler) else Weight.STRONG


def _split_after(routine: Routine, fit: ast.Call) -> ast.AST | None:
    """A later statement that takes the training part of what was fitted on, or of what came of it."""
    rows = key_of(fit.args[0])
    for name, settings in routine.settings.items():
        for target, value in settings if TRAIN.search(name.lower()) or TEST.search(name.lower()) else ():
            is_cut = isinstance(value, ast.Subscript) and not key_of(value)
            if start_of(value) > start_of(fit) and (is_cut or "split" in name_of(value).lower()):
                parts = [part for each in routine.lineage(value) for part in ast.walk(each)]
                if fit in parts or (rows and any(key_of(part) == rows for part in parts)):
                    return target
    return None


def _in_sample(routine: Routine) -> Iterator[Sign]:
    """A model that is asked about the very rows that it was fitted on."""
    asked = {key_of(call.args[0]): call for call in routine.calls_to("predict", "predict_proba") if call.args}
    for call in routine.calls_to("fit") if asked else ():
        rows = next(iter(call.args), None) if key_of(receiver_of(call)) != "self" else None
        if rows is not None and key_of(rows) and (use := asked.get(key_of(rows))) and not is_part(routine, rows):
            fate = fate_of(routine, use)
            if fate & (Fate.COLUMN | Fate.TRADED):
                yield FIT.at(routine, call, Weight.SURE if Fate.TRADED in fate else Weight.STRONG)
