"""DQ01: yfinance data."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.hazards import Hazard, Severity
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.i18n import say

WORDS = say("yfinance lists only names that still trade, and restates past prices for splits and dividends")


def check(case: Case) -> list[Leak]:
    return [Leak(Hazard.VENDOR, Severity.INFO, download.site, WORDS) for download in case.facts.downloads]


RULE = Rule(
    Hazard.VENDOR,
    title=say("yfinance data"),
    explanation=(
        "Yahoo drops most delisted names and restates past prices after each split and dividend. A universe loaded "
        "from it holds survivors, and price levels are not those that traded. This is a note, not a fault in the "
        "code."
    ),
    repair=say(
        "Save what was downloaded, avoid rules on price levels, and use a source with delisted names for "
        "cross-sectional work."
    ),
    check=check,
)
