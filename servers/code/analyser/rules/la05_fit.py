"""LA05: fitted on the rows that it is used on."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.project import Source
from holdwater.servers.code.analyser.rules.edits import Edit, operand_of, text_of
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak


def check(case: Case) -> list[Leak]:
    return case.reaching_a_sink(Hazard.FIT)


def edits(source: Source, leak: Leak) -> Iterator[Edit]:
    """Fit on a slice that the file already takes, made of names that are bound before the fit."""
    call = leak.site.node
    if not isinstance(call, ast.Call):
        return
    if (
        not isinstance(call.func, ast.Attribute)
        or call.func.attr not in ("fit", "fit_transform")
        or len(call.args) != 1
    ):
        return
    nodes = list(ast.walk(source.tree))
    bound = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store) and n.lineno < call.lineno}
    data, rationale = operand_of(source, call.args[0]), "The transformer learns from the training rows alone."
    slices = {
        text_of(source, node.slice)
        for node in nodes
        if isinstance(node, ast.Subscript) and node.lineno > call.lineno and node.lineno == node.end_lineno
        if (isinstance(node.slice, ast.Slice) and not node.slice.lower and node.slice.upper)
        or isinstance(node.slice, ast.Name)
        if {name.id for name in ast.walk(node.slice) if isinstance(name, ast.Name)} <= bound
    }
    for rows in sorted(slices):
        if call.func.attr == "fit":
            yield Edit(call.args[0], f"{data}[{rows}]", rationale)
        elif call.lineno == call.end_lineno:
            yield Edit(call, f"{operand_of(source, call.func.value)}.fit({data}[{rows}]).transform({data})", rationale)


RULE = Rule(
    Hazard.FIT,
    title="Fitted on the rows that it is used on",
    explanation=(
        "A scaler, PCA, hedge ratio, feature selection or model that was fitted on some rows has seen their future. "
        "Trading or scoring on those rows measures memory, not forecasting. An in-sample figure printed beside an "
        "out-of-sample one is not reported."
    ),
    repair=(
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
        "Are the rows that it is fitted on all earlier than those that are traded or scored?",
        "what the callers pass, and where the rows are split",
    ),
    edits=edits,
)
