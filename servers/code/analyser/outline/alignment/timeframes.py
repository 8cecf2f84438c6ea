"""How long a bar is, by what its variables and its rules call it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from holdwater.servers.code.analyser.outline.functions.routines import Routine, once

HOUR, DAY = 60.0, 1440.0
HIGHER = 90.0  # "the higher timeframe", which is only known to be longer than the bars that are traded
_MINUTES = {"s": 1 / 60, "m": 1, "min": 1, "t": 1, "h": HOUR, "hr": HOUR, "hour": HOUR, "d": DAY, "w": 7 * DAY}
_OF_CONTEXT = ("higher", "trend", "regime", "bias", "context", "slow")
_BY_WORD = {
    **dict.fromkeys(("htf", "informative", "coarse", "higher_df", "df_higher", "higher_bars"), HIGHER),
    **{f"{role}_{word}": HIGHER for role in _OF_CONTEXT for word in ("tf", "timeframe", "interval")},
    **dict.fromkeys(("ltf", "intraday", "minute", "entry_tf", "entry_timeframe", "lower_tf"), 1.0),
    "hourly": HOUR,
    "daily": DAY,
    "eod": DAY,
    "weekly": 7 * DAY,
    "monthly": 30 * DAY,
}
# Only the lengths that bars come in: `ret_20d` is a window over daily bars.
_COUNTED = r"(?:1|3|5|10|15|30|60|75)(?:m|min)|(?:1|2|4|6|8|12)(?:h|hr)|1[dw]|m(?:1|5|15|30)|h[14]|d1"
_NAMED = re.compile(rf"(?<![a-z0-9])({'|'.join(_BY_WORD)}|{_COUNTED})(?![a-z0-9])")
_NUMBERED = re.compile(r"[a-z]_?(5|15|30|60|75|240)(?:_[a-z]+)?$")
A_TIMEFRAME = re.compile(r"(\w+_)?(timeframe|tf|timestep|interval|resolution|granularity)")
_RULE = re.compile(r"(\d*)([a-z]+)(-\w+)?")
_STAMPED_AT_THE_END = re.compile(r"\d*(B?[MQYA]E?|W|w|SME?)(-\w+)?")


def _length_of(word: str) -> float:
    return _BY_WORD.get(word) or int(re.sub(r"\D", "", word)) * _MINUTES[re.sub(r"\d", "", word)]


@lru_cache(maxsize=4096)
def length_named(name: str) -> float | None:
    """In minutes. `df_4h`, `h1_bars`, `htf` and `"1d"` each name one. `h1` alone is as often a first high."""
    words = _NAMED.findall(name.lower())
    return max(map(_length_of, words)) if words else None


def length_numbered(names: Iterable[str]) -> float | None:
    """In minutes, of tables such as `bars_15`."""
    return max((int(found[1]) for name in names if (found := _NUMBERED.search(name))), default=None)


def length_of_rule(rule: object) -> float | None:
    """Of a resampling rule, in minutes."""
    if not isinstance(rule, str) or not (found := _RULE.fullmatch(rule.lower())):
        return None
    return int(found[1] or 1) * _MINUTES.get(found[2], DAY if found[2] == "b" else 30 * DAY)


def is_stamped_at_the_end(rule: object) -> bool:
    """pandas does so for weeks, months, quarters and years, and for nothing shorter."""
    return isinstance(rule, str) and bool(_STAMPED_AT_THE_END.fullmatch(rule))


@once
def shortest_in(routine: Routine) -> float:
    """The shortest bars that a function speaks of. For a file's top level, that the whole file does."""
    text = routine.code if routine.outer else routine.source.lowered
    return min(map(_length_of, set(_NAMED.findall(text))), default=float("inf"))
