"""LA13: a later index."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.i18n import say


def check(case: Case) -> list[Leak]:
    return case.reaching_a_sink(Hazard.LATER_INDEX)


RULE = Rule(
    Hazard.LATER_INDEX,
    title=say("A later index"),
    explanation=(
        "In a loop over bars, x[i + 1] or a slice that runs past i reads the future; in backtrader, so does any "
        "positive index. On the first pass x[i - 1] wraps to the last row, as np.roll does."
    ),
    repair=say(
        "Decide from rows up to i, and use later rows only for the fill and the outcome. Start at 1, and blank what "
        "a roll wraps."
    ),
    check=check,
    in_doubt=(say("Is the later row used only as a fill or an outcome?"), say("the code that reads the result")),
)
