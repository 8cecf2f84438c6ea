"""CO01: no trading costs."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.hazards import Hazard, Severity
from holdwater.servers.code.analyser.domain.kinds import Use
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.i18n import say

WORDS = say("No commission, spread or slippage is charged anywhere")


def check(case: Case) -> list[Leak]:
    facts = case.facts
    profits = (each for each in facts.decisions if each.use in (Use.PRODUCT, Use.ORDER) and each.totals)
    profit = next((each for each in profits if not each.uncalled), None)
    if profit is None or facts.charges_costs:
        return []
    if any(case.project.source(path).mentions("commission", "slippage", "fee", "cost") for path in facts.files):
        return []
    return [Leak(Hazard.NO_COSTS, Severity.POSSIBLE, profit.site, WORDS)]


RULE = Rule(
    Hazard.NO_COSTS,
    title=say("No trading costs"),
    explanation=(
        "A profit is computed and nothing in the code charges for trading. Costs may be applied elsewhere, so this "
        "is never rated above possible."
    ),
    repair=say("Subtract turnover times a one-way cost, or give turnover to audit_returns for the break-even cost."),
    references=(
        ("Novy-Marx and Velikov (2016), A Taxonomy of Anomalies and Their Trading Costs, Review of Financial Studies"),
    ),
    check=check,
)
