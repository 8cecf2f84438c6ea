"""Figures that are dated by the period that they describe, and not by the day they were published."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.functions.routines import Routine, arguments, name_of, receiver_of
from holdwater.servers.code.analyser.outline.moments.bounds import limits_of
from holdwater.servers.code.analyser.outline.moments.clock import Clock, Moment, clock_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

BY_PERIOD = Concern(
    Hazard.UNPUBLISHED,
    say("Figures are picked by the period that they describe, not by the day they were published"),
    say("Was each figure public on the date that it is compared with?"),
    say("the source's publication dates"),
)
GUESSED = BY_PERIOD._replace(claim=say("A publication date is made up from the period that the figures describe"))

PERIOD = re.compile(
    r"report_?(period|date)|fiscal_?(date|period|year|quarter)|(period|quarter)_?end|stat_?date|datadate|报告期"
)
PUBLISHED = re.compile(
    r"ann_date|announce|filing|filed|pub_?(date|lish)|publica|disclos|available_?(at|date|from|on)(?!s)|release|accepted"
    r"|notice_date|known_|vintage|公告|(?<![a-z])lag"
)
ACCOUNTS = re.compile(
    r"fundament|financials|financial_|fina_|quarterly_(?!ret|clo|pri)|balance_?sheet|income|cash_?flow|(?<![a-z])roe(?![a-z])|[\"']eps"
)
_MONTHLY = re.compile(r"(?<![a-z])(cpi(aucsl)?|gdp|pmi|m2sl|unrate|payems|payrolls?|unemployment|indpro|cot)(?![a-z])")
_MAY_BE_SLOW = re.compile(r"(?<![a-z])(fred|m2|inflation|earnings?)(?![a-z])")
_DELAY = re.compile(r"shift\((?! ?-|12\b)|timedelta|offset|bday")


def signs(routine: Routine) -> Iterator[Sign]:
    clock = clock_of(routine)
    if clock.own or clock.loops:
        yield from _cut_by_period(clock)
    if routine.says("merge", "index(", "join", "ffill") and not PUBLISHED.search(routine.code):
        yield from _joined_by_period(routine)
    if routine.says("period", "fiscal", "end_date", "report_date") and PUBLISHED.search(routine.code):
        yield from _guessed(routine)


def _is_a_period(routine: Routine, words: str) -> bool:
    """`report_date` and `end_date` have other meanings, away from accounts."""
    found = PERIOD.search(words)
    if found and not re.fullmatch("(report|stat)_?date", found[0]):
        return True
    return bool((found or re.search(r"[\"'.]end_date", words)) and ACCOUNTS.search(routine.code))


def _cut_by_period(clock: Clock) -> Iterator[Sign]:
    routine, limits = clock.routine, limits_of(clock.routine)
    uppers = [each for each in limits if each.is_upper]
    if not uppers and not routine.says("_lt", ".lt"):
        return
    if PUBLISHED.search(routine.code) or len({routine.text(each.dates) for each in uppers}) > 1:
        return  # A second bound may be the day of publication.
    for test, dates, bound, _ in uppers:
        words = " ".join(map(routine.text, routine.lineage(dates)[:2]))
        if _is_a_period(routine, words):
            is_moved = _DELAY.search(routine.history(bound) + words) or "earnings" in routine.text(dates)
            is_sure = clock.kind_at(test) is not Moment.END and not is_moved
            yield BY_PERIOD.at(routine, test, Weight.SURE if is_sure else Weight.FAIR, test)
        elif re.search("columns|date", words) and ACCOUNTS.search(routine.history(dates)) and "snapshot" not in words:
            is_a_statement = "columns" in routine.history(dates)  # Vendors head a statement's columns with its periods.
            weight = Weight.SURE if is_a_statement and clock.is_simulated else Weight.STRONG
            yield BY_PERIOD.at(routine, test, Weight.FAIR if _DELAY.search(routine.history(bound)) else weight, test)
    for text in (*routine.nodes(ast.JoinedStr), *routine.nodes(ast.keyword)):
        if re.search(rf"({PERIOD.pattern})[_.]+lte?=", routine.text(text)) and clock.bears_on(text):
            yield BY_PERIOD.at(routine, text, Weight.SURE, text)


def _joined_by_period(routine: Routine) -> Iterator[Sign]:
    """Slow figures are carried onto later days from the dates that they come with."""
    for call in routine.calls_to("merge_asof", "merge", "set_index", "reindex", "join_asof", "join", "resample"):
        is_as_of = "asof" in name_of(call)
        is_carried = is_as_of or routine.says("ffill")
        keys = " ".join(map(routine.text, arguments(call)))
        if _is_a_period(routine, keys) or (is_as_of and PERIOD.search(keys) and not routine.says("earning")):
            is_sure = is_as_of and not _DELAY.search(routine.code)
            weight = Weight.SURE if is_sure else Weight.STRONG if is_carried else Weight.SLIGHT
            yield BY_PERIOD.at(routine, call, weight, call)
        elif is_carried and name_of(call) != "set_index" and (likely := _weight_of_carrying(routine, call)):
            yield BY_PERIOD.at(routine, call, likely, call)


def _weight_of_carrying(routine: Routine, call: ast.Call) -> Weight | None:
    history = routine.history(call)
    is_slow = _MONTHLY.search(history) or ACCOUNTS.search(history) or _MAY_BE_SLOW.search(history)
    if not is_slow or _DELAY.search(history) or "path" in routine.text(call.func):
        return None
    is_as_of = name_of(call) == "merge_asof" and len(call.args) > 1
    figures = call.args[1] if is_as_of else receiver_of(call) or call
    words = " ".join(map(routine.text, routine.lineage(figures)[:2]))
    is_filled_here = is_as_of or (
        name_of(call) in ("reindex", "resample") and "ffill" in routine.text(routine.statement(call))
    )
    if not is_filled_here or not (_MONTHLY.search(words) or ACCOUNTS.search(words)) or "resample" in words:
        return Weight.FAIR
    # The interpreter follows a script's own figures, and another function may have moved their dates.
    return Weight.SURE if routine.name and not PUBLISHED.search(routine.source.text.lower()) else Weight.STRONG


def _guessed(routine: Routine) -> Iterator[Sign]:
    for name, settings in routine.settings.items():
        for target, value in settings if PUBLISHED.search(name.rpartition(".")[2]) and "lag" not in name else ():
            if re.search(r"months=([3-9]|1\d)|days=(9\d|\d{3})", routine.text(value)):
                continue  # as late as accounts come
            if PERIOD.search(routine.text(value)) or re.search("[\"']end_date", routine.text(value)):
                yield GUESSED.at(routine, target, Weight.FAIR if _DELAY.search(routine.text(value)) else Weight.STRONG)
