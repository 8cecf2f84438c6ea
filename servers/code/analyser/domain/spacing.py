"""Bar sizes, as code writes them: `15min`, `4h`, `H1`, `daily`."""

import re

DAY = 86_400
_UNITS = {"s": 1, "t": 60, "m": 60, "min": 60, "h": 3600, "d": DAY, "b": DAY, "w": 7 * DAY, "wk": 7 * DAY}
_WORDS = {"minute": 60, "hourly": 3600, "daily": DAY, "eod": DAY, "weekly": 7 * DAY, "monthly": 30 * DAY}
_RULE = re.compile(r"(\d{0,4}) ?(min|wk|[stmhdbw])")
_IN_NAME = re.compile(r"(?<![a-z0-9])(?:(\d{1,3})(min|wk|[mhdw])|([mhd])(\d{1,2})|([a-z]+))(?![a-z0-9])")


def seconds_of(rule: str) -> int:
    """0 if it is no bar size. A capital M is a month."""
    found = None if rule.endswith(("M", "MS")) else _RULE.fullmatch(rule.lower())
    return int(found[1] or 1) * _UNITS[found[2]] if found else 0


def seconds_in(name: str) -> int:
    """The bar size that a data file's name gives, or 0."""
    for count, unit, prefix, number, word in _IN_NAME.findall(name.lower()):
        if seconds := _WORDS.get(word, 0) if word else int(count or number) * _UNITS[unit or prefix]:
            return seconds
    return 0
