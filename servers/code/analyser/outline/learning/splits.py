"""Splits that take no account of time."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.functions.carriers import carriers, reads_after
from holdwater.servers.code.analyser.outline.functions.graph import callee
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    key_of,
    literal,
    name_of,
    option,
    receiver_of,
)
from holdwater.servers.code.analyser.outline.functions.scopes import is_part
from holdwater.servers.code.analyser.outline.functions.shapes import spine_of
from holdwater.servers.code.analyser.outline.learning import stacks
from holdwater.servers.code.analyser.outline.learning.axes import is_a_fixture
from holdwater.servers.code.analyser.outline.learning.labels import labels_in
from holdwater.servers.code.analyser.outline.learning.parts import (
    CROSS_VALIDATIONS,
    FORECASTS,
    SEARCHES,
    TEST,
    TRAIN,
    first_axis,
    kept_as,
    names_in,
    split_of,
)
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

SHUFFLED = Concern(
    Hazard.SPLIT,
    say("Rows are split without regard to time, so training rows surround the test rows"),
    say("Do these rows run along time, or overlap in it?"),
    say("how the rows and their labels are built"),
)

_ALWAYS_SHUFFLED = (
    "random_split",
    "ShuffleSplit",
    "StratifiedShuffleSplit",
    "RepeatedKFold",
    "RepeatedStratifiedKFold",
)
_REORDERING = ("shuffle", "permutation", "randperm")
_TIMELESS = ("tfidf", "tokeniz", "countvectorizer", "mnist", "load_iris")
_MADE_UP = re.compile(r"make_(classification|regression|blobs|moons|circles)\(|random\.(randn?|normal)\(")
_OF_NAMES = re.compile("ticker|symbol|stocks|files|_series")
_OF_TIME = r"(?i)shift\(|rolling\(|(?<![a-z])date|timestamp|return_"


def signs(routine: Routine) -> Iterator[Sign]:
    if not routine.says(
        "split", "fold", "cv", "cross_val", "shuffle", "perm", "sample(", "train", "concat", "vstack", "sort"
    ):
        return
    if has_timeless_rows(routine) or is_a_fixture(routine):
        return
    for call, weight in (*_by_a_library(routine), *_by_hand(routine)):
        if not _MADE_UP.search(routine.history(next(iter(call.args), None))):
            yield SHUFFLED.at(routine, call, min(weight, _weight_of_its_rows(routine, call)), call)
    yield from stacks.signs(routine)


def has_timeless_rows(routine: Routine) -> bool:
    """Texts or pictures."""
    return routine.source.mentions(*_TIMELESS)


def is_of_other_data(routine: Routine) -> bool:
    """The file loads or makes its own rows, and never speaks of a market or of time."""
    source = routine.source
    is_own = not routine.name or source.mentions("read_csv(", "load_data")
    return is_own and not source.is_about_markets and not source.matches(_OF_TIME)


def _is_scored(routine: Routine) -> bool:
    """Folds that are fitted here and never forecast give only importances or coefficients."""
    is_held_back = routine.says(*FORECASTS, "yield", "cv=", "eval") or TEST.search(routine.code)
    return not routine.calls_to("fit") or bool(is_held_back)


def _weight_of_its_rows(routine: Routine, call: ast.Call) -> Weight:
    rows = names_in(call.args[0]) if call.args else ""
    made = routine.definition(call.args[0]) if call.args else None
    copied = names_in(made) if made is not None and name_of(made) in ("copy", "list", "sorted") else ""
    if _OF_NAMES.search(rows + copied):
        return Weight.SLIGHT
    if _is_of_one_date(routine, call):
        return Weight.FAIR
    # A model that tells two samples apart is meant to mix them.
    if is_of_other_data(routine) or (routine.name and routine.says("adversarial", "domain", "[0] * ")):
        return Weight.FAIR
    if routine.name and not _is_scored(routine):
        return Weight.FAIR
    is_within_training = TRAIN.search(rows) and name_of(call) == "train_test_split"  # A later test may be sound.
    return Weight.STRONG if is_within_training else Weight.SURE


def _is_of_one_date(routine: Routine, split: ast.Call) -> bool:
    """The rows that are split, by this call or with these folds, are the names of one day."""
    takers = (each for each in carriers(routine, split) if name_of(each) in ("split", *CROSS_VALIDATIONS))
    call = next((each for each in takers if isinstance(each, ast.Call)), split)
    rows = next(iter(call.args[name_of(call) in CROSS_VALIDATIONS :]), None)
    tests = (each for each in routine.parts(rows) if isinstance(each, ast.Compare)) if rows else ()
    return any(
        isinstance(each.ops[0], ast.Eq)
        and key_of(each.left).lower().endswith("date")
        and key_of(getattr(routine.parent[each], "value", None)).removesuffix(".loc") in spine_of(routine, rows)
        for each in tests
    )


def _by_a_library(routine: Routine) -> Iterator[tuple[ast.Call, Weight]]:
    for call in routine.calls_to("train_test_split", "KFold", "StratifiedKFold", *_ALWAYS_SHUFFLED):
        if callee(routine, call) or key_of(receiver_of(call)) == "self":
            continue
        given, is_folded = option(call, "shuffle"), name_of(call) in ("KFold", "StratifiedKFold")
        is_on = not is_folded if given is None else routine.number(given)
        if is_on is None or not all(each.arg for each in call.keywords):
            yield call, Weight.FAIR
        elif is_on or is_folded:  # Folds in order still train on later rows.
            yield call, Weight.SURE if is_on else _weight_of_ordered_folds(routine, call)
    for call in routine.calls_to(*CROSS_VALIDATIONS, *SEARCHES):
        folds = option(call, "cv")
        if (folds is None or routine.number(folds)) and not callee(routine, call):
            is_scored = name_of(call) in CROSS_VALIDATIONS and not TRAIN.search(names_in(call))
            is_scored = is_scored and not any(is_part(routine, each) for each in call.args[1:2])
            yield call, Weight.FAIR if not is_scored else Weight.SURE if _is_of_bars(routine) else Weight.STRONG


def _weight_of_ordered_folds(routine: Routine, call: ast.Call) -> Weight:
    """They are sound within the training rows, and are often meant where they are purged."""
    uses = (each for each in carriers(routine, call) if name_of(each) in ("split", *CROSS_VALIDATIONS))
    rows = [names_in(each) for each in uses]
    is_of_all = rows and not any(TRAIN.search(each) or _OF_NAMES.search(each) for each in rows)
    loops = (routine.parent[each] for each in carriers(routine, call) if name_of(each) == "split")
    firsts = (each.target.elts[0] for each in loops if isinstance(each, ast.For) and isinstance(each.target, ast.Tuple))
    is_only_for_tests = any(key_of(each) and key_of(each) not in routine.loads for each in firsts)
    is_plain = is_of_all and not is_only_for_tests and not routine.source.mentions("purg", "embargo")
    return Weight.SURE if is_plain and _is_of_bars(routine) else Weight.FAIR


def _is_of_bars(routine: Routine) -> bool:
    """The score is one of trading, and not only a step in a search or in an estimator's own fit."""
    return routine.source.is_about_markets and not routine.is_training and not routine.says(".suggest_")


