"""LA04: a forward or nearest join."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak


def check(case: Case) -> list[Leak]:
    return case.reaching_a_sink(Hazard.FORWARD_JOIN)


RULE = Rule(
    Hazard.FORWARD_JOIN,
    title="A forward or nearest join",
    explanation=(
        "An as-of join or a reindex that looks forward, or to the nearest row, attaches records from after each "
        "date. Giving records an earlier date than their own does the same. Joining forward to find the next price "
        "to trade at is fine."
    ),
    repair="Join backward, on the time at which each record became available.",
    check=check,
    in_doubt=("Is the later row used only as a price to trade at or as an outcome?", "the code that reads the result"),
)
