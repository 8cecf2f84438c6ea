"""Scaling, imputing, oversampling and choosing features, where what is fitted has seen the test rows."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.hazards import Weight
from holdwater.servers.code.analyser.outline.functions.carriers import (
    as_given,
    carriers,
    holder_of,
    is_returned,
    reads_after,
    targets_of,
)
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
from holdwater.servers.code.analyser.outline.functions.scopes import is_part
from holdwater.servers.code.analyser.outline.functions.shapes import sums_up
from holdwater.servers.code.analyser.outline.learning.axes import are_items, is_a_fixture
from holdwater.servers.code.analyser.outline.learning.fits import FIT, FIT_BEFORE_SPLIT
from holdwater.servers.code.analyser.outline.learning.parts import (
    CROSS_VALIDATIONS,
    FORECASTS,
    HELD_OUT,
    TEST,
    TRAIN,
    kept_as,
    lessons_of,
    names_in,
    split_of,
    splits_of,
)
from holdwater.servers.code.analyser.outline.learning.splits import has_timeless_rows, is_of_other_data
from holdwater.servers.code.analyser.outline.signs import Sign
from holdwater.shared.i18n import say

FIT_ON_TEST = FIT._replace(claim=say("This is fitted on the test rows, so each of them is scaled by later ones"))
REFITTED = FIT._replace(
    claim=say("This is fitted afresh on the rows that are forecast, so each of them is scaled by later ones"),
    is_beyond_the_flow=True,
)

_SCALER = re.compile(r"scal|pca|normali[sz]|standardi[sz]|imput|select|rfe|quantiletr|powertr|discreti|\b(sc|ss|mms)\b")
_LEARNS_NOTHING = re.compile(r"encod|polynom|vectoriz|tsne|umap|(?<![a-z])le(?![a-z])|(?<![a-z_.])normalizer\(")
_LEVELS = ("mean", "median", "nanmean", "nanmedian")  # Alone, these are often taken across names, or fill a few holes.
_STATISTICS = (*_LEVELS, "std", "nanstd", "min", "max", "quantile", "percentile")
_WINDOWS = re.compile(r"seq_?len|sequence|look_?back|time_?step|window")
_CALENDAR = re.compile(r"day_?of_|week_?of_|month_?of_")
_UP_TO_A_DATE = re.compile(r"(date|time|year|index)\w* ?<|after ?=")
_SWITCH = re.compile(r"fit|train|is none|== none|not (?!none)")
_OF_COLUMNS = re.compile(r"\b((Standard|MinMax|Robust)Scaler|PCA|SimpleImputer|SelectKBest|SMOTE)\(")
_BARS = re.compile(r"(?<![a-z])(close|ohlcv?|volume|rsi|macd|sma|returns?)(?![a-z])")


class Fitting(NamedTuple):
    """A function hands back one of its arguments, changed by something that was fitted on that argument."""

    parameter: str
    node: ast.Call


def signs(routine: Routine) -> Iterator[Sign]:
    if not routine.says("fit", "train", "test", "split", ":]") or has_timeless_rows(routine) or is_a_fixture(routine):
        return
    found = [sign for fit in fits_of(routine) for sign in _own_fit(routine, fit)]
    if splits_of(routine) or routine.says("test", "_val", "val_", "valid)", "valid_", "valid,"):
        found += _fits_in_helpers(routine)
    for sign in found:
        yield sign._replace(weight=min(sign.weight, Weight.FAIR)) if is_of_other_data(routine) else sign


@once
def fits_of(routine: Routine) -> list[ast.Call]:
    """The calls that fit a transformer, which learns from the rows what to do to each."""
    found: list[ast.Call] = []
    calls = routine.calls_to("fit_transform", "fit", "fit_resample", "fit_sample")
    if calls and routine.source.mentions("cross-section") and not _OF_COLUMNS.search(routine.source.text):
        return found  # Its transformers are its own, and take one date at a time.
    for call in calls:
        made = _kind_of(routine, call)
        is_known = name_of(call) != "fit" or _SCALER.search(made)
        if call.args and is_known and not _LEARNS_NOTHING.search(made) and not _CALENDAR.search(routine.text(call)):
            found.append(call)
    return found


def _kind_of(routine: Routine, fit: ast.Call) -> str:
    owner = receiver_of(fit) or fit
    return f"{routine.text(owner)} {routine.text(routine.definition(owner)).partition('(')[0]}("


def _results_of(routine: Routine, fit: ast.Call) -> dict[ast.AST, None]:
    return carriers(routine, fit, *(reads_after(routine, receiver_of(fit), fit) if name_of(fit) == "fit" else ()))


def _own_fit(routine: Routine, fit: ast.Call) -> Iterator[Sign]:
    rows, results = fit.args[0], _results_of(routine, fit)
    names = names_in(rows)
    if _are_test_rows(routine, names):
        yield FIT_ON_TEST.at(routine, fit, Weight.SURE if _SCALER.search(_kind_of(routine, fit)) else Weight.FAIR, fit)
    elif _joins_both_parts(routine, rows):
        if not _is_a_last_fit(routine, fit, results):
            yield FIT_ON_TEST.at(routine, fit, Weight.SURE, fit)
    elif (TRAIN.search(names) and not TEST.search(names)) or _is_a_training_part(routine, rows):
        if name_of(fit) != "fit" and (split := split_of(routine, results)):  # into training and validation rows
            yield FIT_BEFORE_SPLIT.at(routine, fit, Weight.FAIR if name_of(split) == "fit" else Weight.STRONG, split)
    elif split := split_of(routine, results) or _split_and_applied(routine, fit):
        yield FIT_BEFORE_SPLIT.at(routine, fit, _weight_before(routine, split), split)
    elif is_part(routine, rows) and (routine.loop_around(fit) or not is_returned(routine, results)):
        return
    elif elsewhere := _split_elsewhere(routine, fit, results):
        weight = Weight.FAIR if _switches_of(routine, fit) else Weight.SURE  # The call that asks for it has the sign.
        yield FIT_BEFORE_SPLIT.at(routine, fit, weight)._replace(use=elsewhere[0].site(elsewhere[1]))
    elif _SCALER.search(_kind_of(routine, fit)) and not routine.is_training and not are_items(routine, rows):
        weight = _unsplit_weight(routine, fit, results)
        is_refitted = weight is Weight.SURE and _feeds_an_earlier_model(routine, results)
        yield REFITTED.at(routine, fit, weight, fit) if is_refitted else FIT.at(routine, fit, weight)


def _feeds_an_earlier_model(routine: Routine, results: dict[ast.AST, None]) -> bool:
    return not routine.says(".fit(") and any(name_of(each) in FORECASTS for each in results)


def _are_test_rows(routine: Routine, names: str) -> bool:
    """With no training rows beside them, `valid` rows are only those that have no holes."""
    is_named = HELD_OUT.search(names) or (TEST.search(names) and routine.says("train"))
    return bool(is_named) and not TRAIN.search(names) and routine.source.mentions("train")


def _joins_both_parts(routine: Routine, rows: ast.expr) -> bool:
    made = routine.definition(rows) or rows
    names = names_in(made) if name_of(made) in ("concat", "concatenate", "vstack") else ""
    return bool(TRAIN.search(names) and HELD_OUT.search(names))


def _is_a_last_fit(routine: Routine, fit: ast.Call, results: dict[ast.AST, None]) -> bool:
    """The test is over, and the model that will be used is taught all the rows."""
    tests = routine.calls_to(*FORECASTS)
    is_over = bool(tests) and all(start_of(each) < start_of(fit) for each in tests)
    applied = (each for each in routine.calls_to("transform") if each in results and each.args)
    is_applied_to_others = any(routine.text(each.args[0]) != routine.text(fit.args[0]) for each in applied)
    is_taught = any(each.args and each.args[0] in results for each in lessons_of(routine))
    return is_over and is_taught and not is_applied_to_others and not split_of(routine, results)


def _is_a_training_part(routine: Routine, rows: ast.expr) -> bool:
    picks = (each for each in routine.lineage(rows)[:2] if name_of(each) in ("query", "truncate"))
    if any(_UP_TO_A_DATE.search(routine.text(each)) for each in picks):
        return True
    parts = (carriers(routine, node) for node, _ in splits_of(routine) if isinstance(node, ast.Subscript))
    return any(rows in each for each in parts) or (isinstance(rows, ast.Subscript) and is_part(routine, rows))


def _weight_before(routine: Routine, split: ast.AST) -> Weight:
    """A search or a stop only picks a setting, as does an estimator's `fit` unless it scores folds of its own."""
    is_scored = name_of(split) in CROSS_VALIDATIONS or (name_of(split) == "split" and routine.says(*FORECASTS))
    return Weight.STRONG if (routine.is_training and not is_scored) or name_of(split) == "fit" else Weight.SURE


