"""Stamps that are rewritten to another zone or hour, or rounded, and then matched with stamps that were not."""

from __future__ import annotations

import ast

from holdwater.servers.code.analyser.domain.spacing import DAY, seconds_of
from holdwater.servers.code.analyser.domain.timing import Face, Period, Reads, Rows, Site, not_followed
from holdwater.shared.i18n import say

EARLIEST_CLOSE = 15  # Bars that are stamped at this hour or later are taken to be stamped at their end.
UNIVERSAL = ("utc", "gmt", "etc/utc")
WESTERN = ("america/", "us/", "canada/", "est", "cst")
AT_AN_HOUR, ROUNDED = "hour", "rounded"
RELABELLED = say("rows are relabelled to another time zone or hour and then joined, so they may be seen early")


def at_hour(hour: object) -> Face | None:
    return Face(AT_AN_HOUR, is_bare=True) if isinstance(hour, int | float) and 0 < hour < EARLIEST_CLOSE else None


def hour_added(node: ast.AST) -> Face | None:
    """As in `day + Timedelta(hours=9)`."""
    given = {each.arg: each.value for each in ast.walk(node) if isinstance(each, ast.keyword)}
    return None if "days" in given else at_hour(getattr(given.get("hours"), "value", None))


def rounded_to(rule: str) -> Face | None:
    """A bare `m` may be a month, and such labels match no stamp."""
    seconds = DAY if rule == Period.DAY else 0 if rule.endswith("m") else seconds_of(rule)
    return Face(ROUNDED, seconds=seconds) if 0 < seconds <= DAY else None


def _is_rounded_down(own: Rows, target: Rows) -> bool:
    """Rounding moves a stamp only if bars are shorter than its step, and only rows that are as short can tell."""
    if own.face is None or not (step := own.face.seconds):
        return False
    if max(own.seconds, target.seconds, target.face.seconds if target.face else 0) >= step:
        return False
    return step < DAY or bool(own.seconds and target.seconds)  # Daily bars are often stripped of their time of day.


def _bare(rows: Rows) -> str:
    return rows.face.name if rows.face and rows.face.is_bare and rows.face.name not in UNIVERSAL else ""


def mismatch(own: Rows, target: Rows, site: Site) -> Reads:
    """Stamps in the west read earlier, and those in the east later. Slow bars have a rule of their own."""
    mine, theirs = _bare(own), _bare(target)
    if own.grain or target.grain:
        return ()
    is_earlier = mine.startswith((*WESTERN, AT_AN_HOUR)) or ("/" in theirs and not theirs.startswith(WESTERN))
    is_seen_early = (is_earlier and mine != theirs) or _is_rounded_down(own, target)
    return (not_followed(site, RELABELLED),) if is_seen_early else ()
