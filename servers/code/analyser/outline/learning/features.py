"""Which columns become a model's inputs."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.functions.carriers import carriers, is_returned
from holdwater.servers.code.analyser.outline.functions.graph import file_at, imported_texts, likely_callee
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    key_of,
    literal,
    name_of,
    once,
    receiver_of,
)
from holdwater.servers.code.analyser.outline.functions.scopes import is_part
from holdwater.servers.code.analyser.outline.learning.axes import is_a_fixture
from holdwater.servers.code.analyser.outline.learning.labels import (
    columns_ahead,
    columns_made_ahead,
    is_an_outcome,
    labels_in,
)
from holdwater.servers.code.analyser.outline.learning.parts import (
    TRAIN,
    kept_as,
    learned_from,
    lessons_of,
    split_of,
    splits_of,
)
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

ALL_BUT = Concern(
    Hazard.OUTCOME_AS_INPUT,
    say("The model's inputs are all the columns but a listed few"),
    say("Does the list hold every column that is made from later rows?"),
    say("every place that adds a column to the table"),
)
LEFT_IN = ALL_BUT._replace(
    claim=say("The model's inputs are all the columns but a listed few, and a later value is not listed")
)
LISTED = Concern(
    Hazard.OUTCOME_AS_INPUT,
    say("A column that is named as an outcome is listed among the model's inputs"),
    say("Is it known at the time of the forecast?"),
    say("how the outcome is computed"),
)
BY_LABEL = Concern(
    Hazard.FIT,
    say("Features are picked by how they go with the label"),
    say("Do these rows include any that the model is later scored on?"),
    say("where the rows are split"),
)

_RELEVANCE = (
    "corr",
    "corrwith",
    "mutual_info_classif",
    "mutual_info_regression",
    "spearmanr",
    "f_classif",
    "f_regression",
)
_ORDERING = ("nlargest", "sort_values", "argsort", "sorted", "sort")
_LIST_OF_INPUTS = re.compile(
    r"(?!.*(non_|not_|exclu|drop|leak|forbid|ban|skip|meta))[\w.]*feat(ure)?(s|_col\w*|_names|_list)"
)
_OF_OUTCOMES = re.compile(
    r"[\"']((fwd|forward|future|next_day|next)_(\d+\w_)?(ret|close|high|low)"
    r"|mfe|max_favou?rable|exit_(price|reason)|(bars|days)_held)"
)
_INPUTS = re.compile(r"(self\.)?(x|x_\w+|\w*feat\w*)")


def signs(routine: Routine) -> Iterator[Sign]:
    if is_a_fixture(routine):
        return
    if routine.says("feat", "select") and splits_of(routine):
        yield from _picked_by_a_helper(routine)
    if routine.says(" not in ", ".drop(") and routine.says("feat", "x =", "x_", ".fit("):
        yield from _all_but(routine)
    for call in routine.calls_to(*_RELEVANCE):
        yield from _by_label(routine, call)
    if routine.says("feat") and _OF_OUTCOMES.search(routine.code):
        yield from _listed_outcomes(routine)


def _listed_outcomes(routine: Routine) -> Iterator[Sign]:
    """A list of inputs names a column that is known only afterwards."""
    for name, settings in routine.settings.items():
        if _LIST_OF_INPUTS.fullmatch(name.lower()):
            items = (each for _, made in settings if isinstance(made, ast.List | ast.Tuple) for each in made.elts)
            if item := next((each for each in items if _OF_OUTCOMES.match(routine.text(each))), None):
                yield LISTED.at(routine, item, Weight.STRONG)


def _by_label(routine: Routine, call: ast.Call) -> Iterator[Sign]:
    rows = receiver_of(call) if name_of(call).startswith("corr") else next(iter(call.args), None)
    has_a_label = any(labels_in(routine.statement(call))) or any(is_an_outcome(routine, each) for each in call.args)
    if rows is None or not has_a_label or is_part(routine, rows) or TRAIN.search(routine.history(rows)):
        return
    scores = carriers(routine, call, through_figures=True)
    ordered = [each for each in scores if name_of(each) in _ORDERING or name_of(routine.parent[each]) in _ORDERING]
    names = [each for each in routine.nodes(ast.Attribute) if each.attr == "index" and each.value in scores]
    if split := split_of(routine, carriers(routine, *ordered, *names)):
        yield BY_LABEL.at(routine, call, Weight.SURE, split)
    elif _turns_its_factor(routine, rows, scores):
        yield BY_LABEL.at(routine, call, Weight.STRONG)
    elif (ordered and name_of(call) != "spearmanr" and routine.says("feat")) or _is_a_weight(routine, scores):
        yield BY_LABEL.at(routine, call, Weight.FAIR)


def _picked_by_a_helper(routine: Routine) -> Iterator[Sign]:
    """All the rows go to a function that picks features, and are then split with only those."""
    for _, call in routine.calls:
        rows = next(iter(call.args), None)
        if rows is None or not isinstance(routine.parent[call], ast.Assign) or not key_of(rows):
            continue
        if TRAIN.search(routine.history(rows)) or is_part(routine, rows):
            continue
        helper = likely_callee(routine, call)
        if helper and _picks_features(helper) and (split := split_of(routine, carriers(routine, call))):
            yield BY_LABEL.at(routine, call, Weight.SURE, split)


@once
def _picks_features(routine: Routine) -> bool:
    """It hands back the best of them, by how they go with the label on all the rows that it is given."""
    if not routine.says("importances_", "get_support(", *_RELEVANCE) or splits_of(routine):
        return False
    scores: list[ast.AST] = [each for each in routine.nodes(ast.Attribute) if each.attr == "feature_importances_"]
    scores += [each for each in routine.calls_to(*_RELEVANCE) if any(labels_in(routine.statement(each)))]
    made = carriers(routine, *scores, through_figures=True)
    best = [*(each for each in made if name_of(each) in _ORDERING), *routine.calls_to("get_support")]
    is_of_all = not any(is_part(routine, call.args[0]) for call in lessons_of(routine) if call.args)
    ranked = carriers(routine, *best)
    names = [each for each in routine.nodes(ast.Attribute) if each.attr == "index" and each.value in ranked]
    return is_of_all and is_returned(routine, carriers(routine, *best, *names))


def _turns_its_factor(routine: Routine, factor: ast.expr, scores: dict[ast.AST, None]) -> bool:
    """A factor is given the sign that would have paid."""
    turned = (each for each in routine.nodes(ast.UnaryOp) if key_of(each.operand) == (key_of(factor) or None))
    is_tested = any(isinstance(each.op, ast.USub) and scores.keys() & routine.tests_around(each) for each in turned)
    return is_tested or any(name_of(each) == "sign" and isinstance(routine.parent[each], ast.BinOp) for each in scores)


def _is_a_weight(routine: Routine, scores: dict[ast.AST, None]) -> bool:
    products = (each for each in scores if isinstance(each, ast.BinOp) and isinstance(each.op, ast.Mult))
    return any(literal(each.right) is None and "sqrt" not in routine.text(each) for each in products)


def _all_but(routine: Routine) -> Iterator[Sign]:
    """The inputs are all the columns but a listed few, and a later value is made that is not listed."""
    picks: list[ast.AST] = [
        each for each in routine.nodes(ast.ListComp) if re.search(r"\.columns.* \w+ not in ", routine.text(each))
    ]
    picks += [call for call in routine.calls_to("drop") if re.search("columns|axis ?= ?1", routine.text(call))]
    for pick in picks:
        if pick not in learned_from(routine) and not _INPUTS.fullmatch(kept_as(routine, pick)):
            continue
        listed, is_whole = _listed(routine, pick)
        near = _made_ahead_before(routine, pick) | _made_beside(routine, listed)
        dropped = " ".join(re.findall(r"(?:drop\(|del |pop\().*", routine.source.lowered))
        left_in = {
            name for name in near | columns_ahead(routine) if not any(each in name or name in each for each in listed)
        }
        left_in = {name for name in left_in if name not in dropped}
        is_by_pattern = "startswith" in routine.text(pick)  # That leaves out the outcomes that are added later too.
        if left_in and listed:
            yield LEFT_IN.at(routine, pick, Weight.SURE if is_whole and left_in & near else Weight.STRONG, pick)
        elif not near and not columns_ahead(routine) and routine.project.has_long_labels and not is_by_pattern:
            yield ALL_BUT.at(routine, pick, Weight.SLIGHT)


def _made_beside(routine: Routine, listed: set[str]) -> set[str]:
    """What a function adds to the same table as a label that is listed, here or in an imported file."""
    top = routine.file[0]
    paths = (path for path, text in imported_texts(top).items() if "shift(-" in text)
    found: set[str] = set()
    for maker in (*top.file, *(each for path in paths for each in file_at(top.project, path))):
        made = columns_made_ahead(maker) if maker is not routine else {}
        tables = {key_of(target.value) for name, target in made.items() if name in listed}
        if tables and not maker.says("drop(", "del ", "pop(", "[["):
            found |= {name for name, target in made.items() if key_of(target.value) in tables}
    return found


def _made_ahead_before(routine: Routine, pick: ast.AST) -> set[str]:
    """In this very table: by this function, or by one that the table came through."""
    parts = routine.parts(pick)
    tables = {*map(key_of, parts)}
    found = {
        name
        for name, target in columns_made_ahead(routine).items()
        if key_of(target.value) in tables and target.lineno < getattr(pick, "lineno", 0)
    }
    helpers = (likely_callee(routine, each) for each in parts if isinstance(each, ast.Call))
    return found.union(*(columns_made_ahead(each) for each in helpers if each))


def _listed(routine: Routine, pick: ast.AST) -> tuple[set[str], bool]:
    """The names and parts of names that are left out, and whether those are all of them."""
    tests = (
        pick.generators[0].ifs
        if isinstance(pick, ast.ListComp)
        else [*getattr(pick, "args", ()), *(each.value for each in getattr(pick, "keywords", ()))]
    )
    own = {key_of(pick.generators[0].target)} if isinstance(pick, ast.ListComp) else set()
    left: list[ast.AST] = [part for each in tests for part in ast.walk(each)]
    listed, is_whole, seen = set(), not routine.says(".extend(", ".update(", "+= [", "|="), set(own)
    for part in left:
        if isinstance(name := literal(part), str):
            listed.add(name.lower())
        elif isinstance(part, ast.Name | ast.Attribute) and (key := key_of(part)) not in seen:
            seen.add(key)
            made = routine.definition(part) or routine.defaults.get(key)
            values = [made] if made else [value for _, value in routine.file[0].settings.get(key, ())]
            left += [each for value in values for each in ast.walk(value)]
            is_whole &= bool(values)
    return listed - {"", "ignore", "columns"}, is_whole
