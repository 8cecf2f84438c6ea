"""Turning a figure over all the rows into the same figure over the rows that were known."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from holdwater.servers.code.analyser.rules.editing.code import MOST_HOPS, Code, called_name, chain, receiver
from holdwater.servers.code.analyser.rules.editing.edit import Edit, Swap, swap
from holdwater.servers.code.analyser.rules.editing.lagging import grouping, may_be_long
from holdwater.servers.code.analyser.rules.editing.training import training_rows
from holdwater.shared.i18n import say

SO_FAR = say("The same statistic, of the rows up to each bar. The first rows rest on little data.")
RANKED = say("Each row is ranked among the rows so far. If assets were to be ranked on each date, use axis=1 instead.")
TRAINING = say("The same statistic, of the training rows alone.")
STATISTICS = ("mean", "std", "var", "min", "max", "median", "quantile")


def edits(code: Code, calls: Sequence[ast.Call]) -> Iterator[Edit]:
    """All of them at once: a mean so far, over a deviation of all the rows, would mend nothing."""
    if code.calls("fit"):
        swaps = [_of_training_rows(code, each) for each in calls]
        if None not in swaps:
            yield Edit([each for each in swaps if each], TRAINING)
        return  # A running figure would leave the model empty rows.
    swaps = [_so_far(code, each) for each in calls]
    if None not in swaps:
        is_ranked = any(called_name(each) == "rank" for each in calls)
        is_known = all(code.library(_sample(code, each)) for each in calls)
        yield Edit([each for each in swaps if each], RANKED if is_ranked else SO_FAR, is_known and not is_ranked)


def _sample(code: Code, call: ast.Call) -> ast.expr | None:
    is_function = code.module_of(call) == "numpy" and isinstance(receiver(call), ast.Name)
    return next(iter(call.args), None) if is_function else receiver(call)


def _of_training_rows(code: Code, call: ast.Call) -> Swap | None:
    sample = _sample(code, call)
    if sample is None or called_name(call).removeprefix("nan") not in (*STATISTICS, "percentile"):
        return None
    if any(called_name(each) in ("col", "groupby") for each in chain(code.resolved(sample))):
        return None
    rows = training_rows(code, sample)
    return swap(sample, f"{code.operand(sample)}[{rows}]") if rows else None


def _so_far(code: Code, call: ast.Call) -> Swap | None:
    name, sample = called_name(call), _sample(code, call)
    if sample is None:
        return None
    if name == "transform":
        how = getattr(next(iter(call.args), None), "value", None)
        is_plain = how in STATISTICS and len(call.args) == 1 and grouping(code, sample) is not None
        return swap(call.args[0], f"lambda past: past.expanding().{how}()") if is_plain else None
    is_function, library = sample is not receiver(call), code.library(sample)
    given = [each for each in call.keywords if (each.arg, getattr(each.value, "value", None)) != ("axis", 0)]
    options = [*map(code.text, call.args[is_function:]), *map(code.text, given)]
    if grouping(code, sample) or any(each.arg not in ("ddof", "q", "quantile", "pct", "ascending") for each in given):
        return None
    if len(call.args) - is_function > (name == "quantile"):
        return None
    if name == "rank":
        is_plain = library in ("pandas", None) and not may_be_long(code)
        return swap(call, f"{code.operand(sample)}.expanding().rank({', '.join(options)})") if is_plain else None
    if name.removeprefix("nan") not in STATISTICS or not _meets_its_rows(code, call, sample):
        return None
    name, text = name.removeprefix("nan"), code.operand(sample)
    if library == "polars":
        return None if is_function else _in_polars(code, call, text, options)
    # A long table runs through one asset's future before the next asset's past.
    if may_be_long(code) and not isinstance(code.scope(call), ast.Lambda):
        return None
    if name in ("std", "var") and (is_function or library == "numpy") and "ddof" not in "".join(options):
        options.append("ddof=0")
    running = f".expanding().{name}({', '.join(options)})"
    if library != "numpy":
        return swap(call, text + running)
    pandas = code.alias("pandas")
    return swap(call, f"{pandas}.Series({code.text(sample)}){running}.to_numpy()") if pandas else None


def _in_polars(code: Code, call: ast.Call, text: str, options: list[str]) -> Swap | None:
    name, polars = called_name(call), code.alias("polars")
    if may_be_long(code) and not any(called_name(each) == "over" for each in code.above(call)):
        return None
    if name in ("min", "max"):
        return swap(call, f"{text}.cum_{name}()")
    if name == "mean":
        return swap(call, f"({text}.cum_sum() / {text}.cum_count())")
    return swap(call, f"{text}.cumulative_eval({polars}.element().{name}({', '.join(options)}))") if polars else None


def _meets_its_rows(code: Code, node: ast.expr, sample: ast.expr, hops: int = MOST_HOPS) -> bool:
    """The figure is only ever set against the rows that it is of, so a series can stand in its place."""
    if (over := code.method_on(node)) and called_name(over) == "over":
        node = over
    parent = code.parents[node]
    if isinstance(parent, ast.BinOp | ast.Compare | ast.UnaryOp):
        others = [each for each in ast.iter_child_nodes(parent) if isinstance(each, ast.expr) and each is not node]
        return any(code.is_series(each, sample) for each in others) or _meets_its_rows(code, parent, sample, hops)
    target = code.kept_as(node)
    if target is None or not isinstance(target, ast.Name):
        return isinstance(target, ast.Subscript) and code.is_series(target, sample)
    uses = code.uses(target)
    return bool(uses) and hops > 0 and all(_meets_its_rows(code, each, sample, hops - 1) for each in uses)
