"""LA10: the outcome is among the inputs."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.i18n import say


def check(case: Case) -> list[Leak]:
    return case.reaching_a_sink(Hazard.OUTCOME_AS_INPUT)


RULE = Rule(
    Hazard.OUTCOME_AS_INPUT,
    title=say("The outcome is among the inputs"),
    explanation=(
        "A forward-looking column was left among the features, often by a drop list or a name filter that misses "
        "it, or outcomes were averaged by group over all rows and then used as a feature or a weight."
    ),
    repair=say(
        "List the features by name. Compute encodings and weights only from outcomes that had ended by the time of "
        "each decision."
    ),
    references=("Kaufman, Rosset, Perlich and Stitelman (2012), Leakage in Data Mining, ACM TKDD 6(4)",),
    check=check,
    in_doubt=(
        say("Is the outcome known by the time of each decision that uses it?"),
        say("the code that reads the result"),
    ),
)
