"""Rescaling a case's money amounts by one exact factor, so that every ratio and comparison among them holds."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Literal

from pydantic import JsonValue

from holdwater.servers.inputs.perturbations import dates
from holdwater.servers.inputs.perturbations.case import KeyPath, Leaf, key_words, leaves

FACTORS = tuple(map(Decimal, ("2", "0.5", "3", "1.5", "4", "0.8", "1.2", "2.5")))
_MONEY = """
    price prices px open opened high low close closed closes closing bid ask mid last vwap sma ema ma support
    resistance target stop entry strike eps earnings revenue revenues sales income profit ebitda ebit cash debt cap
    capex dividend buyback equity balance notional pnl usd nav atr macd trading trades
"""
_UNITLESS = """
    pct percent percentage ratio rate yield margin growth change return returns rsi adx beta score z zscore sentiment
    confidence probability prob weight volatility vol iv vix pe peg multiple bps count shares quantity qty volume size
    days day months years period window lookback id rank rating leverage index pmi cpi surprise yoy qoq quarter
    russell
"""
MONEY_WORDS, UNITLESS_WORDS = frozenset(_MONEY.split()), frozenset(_UNITLESS.split())
# An unlabelled number this close to an amount is taken to be compared with it.
COMPARABLE_RATIO = Decimal("1.5")
LARGEST_AMOUNT = Decimal("1e24")

_NUMBER = re.compile(r"(?<![A-Za-z0-9_.:/])(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?![\d:/]|\.\d)")
_CURRENCY_BEFORE = re.compile(r"(?:[$€£¥₹]|\b(?:USD|EUR|GBP|JPY) ?)[-+]?$")
_CURRENCY_AFTER = re.compile(
    r" ?(?:(?:[kmbt]|bn|mn|[mbtr]+illion) )?(?:USD[TC]?|EUR|GBP|JPY|dollars|cents|[万亿]?美?元)", re.I
)
_SIZE_AFTER = re.compile(r"(?:[kmbt]|bn|mn| [mbtr]+illion)\b", re.I)
_UNIT_AFTER = re.compile(
    r"(?:[-–][\d.]+)?(?: [mbtr]+illion|[kmb])?[ -]?(?:%|(?:percent|bps?|basis|x|times|days?|d|h|hours?|weeks?|months?"
    r"|years?|quarters?|minutes?|shares|units|users|subscribers|jobs|analysts|contracts|sessions|bars|st|nd|rd|th"
    r"|[ap]m|sma|ema|dma)\b|-[KQ]\b|[日天月倍股])",
    re.I,
)
_DAY_OF_MONTH = re.compile(rf"\b(?:{'|'.join(dates.MONTHS)})[a-z]*\.? $|[A-Z]\($|S&P $", re.I)

Sort = Literal["money", "unitless", "unknown"]


class Amounts:
    """Which numbers in one case are money."""

    def __init__(self, case: JsonValue, keep: Sequence[str]) -> None:
        self._keep = {word.lower() for word in keep}
        found = [each for path, leaf in leaves(case) for each in self._numbers(path, leaf)]
        self._money = sorted({abs(number) for number, sort in found if sort == "money" and number})
        self.exist = bool(self._money)
        unscaled = (number for number, sort in found if sort == "unknown" and not self._scales(number, sort))
        self.unknown = list(dict.fromkeys(map(str, unscaled)))

    def scale(self, path: KeyPath, leaf: Leaf, factor: Decimal) -> Leaf:
        if (number := _whole_value(leaf)) is not None:
            if not self._scales(number, self._sort_of_field(path, leaf)):
                return leaf
            scaled = number * factor
            if isinstance(leaf, str):
                return _written_like(leaf, scaled)
            return int(scaled) if isinstance(leaf, int) and scaled == int(scaled) else float(scaled)
        if not isinstance(leaf, str) or self._is_kept(path):
            return leaf
        pieces, end = [], 0
        for match, number, sort in self._in_text(leaf):
            if self._scales(number, sort):
                pieces += [leaf[end : match.start()], _written_like(match[0], number * factor)]
                end = match.end()
        return "".join(pieces) + leaf[end:]

    def _scales(self, number: Decimal, sort: Sort) -> bool:
        if abs(number) > LARGEST_AMOUNT:
            return False
        if sort != "unknown":
            return sort == "money"
        nearest = bisect_left(self._money, abs(number) / COMPARABLE_RATIO)
        return nearest < len(self._money) and self._money[nearest] <= abs(number) * COMPARABLE_RATIO

    def _is_kept(self, path: KeyPath) -> bool:
        return any(key.lower() in self._keep for key in path)

    def _numbers(self, path: KeyPath, leaf: Leaf) -> Iterator[tuple[Decimal, Sort]]:
        if (number := _whole_value(leaf)) is not None:
            yield number, self._sort_of_field(path, leaf)
        elif isinstance(leaf, str) and not self._is_kept(path):
            yield from ((number, sort) for _, number, sort in self._in_text(leaf))

    def _sort_of_field(self, path: KeyPath, leaf: Leaf) -> Sort:
        if self._is_kept(path) or dates.is_time(path, leaf):
            return "unitless"
        for key in reversed(path):  # `eps.actual` takes its sort from `eps`.
            words = set(key_words(key))
            if words & (UNITLESS_WORDS | {"ticker", "symbol", "code"}) or "%" in key:
                return "unitless"
            if words & MONEY_WORDS:
                return "money"
        return "unknown"

    def _in_text(self, text: str) -> Iterator[tuple[re.Match[str], Decimal, Sort]]:
        undated = dates.DATE.sub(lambda date: "_" * len(date[0]), text)
        for match in _NUMBER.finditer(undated):
            before, after = undated[max(match.start() - 40, 0) : match.start()], undated[match.end() :][:30]
            sort = "unitless" if match[0] in self._keep else _sort_in_text(before, after)
            yield match, Decimal(match[0].replace(",", "")), sort


def _sort_in_text(before: str, after: str) -> Sort:
    if _CURRENCY_BEFORE.search(before) or _CURRENCY_AFTER.match(after):
        return "money"
    if _UNIT_AFTER.match(after) or _DAY_OF_MONTH.search(before) or re.search(r"P/[EBS]\D{0,12}$", before):
        return "unitless"
    clause = re.split(r"[.;,] |\n", before)[-1]
    for word in reversed(re.findall(r"[a-z]+", clause.lower())[-5:]):
        if word in MONEY_WORDS:
            return "money"
        if word in UNITLESS_WORDS and word != "day":
            return "unitless"
    return "money" if _SIZE_AFTER.match(after) else "unknown"


def _whole_value(leaf: Leaf) -> Decimal | None:
    if isinstance(leaf, str):
        return Decimal(leaf) if re.fullmatch(r"-?\d+(?:\.\d+)?", leaf) else None
    return None if leaf is None or isinstance(leaf, bool) else Decimal(repr(leaf))


def _written_like(original: str, number: Decimal) -> str:
    """With the original's separators and decimals, and more decimals if it takes more to be exact."""
    places = max(len(original.partition(".")[2]), len(f"{number.normalize():f}".partition(".")[2]))
    return f"{number:{',' if ',' in original else ''}.{places}f}"
