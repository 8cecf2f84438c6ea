"""A regression or a model that is fitted on the rows that it is then used on."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.functions import scopes
from holdwater.servers.code.analyser.outline.functions.carriers import carriers, is_returned, targets_of
from holdwater.servers.code.analyser.outline.functions.fates import Fate, fate_of, full_fate, meetings
from holdwater.servers.code.analyser.outline.functions.graph import callee
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    end_of,
    key_of,
    name_of,
    once,
    option,
    receiver_of,
    start_of,
    subject_of,
)
from holdwater.servers.code.analyser.outline.functions.shapes import series_in, spine_of, sums_up
from holdwater.servers.code.analyser.outline.learning.axes import NOT_TIME, Axis, are_items, axis_of, is_a_fixture
from holdwater.servers.code.analyser.outline.learning.parts import (
    SEARCHES,
    TEST,
    TRAIN,
    names_in,
    split_after,
    splits_of,
)
from holdwater.servers.code.analyser.outline.learning.reuse import Use, fate_of_all, put_back, use_of, weight_of
from holdwater.servers.code.analyser.outline.learning.windows import limits_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

FIT = Concern(
    Hazard.FIT,
    say("This is fitted on all the rows that it is then applied to, so early rows see later ones"),
    say("Are these rows all earlier than those that are traded or scored?"),
    say("what the callers pass, and where the rows are split"),
)
FIT_BEFORE_SPLIT = FIT._replace(claim=say("This is fitted before the rows are split, so it has seen the test rows"))
IN_SAMPLE = FIT._replace(is_beyond_the_flow=True)
ON_ALL_ROWS = Concern(
    Hazard.FIT,
    say("The model is fitted on a part of the rows, and forecasts all of them"),
    say("Are the training rows left out of everything that is traded or scored?"),
    say("the code that reads the result"),
)
TO_THE_END = FIT._replace(
    claim=say("This is worked out up to the end of the test rows, so the early ones may see the later"),
    establish=say("Does the value for each row depend only on the rows before it?"),
    look_at=say("the function that is called"),
)
DECODED = Concern(
    Hazard.FIT,
    say("A hidden Markov model reads the whole sequence to give the state of each row, so early rows see later ones"),
    say("Is the state of any but the last row traded on, or given to a model?"),
    say("the code that reads the result"),
    is_beyond_the_flow=True,
)
LOADED = Concern(
    Hazard.FIT,
    say("A saved model is loaded, and forecasts the rows of a backtest"),
    say("Do its training rows, and their labels, end before the first of these rows?"),
    say("the script that trained it"),
)

_REGRESSIONS = ("polyfit", "linregress", "lstsq", "OLS", "WLS", "cov", "coint_johansen")
_OF_EVERY_ROW = re.compile(r"conditional_volatility|smoothed_\w+|resid|fittedvalues|labels_")
_STATES = re.compile(r"hmm|mixture|kmeans|gmm|regime|isolationforest")
_TESTS_END = re.compile(r"(test|oos|val)_end$")
_LEARNING = re.compile(r"_?(train|fit|optimi[sz]e|calibrate|(find|select)\w*pairs)")
_PAIRS = ("spread", "hedge")
_ESTIMATES = (*_PAIRS, "beta", "mu,", "mean,", "thr =", "threshold =", "lo, hi", "lower, upper")
_FIGURES = ("mean", "std", "median", "quantile", "percentile", "nanpercentile")


def signs(routine: Routine) -> Iterator[Sign]:
    if routine.is_training or is_a_fixture(routine):
        return
    for call in routine.calls_to(*_REGRESSIONS):
        yield from _regression(routine, call)
    for call in routine.calls_to("fit", "fit_predict"):
        if receiver_of(call) is not None:
            yield from _model(routine, call) if call.args else _model_made_with_its_rows(routine, call)
    if routine.says(*_ESTIMATES):
        yield from _estimates_from_helpers(routine)
    if routine.says("predict", "decode(") and routine.source.mentions("hmmlearn"):
        yield from _decoded(routine)
    if routine.says("params", "tune", "best") and routine.says("train"):
        yield from _tuned_before_the_split(routine)
    if routine.says("test_end", "oos_end", "val_end"):
        yield from _built_up_to_the_tests_end(routine)
    if routine.says("backtest(", "simulate(") and routine.says("train", "fit", "optimi", "calibrate", "pairs"):
        yield from _trained_then_traded(routine)
    if routine.says("load") and routine.says("predict") and routine.source.mentions("backtest", "sharpe", "pnl"):
        for call in routine.calls_to("load", "load_model"):
            if any(call in routine.parts(each.func) for each in routine.calls_to("predict", "predict_proba")):
                yield LOADED.at(routine, call, Weight.FAIR)


def _regressed(routine: Routine, call: ast.Call) -> list[ast.expr]:
    """The rows that go into a regression. None if any is a window or a group."""
    receiver = receiver_of(call) if name_of(call) == "cov" else None
    given = [*call.args[:2], *([receiver] if receiver and series_in(routine, receiver) else ())]
    is_a_part = any(limits_of(routine, each) for each in given) or scopes.is_inside_a_group(routine, call)
    return [] if is_a_part else given


def _regression(routine: Routine, call: ast.Call) -> Iterator[Sign]:
    if not (given := _regressed(routine, call)):
        return
    line = meetings(routine, call, lambda other: key_of(other) == (key_of(given[0]) or None))  # over a count of rows
    applied = put_back(routine, call, *given) or line
    fate = fate_of_all(routine, call, applied) | _fate_of_its_rows(routine, call)
    if len(given) == 1 and name_of(call) == "cov":  # A covariance matrix leaks if its own rows are compounded by it.
        if Fate.TIMED in fate and routine.says("cumprod(") and axis_of(routine, given[0]) not in NOT_TIME:
            yield FIT.at(routine, call, Weight.STRONG)
    elif use_of(fate):
        yield from _weighed(routine, call, given[-1], fate)
    elif routine.says(*_PAIRS) and name_of(call) != "cov" and fate_of(routine, call).escapes:
        yield FIT.at(routine, call, Weight.FAIR if routine.says("spread") else Weight.SLIGHT)


def _estimates_from_helpers(routine: Routine) -> Iterator[Sign]:
    """As in `ratio = hedge(a, b)` and then `a - ratio * b`."""
    for statement in routine.nodes(ast.Assign):
        call = statement.value
        if not isinstance(call, ast.Call) or not call.args or key_of(receiver_of(call)) in ("np", "pd"):
            continue
        met = put_back(routine, call, *call.args[:2])
        applied: list[ast.AST] = [each for each in met if isinstance(each, ast.BinOp | ast.Compare)]
        called = callee(routine, call) if applied else None
        if called and _returns_estimates(called) and (given := _regressed(routine, call)):
            yield from _weighed(routine, call, given[0], fate_of_all(routine, call, applied))


@once
def _returns_estimates(routine: Routine) -> bool:
    """Coefficients or figures, from all the rows that it is given."""
    values = [each.value for each in routine.nodes(ast.Return) if each.value]
    returned = {part for each in values for part in routine.parts(each)}
    fits = (each for each in routine.calls_to(*_REGRESSIONS, "fit") if not routine.loop_around(each))
    if any(each in returned and _regressed(routine, each) for each in fits):
        return True
    subjects = (subject_of(each) for each in routine.calls_to(*_FIGURES) if each in returned and sums_up(each))
    is_of_all = any(each and not scopes.limits_of(routine, each) for each in subjects)
    return is_of_all and not any(series_in(routine, each) for each in values)


def _fate_of_its_rows(routine: Routine, fit: ast.Call) -> Fate:
    """Of what a fitted model holds for each row."""
    fate = Fate.NONE
    for node in routine.nodes(ast.Attribute) if _OF_EVERY_ROW.search(routine.code) else ():
        if _OF_EVERY_ROW.fullmatch(node.attr) and fit in routine.parts(node):
            fate |= full_fate(routine, node) | (Fate.TIMED if node.attr.startswith(("cond", "smooth")) else Fate.NONE)
    return fate


def _weighed(routine: Routine, fit: ast.Call, rows: ast.expr, fate: Fate) -> Iterator[Sign]:
    if (weight := weight_of(routine, fit, rows, fate)) is None:
        return
    if use_of(fate) is Use.STUDIED and Fate.TIMED not in fate:
        return  # residuals, for a measure of fit
    if use_of(fate) is Use.DECIDES:
        yield FIT.at(routine, fit, weight)
    elif routine.says("adfuller", "coint(", "half_life", "halflife"):  # A test of a pair is made on past rows.
        yield FIT.at(routine, fit, min(weight, Weight.FAIR))
    else:
        is_a_series = fate & (Fate.TRADED | Fate.TIMED | Fate.COLUMN) or routine.says("spread")
        yield FIT.at(routine, fit, weight if is_a_series else min(weight, Weight.STRONG))


def _model_made_with_its_rows(routine: Routine, fit: ast.Call) -> Iterator[Sign]:
    """As those of arch and statsmodels are."""
    given = [part.args[0] for part in routine.parts(fit) if isinstance(part, ast.Call) and part.args]
    fate = _fate_of_its_rows(routine, fit)
    is_a_part = "last_obs" in routine.text(fit) or any(scopes.limits_of(routine, each) for each in given)
    if given and Fate.TIMED in fate and not is_a_part:
        yield from _weighed(routine, fit, given[0], fate)


def _model(routine: Routine, fit: ast.Call) -> Iterator[Sign]:
    rows = fit.args[0]
    forecasts = [fit] if name_of(fit) == "fit_predict" else _forecasts_after(routine, fit)
    asked = {routine.text(call.args[0]): call for call in forecasts}
    if _takes_in_the_test_rows(routine, fit):
        yield FIT.at(routine, fit, Weight.SURE, fit)
    if scopes.is_part(routine, rows):
        whole = routine.definition(rows) or rows
        use = asked.get(routine.text(getattr(whole, "value", None)).removesuffix(".iloc").removesuffix(".loc"))
        if use is not None and fate_of(routine, use) & (Fate.TRADED | Fate.COLUMN):
            yield ON_ALL_ROWS.at(routine, use, Weight.STRONG)
    elif (routine.says("feature_importances_") and (split := split_after(routine, fit, rows))) or (
        _is_a_search(routine, fit) and (split := _scored_split_after(routine, fit, rows))
    ):
        yield FIT_BEFORE_SPLIT.at(routine, fit, Weight.SURE, split)
    elif set(asked) == {routine.text(rows)} and (use := _acted_on(routine, fit, forecasts)):
        yield IN_SAMPLE.at(routine, fit, Weight.SURE, use)
    elif set(asked) <= {routine.text(rows)}:  # With forecasts of other rows too, these are its training rows.
        fate = fate_of_all(routine, fit, [*forecasts, *_coefficients_put_back(routine, fit)])
        made = routine.history(receiver_of(fit))
        is_of_time = "hmm" in made or routine.source.mentions("regime") or axis_of(routine, rows) is Axis.TIME
        if _STATES.search(made) and is_of_time:
            fate |= Fate.TIMED
        is_supervised = len(fit.args) > 1 and (fate & (Fate.COLUMN | Fate.TRADED) or routine.says(*_PAIRS))
        if _STATES.search(made) or is_supervised:
            may_sort_names = not is_supervised and "hmm" not in made and not _are_states(routine, rows)
            if are_items(routine, rows):
                return
            for sign in _weighed(routine, fit, rows, fate):
                yield sign._replace(weight=min(sign.weight, Weight.STRONG)) if may_sort_names else sign


def _is_a_search(routine: Routine, fit: ast.Call) -> bool:
    return name_of(routine.definition(receiver_of(fit) or fit) or fit) in SEARCHES and routine.says("best_")


def _scored_split_after(routine: Routine, fit: ast.Call, rows: ast.expr) -> ast.AST | None:
    later = (each for each in splits_of(routine) if start_of(each.node) > end_of(fit))
    return next((node for node, given in later if key_of(rows) in {*map(key_of, given)} - {""}), None)


def _tuned_before_the_split(routine: Routine) -> Iterator[Sign]:
    """A helper searches all the rows for a model's settings, and they are split only afterwards."""
    for _, call in routine.calls:
        is_kept = call.args and isinstance(routine.parent[call], ast.Assign) and not TRAIN.search(names_in(call))
        split = _scored_split_after(routine, call, call.args[0]) if is_kept else None
        if split and (helper := callee(routine, call)) and helper.parameters:
            fits = (each for each in helper.calls_to("fit") if each.args and _is_a_search(helper, each))
            if any(key_of(each.args[0]) == helper.parameters[0] for each in fits):
                yield FIT_BEFORE_SPLIT.at(routine, call, Weight.SURE, split)