def _split_and_applied(routine: Routine, fit: ast.Call) -> ast.AST | None:
    """Fitted on the whole, and then applied to its parts."""
    whole = key_of(fit.args[0])
    applied = [
        call.args[0] for call in routine.calls_to("transform") if call.args and call in _results_of(routine, fit)
    ]
    for node, rows in splits_of(routine) if whole else ():
        if whole in map(key_of, rows) and any(each in carriers(routine, node) for each in applied):
            return node
    return None


def _split_elsewhere(routine: Routine, fit: ast.Call, results: dict[ast.AST, None]) -> tuple[Routine, ast.AST] | None:
    """By a caller, or by another method that reads the attribute in which the rows are left."""
    onward = []
    for caller, call in routine.callers if is_returned(routine, results) else ():
        if not TRAIN.search(names_in(call)) and _is_switched_on(routine, fit, call):
            onward.append((caller, carriers(caller, call)))
    held = {key_of(holder_of(target)) for each in results for target in targets_of(routine, each)}
    for name in sorted(each for each in held if each.startswith("self.") and not _SCALER.search(each)):
        others = (each for each in routine.file if each.owner is routine.owner and each is not routine)
        onward += [(each, carriers(each, *as_given(each, name))) for each in others if each.says(name.lower())]
    return next(((inside, split) for inside, rows in onward if (split := split_of(inside, rows))), None)


