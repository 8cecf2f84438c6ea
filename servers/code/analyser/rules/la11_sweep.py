"""LA11: the best of a sweep, scored on the same rows."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks import choices
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.i18n import say


def check(case: Case) -> list[Leak]:
    return [
        *case.reaching_a_sink(Hazard.SWEEP),
        *choices.unchecked(case.facts, case.earnings, Hazard.SWEEP, case.project),
    ]


RULE = Rule(
    Hazard.SWEEP,
    title=say("The best of a sweep, scored on the same rows"),
    explanation=(
        "The best of many variants looks good by chance alone, and here it is reported on the rows that chose it. "
        "The size of the sweep becomes a floor on the audit's trial count."
    ),
    repair=say(
        "Choose on an earlier period and report a later one, or choose walk-forward. Pass all the variants' returns "
        "to audit_sweep."
    ),
    references=(
        (
            "Bailey, Borwein, López de Prado and Zhu (2014), Pseudo-Mathematics and Financial Charlatanism, "
            "Notices of the AMS 61(5)"
        ),
        "White (2000), A Reality Check for Data Snooping, Econometrica 68(5)",
    ),
    check=check,
    in_doubt=(
        say("Is the chosen variant reported on rows that played no part in choosing it?"),
        say("where the result is reported"),
    ),
)
