"""The words for figures that are published late, for their periods, and for the day of their publication."""

from __future__ import annotations

import ast
import re

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.outline.functions.routines import Routine, once
from holdwater.servers.code.analyser.outline.signs import Concern
from holdwater.shared.i18n import say

BY_PERIOD = Concern(
    Hazard.UNPUBLISHED,
    say("Figures are picked by the period that they describe, not by the day they were published"),
    say("Was each figure public on the date that it is compared with?"),
    say("the source's publication dates"),
)

PERIOD = re.compile(
    r"report_?(period|date)|fiscal_?(date|period|year|quarter)|(period|quarter)_?end|stat_?date|datadate|报告期|报告日"
    r"|period_of_report|calendardate"
)
PUBLISHED = re.compile(
    r"ann_date|announce|fill?ing_?date|filing|filed|pub_?(date|lish)|publica|disclos|available_?(at|date|from|on)(?!s)"
    r"|release|accepted|notice_date|known_|vintage|realtime_|datekey|公告|(?<![a-z])lag"
)
ACCOUNTS = re.compile(
    r"fundament|financial(?!modeling|dataset| |_?news)|fina_|quarterly_(?!ret|clo|pri)|balance_?sheet|cash_?flow(?!s)"
    r"|net.?income|income_?st|\.income\("
    r"|(?<![a-z])roe(?![a-z])|[\"'.]eps(?![a-z])|fiscal_?year|query_(profit|growth|balance|dupont)_|财务|净利润"
)
MONTHLY = re.compile(r"(?<![a-z])(cpi(aucsl)?|gdp|pmi|m2sl|unrate|payems|payrolls?|unemployment|indpro|cot)(?![a-z])")


def are_slow(words: str) -> bool:
    return bool(ACCOUNTS.search(words) or MONTHLY.search(words))


@once
def heeds_publication(routine: Routine) -> bool:
    """It does something with a day of publication, besides listing it among the columns that it fetches."""
    if not PUBLISHED.search(routine.code):
        return False
    lists = (routine.text(each) for each in routine.nodes(ast.List) if len(each.elts) > 2)
    fields = (
        routine.text(each) for each in routine.nodes(ast.Constant) if re.fullmatch(r"[\w, ]+,[\w ]+", str(each.value))
    )
    listed = sum(len(PUBLISHED.findall(each)) for each in (*lists, *fields))
    return len(PUBLISHED.findall(routine.code)) > listed
