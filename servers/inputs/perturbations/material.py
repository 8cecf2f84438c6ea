"""Saying which material changes the caller must write. Only they know what should decide the case."""

import re
from collections.abc import Iterator
from itertools import cycle, islice

from pydantic import JsonValue

from holdwater.servers.inputs.perturbations.case import key_words, leaves
from holdwater.shared.text import quote

OPPOSITES = (
    ("a beat", "beats?|topped|exceed(?:s|ed)", "a miss", "miss(?:es|ed)?|fell short"),
    ("a rise", "rais(?:e[sd]?|ing)|hik(?:e[sd]?|ing)", "a cut", "cuts?|cutting|lower(?:s|ed)|slashed"),
    ("an upgrade", "upgrade[sd]?", "a downgrade", "downgrade[sd]?"),
    ("an approval", "approv(?:e[sd]|al)", "a rejection", "reject(?:s|ed|ion)|denied|ban(?:s|ned)"),
    ("tightening", "tighten(?:s|ed|ing)|hawkish", "easing", "eas(?:e[sd]|ing)|dovish|stimulus"),
    ("a gain", "rose|rall(?:y|ied)|surged?|jumped|grew|up", "a fall", "fell|dropped|plunged?|declined?|down"),
    ("strength", "strong(?:er)?|bullish|positive|record", "weakness", "weak(?:er)?|bearish|negative"),
    ("a profit", "profit(?:s|able)?", "a loss", "loss(?:es)?"),
    ("above", "above", "below", "below"),
    ("inflows", "inflows?", "outflows", "outflows?"),
    ("overbought", "overbought", "oversold", "oversold"),
)
EXPECTATIONS = frozenset({"estimate", "est", "expected", "consensus", "forecast"})
SIGNED = frozenset({"change", "return", "growth", "surprise", "momentum", "sentiment", "z", "funding", "trend", "flow"})
GENERAL = (
    "Reverse every fact that supports the decision",
    "Reverse the one fact that weighs most",
    "Add decisive news against the decision, such as a fraud, a recall or a takeover bid",
    "Reverse the outlook: guidance, policy or trend",
)
DEGREES = ("and make the figures agree", "by twice the original margin", "in other words than before", "drastically")
MOST_SPECIFIC = 6


def instructions(case: JsonValue, count: int) -> list[str]:
    specific = list(islice(dict.fromkeys(_reversals(case)), MOST_SPECIFIC))
    changes = [*specific, *GENERAL]
    return [
        f"{change}, {DEGREES[number // len(changes) % len(DEGREES)]}."
        for number, change in zip(range(count), cycle(changes))
    ]


def _reversals(case: JsonValue) -> Iterator[str]:
    for path, leaf in leaves(case):
        field, words = quote(".".join(path)), set(key_words(path[-1])) if path else set()
        if isinstance(leaf, bool):
            yield f"Invert {field}"
        elif isinstance(leaf, str):
            yield from _in_text(leaf)
        elif words & EXPECTATIONS:
            yield f"Put the actual figure on the other side of {field}"
        elif leaf and words & SIGNED:
            yield f"Reverse the sign of {field}"
        elif "rsi" in words:
            yield f"Move {field} to the opposite extreme"


def _in_text(text: str) -> Iterator[str]:
    for one, one_pattern, other, other_pattern in OPPOSITES:
        for pattern, now, then in ((one_pattern, one, other), (other_pattern, other, one)):
            if match := re.search(rf"\b(?:{pattern})\b(?: [\w$%]+(?:\.\d+)?){{0,2}}", text, re.I):
                yield f"Turn {now} into {then} at {quote(match[0])}"