def _by_hand(routine: Routine) -> Iterator[tuple[ast.Call, Weight]]:
    for call in routine.calls_to(*_REORDERING, "sample", "rand", "random", "choice"):
        is_a_share = option(call, "frac", "fraction") is not None
        rows = receiver_of(call) if is_a_share else next(iter(call.args), None)
        if rows is None or TRAIN.search(names_in(rows)) or _is_a_control(routine, rows):
            continue
        is_in_place = isinstance(routine.parent[call], ast.Expr)
        drawn = carriers(routine, *(reads_after(routine, rows, call) if is_in_place else [call]))
        is_reordered = name_of(call) in _REORDERING or is_a_share
        split = split_of(routine, drawn) if is_reordered else None
        if (split is not None and name_of(split) != "fit") or _picks_one_part(routine, call, drawn):
            is_asked_for = any(key_of(each) in routine.parameters for each in routine.tests_around(call))
            yield call, Weight.FAIR if routine.loop_around(call) or is_asked_for else Weight.SURE


def _is_a_control(routine: Routine, rows: ast.expr) -> bool:
    """Labels are shuffled alone to see what chance would score."""
    return all(any(labels_in(each)) for each in routine.lineage(rows)[:1]) and "len(" not in routine.text(rows)


def _picks_one_part(routine: Routine, call: ast.Call, drawn: dict[ast.AST, None]) -> bool:
    """What is drawn picks the rows of one part, and what is left makes the other."""
    if name_of(call) == "sample":
        return option(call, "frac") is not None and bool(re.search(r"drop\(\w+\.index", routine.after(call, 4)))
    is_a_mask = isinstance(routine.parent[call], ast.Compare) or literal(option(call, "replace")) is False
    picks = [each for each in routine.nodes(ast.Subscript) if first_axis(each) in drawn and each.value not in drawn]
    names = [kept_as(routine, each) for each in (call, *picks)]
    is_a_draw = is_a_mask or name_of(call) in _REORDERING
    return is_a_draw and any(map(TRAIN.search, names)) and any(map(TEST.search, names))
