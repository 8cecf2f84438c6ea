"""LA09: a whole-sample statistic."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.rules.editing import statistics
from holdwater.servers.code.analyser.rules.editing.edit import Edit
from holdwater.servers.code.analyser.rules.editing.fault import Fault
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.i18n import say

NEAR_LINES = 5


def check(case: Case) -> list[Leak]:
    return case.reaching_a_sink(Hazard.STATISTIC)


def edits(fault: Fault) -> Iterator[Edit]:
    if call := fault.call:
        beside = (each.site.node for each in check(fault.case) if each.sink == fault.leak.sink)
        calls = [each for each in dict.fromkeys([call, *beside]) if isinstance(each, ast.Call)]
        near = [each for each in calls if each in fault.code.parents and abs(each.lineno - call.lineno) <= NEAR_LINES]
        yield from statistics.edits(fault.code, near)


RULE = Rule(
    Hazard.STATISTIC,
    title=say("A whole-sample statistic"),
    explanation=(
        "A mean, deviation, extreme, quantile, covariance or rank over all the rows tells early rows where the "
        "series will go. A z-score against the full-sample mean reverts by construction. Ranking a wide frame "
        "without axis=1 ranks each asset against its own future, not against the other assets."
    ),
    repair=say(
        "Use a rolling or expanding statistic, or one from a training period that is not traded. Rank across assets "
        "on each date."
    ),
    references=(
        (
            "Kapoor and Narayanan (2023), Leakage and the Reproducibility Crisis in Machine-Learning-Based "
            "Science, Patterns 4(9)"
        ),
    ),
    check=check,
    in_doubt=(
        say("Do these rows run along time, and is the result used on any but the last of them?"),
        say("what the callers pass, and what they do with the result"),
    ),
    edits=edits,
)
