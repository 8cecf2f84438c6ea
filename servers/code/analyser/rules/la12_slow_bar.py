"""LA12: a slow bar is seen before it closes."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.i18n import say


def check(case: Case) -> list[Leak]:
    return case.reaching_a_sink(Hazard.SLOW_BAR)


RULE = Rule(
    Hazard.SLOW_BAR,
    title=say("A slow bar is seen before it closes"),
    explanation=(
        "Most resampling rules stamp a bar with its start. Joined to faster rows, the hour's close appears on the "
        "hour's first minute. A group-by transform over a day or month writes the period's final figure on all its "
        "rows in the same way. A lag of one fast bar does not undo it."
    ),
    repair=say(
        "Shift the slow bars by one before joining, or label them on the right. Within a period use running figures "
        "(cummax, expanding)."
    ),
    check=check,
    in_doubt=(say("Is each slow bar used only after it has closed?"), say("where the slow bars meet the fast ones")),
)
