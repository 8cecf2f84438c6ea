"""Translating finished English by matching it against a catalogue of its wordings.

Figures are copied from the English, so the two languages cannot disagree, and text that an audit stored long ago is
translated like any other. A sentence that matches nothing stays in English, and the caller is told.
"""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import resources
from typing import Any

from holdwater.shared.i18n import Lang

SLOT = re.compile(r"\{(\w+)(?::(\w+))?\}")
PLURAL = "[s]"
SENTENCE_END = re.compile(r'(?:(?<=[.?…])|(?<=[.?]")) ')
# A wording can span sentence ends, of its own or inside a quotation.
MOST_PIECES = 8
LONGEST_SENTENCE = 1000
# Users' text can be made to fit a wording in very many ways. Past these limits it stays as it is.
MOST_STEPS, DEEPEST = 20_000, 30


@dataclass(frozen=True)
class Piece:
    text: str
    is_english: bool


class Wording:
    """English with slots, and its translation. There is one more literal than there are slots."""

    def __init__(self, english: str, translated: str) -> None:
        self.english, self.translated = english, translated
        self.slots: list[tuple[str, str]] = SLOT.findall(english)
        literals = SLOT.split(english)[::3]
        self.literals = [
            list(dict.fromkeys([each.replace(PLURAL, "s"), each.replace(PLURAL, "")])) for each in literals
        ]
        self.anchor = max((part for each in literals for part in each.split(PLURAL)), key=len)
        self.exactness = sum(map(len, literals))


class Catalogue:
    def __init__(self, tables: Mapping[str, Any]) -> None:
        self.labels: Mapping[str, str] = tables["labels"]
        self.words: Mapping[str, str] = tables["words"]
        self.sentences = _most_exact_first(tables["sentences"])
        self.phrases = {slot: _most_exact_first(table) for slot, table in tables["phrases"].items()}


def _most_exact_first(table: Mapping[str, str]) -> list[Wording]:
    return sorted((Wording(*pair) for pair in table.items()), key=lambda each: -each.exactness)


@cache
def catalogue(lang: Lang) -> Catalogue:
    return Catalogue(tomllib.loads(resources.files(__package__).joinpath(f"{lang}.toml").read_text(encoding="utf-8")))


class _Matcher:
    """A backtracking search. A regular expression would not do: a slot matches only if its content translates."""

    def __init__(self, lang: Lang) -> None:
        self.catalogue, self.steps, self.depth = catalogue(lang), 0, 0

    def translate(self, text: str, wordings: Iterable[Wording]) -> str | None:
        if len(text) > LONGEST_SENTENCE or self.depth > DEEPEST:
            return None
        self.depth += 1
        fitting = ((each, values) for each in wordings if each.anchor in text for values in self._fits(each, text, 0))
        translated = next((wording.translated.format_map(values) for wording, values in fitting), None)
        self.depth -= 1
        return translated

    def _fits(self, wording: Wording, text: str, index: int) -> Iterator[dict[str, str]]:
        """Each way in which `text` is the wording from its literal `index` on."""
        for literal in filter(text.startswith, wording.literals[index]):
            rest = text[len(literal) :]
            if index == len(wording.slots):
                yield from [] if rest else [{}]
                continue
            name, kind = wording.slots[index]
            if name == "n" and not rest[:1].isdigit():
                continue
            for end in range(len(rest if kind else rest.partition(" ")[0]) + 1):
                if not rest.startswith(tuple(wording.literals[index + 1]), end):
                    continue
                self.steps += 1
                if self.steps > MOST_STEPS:
                    return
                for later in self._fits(wording, rest[end:], index + 1):
                    if (value := self._fill(rest[:end], name, kind)) is not None:
                        yield later | {name: value}

    def _fill(self, value: str, slot: str, kind: str) -> str | None:
        match kind:
            case "text":
                return value
            case "phrase":
                return value and self.translate(value, self.catalogue.phrases[slot])
            case "own":
                return self.translate(value, self.catalogue.phrases[slot]) or value
            case "sentence":
                return self.translate(value, self.catalogue.sentences)
            case "words":
                return self._words(value)
        return value if value and not value.endswith((",", ";")) else None

    def _words(self, value: str) -> str | None:
        """Names, each perhaps with its figure or status. A sentence must not pass as such a list."""
        words, items = self.catalogue.words, [item.split(" ") for item in value.split(", ")]
        if not value or any(len(item) > 2 for item in items):
            return None
        return words[", "].join(" ".join(words.get(name, name) for name in item) for item in items)


@lru_cache(maxsize=4096)
def pieces(text: str, lang: Lang) -> tuple[Piece, ...]:
    """`text` sentence by sentence. `is_english` marks one that should have been translated and was not."""
    if lang == "en" or not text:
        return (Piece(text, is_english=False),)
    parts, done = SENTENCE_END.split(text), []
    while parts:
        matcher = _Matcher(lang)
        for taken in range(1, min(len(parts), MOST_PIECES) + 1):
            if translated := matcher.translate(" ".join(parts[:taken]), matcher.catalogue.sentences):
                done.append(Piece(translated, is_english=False))
                break
        else:
            taken = 1
            done.append(Piece(parts[0] + " " * (len(parts) > 1), is_english=True))
        del parts[:taken]
    return tuple(done)


def translate(text: str, lang: Lang) -> str:
    return "".join(piece.text for piece in pieces(text, lang))


@lru_cache(maxsize=4096)
def phrase(text: str, slot: str, lang: Lang) -> str:
    """Text that is no sentence, by the phrases for `slot`. Any other is a user's own, and stays."""
    if lang == "en":
        return text
    return _Matcher(lang).translate(text, catalogue(lang).phrases[slot]) or catalogue(lang).words.get(text, text)


def label(english: str, lang: Lang, /, **values: object) -> str:
    """A heading or caption, looked up as it is written."""
    wording = english if lang == "en" else catalogue(lang).labels.get(english, english)
    return wording.format(**values) if values else wording


def word(name: str, lang: Lang) -> str:
    """A verdict, status or other fixed name, for a person to read."""
    return name.replace("_", " ") if lang == "en" else catalogue(lang).words.get(name, name)
