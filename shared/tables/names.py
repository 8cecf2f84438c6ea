"""Column names: comparing them however they are spelled, and the usual ones for time."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from holdwater.shared.text import quote

DATE_NAMES = frozenset(
    {
        *("date", "datetime", "timestamp", "dateandtime", "dt", "ts", "tradedate", "tradingdate", "asof", "asofdate"),
        *("datum", "fecha", "日期", "日付", "交易日期", "날짜", "дата"),
    }
)
PERIOD_NAMES = frozenset({"time", "t", "day", "week", "month", "quarter", "year", "period", "yyyymm", "时间", "zeit"})

_LONGEST = 1000
_BRACKETED = re.compile(r"[(\[][^()\[\]]*[)\]]\s*$")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")


@lru_cache(maxsize=1 << 16)
def key(name: str) -> str:
    """A name without its case, spacing and punctuation."""
    folded = unicodedata.normalize("NFKC", name).casefold().replace("%", "pct")
    return "".join(filter(str.isalnum, folded))


def bare(name: str) -> str:
    """The key of a name without a trailing unit in brackets, as in "Price (USD)"."""
    return key(_BRACKETED.sub("", unicodedata.normalize("NFKC", name))) or key(name)


def words(name: str) -> set[str]:
    """The lower-case words of a name in snake case, camel case or prose."""
    spelled = re.sub(
        r"(?i:(?<![a-z])p[&/n]?l(?![a-z])|pnl)", " pnl ", unicodedata.normalize("NFKC", name).replace("%", " pct ")
    )
    return {word.casefold() for word in _WORD.findall(spelled)}


def is_time_name(name: str) -> bool:
    return bare(name) in DATE_NAMES | PERIOD_NAMES or bool(words(name) & {"date", "time", "datetime", "timestamp"})


def listed(names: Sequence[str], most: int = 8) -> str:
    """A few names for a message. They come from the user's file, so each is cut short."""
    shown = ", ".join(quote(name, 30) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def distinct(names: Sequence[str]) -> list[str]:
    """`names` with blanks and repeats made usable."""
    taken: dict[str, None] = {}
    for place, name in enumerate(names, 1):
        label = name[:_LONGEST] or f"column {place}"
        while label in taken:
            label = f"{label} [{place}]"
        taken[label] = None
    return list(taken)


def is_unnamed(name: str) -> bool:
    return re.fullmatch(r"(?i)column \d+|unnamed: ?\d+|__index_level_\d+__|index|level_0|0", name) is not None
