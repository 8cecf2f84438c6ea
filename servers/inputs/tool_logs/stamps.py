"""Dates as tools write them, and whether one lies after a decision."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from holdwater.shared.tables.dates import parse_dates
from holdwater.shared.tables.numbers import CellError

Order = Literal["before", "same_day", "after", "unclear"]

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)\.?"
)
_YEAR, _DAY = r"(?:19|20)\d\d", r"\d\d?(?:st|nd|rd|th)?"
WRITTEN = re.compile(
    rf"(?<![0-9a-z.])(?P<day>{_YEAR}(?P<mark>[-/.])\d\d?(?P=mark)\d\d?|{_YEAR}\s?年\s?\d\d?\s?月\s?\d\d?\s?日"
    rf"|\d\d?(?P<other>[-/.])\d\d?(?P=other){_YEAR}|{_MONTH} {_DAY},? {_YEAR}|{_DAY}[ -]{_MONTH},?[ -]{_YEAR})(?!\d)"
    r"(?:(?:T|,? at |, | [—-] | ?)(?P<hour>[012]?\d):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:\.\d+)?)?"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?(?: ?(?P<zone>(?:GMT|UTC)?[+-]\d\d:?\d\d|Z|GMT|UTC|E[SD]?T|P[SD]?T)(?!\w))?)?",
    re.IGNORECASE,
)
HAS_YEAR = re.compile(_YEAR)
_COMPACT = re.compile(rf"({_YEAR})(\d\d)(\d\d)(?:T? ?(\d{{4}}|\d{{6}})(Z?))?")
_PERIOD = re.compile(rf"{_YEAR}-\d\d|{_MONTH} {_YEAR}|{_YEAR}[- ]?q[1-4]|q[1-4][- ]?{_YEAR}", re.IGNORECASE)
_NAMED_ZONES = {"E": "America/New_York", "P": "America/Los_Angeles"}
LONGEST_STAMP = 64
# Seconds since 1970 are believed between 1990 and 2100.
EPOCH_RANGE = (6.3e8, 4.1e9)
# A clock with no zone is taken to lie between California's and Sydney's.
WEST, EAST = timezone(timedelta(hours=-8)), timezone(timedelta(hours=11))
NEW_YORK_WINTER = timezone(timedelta(hours=-5))
CLOSING_HOUR = 16


class Stamp(NamedTuple):
    """The first and last day that the text can mean, as written. They differ for a month, or for 03/04/2024."""

    text: str
    first: date
    last: date
    moment: datetime | None = None


def stamp_of(value: object) -> Stamp | None:
    """The value as a date, if that is all that it is."""
    if isinstance(value, str):
        return _from_text(value) if 6 <= len(value) <= LONGEST_STAMP else None
    if isinstance(value, int | float) and value >= 1.9e7:
        return _from_number(value)
    return None


@lru_cache(maxsize=1 << 14)
def _from_text(text: str) -> Stamp | None:
    text = text.strip(" *_`\"'()[]")
    if text[4:5] == "-" == text[7:8]:
        try:
            moment = datetime.fromisoformat(text)
            return _stamp(text, moment.date(), moment.date(), moment)
        except ValueError:
            pass
    if compact := _COMPACT.fullmatch(text):
        year, month, day, clock, zone = compact.groups()
        found = _from_text(f"{year}-{month}-{day}" + (f"T{clock}{zone}" if clock else ""))
        return found and found._replace(text=text)
    if re.fullmatch(r"[0-9]{9,19}(\.[0-9]+)?", text):
        return _from_number(float(text))
    if _PERIOD.fullmatch(text) and (days := _days(text)):
        months = 3 if "q" in text.lower() else 1
        return Stamp(text, days[0].replace(month=days[0].month - months + 1, day=1), days[0])
    written = WRITTEN.search(text)
    # Room for a weekday before it, or a zone's name after.
    return from_match(written) if written and written.start() <= 11 and len(text) - written.end() <= 6 else None


def from_match(written: re.Match[str]) -> Stamp | None:
    if not (days := _days(written["day"])):
        return None
    moment = None
    if written["hour"] and days[0] == days[-1] and (hour := int(written["hour"])) < 24:
        if written["half"]:
            hour = hour % 12 + 12 * (written["half"].lower() == "p")
        clock = (hour, int(written["minute"]), int(written["second"] or 0))
        moment = datetime(days[0].year, days[0].month, days[0].day, *clock, tzinfo=_zone(written["zone"]))
    return _stamp(written[0], days[0], days[-1], moment)


def _stamp(text: str, first: date, last: date, moment: datetime | None) -> Stamp | None:
    if not 1900 <= first.year <= 2200:
        return None  # 0001-01-01 and 9999-12-31 stand for no date.
    if first == date(1970, 1, 1):
        return None
    # pandas writes a day as its midnight.
    is_a_day = moment is not None and moment.tzinfo is None and not (moment.hour or moment.minute or moment.second)
    return Stamp(text, first, last, None if is_a_day else moment)


@lru_cache(maxsize=1 << 12)
def _days(text: str) -> tuple[date, ...]:
    try:
        return tuple(sorted(parse_dates([text], order).days[0] for order in ("dmy", "mdy")))
    except CellError:
        return ()


def _zone(name: str | None) -> tzinfo | None:
    if name is None:
        return None
    if offset := re.search(r"([+-])([01]\d):?([0-5]\d)", name):
        return timezone(int(offset[1] + "1") * timedelta(hours=int(offset[2]), minutes=int(offset[3])))
    return ZoneInfo(_NAMED_ZONES[name[0].upper()]) if name[0].upper() in _NAMED_ZONES else UTC


def _from_number(number: float) -> Stamp | None:
    if number < 2.2e7:
        return _from_text(str(int(number))) if number == int(number) else None
    for unit in (1, 1e3, 1e6, 1e9):
        if EPOCH_RANGE[0] * unit <= number <= EPOCH_RANGE[1] * unit:
            moment = datetime.fromtimestamp(number // unit, UTC)
            return Stamp(moment.isoformat(), moment.date(), moment.date(), moment)
    return None


def order(item: Stamp, decision: Stamp, zone: tzinfo | None) -> Order:
    """Where the item lies. `zone` is that of times written without one; unknown, a close call is unclear."""
    if (decision.first - item.last).days > 2:
        return "before"
    seen, decided = item.moment, decision.moment
    if seen and decided:
        if (seen.tzinfo is None) == (decided.tzinfo is None):
            return "after" if seen > decided else "before"
        zones = [zone] if zone else [WEST, EAST]
        answers = {_placed(seen, each) > _placed(decided, each) for each in zones}
        return "unclear" if len(answers) > 1 else "after" if answers.pop() else "before"
    first, last = item.first, item.last
    if seen and seen.tzinfo:
        if seen.utcoffset() == timedelta(0) and (seen.hour, seen.minute, seen.second) == (0, 0, 0):
            pass  # A day, written as its midnight in UTC.
        elif zone:
            first = last = seen.astimezone(zone).date()
        elif first > decision.last >= seen.astimezone(NEW_YORK_WINTER).date():
            return "unclear"
    if first > decision.last:
        return "after"
    if last < decision.first:
        return "before"
    if first != last or decision.first != decision.last:
        return "unclear"
    if decided and (decided.astimezone(zone) if zone and decided.tzinfo else decided).hour < CLOSING_HOUR:
        return "unclear"  # The day's bar or news, given while the day was still running.
    return "same_day"


def is_after_the_close(item: Stamp, day: date, zone: tzinfo | None) -> bool:
    """By the clock of `zone`. Without one, by the time as written, or by New York's if it is written in UTC."""
    if (seen := item.moment) is None:
        return False
    if seen.utcoffset() == timedelta(0):
        if (seen.hour, seen.minute, seen.second) == (0, 0, 0):
            return False  # A day, written as its midnight.
        zone = zone or ZoneInfo(_NAMED_ZONES["E"])
    local = seen.astimezone(zone) if zone and seen.tzinfo else seen
    return local.date() == day and (local.hour, local.minute) > (CLOSING_HOUR, 0)


def _placed(moment: datetime, zone: tzinfo) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)