def _acted_on(routine: Routine, fit: ast.Call, forecasts: list[ast.Call]) -> ast.Call | None:
    """A model's forecast of its own rows that becomes their signal or regime."""
    if TRAIN.search(names_in(fit.args[0])) or axis_of(routine, fit.args[0]) in NOT_TIME or routine.says("resid"):
        return None
    for call in forecasts:
        if full_fate(routine, call) & (Fate.NEWEST | Fate.DRAWN):
            continue
        made = carriers(routine, call)
        signs = [
            each
            for each in made
            if name_of(each) in ("where", "sign") and re.search(r"sign\(|, ?-?1\b", routine.text(each))
        ]
        if len(fit.args) > 1 and signs and is_returned(routine, carriers(routine, *signs)):
            return call
        columns = [each for each in targets_of(routine, call) if isinstance(each, ast.Subscript)]
        if any(
            "regime" in routine.text(each.slice) and key_of(each.value) in spine_of(routine, fit.args[0])
            for each in columns
        ):
            return call
    return None


def _are_states(routine: Routine, rows: ast.expr) -> bool:
    """Clusters of dates, as against clusters of names."""
    return routine.source.mentions("regime") or bool(scopes.IN_TIME.search(routine.history(rows)))


def _forecasts_after(routine: Routine, fit: ast.Call) -> list[ast.Call]:
    later = (call for name, call in routine.calls if name.startswith("predict") and start_of(call) >= start_of(fit))
    return [call for call in later if call.args]


