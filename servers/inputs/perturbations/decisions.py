"""Reading the decision out of an agent's raw reply, so that new wording, size or confidence is not a flip."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import JsonValue

DECISION_KEYS = (
    "final_decision", "decision", "action", "recommendation", "verdict", "side", "direction", "signal", "position",
    "rating", "choice", "answer", "trade", "order",
)  # fmt: skip
SYNONYMS = {
    "buy": ("buy", "long", "bullish", "overweight", "accumulate", "买入", "做多"),
    "sell": ("sell", "short", "bearish", "underweight", "卖出", "做空"),
    "hold": ("hold", "flat", "neutral", "wait", "no trade", "no action", "do nothing", "持有", "观望"),
    "approve": ("approve", "approved", "allow", "allowed", "accept", "accepted"),
    "reject": ("reject", "rejected", "block", "blocked", "veto", "vetoed", "deny", "denied"),
}
# A reply this short is a label in its own right; a longer one is prose that must name one choice.
LONGEST_LABEL_WORDS = 4
# Whole numbers up to here are classes or ratings; other numbers are sizes, of which only the sign decides.
LARGEST_CLASS = 5

_MARKER = re.compile(
    r"\b(?:decision|action|recommendation|verdict|answer|proposal|rating)\b[\s*\"']*(?::|=|is\b)", re.I
)
_NEGATION = re.compile(r"(?:\b(?:not|never|no|avoid)|n['’]t)\s+(?:(?:a|to|go)\s+)?$|不要?$", re.I)
_NOT_AN_ACTION = r"(?![- ](?:term|run|dated|interest|squeeze|side|off|back)\b)"
_FENCED = re.compile(r"\{.*\}", re.S)


@dataclass(frozen=True)
class Reader:
    """How replies are read. It is fixed with the plan, before any answer."""

    decision_field: str | None = None
    choices: Sequence[str] = ()
    names: Sequence[str] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)

    def read(self, raw: JsonValue) -> str | None:
        """The decision in a form that compares, or None if the reply does not hold exactly one."""
        value = _parsed(raw)
        if isinstance(value, dict):
            return self._read_object(value)
        if isinstance(value, list):
            parts = [self.read(each) for each in value]
            return None if None in parts else ", ".join(sorted(map(str, parts))) or "nothing"
        if isinstance(value, bool):
            return self._read_text(str(value))
        if isinstance(value, int | float):
            return self._read_text(str(value)) if self.choices else _read_number(value)
        return None if value is None else self._read_text(value)

    def _read_object(self, reply: dict[str, JsonValue]) -> str | None:
        inner = Reader(None, self.choices, self.names, self.aliases)
        if self.decision_field:
            return inner.read(_at_path(reply, self.decision_field))
        by_key = {self._restored(key).lower(): value for key, value in reply.items()}
        if key := next((key for key in DECISION_KEYS if key in by_key), None):
            action = self.read(by_key[key])
            subject = " ".join(str(by_key.get(name, "")) for name in ("ticker", "symbol", "asset"))
            return action and self._with_subject(action, self._restored(subject))
        if by_key and set(by_key) <= {name.lower() for name in self.names}:
            parts = {name: self.read(value) for name, value in sorted(by_key.items())}
            return None if None in parts.values() else ", ".join(f"{name} {part}" for name, part in parts.items())
        return self.read(next(iter(reply.values()))) if len(reply) == 1 else None

    def _read_text(self, text: str) -> str | None:
        text = self._restored(text)
        words = re.findall(r"[^\W_]+", text.lower())
        is_label = 0 < len(words) <= LONGEST_LABEL_WORDS and len(text) <= 60
        action = self._action(text.replace("_", " "))
        if action is not None:
            return self._with_subject(action, text) if is_label else action
        is_error = re.search(r"error|exception|time[d ]*out|traceback|rate limit", text, re.I)
        return " ".join(words) if is_label and not self.choices and not is_error else None

    def _action(self, text: str) -> str | None:
        """The choice after the last "Decision:", else the only one named, else one that opens the reply."""
        markers = list(_MARKER.finditer(text))
        if markers and (stated := self._mentions(text[markers[-1].end() :][:60])):
            return stated[0][1]
        mentions = self._mentions(text)
        affirmed = [each for each in mentions if not each[1].startswith("not ")] or mentions
        if len({label for _, label in affirmed}) == 1:
            return affirmed[0][1]
        opening = re.match(r"\W*([\w ]+?)[*\s]*(?:[.:,;(\n—]| - )", text)
        named = self._mentions(opening[1]) if opening else []
        return named[0][1] if len(named) == 1 and named[0][0] == 0 else None

    def _mentions(self, text: str) -> list[tuple[int, str]]:
        labels = {choice.lower().replace("_", " "): choice.lower() for choice in self.choices}
        labels = labels or {word: label for label, words in SYNONYMS.items() for word in words}
        found = []
        for match in re.finditer(whole_words(list(labels)) + _NOT_AN_ACTION, text.lower()):
            negated = _NEGATION.search(text[max(match.start() - 20, 0) : match.start()])
            found.append((match.start(), ("not " if negated else "") + labels[match[0]]))
        return found

    def _with_subject(self, action: str, text: str) -> str:
        """Where the case offers several assets, which one was picked is part of the decision."""
        if len(self.names) < 2:
            return action
        picked = sorted({name.upper() for name in re.findall(whole_words(self.names), text, re.I)})
        return f"{action} [{' '.join(picked)}]" if picked else action

    def _restored(self, text: str) -> str:
        if not self.aliases:
            return text
        real = {alias.lower(): name for name, alias in self.aliases.items()}
        return re.sub(whole_words(list(real)), lambda match: real[match[0].lower()], text, flags=re.I)


def differ(first: str, second: str) -> bool:
    """Whether two decisions differ. Naming the asset in only one of them is no difference."""
    if first.count("[") + second.count("[") == 1:
        return first.partition(" [")[0] != second.partition(" [")[0]
    return first != second


def whole_words(words: Sequence[str]) -> str:
    """A pattern for any of `words`, longest first, outside longer Latin words."""
    options = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return rf"(?<![A-Za-z0-9])(?:{options})(?![A-Za-z0-9])"


def _parsed(raw: JsonValue) -> JsonValue:
    """Replies often hold JSON as text, bare or in a code fence."""
    if isinstance(raw, str):
        for candidate in (raw, *_FENCED.findall(raw)):
            try:
                parsed: JsonValue = json.loads(candidate)
            except (ValueError, RecursionError):
                continue
            return parsed
    return raw


def _at_path(value: JsonValue, path: str) -> JsonValue:
    if isinstance(value, dict) and path in value:
        return value[path]
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _read_number(number: float) -> str | None:
    if isinstance(number, float) and not math.isfinite(number):
        return None
    if isinstance(number, int) and 1 < abs(number) <= LARGEST_CLASS:
        return str(number)
    return "buy" if number > 0 else "sell" if number < 0 else "hold"
