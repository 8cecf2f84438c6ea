"""Training rows and test rows, known by what is done with them as well as by their names."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions.carriers import as_given, carriers, holder_of, targets_of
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
)
from holdwater.servers.code.analyser.outline.functions.shapes import series_in

TRAIN = re.compile(
    r"(?<!cons)train|(?<![a-z])(tr|is|fit)(?![a-z_])|(?<![a-z])(tr|is)_(idx|end|mask|df)|in_?sample|(?<![a-z])[xy]_?tr\b"
)
HELD_OUT = re.compile(r"(?<![a-z])(d?test[xy]?|te|oos|holdout|[xy]te(st)?)(?![a-z])|testing|out_?of_?sample")
VALIDATION = re.compile(r"(?<![a-z])([dxy]?val(id)?|validation|va)(?![a-z])")
TEST = re.compile(f"{HELD_OUT.pattern}|{VALIDATION.pattern}")
TRAINING_END = re.compile(r"(?<![a-z])(train|is|tr)_(end|stop|idx|size|len|cut)|\bn_train")
CROSS_VALIDATIONS = ("cross_val_score", "cross_val_predict", "cross_validate")
SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "BayesSearchCV", "CalibratedClassifierCV", "RFECV")
FORECASTS = ("predict", "predict_proba", "decision_function", "evaluate", "score")
_SPLITTERS = ("train_test_split", "random_split", "temporal_train_test_split", *CROSS_VALIDATIONS)
_LEARNERS = word_set("fit partial_fit train Dataset DMatrix Pool TensorDataset")
_SPLIT_WORDS = ("split", ":]", "train", "cross_val", "cv", "_tr", "tr ")


class Range(NamedTuple):
    """A slice, a range or a comparison that picks rows."""

    node: ast.AST
    lower: ast.expr | None
    upper: ast.expr | None


class Split(NamedTuple):
    node: ast.AST
    rows: list[ast.expr]


def kept_as(routine: Routine, node: ast.AST) -> str:
    """The name that an expression is given: its variable's, keyword's or key's, or that of the list that it joins."""
    for inner in (node, *routine.ancestors(node)):
        above = routine.parent.get(inner)
        if isinstance(above, ast.keyword) and above.arg and (TRAIN.search(above.arg) or TEST.search(above.arg)):
            return above.arg.lower()
        if isinstance(above, ast.Dict) and inner in above.values:
            return routine.text(above.keys[above.values.index(inner)])
        if isinstance(above, ast.Call) and name_of(above) in ("append", "extend"):
            return routine.text(receiver_of(above))
    return " ".join(key_of(each) or key_of(holder_of(each)) for each in targets_of(routine, node)).lower()


def names_in(node: ast.AST) -> str:
    """The variables and fields that an expression reads. What it calls says nothing about its rows."""
    called = {each.func for each in ast.walk(node) if isinstance(each, ast.Call)}
    names = (
        getattr(each, "id", None) or getattr(each, "attr", None) or literal(each)
        for each in ast.walk(node)
        if each not in called
    )
    return " ".join(each for each in names if isinstance(each, str) and " " not in each).lower()


def is_held_out(names: str) -> bool:
    return bool(HELD_OUT.search(names)) and not TRAIN.search(names)


@once
def ranges_of(routine: Routine) -> list[Range]:
    found = [
        Range(routine.parent[each], each.lower, each.upper)
        for each in routine.nodes(ast.Slice)
        if _of_rows(routine, each)
    ]
    for call in routine.calls_to("range", "arange", "slice"):
        if len(call.args) in (1, 2) and not isinstance(routine.parent[call], ast.For | ast.comprehension):
            found.append(Range(call, call.args[0] if call.args[1:] else None, call.args[-1]))
    for test in routine.nodes(ast.Compare):
        if not isinstance(routine.statement(test), ast.If | ast.While | ast.Assert):
            if isinstance(test.ops[-1], ast.Lt | ast.LtE):
                found.append(Range(test, test.left if len(test.ops) > 1 else None, test.comparators[-1]))
            elif isinstance(test.ops[0], ast.Gt | ast.GtE | ast.Eq):
                found.append(Range(test, test.comparators[0], None))
    return found


def _of_rows(routine: Routine, cut: ast.Slice) -> bool:
    axes = routine.parent[cut]
    return not isinstance(axes, ast.Tuple) or axes.elts[0] is cut


@once
def lessons_of(routine: Routine) -> list[ast.Call]:
    """The calls that give a model inputs and labels."""
    calls = routine.calls_to(*_LEARNERS)
    return [each for each in calls if len(each.args) > 1 or option(each, "y", "label", "labels") is not None]


@once
def learned_from(routine: Routine) -> set[ast.AST]:
    """Everything that goes into such a call."""
    return {part for call in lessons_of(routine) for each in arguments(call)[:2] for part in routine.parts(each)}


