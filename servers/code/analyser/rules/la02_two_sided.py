"""LA02: a two-sided window or filter."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.rules.editing.code import (
    Code,
    argument,
    called_name,
    keyword_of,
)
from holdwater.servers.code.analyser.rules.editing.edit import Edit, after, swap
from holdwater.servers.code.analyser.rules.editing.fault import Fault
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.i18n import say


def check(case: Case) -> list[Leak]:
    return case.reaching_a_sink(Hazard.TWO_SIDED)


def edits(fault: Fault) -> Iterator[Edit]:
    code, call = fault.code, fault.call
    if call is None:
        return
    centre, mode = keyword_of(call, "center"), argument(call, 2, "mode")
    statistic = called_name(code.method_on(call)) if called_name(call) == "rolling" else called_name(call)
    # A centred extreme marks a peak, and a trailing one a breakout, which is another rule.
    if isinstance(centre, ast.Constant) and not statistic.endswith(("max", "min", "rank")):
        is_known = statistic.endswith(("mean", "median", "std", "var", "sum", "quantile", "corr", "cov"))
        yield Edit([swap(centre, "False")], say("The same window, ending on the current bar."), is_known)
    elif called_name(call) == "convolve" and code.module_of(call) == "numpy" and mode and len(call.args) > 1:
        series = next((each for each in call.args[:2] if not _is_a_kernel(code, each)), call.args[0])
        swaps = [swap(mode, '"full"'), after(call, f"[: len({code.text(series)})]")]
        yield Edit(swaps, say("The same weights, ending on the current bar. The first rows are partial sums."))


def _is_a_kernel(code: Code, node: ast.expr) -> bool:
    made = code.resolved(node)
    return isinstance(made, ast.List) or any(called_name(each) in ("ones", "full") for each in ast.walk(made))


RULE = Rule(
    Hazard.TWO_SIDED,
    title=say("A two-sided window or filter"),
    explanation=(
        "Centred windows, zero-phase and smoothing filters (filtfilt, Savitzky-Golay, Gaussian, HP, STL, lowess, "
        "Kalman smoothers), central differences and peak finders use bars on both sides of each row. So does a "
        "trailing window over rows that run newest first. The curve turns before the price does, which no live "
        "system can reproduce."
    ),
    repair=say(
        "Use a trailing window or a one-sided filter (lfilter, ewm), run the filter inside each trailing window and "
        "keep its last value, or lag the result by the half-width. Act on a peak only from the bar that confirms "
        "it. Sort oldest first."
    ),
    references=(
        (
            "Hamilton (2018), Why You Should Never Use the Hodrick-Prescott Filter, Review of Economics and "
            "Statistics 100(5)"
        ),
    ),
    check=check,
    in_doubt=(say("Is the result traded on, or only drawn and described?"), say("the code that reads the result")),
    edits=edits,
)
