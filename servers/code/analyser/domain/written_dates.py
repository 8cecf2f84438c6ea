"""Dates as the code writes them."""

from __future__ import annotations

import datetime
import re

from holdwater.servers.code.analyser.domain.linear import CALENDAR, Lin

_DATE = re.compile(r"((?:19|20)\d\d)(?:[-/]?(\d\d?)(?:[-/]?(\d\d?))?)?(?:[ T].*)?")


def date_range(written: str) -> tuple[Lin, Lin] | None:
    """The first day of a year, month or date, and the day after its last."""
    found = _DATE.fullmatch(written)
    if not found:
        return None
    year, month, day = (int(part) if part else 0 for part in found.groups())
    try:
        first = datetime.date(year, month or 1, day or 1)
        last = first if day else datetime.date(year + (month or 12) // 12, (month or 12) % 12 + 1, 1)
    except ValueError:
        return None
    return CALENDAR + first.toordinal(), CALENDAR + last.toordinal() + bool(day)
