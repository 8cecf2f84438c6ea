"""Written calendar dates, and deciding from a whole column whether the day or the month comes first."""

import calendar
import datetime
import re
from dataclasses import dataclass

from holdwater.shared.tables.cells import DATE_FILLERS, MONTHS
from holdwater.shared.tables.numbers import CellError
from holdwater.shared.work import takes

# Two-digit years up to this one are in this century.
_PIVOT = 68
# The key of a date whose form leaves no doubt about its order.
_CERTAIN = ""

Candidates = dict[str, datetime.date]


@dataclass(frozen=True)
class Dates:
    days: list[datetime.date]
    order: str


class DateOrderError(CellError):
    """Day and month cannot be told apart. `doubt` says so of the cell alone."""

    def __init__(self, index: int, doubt: str, repair: str) -> None:
        super().__init__(index, f"{doubt}, and no other row settles it", repair)
        self.doubt = doubt


def parse_dates(texts: list[str], stated: str | None) -> Dates:
    """A month, quarter or year stands for its last day. The stated order is used only where the text allows two."""
    options = [_candidates(text) for text in texts]
    for index, found in enumerate(options):
        if not found:
            raise CellError(index, "is not a date", "Write dates as YYYY-MM-DD.")
    doubtful = [index for index, found in enumerate(options) if _CERTAIN not in found]
    if not doubtful:
        return Dates([found[_CERTAIN] for found in options], _evident_order(texts[0]) if texts else "ymd")

    fits = {order: [i for i in doubtful if order in options[i]] for order in ("dmy", "mdy", "ymd")}
    readings = {
        order: [found.get(_CERTAIN) or found[order] for found in options]
        for order, indices in fits.items()
        if len(indices) == len(doubtful)
    }
    if not readings:
        commonest = max(fits, key=lambda order: len(fits[order]))
        odd = next(index for index in doubtful if commonest not in options[index])
        raise CellError(odd, "has day and month in another order than other rows", "Write dates as YYYY-MM-DD.")
    if stated in readings:
        return Dates(readings[stated], stated)
    # 21/01/04 is rarely year first. It is considered only if that packs the dates closer than any other reading.
    if "ymd" in readings and any(_span(readings["ymd"]) > _span(days) for days in readings.values()):
        del readings["ymd"]
    (order, days), *others = readings.items()
    for other, other_days in others:
        if other_days != days:
            index = next(i for i in doubtful if days[i] != other_days[i])
            first = {"dmy": "day", "mdy": "month", "ymd": "year"}
            cause = f"could be {first[order]} first or {first[other]} first"
            if takes("date_order"):
                raise DateOrderError(index, cause, f'Set date_order to "{order}" or "{other}".')
            raise DateOrderError(index, cause, "Write the dates year first, as in 2024-01-31.")
    return Dates(days, order)


def _span(days: list[datetime.date]) -> datetime.timedelta:
    return max(days) - min(days)


def _evident_order(text: str) -> str:
    tokens = _tokens(text)
    return "ymd" if tokens[0].isdecimal() and len(tokens[0]) >= 4 else "dmy" if tokens[0].isdecimal() else "mdy"


def _tokens(text: str) -> list[str]:
    # pandas writes a week as its first and last day.
    text = re.sub(r"^\d{4}-\d\d-\d\d/(?=\d{4}-)", "", text)
    return [token for token in re.findall(r"[0-9]+|[^\W0-9_]+", text.casefold()) if token not in DATE_FILLERS]


def _candidates(text: str) -> Candidates:
    """The date under each order in which the text is valid."""
    tokens = _tokens(text[:60])
    digits = [token for token in tokens if token.isascii() and token.isdecimal()]
    names = [token for token in tokens if token not in digits]
    shape = tuple(map(len, digits))
    if len(names) == 1 and names[0] in MONTHS:
        return _with_month_name(digits, str(MONTHS[names[0]]))
    if names == ["q"] and sorted(shape) == [1, 4]:
        quarter, year = sorted(digits, key=len)
        return _valid({_CERTAIN: (year, str(3 * int(quarter)), None)})
    if names and names != ["m"]:
        return {}
    match shape:
        case (4, 1 | 2, 1 | 2):
            return _valid({_CERTAIN: (digits[0], digits[1], digits[2])})
        case (1 | 2, 1 | 2, 2 | 4):
            a, b, c = digits
            year_first = {"ymd": (a, b, c)} if shape[0] == shape[2] else {}
            return _valid({"dmy": (c, b, a), "mdy": (c, a, b), **year_first})
        case (4, 1 | 2) | (1 | 2, 4) if "." not in text or min(shape) == 2:
            month, year = sorted(digits, key=len)
            return _valid({_CERTAIN: (year, month, None)})
        case (8,) if digits[0][4:6] in ("19", "20"):
            return _candidates(f"{digits[0][:2]}/{digits[0][2:4]}/{digits[0][4:]}")
        case (8,):
            return _valid({_CERTAIN: (digits[0][:4], digits[0][4:6], digits[0][6:])})
        case (6,):
            return _valid({_CERTAIN: (digits[0][:4], digits[0][4:], None)})
        case (4,):
            return _valid({_CERTAIN: (digits[0], "12", None)})
    return {}


def _with_month_name(digits: list[str], month: str) -> Candidates:
    match tuple(map(len, digits)):
        case (1 | 2, 2 | 4):
            return _valid({_CERTAIN: (digits[1], month, digits[0])})
        case (4, 1 | 2):
            return _valid({_CERTAIN: (digits[0], month, digits[1])})
        case (2 | 4,):
            return _valid({_CERTAIN: (digits[0], month, None)})
    return {}


def _valid(parts: dict[str, tuple[str, str, str | None]]) -> Candidates:
    found = {}
    for order, (year_text, month_text, day_text) in parts.items():
        year, month = int(year_text), int(month_text)
        if len(year_text) == 2:
            year += 2000 if year <= _PIVOT else 1900
        if 1600 <= year <= 9999 and 1 <= month <= 12:
            last = calendar.monthrange(year, month)[1]
            if 1 <= (day := last if day_text is None else int(day_text)) <= last:
                found[order] = datetime.date(year, month, day)
    return found
