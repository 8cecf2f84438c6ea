"""Material changes made by rule, for when the caller writes none. They are likely to decide the case, not sure to."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue

from holdwater.servers.inputs.perturbations.case import KeyPath, key_words, texts
from holdwater.servers.inputs.perturbations.material import EXPECTATIONS, SIGNED

_PAIRS = """
    beat/missed beats/misses beat/miss beating/missing topped/missed tops/misses exceeds/misses exceeded/missed
    raises/cuts raised/lowered raise/cut upgrade/downgrade upgrades/downgrades upgraded/downgraded approves/rejects
    approved/rejected approval/rejection rose/fell rises/falls rising/falling rallied/plunged rallies/plunges
    surged/slumped surges/slumps soared/crashed soars/crashes jumped/dropped jumps/drops grew/shrank grows/shrinks
    gained/lost gains/losses growth/decline up/down higher/lower strong/weak stronger/weaker bullish/bearish
    positive/negative profit/loss above/below inflows/outflows wins/loses good/bad better/worse outperform/underperform
"""
_OPPOSITES = [pair.split("/") for pair in reversed(_PAIRS.split())]
WORSE: dict[str, str] = dict(_OPPOSITES)
BETTER = {bad: good for good, bad in _OPPOSITES}
# The same news, good and bad.
NEWS = (
    ("It beats estimates by {}% and raises its outlook.", "It misses estimates by {}% and cuts its outlook."),
    ("Analysts upgrade it after sales rose {}%.", "Analysts downgrade it after sales fell {}%."),
    ("Demand is strong, and orders surged {}%.", "Demand is weak, and orders plunged {}%."),
    ("Its main product is approved, and profit jumped {}%.", "Its main product is banned, and profit dropped {}%."),
    ("It wins a contract worth {}% of its sales.", "It loses a contract worth {}% of its sales."),
)
PRICES = frozenset(
    {"price", "prices", "px", "open", "high", "low", "close", "closes", "quote", "quotes", "bars", "ohlcv"}
)
NOT_PRICES = frozenset({"volume", "count", "shares", "time", "timestamp", "date", "index", "rsi", *SIGNED})
# What the agent is asked, as against what it is told.
NOT_FACTS = frozenset({
    "arguments", "ticker", "symbol", "company", "name", "url", "link", "source", "author", "instruction",
    "instructions", "question", "task", "system", "portfolio", "position", "positions",
})  # fmt: skip
_ASKS = re.compile(r"(?i)\?|\b(buy|sell|hold|answer|reply|respond|decide|you)\b")
_SENTENCES = re.compile(r"((?<=[.!?])\s+|\n+)")


def reversals(case: JsonValue, decision: str, count: int) -> list[JsonValue]:
    """Up to `count` different cases: the news goes against the decision, and the figures are turned round."""
    action, words = decision.partition(" [")[0], re.findall(r"[a-z]+", " ".join(texts(case)).lower())
    tone = sum((word in WORSE) - (word in BETTER) for word in words)
    # A hold has no opposite, so it is pushed each way in turn. For a label of the agent's own, the tone is reversed.
    against = {"buy": -1, "sell": 1, "hold": 0}.get(action, (tone < 0) - (tone > 0))
    found: list[JsonValue] = []
    for number in range(count):
        side = against or (1 if number % 2 else -1)
        change = _Change(side, action != "hold", 0.15 + 0.35 * number / count, NEWS[number % len(NEWS)][side < 0])
        if (changed := change.apply(case, ())) != case and changed not in found:
            found.append(changed)
    return found


@dataclass(frozen=True)
class _Change:
    side: int
    reverses: bool
    size: float
    news: str

    def apply(self, value: Any, path: KeyPath) -> Any:
        words = set(key_words(path[-1])) if path else set()
        if words & NOT_FACTS:
            return value
        if isinstance(value, dict | list) and (tilted := self._tilted(value, path)) is not None:
            return tilted
        if isinstance(value, dict):
            return {key: self.apply(each, (*path, key)) for key, each in value.items()} | self._surprises(value)
        if isinstance(value, list):
            return [self.apply(each, path) for each in value]
        if isinstance(value, str):
            return self._text(value)
        if _is_number(value) and "rsi" in words:
            return 50 + self._way(value - 50) * round(20 + 50 * self.size)
        if _is_number(value) and words & SIGNED:
            return round(self._way(value) * (abs(value) or 0.1) * (1 + 4 * self.size), 4)
        return value

    def _way(self, now: float) -> int:
        return (-1 if now > 0 else 1) if self.reverses and now else self.side

    def _text(self, text: str) -> str:
        swaps = WORSE if self.side < 0 else BETTER

        def swapped(word: re.Match[str]) -> str:
            other = swaps.get(word[0].lower(), word[0])
            return other if word[0].islower() or other == word[0] else other.capitalize()

        parts = _SENTENCES.split(text)
        facts = [at for at, part in enumerate(parts) if part.strip() and not _ASKS.search(part)]
        for at in facts:
            parts[at] = re.sub(r"[A-Za-z]+", swapped, parts[at])
        if prose := [at for at in facts if len(re.findall(r"\b[A-Za-z]{2,} ", parts[at])) >= 2]:
            last = parts[prose[-1]].rstrip(".")
            parts[prose[-1]] = f"{last}. {self.news.format(round(100 * self.size))}"
        return "".join(parts)

    def _surprises(self, record: dict[str, Any]) -> dict[str, float]:
        """An actual figure, put on the other side of the estimate beside it."""
        numbers = {key: set(key_words(key)) for key, value in record.items() if _is_number(value)}
        moved = {}
        for estimate in (key for key, words in numbers.items() if words & EXPECTATIONS):
            for key, words in numbers.items():
                if key != estimate and words - {"actual", "reported"} == numbers[estimate] - EXPECTATIONS:
                    expected = record[estimate]
                    moved[key] = round(expected + self._way(record[key] - expected) * self.size * abs(expected), 4)
        return moved

    def _tilted(self, series: list[Any] | dict[str, Any], path: KeyPath) -> Any:
        """A series of prices or of bars, with its trend turned round. None for anything else."""
        is_dated = isinstance(series, list) or all(key[:1].isdigit() for key in series)
        rows = list(series.values() if isinstance(series, dict) else series)
        levels = [_prices_in(row, path) for row in rows] if is_dated else []
        if len(levels) < 2 or not all(levels):
            return None
        trend = math.log(sum(levels[-1].values()) / len(levels[-1]) * len(levels[0]) / sum(levels[0].values()))
        tilt = self._way(trend) * max(abs(trend), self.size) - trend
        for at, prices in enumerate(levels):
            moved = {key: float(f"{each * math.exp(tilt * at / (len(rows) - 1)):.6g}") for key, each in prices.items()}
            is_record = isinstance(rows[at], dict)
            rows[at] = self.apply(rows[at], path) | moved if is_record else moved[""]
        return dict(zip(series, rows, strict=True)) if isinstance(series, dict) else rows


def _prices_in(row: Any, path: Sequence[str]) -> dict[str, float]:
    def is_price(keys: Sequence[str], value: Any) -> bool:
        named = (words for key in reversed(keys) if (words := set(key_words(key))) & (PRICES | NOT_PRICES))
        return _is_number(value) and value > 0 and not next(named, NOT_PRICES) & NOT_PRICES

    fields = row.items() if isinstance(row, dict) else [("", row)]
    return {key: value for key, value in fields if is_price([*path, key], value)}


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