def _coefficients_put_back(routine: Routine, fit: ast.Call) -> list[ast.AST]:
    read = (each for each in routine.nodes(ast.Attribute) if each.attr == "coef_" and start_of(each) > start_of(fit))
    return [met for each in read for met in put_back(routine, each, *fit.args[:2])]


def _takes_in_the_test_rows(routine: Routine, fit: ast.Call) -> bool:
    """Training and test rows are joined for a last fit, which is then scored on the test rows."""
    rows = fit.args[0]
    if not re.search(r"(concat|stack|concatenate)\(", routine.history(rows)):
        return False
    calls = (*_forecasts_after(routine, fit), *routine.calls_to("score"))
    scored = {key_of(call.args[0]) for call in calls if call.args and start_of(call) > start_of(fit)}
    joined = {key_of(part) for part in ast.walk(routine.definition(rows) or rows)}
    return any(TEST.search(name.lower()) for name in scored & joined)


def _decoded(routine: Routine) -> Iterator[Sign]:
    """Wherever it was fitted, its `predict` is Viterbi's path, and its `predict_proba` is smoothed backwards."""
    for call in routine.calls_to("predict", "predict_proba", "decode"):
        if not call.args or not _is_a_markov_model(routine, call) or axis_of(routine, call.args[0]) is Axis.OTHER:
            continue
        fate = full_fate(routine, call)
        if use_of(fate) in (Use.DECIDES, Use.LASTS) and Fate.NEWEST not in fate:
            is_for_training = TRAIN.search(routine.text(call.args[0])) or routine.calls_to("fit")
            yield DECODED.at(routine, call, Weight.STRONG if is_for_training else Weight.SURE)


