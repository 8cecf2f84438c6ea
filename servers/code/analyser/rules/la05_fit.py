"""LA05: fitted on the rows that it is used on."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.rules.editing.edit import Edit, after, renamed, swap
from holdwater.servers.code.analyser.rules.editing.fault import Fault
from holdwater.servers.code.analyser.rules.editing.training import training_rows
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.i18n import say


def check(case: Case) -> list[Leak]:
    return case.reaching_a_sink(Hazard.FIT)


def edits(fault: Fault) -> Iterator[Edit]:
    code, call = fault.code, fault.call
    if call is None or not isinstance(call.func, ast.Attribute) or len(call.args) != 1 or call.keywords:
        return
    if call.func.attr in ("fit", "fit_transform") and (rows := training_rows(code, call.args[0])):
        data = call.args[0]
        swaps = [swap(data, f"{code.operand(data)}[{rows}]")]
        if call.func.attr == "fit_transform":
            swaps += [renamed(call.func, "fit"), after(call, f".transform({code.text(data)})")]
        yield Edit(swaps, say("The transformer learns from the training rows alone."))


RULE = Rule(
    Hazard.FIT,
    title=say("Fitted on the rows that it is used on"),
    explanation=(
        "A scaler, PCA, hedge ratio, feature selection or model that was fitted on some rows has seen their future. "
        "Trading or scoring on those rows measures memory, not forecasting. An in-sample figure printed beside an "
        "out-of-sample one is not reported."
    ),
    repair=say(
        "Split by date first, fit on the earlier rows and only transform or predict on the later ones. A pipeline "
        "keeps the steps together. For a ratio used throughout, refit on a trailing window."
    ),
    references=(
        (
            "Kapoor and Narayanan (2023), Leakage and the Reproducibility Crisis in Machine-Learning-Based "
            "Science, Patterns 4(9)"
        ),
        ("Hastie, Tibshirani and Friedman (2009), The Elements of Statistical Learning, 2nd edition, section 7.10.2"),
    ),
    check=check,
    in_doubt=(
        say("Are the rows that it is fitted on all earlier than those that are traded or scored?"),
        say("what the callers pass, and where the rows are split"),
    ),
    edits=edits,
)
