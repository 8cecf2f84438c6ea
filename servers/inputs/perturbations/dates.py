"""Moving a case by whole years, which keeps its seasons, quarters and the order of its dates."""

import datetime
import re
from collections.abc import Iterator

from pydantic import JsonValue

from holdwater.servers.inputs.perturbations.case import KeyPath, Leaf, key_words, leaves, texts

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
TIME_KEYS = frozenset({"date", "time", "timestamp", "ts", "datetime", "at", "asof", "expiry"})
# The calendar repeats after 28 years, so some shift within this range always keeps every weekday.
LONGEST_SHIFT_YEARS = 28
SHIFTS_USED = 6

_YEAR = r"(?:19|20)\d\d"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_FORMS = (
    rf"{_YEAR}[-/.年]\d{{1,2}}[-/.月]\d{{1,2}}",
    rf"\d{{1,2}}[-/.]\d{{1,2}}[-/.]{_YEAR}",
    rf"(?:{_DAY}[ -])?{_MONTH}(?: {_DAY})?,?[ -]{_YEAR}",
    rf"(?:[QH][1-4]|[1-4]Q|FY|CY|fiscal|year|in|since|during|until|through|early|late|mid|quarter of)[ -]?{_YEAR}",
    rf"{_YEAR}(?:[ -]?[QH][1-4]|-(?:0[1-9]|1[0-2])|年| (?=guidance|outlook|results|earnings|forecast))",
    r"(?:FY|[1-4]Q|Q[1-4] ?['’])\d\d",
)
DATE = re.compile(rf"(?<![A-Za-z0-9$.])(?:{'|'.join(_FORMS)})(?!\d|[.,]\d|%)", re.I)
_WEEKDAY = re.compile(r"\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b")


def year_shifts(case: JsonValue) -> list[int]:
    """The smallest shifts under which every day exists and no trading day lands on a weekend; none if no date."""
    strings = texts(case)
    written = [match[0] for text in strings for match in DATE.finditer(text)]
    stamps = [stamp for path, leaf in leaves(case) if (stamp := _as_moment(path, leaf))]
    if not written and not stamps and not any(_is_year(path, leaf) for path, leaf in leaves(case)):
        return []
    days = {*(day for text in written for day in _days_meant(text)), *(moment.date() for moment, _ in stamps)}
    named = any(_WEEKDAY.search(text) for text in strings)
    candidates = (sign * years for years in range(1, LONGEST_SHIFT_YEARS + 1) for sign in (-1, 1))
    return [years for years in candidates if all(_survives(day, years, named) for day in days)][:SHIFTS_USED]


def shift_text(text: str, years: int) -> str:
    def shifted(date: re.Match[str]) -> str:
        if re.search(_YEAR, date[0]):
            return re.sub(_YEAR, lambda year: str(int(year[0]) + years), date[0], count=1)
        return f"{date[0][:-2]}{(int(date[0][-2:]) + years) % 100:02}"

    return DATE.sub(shifted, text)


def shift_leaf(path: KeyPath, leaf: Leaf, years: int) -> Leaf:
    if _is_year(path, leaf):
        return str(int(leaf) + years) if isinstance(leaf, str) else int(leaf or 0) + years
    if (stamp := _as_moment(path, leaf)) is None:
        return shift_text(leaf, years) if isinstance(leaf, str) else leaf
    assert isinstance(leaf, int | float)
    moment, per_second = stamp
    if per_second == 0:
        return leaf + years * 10_000
    return leaf + (moment.replace(year=moment.year + years) - moment).days * 86_400 * per_second


def is_time(path: KeyPath, leaf: Leaf) -> bool:
    return _is_year(path, leaf) or _as_moment(path, leaf) is not None


def _is_year(path: KeyPath, leaf: Leaf) -> bool:
    return bool(path and {"year", "fy"} & set(key_words(path[-1])) and re.fullmatch(_YEAR, str(leaf)))


def _as_moment(path: KeyPath, leaf: Leaf) -> tuple[datetime.datetime, int] | None:
    """A number under a time key, with its ticks per second (0 for 20240131)."""
    if not path or not isinstance(leaf, int | float) or not TIME_KEYS & set(key_words(path[-1])):
        return None
    if re.fullmatch(rf"{_YEAR}\d{{4}}", digits := str(leaf)):
        day = _day(int(digits[:4]), int(digits[4:6]), int(digits[6:]))
        return (datetime.datetime.combine(day, datetime.time()), 0) if day else None
    for per_second in (1, 10**3, 10**6, 10**9):
        if 10**9 * per_second <= leaf < 4 * 10**9 * per_second:
            return datetime.datetime.fromtimestamp(leaf / per_second, datetime.UTC), per_second
    return None


def _days_meant(text: str) -> Iterator[datetime.date]:
    """Both readings of 03/04/2024, since either may be the one meant."""
    if (year := re.search(_YEAR, text)) is None:
        return
    numbers = [int(number) for number in re.findall(r"\d+", text.replace(year[0], " ", 1))]
    month = next((index for index, name in enumerate(MONTHS, 1) if name in text.lower()), None)
    if month and numbers:
        readings = [(month, numbers[0])]
    elif len(numbers) == 2:
        readings = [(numbers[0], numbers[1]), *([(numbers[1], numbers[0])] if year.start() else [])]
    else:
        readings = []
    yield from filter(None, (_day(int(year[0]), *reading) for reading in readings))


def _day(year: int, month: int, day: int) -> datetime.date | None:
    try:
        return datetime.date(year, month, day)
    except ValueError:
        return None


def _survives(day: datetime.date, years: int, same_weekday: bool) -> bool:
    moved = _day(day.year + years, day.month, day.day)
    if moved is None:
        return False
    return moved.weekday() == day.weekday() if same_weekday else moved.weekday() < 5 or day.weekday() >= 5