def _unsplit_weight(routine: Routine, fit: ast.Call, results: dict[ast.AST, None]) -> Weight:
    """No split is seen. Rows that are scaled whole, and put back among the bars or cut into windows, still leak."""
    given = [caller.text(call) for caller, call in routine.callers]
    applied_to = {routine.text(each) for call in routine.calls_to("transform") for each in call.args[:1]}
    is_for_training = any(map(TRAIN.search, (*given, *routine.parameters))) or applied_to - {routine.text(fit.args[0])}
    uses = {name_of(each) for each in results if each is not fit and isinstance(each, ast.Call)}
    if is_for_training or _switches_of(routine, fit) or is_part(routine, fit.args[0]):
        return Weight.FAIR
    if uses & {"fit", "fit_predict", "partial_fit"}:
        return Weight.STRONG if uses & {*FORECASTS, "fit_predict"} else Weight.FAIR
    if _feeds_an_earlier_model(routine, results):
        return Weight.SURE
    stores = [target for each in results for target in targets_of(routine, each) if isinstance(target, ast.Subscript)]
    is_put_back = any(key_of(holder_of(each)).lower() in routine.history(fit.args[0]) for each in stores)
    if (is_put_back and _BARS.search(routine.code)) or _is_cut_into_windows(routine, results):
        return Weight.STRONG if routine.source.mentions("cross-section") else Weight.SURE
    is_handed_on = stores or is_returned(routine, results) if name_of(fit) != "fit" else applied_to
    if not is_handed_on or routine.says("plt.", "cluster"):
        return Weight.FAIR
    is_of_bars = routine.source.is_about_markets and not routine.source.mentions("cross-section", "cross_section")
    return Weight.SURE if is_of_bars and "reshape" not in routine.history(fit.args[0]) else Weight.STRONG


def _is_cut_into_windows(routine: Routine, rows: dict[ast.AST, None]) -> bool:
    is_walked = any(
        isinstance(getattr(each, "slice", None), ast.Slice | ast.Tuple) and routine.loop_around(each) for each in rows
    )
    return is_walked and bool(_WINDOWS.search(routine.code))


