"""Translating finished English by matching it against a catalogue of its wordings.

Figures are copied from the English, so the two languages cannot disagree, and text that an audit stored long ago is
translated like any other. A sentence that matches nothing stays in English, and the caller is told.
"""

import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import resources

from holdwater.shared.i18n import Lang

SLOT = re.compile(r"\{(\w+)(?::(\w+))?\}")
PLURAL = "[s]"
# By a slot's kind: a figure, date or name; users' text; a list of words; another wording.
_MATCHES = {"": r"\S+?", "text": r".*?", "words": r".+?", "phrase": r".*?"}
_SENTENCE_END = re.compile(r'(?:(?<=[.?…])|(?<=[.?]")) ')
# A wording can span sentence ends, of its own or inside a quotation.
MOST_PIECES = 12
LONGEST_SENTENCE = 1500


@dataclass(frozen=True)
class Piece:
    text: str
    is_english: bool


class Wording:
    """An English wording with slots, and its translation."""

    def __init__(self, english: str, translated: str) -> None:
        self.english, self.translated = english, translated
        self.kinds = dict(SLOT.findall(english))
        self.literals = SLOT.split(english)[::3]
        self.anchor = max((part for each in self.literals for part in each.split(PLURAL)), key=len)

    def match(self, text: str) -> dict[str, str] | None:
        found = _pattern(self).fullmatch(text) if self.anchor in text else None
        return found.groupdict() if found else None


@cache
def _pattern(wording: Wording) -> re.Pattern[str]:
    literals = (re.escape(each).replace(re.escape(PLURAL), "s?") for each in wording.literals)
    slots = [f"(?P<{name}>{_MATCHES[kind]})" for name, kind in wording.kinds.items()]
    return re.compile("".join(literal + slot for literal, slot in zip(literals, [*slots, ""], strict=True)))


class Catalogue:
    def __init__(self, tables: Mapping[str, Mapping[str, str]]) -> None:
        self.labels, self.words = tables["labels"], tables["words"]
        self.sentences, self.phrases = _most_exact_first(tables["sentences"]), _most_exact_first(tables["phrases"])

    def pieces(self, text: str) -> list[Piece]:
        parts, done = _SENTENCE_END.split(text), list[Piece]()
        while parts:
            for taken in range(1, min(len(parts), MOST_PIECES) + 1):
                if (translated := self._translate(" ".join(parts[:taken]), self.sentences)) is not None:
                    done.append(Piece(translated, is_english=False))
                    break
            else:
                taken = 1
                done.append(Piece(parts[0] + " " * (len(parts) > 1), is_english=True))
            del parts[:taken]
        return done

    def phrase(self, text: str) -> str | None:
        return self._translate(text, self.phrases) if text else text

    def _translate(self, text: str, wordings: Iterable[Wording]) -> str | None:
        if len(text) > LONGEST_SENTENCE:
            return None
        for wording in wordings:
            if (captured := wording.match(text)) is not None:
                filled = {name: self._fill(value, wording.kinds[name]) for name, value in captured.items()}
                if None not in filled.values():
                    return wording.translated.format_map(filled)
        return None

    def _fill(self, value: str, kind: str) -> str | None:
        if kind == "words":
            return self.words[", "].join(self.words.get(word, word) for word in re.split(", | and | or ", value))
        return self.phrase(value) if kind == "phrase" else value


def _most_exact_first(table: Mapping[str, str]) -> list[Wording]:
    wordings = (Wording(english, translated) for english, translated in table.items())
    return sorted(wordings, key=lambda each: -sum(map(len, each.literals)))


@cache
def catalogue(lang: Lang) -> Catalogue:
    return Catalogue(tomllib.loads(resources.files(__package__).joinpath(f"{lang}.toml").read_text(encoding="utf-8")))


@lru_cache(maxsize=4096)
def pieces(text: str, lang: Lang) -> tuple[Piece, ...]:
    """`text` sentence by sentence. `is_english` marks one that should have been translated and was not."""
    return (Piece(text, is_english=False),) if lang == "en" or not text else tuple(catalogue(lang).pieces(text))


def translate(text: str, lang: Lang) -> str:
    return "".join(piece.text for piece in pieces(text, lang))


def phrase(text: str, lang: Lang) -> str:
    """Part of a sentence, which may be ours or a user's own."""
    return text if lang == "en" else catalogue(lang).phrase(text) or text


def label(english: str, lang: Lang, /, **values: object) -> str:
    """A page's own heading or caption, looked up as it is written."""
    wording = english if lang == "en" else catalogue(lang).labels.get(english, english)
    return wording.format(**values) if values else wording


def word(name: str, lang: Lang) -> str:
    """A verdict, status or other fixed name, for a person to read."""
    return name.replace("_", " ") if lang == "en" else catalogue(lang).words.get(name, name)
