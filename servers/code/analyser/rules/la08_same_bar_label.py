"""LA08: the label is the same bar's return."""

from __future__ import annotations

from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.flow import is_series
from holdwater.servers.code.analyser.domain.hazards import Hazard, Severity
from holdwater.servers.code.analyser.domain.timing import BAR, CLOSE, VOLUME
from holdwater.servers.code.analyser.operations.learning import window_end
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.inputs import interval_of
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.i18n import say

# These are as often used to explain a return as to forecast one.
DESCRIPTIVE = ("OLS", "WLS", "ols", "LinearRegression", "GLS", "RLM")
WORDS = say("The label is a return that has already ended when the inputs are known, so the model predicts nothing")


def check(case: Case) -> Iterator[Leak]:
    for (features, label, site), model in case.facts.forecasts:
        outcome = interval_of(label)
        if outcome is None or outcome.start is None or outcome.earned or not is_series(label):
            continue
        if outcome.end.exceeds(window_end(features)):
            continue
        sources = {read.source for read in label.reads if model not in DESCRIPTIVE or read.source == BAR}
        at_its_end = [read for read in features.reads if read.per_row and (read.at - outcome.end).sign() in (0, 1)]
        if read := next((read for read in at_its_end if read.source in sources and read.phase == CLOSE), None):
            origin = next((each for each in label.reads if each.trail), read)
            yield Leak(Hazard.SAME_BAR_LABEL, Severity.MEDIUM, site, WORDS, origin._replace(cause=None), site)
        elif any(read.source == VOLUME for read in at_its_end):  # It may be meant to explain the return.
            yield Leak(Hazard.SAME_BAR_LABEL, Severity.POSSIBLE, site, WORDS)


RULE = Rule(
    Hazard.SAME_BAR_LABEL,
    title=say("The label is the same bar's return"),
    explanation=(
        "The model is asked for a return that has already ended when its inputs are known, and the inputs are made "
        "from the same prices. It learns arithmetic and scores very well, but forecasts nothing."
    ),
    repair=say(
        "Make the label a return that begins after the inputs are known (returns.shift(-1)), or lag the inputs."
    ),
    references=("Kaufman, Rosset, Perlich and Stitelman (2012), Leakage in Data Mining, ACM TKDD 6(4)",),
    check=check,
)
