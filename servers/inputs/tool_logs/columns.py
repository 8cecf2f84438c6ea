"""What the names of a row's figures say of the time that it covers."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from holdwater.servers.inputs.tool_logs.roles import words

FORECAST = re.compile(r"\b(expect\w*|pred\w*|forecast\w*|est|estimat\w*|implied|consensus|proj\w*|prob\w*|model)\b|预")
_LATER = r"\b(next|fwd|forward|future|tomorrow\w*|tmrw?|ahead|later|subsequent)\b|次日|未来|明日"
_MOVE = r"\b(ret|rets|returns?|close|open|high|low|change|chg|pct|direction|move|gain|pnl|up)\b|收益|涨|收盘"
# A forward's price is known today, and so is a forward multiple.
_PRICE = r"\b(next|tomorrow\w*|later|ahead)\b.*\bprice\b|\bprice\b.*\b(next|tomorrow|later|ahead)\b|^future price$"
_KNOWN_NOW = r"\b(eps|pe|earnings|dividend|yield|rate|contract|expiry|interest|funding|points|limit|target price)\b"


class Columns(NamedTuple):
    has_close: bool = False
    has_range: bool = False
    is_a_quote: bool = False
    states_its_end: bool = False
    # The fields that tell what came after the row.
    ahead: tuple[str, ...] = ()

    def joined(self, other: "Columns") -> "Columns":
        return self if other is NOTHING else _joined(self, other)


NOTHING, BAR, ENDED = Columns(), Columns(has_close=True, has_range=True), Columns(states_its_end=True)


@lru_cache(maxsize=1 << 12)
def _joined(one: Columns, other: Columns) -> Columns:
    close, extremes, quote, end = (a or b for a, b in zip(one[:4], other[:4], strict=True))
    return Columns(bool(close), bool(extremes), bool(quote), bool(end), tuple({*one.ahead, *other.ahead}))


def of_figure(name: str, value: object) -> Columns:
    """A blank, or a note in the figure's place, tells nothing."""
    if (columns := of_name(name)) is NOTHING:
        return NOTHING
    try:
        is_given = not math.isnan(float(str(value).strip("$%").replace(",", "")))
    except ValueError:
        is_given = str(value).lower() in ("up", "down", "true", "false")
    return columns if is_given else NOTHING


@lru_cache(maxsize=1 << 12)
def of_name(name: str) -> Columns:
    spelled = words(name)
    is_ahead = (re.search(_LATER, spelled) and re.search(_MOVE, spelled)) or re.search(_PRICE, spelled)
    if is_ahead and not FORECAST.search(spelled) and not re.search(_KNOWN_NOW, spelled):
        return Columns(ahead=(name[:80],))
    if re.fullmatch(r"(adj(usted)? )?(c|close|closing)( price)?|收盘价?", spelled):
        return Columns(has_close=True)
    if re.fullmatch(r"(h|l|high|low)( price)?|最[高低]价?", spelled):
        return Columns(has_range=True)
    return Columns(is_a_quote=True) if re.fullmatch(r"pc|bid|ask|last( price)?|price", spelled) else NOTHING


@lru_cache(maxsize=1 << 12)
def of_date(name: str) -> Columns:
    return ENDED if re.search(r"\b(close|closed|end)\b", words(name)) else NOTHING
