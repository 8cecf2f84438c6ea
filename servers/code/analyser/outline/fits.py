"""A regression or a model that is fitted on the rows that it is then used on."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline import scopes
from holdwater.servers.code.analyser.outline.fates import Fate, fate_of
from holdwater.servers.code.analyser.outline.parts import TEST, TRAIN, split_after
from holdwater.servers.code.analyser.outline.routines import Routine, key_of, name_of, receiver_of, start_of
from holdwater.servers.code.analyser.outline.samples import fate_of_all, put_back
from holdwater.servers.code.analyser.outline.scopes import is_part
from holdwater.servers.code.analyser.outline.shapes import spine_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

FIT = Concern(
    Hazard.FIT,
    say("This is fitted on all the rows that it is then applied to, so early rows see later ones"),
    say("Are these rows all earlier than those that are traded or scored?"),
    say("what the callers pass, and where the rows are split"),
)
FIT_BEFORE_SPLIT = FIT._replace(claim=say("This is fitted before the rows are split, so it has seen the test rows"))
ON_ALL_ROWS = Concern(
    Hazard.FIT,
    say("The model is fitted on a part of the rows, and forecasts all of them"),
    say("Are the training rows left out of everything that is traded or scored?"),
    say("the code that reads the result"),
)
LOADED = Concern(
    Hazard.FIT,
    say("A saved model is loaded, and forecasts the rows of a backtest"),
    say("Do its training rows, and their labels, end before the first of these rows?"),
    say("the script that trained it"),
)

_REGRESSIONS = ("polyfit", "linregress", "lstsq", "OLS", "WLS", "cov")
_OF_EVERY_ROW = re.compile(r"conditional_volatility|smoothed_\w+|resid|fittedvalues|labels_")
_STATES = re.compile(r"hmm|mixture|kmeans|gmm")


def signs(routine: Routine) -> Iterator[Sign]:
    if routine.is_training:
        return
    for call in routine.calls_to(*_REGRESSIONS):
        yield from _regression(routine, call)
    for call in routine.calls_to("fit", "fit_predict"):
        if receiver_of(call) is not None and key_of(receiver_of(call)) != "self":
            yield from _model(routine, call)
    if routine.says("backtest(", "simulate(") and routine.says("train", "fit"):
        yield from _trained_then_traded(routine)
    if routine.says("load") and routine.says("predict") and routine.source.mentions("backtest", "sharpe", "pnl"):
        for call in routine.calls_to("load", "load_model"):
            if any(call in routine.parts(each.func) for each in routine.calls_to("predict", "predict_proba")):
                yield LOADED.at(routine, call, Weight.FAIR)


def _regression(routine: Routine, call: ast.Call) -> Iterator[Sign]:
    given = [*call.args[:2], *([receiver_of(call) or call] if name_of(call) == "cov" and call.args else ())]
    if not given or any(is_part(routine, each) for each in given) or scopes.is_inside_a_group(routine, call):
        return
    own = frozenset().union(*(spine_of(routine, each) for each in given))
    fate = fate_of_all(routine, call, put_back(routine, call, own)) | _fate_of_its_rows(routine, call)
    if fate.escapes or Fate.TIMED in fate:
        yield from _weighed(routine, call, fate)
    elif routine.says("spread", "hedge") and name_of(call) != "cov" and fate_of(routine, call).escapes:
        yield FIT.at(routine, call, Weight.FAIR if routine.says("spread") else Weight.SLIGHT)


def _fate_of_its_rows(routine: Routine, fit: ast.Call) -> Fate:
    """Of what a fitted model holds for each row."""
    fate = Fate.NONE
    for node in routine.nodes(ast.Attribute) if _OF_EVERY_ROW.search(routine.code) else ():
        if _OF_EVERY_ROW.fullmatch(node.attr) and fit in routine.parts(node):
            found = fate_of(routine, node)
            fate |= found | (Fate.TIMED if found.escapes and node.attr.startswith(("cond", "smooth")) else Fate.NONE)
    return fate


def _weighed(routine: Routine, fit: ast.Call, fate: Fate) -> Iterator[Sign]:
    if scopes.works_across_names(routine) or (Fate.DRAWN in fate and Fate.TRADED not in fate):
        return
    if scopes.may_be_given_a_part(routine) or routine.says("adfuller", "coint(", "half_life", "halflife"):
        yield FIT.at(routine, fit, Weight.FAIR)
    else:
        yield FIT.at(routine, fit, Weight.SURE if fate & (Fate.TRADED | Fate.TIMED | Fate.COLUMN) else Weight.STRONG)


def _model(routine: Routine, fit: ast.Call) -> Iterator[Sign]:
    made = routine.history(receiver_of(fit))
    if not fit.args:
        given = [part.args[0] for part in routine.parts(fit) if isinstance(part, ast.Call) and part.args]
        fate = _fate_of_its_rows(routine, fit)
        if (
            Fate.TIMED in fate
            and "last_obs" not in routine.text(fit)
            and not any(is_part(routine, each) for each in given)
        ):
            yield from _weighed(routine, fit, fate)
        return
    rows, written = fit.args[0], routine.text(fit.args[0])
    forecasts = [fit] if name_of(fit) == "fit_predict" else routine.calls_to("predict", "predict_proba")
    asked = {routine.text(call.args[0]): call for call in forecasts if call.args and start_of(call) >= start_of(fit)}
    if re.search(r"(concat|stack|concatenate)\(", routine.history(rows)):
        scored = (
            key_of(call.args[0])
            for call in (*forecasts, *routine.calls_to("score"))
            if call.args and start_of(call) > start_of(fit)
        )
        if {name for name in scored if TEST.search(name.lower())} & {
            key_of(part) for part in ast.walk(routine.definition(rows) or rows)
        }:
            yield FIT.at(routine, fit, Weight.SURE, fit)
    if is_part(routine, rows):
        whole = routine.definition(rows) or rows
        use = asked.get(routine.text(getattr(whole, "value", None)).removesuffix(".iloc").removesuffix(".loc"))
        if use is not None and fate_of(routine, use) & (Fate.TRADED | Fate.COLUMN):
            yield ON_ALL_ROWS.at(routine, use, Weight.STRONG)
    elif routine.says("feature_importances_") and (split := split_after(routine, fit, rows)):
        yield FIT_BEFORE_SPLIT.at(routine, fit, Weight.SURE, split)
    elif len(asked) == 1 and (use := asked.get(written)):
        fate = fate_of(routine, use)
        if _STATES.search(made) and fate.escapes:
            is_of_time = "hmm" in made or routine.source.mentions("regime")
            yield from _weighed(routine, fit, fate | (Fate.TIMED if is_of_time else Fate.NONE))
        elif fate & (Fate.COLUMN | Fate.TRADED):
            yield from _weighed(routine, fit, fate)


def _trained_then_traded(routine: Routine) -> Iterator[Sign]:
    """One table goes to a function that trains, and then, with what that returned, to one that backtests."""
    for name, run in routine.calls:
        models = (routine.definition(each) for each in run.args) if re.search("backtest|simulate", name) else ()
        for made in models:
            if isinstance(made, ast.Call) and re.match("_?(train|fit)", name_of(made)) and made.args:
                table = made.args[0]
                if (
                    key_of(table) in {*map(key_of, run.args)} - {""}
                    and not TRAIN.search(key_of(table))
                    and len(made.args) == 1
                ):
                    yield FIT.at(routine, made, Weight.STRONG, run)
