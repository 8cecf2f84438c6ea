"""LA04: a forward or nearest join."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.rules.editing.code import (
    keyword_of,
)
from holdwater.servers.code.analyser.rules.editing.edit import Edit, swap
from holdwater.servers.code.analyser.rules.editing.fault import Fault
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.i18n import say


def check(case: Case) -> list[Leak]:
    return case.reaching_a_sink(Hazard.FORWARD_JOIN)


def edits(fault: Fault) -> Iterator[Edit]:
    call = fault.call
    option = call and (keyword_of(call, "direction") or keyword_of(call, "strategy"))
    if isinstance(option, ast.Constant) and option.value in ("forward", "nearest"):
        backward = fault.code.text(option).replace(str(option.value), "backward")
        rationale = say("Each date gets the last record before it. Check that nothing is held on dates that have none.")
        yield Edit([swap(option, backward)], rationale, is_safe=False)


RULE = Rule(
    Hazard.FORWARD_JOIN,
    title=say("A forward or nearest join"),
    explanation=(
        "An as-of join or a reindex that looks forward, or to the nearest row, attaches records from after each "
        "date. Giving records an earlier date than their own does the same. Joining forward to find the next price "
        "to trade at is fine."
    ),
    repair=say("Join backward, on the time at which each record became available."),
    check=check,
    in_doubt=(
        say("Is the later row used only as a price to trade at or as an outcome?"),
        say("the code that reads the result"),
    ),
    edits=edits,
)
