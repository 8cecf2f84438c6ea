"""LA02: a two-sided window or filter."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.project import Source
from holdwater.servers.code.analyser.rules.edits import Edit, keyword_of
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak


def check(case: Case) -> list[Leak]:
    return case.reaching_a_sink(Hazard.TWO_SIDED)


def edits(source: Source, leak: Leak) -> Iterator[Edit]:
    call = leak.site.node
    if not isinstance(call, ast.Call):
        return
    centre = keyword_of(call, "center")
    if isinstance(centre, ast.Constant):
        yield Edit(centre, "False", "A trailing window ends on the current bar.")


RULE = Rule(
    Hazard.TWO_SIDED,
    title="A two-sided window or filter",
    explanation=(
        "Centred windows, zero-phase and smoothing filters (filtfilt, Savitzky-Golay, Gaussian, HP, STL, lowess, "
        "Kalman smoothers), central differences and peak finders use bars on both sides of each row. So does a "
        "trailing window over rows that run newest first. The curve turns before the price does, which no live "
        "system can reproduce."
    ),
    repair=(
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
    in_doubt=("Is the result traded on, or only drawn and described?", "the code that reads the result"),
    edits=edits,
)