def _fits_in_helpers(routine: Routine) -> Iterator[Sign]:
    for name, call in routine.calls:
        is_kept = arguments(call) and isinstance(routine.parent[call], ast.Assign) and not name.startswith("fit")
        if is_kept and (helper := likely_callee(routine, call)):
            given = helper.given(call)
            fits = (each for each in _fittings(helper) if each.parameter in given)
            if fitting := next((each for each in fits if _is_switched_on(helper, each.node, call)), None):
                yield from _fit_in_a_helper(routine, call, helper, fitting)


def _fit_in_a_helper(routine: Routine, call: ast.Call, helper: Routine, fitting: Fitting) -> Iterator[Sign]:
    names, has_a_switch = names_in(helper.given(call)[fitting.parameter]), _switches_of(helper, fitting.node)
    most = Weight.STRONG if name_of(fitting.node) in _LEVELS else Weight.SURE
    if TRAIN.search(names):
        return
    if _are_test_rows(routine, names):
        is_rows_again = TEST.search(kept_as(routine, call))
        yield FIT_ON_TEST.at(routine, call, most if is_rows_again and not has_a_switch else Weight.FAIR, call)
    elif split := split_of(routine, carriers(routine, call)):
        # A helper in this file has its own sign, unless it is this call that asks for the fit.
        most = most if has_a_switch or helper.source is not routine.source else Weight.STRONG
        yield FIT_BEFORE_SPLIT.at(routine, call, min(most, _weight_before(routine, split)), split)


@summary(list[Fitting]())
def _fittings(routine: Routine) -> list[Fitting]:
    fits = [(fit, fit.args[0], _results_of(routine, fit)) for fit in fits_of(routine)]
    for call in routine.calls_to(*_STATISTICS):
        rows = subject_of(call)
        is_own = rows is not None and "self." not in routine.history(rows)  # What an object gathers is its past.
        if rows and is_own and sums_up(call) and option(call, "dim") is None and not is_part(routine, rows):
            fits.append((call, rows, {}))
    found = []
    for name in routine.parameters[:2] if fits else ():
        own = carriers(routine, *as_given(routine, name))
        for fit, rows, results in fits:
            is_whole = rows in own and not _is_a_training_part(routine, rows)
            if is_whole and is_returned(routine, results or _rows_changed_by(routine, fit, own)):
                found.append(Fitting(name, fit))
    return sorted(found, key=lambda each: name_of(each.node) in _LEVELS)


def _rows_changed_by(routine: Routine, figure: ast.Call, rows: dict[ast.AST, None]) -> dict[ast.AST, None]:
    """Where a figure is taken off the rows, divides them, bounds them or fills them."""
    level = {*carriers(routine, figure)} - rows.keys()
    met: list[ast.AST] = [
        each
        for each in routine.nodes(ast.BinOp)
        if isinstance(each.op, ast.Sub | ast.Div)
        and each.left in rows
        and each.right in level
        and not _is_one_row(each.left)
    ]
    met += [
        each
        for each in routine.nodes(ast.Compare)
        if each.left in rows and each.comparators[0] in level and not _is_one_row(each.left)
    ]
    calls = routine.calls_to("fillna", "clip")
    met += [each for each in calls if subject_of(each) in rows and not level.isdisjoint(arguments(each))]
    return carriers(routine, *met)


def _is_one_row(node: ast.expr) -> bool:
    return isinstance(node, ast.Subscript) and not key_of(node)


def _switches_of(routine: Routine, fit: ast.AST) -> list[ast.expr]:
    """The tests that can have a function use an earlier fit instead."""
    tests = routine.tests_around(fit)
    return [each for each in tests if _SWITCH.search(routine.text(each))]


def _is_switched_on(helper: Routine, fit: ast.AST, call: ast.Call) -> bool:
    """Whether this call can reach the fit, going by the arguments that the helper tests."""
    given = helper.defaults | helper.given(call)
    for test in _switches_of(helper, fit):
        for name in {key_of(each) for each in ast.walk(test)} & given.keys():
            value, is_plain = given[name], key_of(test) == name
            if (is_plain and literal(value) is False) or (
                isinstance(test, ast.Compare) and not isinstance(value, ast.Constant)
            ):
                return False
    return True
