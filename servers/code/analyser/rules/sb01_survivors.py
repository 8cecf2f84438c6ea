"""SB01: survivorship."""

from __future__ import annotations

from collections.abc import Iterator

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.hazards import Hazard, Severity, Tag, Weight
from holdwater.servers.code.analyser.domain.kinds import Use
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak, Question
from holdwater.shared.i18n import say


def check(case: Case) -> Iterator[Leak]:
    yield from case.reaching_a_sink(Hazard.SURVIVORS)
    for site, chosen, *_ in case.facts.downloads:
        for read in chosen:
            if read.cause and read.tag == Tag.TODAY:
                is_tested = wording.is_backtest(case.project.source(site.file).text)
                severity = Severity.MEDIUM if is_tested else Severity.POSSIBLE
                yield Leak(Hazard.SURVIVORS, severity, read.cause.site, "", read, site)


def ask(case: Case) -> Iterator[Question]:
    is_traded = any(decision.use == Use.PRODUCT for decision in case.facts.decisions)
    for download in case.facts.downloads:
        if download.is_universe and is_traded:
            establish = say("One list of names stands for all dates. Could it have been drawn up on the first day?")
            yield Question(Hazard.SURVIVORS, Weight.FAIR, download.site, establish, say("where the list comes from"))


RULE = Rule(
    Hazard.SURVIVORS,
    title="Survivorship",
    explanation=(
        "The universe was picked with hindsight: today's constituents, names without gaps, or names that look best "
        "on the last row. Those that failed along the way are missing, though a trader at the time would have held "
        "them."
    ),
    repair=say("Decide membership on each date from what was known then, and keep delisted names until they leave."),
    references=(
        (
            "Brown, Goetzmann, Ibbotson and Ross (1992), Survivorship Bias in Performance Studies, Review of "
            "Financial Studies 5(4)"
        ),
        "Shumway (1997), The Delisting Bias in CRSP Data, Journal of Finance 52(1)",
    ),
    check=check,
    ask=ask,
    in_doubt=(say("Was this set of names knowable on the first day of the test?"), say("how the universe is built")),
)