def is_for_training(routine: Routine, cut: ast.AST) -> bool:
    """Named so or by its bound, fitted on, or the first of a pair that is handed on."""
    name, pair = kept_as(routine, cut), routine.parent[cut]
    if TRAIN.search(name) or TEST.search(name):
        return bool(TRAIN.search(name))
    bound = cut.comparators[-1] if isinstance(cut, ast.Compare) else getattr(getattr(cut, "slice", None), "upper", None)
    if bound is not None and any(TRAINING_END.search(names_in(each)) for each in routine.lineage(bound)[:2]):
        return True
    is_first = isinstance(pair, ast.Tuple) and pair.elts[0] is cut
    return cut in learned_from(routine) or (is_first and isinstance(routine.parent[pair], ast.Yield | ast.Return))


@once
def splits_of(routine: Routine) -> list[Split]:
    """Where rows are divided into training and test, here or by a function that is called."""
    if not routine.says(*_SPLIT_WORDS):
        return []
    found = [Split(call, rows) for _, call in routine.calls if (rows := _rows_split_by(routine, call))]
    return sorted([*found, *_picked_parts(routine)], key=lambda each: start_of(each.node))


def _rows_split_by(routine: Routine, call: ast.Call) -> list[ast.expr]:
    name, given = name_of(call), arguments(call)
    if not given or isinstance(literal(given[0]), str):
        return []
    if name in _SPLITTERS:
        return given[name in CROSS_VALIDATIONS :][:2]
    if name == "split":  # A splitter's folds are walked through; the pieces of a text or a tensor seldom are.
        is_walked = isinstance(routine.statement(call), ast.For) or name_of(routine.parent[call]) == "list"
        return given[:1] if is_walked and key_of(receiver_of(call)) not in ("re", "np", "torch") else []
    if name == "fit":
        is_a_search = name_of(routine.definition(receiver_of(call) or call) or call) in SEARCHES
        return given[:1] if is_a_search or option(call, "validation_split") is not None else []
    names = [key_of(each).lower() for each in targets_of(routine, call)]
    if (
        routine.parent[call] is routine.statement(call)
        and any(map(TRAIN.search, names))
        and any(map(TEST.search, names))
    ):
        return [each for each in given[:2] if not TRAIN.search(key_of(each).lower())]
    return []


def _picked_parts(routine: Routine) -> Iterator[Split]:
    """One table gives the training rows, and other rows too."""
    picks: dict[str, list[ast.Subscript]] = {}
    for node in routine.nodes(ast.Subscript):
        if isinstance(node.ctx, ast.Load) and not key_of(node) and literal(node.slice) is None:
            picks.setdefault(key_of(holder_of(node)), []).append(node)
    for name, nodes in picks.items():
        if name and len({routine.text(each.slice) for each in nodes}) > 1:
            first = [each for each in nodes if is_for_training(routine, each) or TRAIN.search(key_of(first_axis(each)))]
            if first and any(_is_the_rest(routine, each, first[0]) for each in nodes if each not in first):
                yield Split(first[0], [holder_of(first[0])])


def first_axis(pick: ast.Subscript) -> ast.expr:
    return next(iter(pick.slice.elts), pick.slice) if isinstance(pick.slice, ast.Tuple) else pick.slice


def _is_the_rest(routine: Routine, pick: ast.Subscript, first: ast.Subscript) -> bool:
    if isinstance(pick.slice, ast.Slice) and isinstance(first.slice, ast.Slice) and pick.slice.lower:
        return first.slice.upper is not None
    is_forecast = name_of(routine.parent[pick]) in FORECASTS
    return is_forecast or bool(TEST.search(f"{kept_as(routine, pick)} {names_in(pick.slice)}"))


def split_of(routine: Routine, values: dict[ast.AST, None]) -> ast.AST | None:
    """Where any of these values is split, here or in a function that it is handed to."""
    for node, rows in splits_of(routine):
        if any(each in values for each in rows):
            return node
    for _, call in routine.calls:
        if any(each in values for each in arguments(call)) and (helper := likely_callee(routine, call)):
            given = helper.given(call)
            if any(given.get(name) in values for name in _split_parameters(helper)):
                return call
    return None


@summary(list[str]())
def _split_parameters(routine: Routine) -> list[str]:
    names = routine.parameters[:3] if routine.says(*_SPLIT_WORDS) else []
    return [name for name in names if split_of(routine, carriers(routine, *as_given(routine, name)))]


def split_after(routine: Routine, node: ast.AST, rows: ast.AST) -> ast.AST | None:
    """A later split of these rows, or of what was made of them here."""
    for split, given in splits_of(routine):
        if start_of(split) > start_of(node):
            parts = routine.parts(split)
            is_shared = any(series_in(routine, rows) & series_in(routine, each) for each in given)
            if is_shared or node in parts or (key_of(rows) and any(key_of(part) == key_of(rows) for part in parts)):
                return split
    return None
