"""Splitting in time order, with a gap as long as the label's horizon."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.rules.editing.code import Code, called_name, keyword_of, receiver, spelling
from holdwater.servers.code.analyser.rules.editing.edit import Edit, Swap, swap
from holdwater.servers.code.analyser.rules.editing.lagging import may_be_long
from holdwater.servers.code.analyser.rules.editing.leads import lead_of
from holdwater.shared.i18n import say

ORDERED = say("The test rows all come after the training rows.")
GAPPED = say("The last training rows, whose labels reach into the test rows, are left out.")
BOTH = say("The test rows all come after the training rows, with a gap as long as the label's horizon.")
_FOLDS = ("KFold", "StratifiedKFold", "ShuffleSplit", "StratifiedShuffleSplit")
_ORDERED_FOLDS = "sklearn.model_selection.TimeSeriesSplit"


def edits(code: Code, node: ast.expr, is_unordered: bool) -> Iterator[Edit]:
    # The rows of a table of many assets need not be in time order, and a gap in rows is no gap in time.
    if may_be_long(code):
        return
    if not is_unordered:
        for horizon in _horizons(code, node):
            yield from (Edit(each, GAPPED) for each in _gaps(code, node, horizon))
    elif isinstance(node, ast.Call) and called_name(node) == "train_test_split":
        swaps = [code.with_keyword(node, "shuffle", "False")]
        swaps += [code.with_keyword(node, "stratify", "None")] if keyword_of(node, "stratify") else []
        yield Edit(swaps, ORDERED)
        for horizon in _horizons(code, node):
            yield from (Edit(swaps + each, BOTH) for each in _gaps(code, node, horizon))
    elif isinstance(node, ast.Call) and called_name(node) in _FOLDS:
        for gap in (None, *_horizons(code, node)):
            if swaps := _ordered_folds(code, node, gap):
                yield Edit(swaps, BOTH if gap else ORDERED)


def _horizons(code: Code, place: ast.expr) -> list[str]:
    """How far the file's leads reach, longest first, where that can be written at this place."""
    found: dict[str, float] = {}
    for call in code.calls("shift", "diff", "pct_change"):
        if (ahead := lead_of(call, called_name(call))) is not None:
            bars = getattr(code.resolved(ahead), "value", None)
            is_seen = not isinstance(ahead, ast.Name) or code.last_store(ahead, place) is code.last_store(ahead)
            if isinstance(bars, int) and bars > 1:
                found[spelling(ahead) if is_seen and isinstance(ahead, ast.Name) else str(bars)] = bars
            elif bars is None and isinstance(ahead, ast.Name) and is_seen:
                found[ahead.id] = float("inf")
    return sorted(found, key=found.__getitem__, reverse=True)[:2]


def _gaps(code: Code, node: ast.expr, horizon: str) -> Iterator[list[Swap]]:
    if len(folds := code.calls("TimeSeriesSplit")) == 1:
        yield [code.with_keyword(folds[0], "gap", horizon)]
        return
    fits = [node] if isinstance(node, ast.Call) and called_name(node) == "fit" else code.calls("fit")
    fits = [each if each.args else receiver(each) for each in fits]  # type: ignore[misc]
    supervised = [each for each in fits if isinstance(each, ast.Call) and len(each.args) == 2]
    if len(supervised) == 1:
        given = [*supervised[0].args, *filter(None, [keyword_of(supervised[0], "sample_weight")])]
        yield [swap(each, f"{code.operand(each)}[:-{horizon}]") for each in given]


def _ordered_folds(code: Code, call: ast.Call, horizon: str | None) -> list[Swap]:
    """`cross_val_predict` refuses folds that leave the first rows untested."""
    statement, count = code.statement(call), next(iter(call.args), None) or keyword_of(call, "n_splits")
    if statement is None or code.calls("cross_val_predict"):
        return []
    options = ([f"n_splits={code.text(count)}"] if count else []) + ([f"gap={horizon}"] if horizon else [])
    module = receiver(call)
    name = f"{code.text(module)}.TimeSeriesSplit" if module else code.alias(_ORDERED_FOLDS)
    swaps = [swap(call, f"{name or 'TimeSeriesSplit'}({', '.join(options)})")]
    if name:
        return swaps
    added = code.new_line(statement, "from sklearn.model_selection import TimeSeriesSplit", is_before=True)
    return [added, *swaps] if added else []
