"""Columns of a data file, and how text is recognised as numbers or dates."""

import datetime
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

NO_DATE = np.iinfo(np.int64).min
SECOND = 10**9
DAY = 86_400 * SECOND
BLANKS = frozenset(["", "na", "n/a", "nan", "null", "none", "nat", "-", ".", "#n/a"])
TIME_NAME = re.compile(r"(?i)date|time|^(ts|t|dt|day|month|index.*|unnamed.*|\d*)$")
LOOKS_DATED = re.compile(
    r"\s*(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{4}-\d\d$|\d{1,2}[- ][A-Za-z]{3}[- ]\d\d|[A-Za-z]{3} \d|\d{8}[ T]\d)"
)
TIME_OF_DAY = re.compile(r"(\d{1,2}):(\d\d)(?::(\d\d))?$")
DAY_FORMATS = (
    "%Y/%m/%d", "%Y.%m.%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%m/%d/%y", "%d/%m/%y",
    "%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%b %d, %Y", "%Y%m%d", "%Y-%m-%d",
)  # fmt: skip
CLOCK_FORMATS = ("", " %H:%M", " %H:%M:%S", " %H%M%S", " %I:%M:%S %p")


@dataclass
class Column:
    """`values` holds nanoseconds since 1970, floats (for `int` too) or strings."""

    name: str
    kind: Literal["time", "float", "int", "text"]
    values: NDArray[Any]


@dataclass
class Change:
    """A table's new content: whole numeric columns by position, the rows to keep, and single cells of text."""

    kept: Mask
    numbers: dict[int, Floats] = field(default_factory=dict)
    texts: dict[tuple[int, int], str] = field(default_factory=dict)


class Source(Protocol):
    """A file of one or more named tables."""

    path: str
    tables: dict[str, list[Column]]

    def write(self, copy: Path, changes: dict[str, Change]) -> object | None:
        """Write the changed file, or give what the user's interpreter needs to write it."""


def column_of(name: str, cells: Sequence[Any], decimal_comma: bool = False) -> Column:
    """A column of text or JSON values, as numbers or dates where all that is not blank reads so."""
    numbers = _numbers(cells, decimal_comma)
    if numbers is not None:
        is_whole = not any("." in str(each) for each in cells[:50]) and bool(np.all(np.nan_to_num(numbers) % 1 == 0))
        return with_dates(Column(name, "int" if is_whole else "float", numbers))
    return with_dates(
        Column(name, "text", np.array(["" if each is None else str(each) for each in cells], dtype=object))
    )


def with_dates(column: Column) -> Column:
    """The same column as dates, if its text or its whole numbers spell them."""
    times = None
    if column.kind == "text":
        times = _times_from_text(column.values)
    elif column.kind != "time" and TIME_NAME.search(column.name):
        times = _times_from_numbers(column.values)
    return column if times is None else Column(column.name, "time", times)


def _numbers(cells: Sequence[Any], decimal_comma: bool) -> Floats | None:
    if decimal_comma:
        cells = [each.replace(",", ".") for each in cells]
    if any(isinstance(each, bool | list | dict) for each in cells[:50]):
        return None
    try:
        return np.array(list(map(float, cells)))
    except (TypeError, ValueError):
        try:
            return np.array([np.nan if str(each).strip().lower() in BLANKS else float(each) for each in cells])
        except (TypeError, ValueError):
            return None


def _times_from_numbers(numbers: Floats) -> Ints | None:
    if not len(numbers) or not np.all(np.isfinite(numbers)):
        return None
    low, high = numbers.min(), numbers.max()
    for digits, first, last in ((8, 18000101, 21001231), (6, 180001, 210012)):
        if first <= low and high <= last:
            texts = [f"{each:.0f}" for each in numbers]
            return _times_from_text(
                [f"{each[:4]}-{each[4:6]}" + (f"-{each[6:]}" if digits == 8 else "") for each in texts]
            )
    for unit in (SECOND, 10**6, 10**3, 1):
        if low * unit >= 3e17 and high * unit <= 4.2e18:
            steps = np.sign(np.diff(numbers))
            is_ordered = max(np.mean(steps >= 0), np.mean(steps <= 0)) > 0.9 if len(steps) else False
            return (numbers.astype(np.int64) * unit) if is_ordered else None
    return None


def _times_from_text(cells: Any) -> Ints | None:
    first = next((each for each in cells if each.strip().lower() not in BLANKS), "")
    if not LOOKS_DATED.match(first):
        return None
    texts = [each for each in dict.fromkeys(cells) if each.strip().lower() not in BLANKS]
    parsed = _parse(list(map(str.strip, texts)))
    if parsed is None:
        return None
    known = dict(zip(texts, parsed.tolist(), strict=True))
    return np.array([known.get(each, NO_DATE) for each in cells], dtype=np.int64)


def _parse(texts: list[str]) -> Ints | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # numpy warns as it converts a zone to UTC, which is what is wanted.
        try:
            if re.match(r"\d{4}-", texts[0]):
                return _bounded(np.array(texts, dtype="M8[us]"))
        except ValueError:
            pass
    readings = []
    for pattern in (day + clock for day in DAY_FORMATS for clock in CLOCK_FORMATS):
        try:
            readings.append(_bounded(np.array([datetime.datetime.strptime(each, pattern) for each in texts], "M8[us]")))
        except ValueError:
            continue
    # Where day and month could be either way round, the right reading is the one that runs in order.
    return min(readings, key=lambda times: float(np.abs(np.diff(times / DAY)).sum()), default=None)


def _bounded(times: NDArray[np.datetime64]) -> Ints:
    """In nanoseconds. A sentinel such as 9999-12-31 means "never", and would overflow."""
    is_real = (times > np.datetime64("1700-01-01")) & (times < np.datetime64("2200-01-01"))
    return np.where(is_real, times.astype(np.int64) * 1000, NO_DATE)


def times_of_day(column: Column) -> Ints | None:
    """Nanoseconds since midnight, for a column such as 09:35."""
    if column.kind != "text" or not TIME_OF_DAY.match(column.values[0]):
        return None
    matches = {each: TIME_OF_DAY.match(each) for each in set(column.values)}
    seconds = {text: int(m[1]) * 3600 + int(m[2]) * 60 + int(m[3] or 0) for text, m in matches.items() if m}
    return np.array([seconds.get(each, 0) for each in column.values], dtype=np.int64) * SECOND


def differs(before: Floats, after: Floats, tolerance: float = 0.0, floor: float = 0.0) -> Mask:
    """Element by element. Missing against present is a difference; missing against missing is none."""
    with np.errstate(invalid="ignore"):
        is_near = np.abs(before - after) <= tolerance * np.minimum(np.abs(before), np.abs(after)) + floor
    is_same: Mask = is_near | (before == after) | (np.isnan(before) & np.isnan(after))
    return ~is_same


def moved(before: Floats, after: Floats) -> Mask:
    """Differences beyond what rounding in a different order of operations could make."""
    sizes = np.abs(before[np.isfinite(before) & (before != 0)])
    return differs(
        before, after, 1e-6, 1e-7 * float(np.median(sizes[:: len(sizes) // 500 + 1])) if len(sizes) else 1e-12
    )


def date_text(time: int) -> str:
    return str(np.datetime64(int(time), "ns").astype("M8[s]")).replace("T", " ").removesuffix(" 00:00:00")


def number_text(value: float) -> str:
    return "missing" if np.isnan(value) else f"{value + 0.0:.8g}"
