"""Dates given to the month or to the day. A month is a count of months since year 0, so that spans subtract."""

import datetime
import re
from dataclasses import dataclass

from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say
from holdwater.shared.text import quote

DAYS_PER_MONTH = 30.436875

_DATE = re.compile(r"([0-9]{4})[-/]([0-9]{1,2})(?:[-/]([0-9]{1,2})(?:[T ][0-9]{2}:[0-9]{2}[0-9:.+Z-]*)?)?")


@dataclass(frozen=True)
class Date:
    month: int
    day: datetime.date | None

    def __str__(self) -> str:
        return self.day.isoformat() if self.day else month_text(self.month)

    @property
    def close(self) -> float:
        """Where the day or the month ends, in months. Good for ordering only."""
        return self.month + (self.day.day / 31 if self.day else 1)

    def is_before(self, other: "Date") -> bool:
        return self.day < other.day if self.day and other.day else self.month < other.month


def parse_date(text: str, argument: str) -> Date:
    repair = say("Write it as YYYY-MM or YYYY-MM-DD.")
    match = _DATE.fullmatch(text.strip())
    if match is None:
        raise InputError(argument, say("{text} is not a date", text=quote(text)), repair)
    year, month, day = match.groups()
    try:
        date = datetime.date(int(year), int(month), int(day or 1))
    except ValueError as error:
        raise InputError(
            argument, say("{text} is not a date ({error})", text=quote(text), error=error), repair
        ) from None
    return Date(month_of(date), date if day else None)


def parse_span(start: str, end: str) -> tuple[Date, Date]:
    first, last = parse_date(start, "start"), parse_date(end, "end")
    if last.is_before(first):
        raise InputError(
            "end",
            say("{last} is before the start, {first}", last=last, first=first),
            say("Swap them, or correct the wrong one."),
        )
    return first, last


def month_of(date: datetime.date) -> int:
    return 12 * date.year + date.month - 1


def month_text(month: int) -> str:
    return f"{month // 12:04d}-{month % 12 + 1:02d}"


def so_far(date: Date) -> Date:
    """The date, or today if it is still to come."""
    today = datetime.date.today()
    now = Date(month_of(today), today if date.day else None)
    return now if now.is_before(date) else date


def future_notes(end: Date) -> list[str]:
    if so_far(end) == end:
        return []
    return [say("The end, {end}, is in the future. Months that have not happened are not counted.", end=end)]