def _is_a_markov_model(routine: Routine, call: ast.Call) -> bool:
    """By its name or its making, or as the one kind of model that its file makes."""
    if callee(routine, call):
        return False
    has_others = routine.source.mentions("classifier", "regressor", "mixture(", "kmeans(", "xgb", "lgb")
    return "hmm" in routine.history(receiver_of(call)) or not has_others


def _built_up_to_the_tests_end(routine: Routine) -> Iterator[Sign]:
    """A function is told how far it may learn, and that is the last test row. A plain fetch has to go that far."""
    for name, call in routine.calls:
        cutoff = routine.text(option(call, "cutoff", "cutoff_date", "train_end", "fit_end", "fit_until"))
        if call.args and _TESTS_END.search(cutoff) and not re.search("load|fetch", name):
            yield TO_THE_END.at(routine, call, Weight.STRONG)


def _trained_then_traded(routine: Routine) -> Iterator[Sign]:
    """One table goes to a function that trains, and then, with what that returned, to one that backtests."""
    for name, run in routine.calls:
        models = (routine.definition(each) for each in run.args) if re.search("backtest|simulate", name) else ()
        for made in models:
            if isinstance(made, ast.Call) and _LEARNING.match(name_of(made)) and made.args:
                table = made.args[0]
                if (
                    key_of(table) in {*map(key_of, run.args)} - {""}
                    and not TRAIN.search(key_of(table))
                    and len(made.args) == 1
                ):
                    yield FIT.at(routine, made, Weight.STRONG, run)
