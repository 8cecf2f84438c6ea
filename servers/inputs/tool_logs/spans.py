"""Rows that reach past their own stamp: a bar until it closes, and a forward return until its horizon ends."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from holdwater.servers.inputs.tool_logs.columns import FORECAST, Columns
from holdwater.servers.inputs.tool_logs.items import Item
from holdwater.servers.inputs.tool_logs.roles import words
from holdwater.servers.inputs.tool_logs.stamps import CLOSING_HOUR, Stamp, order

MINUTE, HOUR, DAY, WEEK, MONTH = (timedelta(minutes=n) for n in (1, 60, 1440, 7 * 1440, 28 * 1440))
# A longer gap between intraday bars is a night.
LONGEST_INTRADAY = 12 * HOUR
_UNITS = {
    "m(?:in(?:ute)?s?)?|分钟": MINUTE,
    "h(?:r|our)?s?|hourly": HOUR,
    "d(?:ays?)?|daily": DAY,
    "w(?:k|eek)?s?|weekly": WEEK,
    "mo(?:nth)?s?|monthly": MONTH,
    "q|quarter": 3 * MONTH,
    "y(?:r|ear)?s?": 13 * MONTH,
}
_LENGTH = re.compile(rf"(?<![a-z\d])(\d{{0,4}})[ _-]?(?:{'|'.join(f'({unit})' for unit in _UNITS)})(?![a-z])")
_ASKED = re.compile(
    r"(?:interval|time_?frame|resolution|freq(?:uency)?|granularity|bar_?size)\W{1,6}(\w+(?: \w+)?)", re.I
)


@dataclass
class Reply:
    """All of one call's items, since their spacing tells how long a bar is."""

    items: Sequence[Item]
    tool: str
    arguments: object
    decision: Stamp
    zone: tzinfo | None

    def overrun(self, item: Item, stamp: Stamp) -> Literal["open_bar", "forward_field"] | None:
        """For an item whose stamp is on time. Neither is proof: a bar may be partial, and a field a forecast."""
        columns = item.columns
        if columns.ahead and not FORECAST.search(words(self.tool)):
            start = min((each for role, each in item.dates if role == "dated"), key=lambda at: at.first, default=stamp)
            if not all(self._has_come(name, start) for name in columns.ahead):
                return "forward_field"
        is_recent = (self.decision.first - stamp.last).days <= 31
        if is_recent and columns.has_close and not columns.states_its_end and self._is_open(stamp, columns):
            return "open_bar"
        return None

    @cached_property
    def _asked(self) -> timedelta | None:
        found = _ASKED.search(str(self.arguments))
        # 1M is a month to some vendors and a minute to others.
        return _length(found[1]) if found and not re.fullmatch(r"\d*M", found[1]) else None

    @cached_property
    def _stamps(self) -> set[Stamp]:
        return {next((at for role, at in item.dates if role == "dated"), self.decision) for item in self.items} - {
            self.decision
        }

    @cached_property
    def _spacing(self) -> timedelta | None:
        times = {(at.moment or datetime.combine(at.first, time())).replace(tzinfo=None) for at in self._stamps}
        gap = min((later - earlier for earlier, later in pairwise(sorted(times))), default=None)
        return None if gap is None or LONGEST_INTRADAY < gap < DAY - HOUR else DAY if abs(gap - DAY) <= HOUR else gap

    def _is_open(self, stamp: Stamp, columns: Columns) -> bool:
        # Closes alone may be samples of a price, and a quote's high and low are those so far.
        is_a_bar = columns.has_range and not columns.is_a_quote
        length, start = self._asked or (self._spacing if is_a_bar else None), stamp.moment
        if length and length >= WEEK - HOUR:
            # A stamp on any other day is the period's end.
            if length >= MONTH - HOUR and stamp.first.day == 1:
                end = (stamp.first + timedelta(31)).replace(day=1) - DAY
                return self.decision.last < end - timedelta(max(end.weekday() - 4, 0))
            if length < 2 * WEEK and stamp.first.weekday() == 0:
                return self.decision.last < stamp.first + 4 * DAY
        if start is None or self.decision.moment is None:
            return False  # Days are ordered as days.
        zone = self.zone or self.decision.moment.tzinfo
        local = start.astimezone(zone) if start.tzinfo and zone else start
        if length and length <= LONGEST_INTRADAY:
            is_cut_short = length == HOUR and local.time() == time(CLOSING_HOUR - 1, 30)
            return self._is_after(start + (HOUR / 2 if is_cut_short else length))
        if start.time() == time() and not start.utcoffset():  # A day, written as its midnight in UTC.
            return self._is_after(datetime.combine(start.date(), time(CLOSING_HOUR), zone))
        if time() in (start.time(), local.time()):
            return self._is_after(start + CLOSING_HOUR * HOUR)
        if local.hour >= CLOSING_HOUR - 1 and not local.minute and (length or local.hour == CLOSING_HOUR):
            return False  # Stamped at the day's close.
        if length:
            return self._is_after(local.replace(hour=CLOSING_HOUR, minute=0))
        return is_a_bar and not start.second and self._is_after(start + HOUR)

    def _has_come(self, name: str, start: Stamp) -> bool:
        """Whether the horizon in a forward field's name had ended. With none, it is one bar."""
        spelled = re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", name).lower()
        bar = self._asked or self._spacing or DAY
        if re.search(r"\d ?m\b", spelled.replace("_", " ")) and bar >= DAY:
            spelled = re.sub(r"(\d) ?m(?![a-z])", r"\1mo", spelled)
        count = re.search(r"\d{1,3}", spelled)
        length = _length(spelled) or int(count[0] if count else 1) * (bar if bar < DAY else DAY)
        if length < DAY and start.moment:
            return not self._is_after(start.moment + length)
        end = start.last + length
        if not re.search(r"w(k|eek)|\dw|mo|year|\dy|quarter", spelled):
            end = np.busday_offset(start.last, length.days, roll="backward").astype(date)
            # A market with rows at weekends counts every day.
            end = start.last + length if any(at.first.weekday() > 4 for at in self._stamps) else end
        if end != self.decision.first:
            return end < self.decision.first
        if self.decision.moment:
            return order(Stamp("", end, end), self.decision, self.zone) == "same_day"
        return any(at.first == end for item in self.items for role, at in item.dates if role == "dated")

    def _is_after(self, moment: datetime) -> bool:
        return order(Stamp("", moment.date(), moment.date(), moment), self.decision, self.zone) in ("after", "unclear")


def _length(text: str) -> timedelta | None:
    if not (found := _LENGTH.search(text.lower())):
        return None
    unit = next(unit for unit, written in zip(_UNITS.values(), found.groups()[1:], strict=True) if written)
    return min(int(found[1] or 1) * unit, 3650 * DAY)
