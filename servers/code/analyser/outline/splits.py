"""How rows are divided into training and test, and what was done to them before."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.fates import Fate, fate_of
from holdwater.servers.code.analyser.outline.fits import FIT, FIT_BEFORE_SPLIT
from holdwater.servers.code.analyser.outline.parts import TEST, TRAIN, split_after, splits_of
from holdwater.servers.code.analyser.outline.routines import (
    Routine,
    key_of,
    literal,
    name_of,
    option,
    receiver_of,
)
from holdwater.servers.code.analyser.outline.scopes import is_part
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

SHUFFLED = Concern(
    Hazard.SPLIT,
    say("Rows are split without regard to time, so training rows surround the test rows"),
    say("Do these rows run along time, or overlap in it?"),
    say("how the rows and their labels are built"),
)
STACKED = Concern(
    Hazard.SPLIT,
    say("Tables are put end to end and then split by position, so both parts can cover the same dates"),
    say("Are the rows in order of date across all the names?"),
    say("what each of the tables holds"),
)
FIT_ON_TEST = FIT._replace(claim=say("This is fitted on the test rows, so each of them is scaled by later ones"))

_TRANSFORMER = re.compile(
    r"scal|pca|normali[sz]|imput|select|quantiletr|powertr|kmeans|hmm|gmm|mixture|\b(sc|ss|mms)\b"
)
_SEARCHES = ("cross_validate", "GridSearchCV", "RandomizedSearchCV", "CalibratedClassifierCV", "RFECV")
_TEXT = ("tfidf", "tokeniz", "countvectorizer", "mnist", "load_iris")
_MADE_UP = re.compile(r"make_(classification|regression|blobs|moons|circles)\(")
_DIVIDES = re.compile(r"train_test_split\(|\.split\(x|(train|tr)\w*(, *\w+)* *=.*(\[.*:.*\]|\[.*[<>].*\]|int\(|mask)")


def signs(routine: Routine) -> Iterator[Sign]:
    if routine.source.mentions(*_TEXT):
        return
    yield from _shuffles(routine)
    yield from _early_fits(routine)
    if routine.says("concat", "vstack"):
        yield from _stacked(routine)


def _shuffles(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("train_test_split", "random_split", "ShuffleSplit", "StratifiedShuffleSplit"):
        given, is_own = option(call, "shuffle"), any(each.name == name_of(call) for each in routine.file)
        is_shuffled = literal(given) is True or (given is None and all(each.arg for each in call.keywords))
        if is_shuffled and not is_own and key_of(receiver_of(call)) != "self":
            rows = next(iter(call.args), None)
            if _MADE_UP.search(routine.history(rows)):
                continue
            of_names = re.search("ticker|symbol|files", routine.text(rows))
            yield SHUFFLED.at(routine, call, Weight.SLIGHT if of_names else Weight.SURE, call)
    for call in routine.calls_to("KFold", "StratifiedKFold") if not routine.says("adversarial", "domain") else ():
        yield SHUFFLED.at(routine, call, Weight.SURE if literal(option(call, "shuffle")) else Weight.FAIR, call)
    for call in routine.calls_to("cross_val_score", "cross_val_predict", *_SEARCHES):
        if option(call, "cv") is None or isinstance(literal(option(call, "cv")), int):
            yield SHUFFLED.at(routine, call, Weight.FAIR, call)
    for call in routine.calls_to("sample", "rand", "random", "choice") if routine.says("train", "frac=") else ():
        kept_as = routine.text(routine.statement(call)).partition("=")[0]
        is_a_share = (
            option(call, "frac") is not None
            or isinstance(routine.parent[call], ast.Compare)
            or "replace=false" in routine.text(call)
        )
        the_rest = re.search(r"drop\(\w+\.index|\[~|setdiff1d", routine.after(call, 4))
        is_named = TEST.search(routine.after(call, 4) + kept_as)
        if is_a_share and the_rest and (is_named or the_rest[0].startswith("drop")):
            yield SHUFFLED.at(routine, call, Weight.SURE, call)
    for call in routine.calls_to("shuffle", "permutation", "randperm", "sample"):
        if name_of(call) == "sample" and option(call, "frac") is None:
            continue
        later, own = routine.after(call, 25), routine.text(routine.statement(call))
        is_cut = bool(_DIVIDES.search(later) and TEST.search(later))
        is_cut |= bool(re.search(r"(\w+) = int\(.*len\((?s:.*)\[:\1\](?s:.*)\[\1:\]", later))
        shuffled = next(iter(call.args), None) if name_of(call) == "shuffle" else None
        if shuffled is not None and name_of(routine.definition(shuffled) or call) != "copy":  # A copy is for a control.
            is_cut = is_cut or isinstance(split_after(routine, call, shuffled), ast.Subscript)
        if is_cut and not TRAIN.search(own) and not routine.loop_around(call):
            yield SHUFFLED.at(routine, call, Weight.SURE, call)


def _early_fits(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("fit_transform", "fit", "fit_resample"):
        fitted = routine.history(receiver_of(call))
        owner = receiver_of(call) or call
        made_as = routine.text(routine.definition(owner)).partition("(")[0]
        is_transformer = name_of(call) != "fit" or _TRANSFORMER.search(f"{routine.text(owner)} {made_as}")
        if (
            not call.args
            or not is_transformer
            or re.search("encod|polynom|vectoriz|pipe|(?<![a-z])le(?![a-z])", fitted)
            or "components_" in routine.text(call)
        ):
            continue
        rows, written = call.args[0], routine.text(call.args[0])
        if TEST.search(written) and not TRAIN.search(written):
            yield FIT_ON_TEST.at(routine, call, Weight.SURE, call)
        elif TRAIN.search(written) or is_part(routine, rows):
            if split_after(routine, call, rows) is not None:  # into training and validation rows
                yield FIT_BEFORE_SPLIT.at(routine, call, Weight.FAIR)
        elif (split := split_after(routine, call, rows)) is not None:
            yield FIT_BEFORE_SPLIT.at(routine, call, Weight.SURE, split)
        elif _TRANSFORMER.search(fitted) and not routine.is_training and not routine.source.mentions("cross-section"):
            yield FIT.at(routine, call, _unsplit_weight(routine, call))


def _unsplit_weight(routine: Routine, fit: ast.Call) -> Weight:
    """Nothing is split here. Rows that are scaled whole, and then handed on or cut into windows, are split later."""
    fate, later = fate_of(routine, fit), routine.after(fit)
    if _DIVIDES.search(later) and TEST.search(later):
        return Weight.SURE
    given = (each.text(call) for each, call in routine.callers)
    applied_to = {routine.text(each) for call in routine.calls_to("transform") for each in call.args[:1]}
    own = routine.text(fit.args[0])
    if any(
        split_after(each, call, call) is not None and not TRAIN.search(each.text(call))
        for each, call in routine.callers
    ):
        return Weight.SURE
    is_for_training = any(map(TRAIN.search, (*given, *routine.parameters))) or applied_to - {own}
    if is_for_training or Fate.MODELLED in fate or isinstance(routine.parent[routine.statement(fit)], ast.If):
        return Weight.FAIR
    is_timed = re.search(r"close|seq_?len|sequence_length|look_?back|time_?step|window", routine.code)
    is_applied = own in applied_to or (name_of(fit) == "fit_transform" and fate.escapes)
    is_scaler = re.search("scal|pca", routine.history(receiver_of(fit))) and routine.source.is_about_markets
    return Weight.SURE if is_applied and (is_timed or is_scaler) else Weight.STRONG


def _stacked(routine: Routine) -> Iterator[Sign]:
    """Tables are put end to end, and cut by position with no sorting by date in between."""
    for split, _ in splits_of(routine):
        history = routine.history(split)
        by_position = (
            not isinstance(split, ast.Compare)
            and "shuffle=true" not in history
            and not re.search("date|time", routine.text(split))
        )
        if (
            by_position
            and re.search(r"(concat|vstack|concatenate)\((?![\[(]|.*axis ?= ?1)", history)
            and not re.search("sort", routine.code)
        ):
            yield STACKED.at(
                routine, split, Weight.STRONG if re.search("ticker|symbol|stock|code", routine.code) else Weight.SLIGHT
            )
            return
