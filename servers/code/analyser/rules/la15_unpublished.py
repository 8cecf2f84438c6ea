"""LA15: data used before it was published."""

from __future__ import annotations

from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.i18n import say

ANNOUNCED = ("ann_date", "announce", "filing_date", "filingdate", "pub_date", "pubdate", "publish", "disclos", "rdq")


def check(case: Case) -> Iterator[Leak]:
    for leak in case.reaching_a_sink(Hazard.UNPUBLISHED):
        is_guess = leak.read and leak.read.cause and leak.read.cause.tag == Tag.PERIOD_END
        if not is_guess or case.source.mentions(*ANNOUNCED):  # Without one, `end_date` may be any date.
            yield leak


RULE = Rule(
    Hazard.UNPUBLISHED,
    title=say("Data used before it was published"),
    explanation=(
        "Accounts and economic figures appear weeks after the period that they describe, so keying them by period "
        "end trades on them early. A source that gives only today's figures, or a data tool that takes an as-of "
        "date and ignores it, hands the present to every past date."
    ),
    repair=say(
        "Join on the filing or release date, or add a cautious delay (90 days for accounts). Use point-in-time "
        "data, and make each tool filter by its as-of date."
    ),
    references=(
        (
            "Banz and Breen (1986), Sample-Dependent Results Using Accounting and Market Data: Some Evidence, "
            "Journal of Finance 41(4)"
        ),
        ("Croushore and Stark (2001), A Real-Time Data Set for Macroeconomists, Journal of Econometrics 105(1)"),
    ),
    check=check,
    in_doubt=(say("Was each figure public on the date that it is keyed by?"), say("the source's publication dates")),
)
