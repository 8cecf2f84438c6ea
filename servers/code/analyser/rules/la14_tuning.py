"""LA14: tuned on the test set."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks import choices
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.i18n import say


def check(case: Case) -> list[Leak]:
    return [
        *case.reaching_a_sink(Hazard.TUNING),
        *choices.unchecked(case.facts, case.earnings, Hazard.TUNING, case.project),
    ]


RULE = Rule(
    Hazard.TUNING,
    title=say("Tuned on the test set"),
    explanation=(
        "Early stopping, a grid search or a choice between models used the rows that the result is then reported "
        "on. Those rows have become training data."
    ),
    repair=say("Stop and tune on a validation block from before the test period, and score the test period once."),
    references=(
        (
            "Cawley and Talbot (2010), On Over-fitting in Model Selection and Subsequent Selection Bias in "
            "Performance Evaluation, JMLR 11"
        ),
    ),
    check=check,
    in_doubt=(
        say("Is the final score taken on rows that played no part in this choice?"),
        say("where the result is reported"),
    ),
)
