"""Rendering messages from `<lang>.po`. English needs no catalogue, so Babel is imported only for another language."""

import gettext
import io
from dataclasses import dataclass
from functools import cache
from importlib import resources
from itertools import groupby

from holdwater.shared.i18n import Lang, Message, say
from holdwater.shared.i18n.message import slots
from holdwater.shared.text import one_line


@dataclass(frozen=True)
class Piece:
    text: str
    is_english: bool


class _Absent(gettext.NullTranslations):
    """gettext answers an unknown id with the id. This answers with nothing, so that the gap shows."""

    def gettext(self, message: str) -> str:
        return ""

    def ngettext(self, msgid1: str, msgid2: str, n: int) -> str:
        return ""


@cache
def translations(lang: Lang) -> gettext.GNUTranslations:
    from babel.messages.mofile import write_mo
    from babel.messages.pofile import read_po

    compiled = io.BytesIO()
    with resources.files(__package__).joinpath(f"{lang}.po").open("rb") as source:
        write_mo(compiled, read_po(source), use_fuzzy=False)
    compiled.seek(0)
    found = gettext.GNUTranslations(compiled)
    found.add_fallback(_Absent())
    return found


def pieces(text: str, lang: Lang) -> list[Piece]:
    """Our prose in `lang`. `is_english` marks what has no translation, such as the text that an old audit holds."""
    if lang == "en" or not text:
        return [Piece(str(text), is_english=False)]
    if not isinstance(text, Message) or text.kind == "english":
        return [Piece(str(text), is_english=True)]
    if text.kind != "sentences":
        return _rendered(text, lang)
    found = [piece for part in text.values.values() for piece in pieces(part, lang)]
    return [Piece(f"{each.text} ", True) if each.is_english else each for each in found[:-1]] + found[-1:]


def _rendered(message: Message, lang: Lang) -> list[Piece]:
    catalogue = translations(lang)
    if message.kind == "name":
        return [Piece(catalogue.pgettext("name", message.id), is_english=False)]
    values = {
        name: pieces(value, lang) if isinstance(value, Message) else [Piece(_as_shown(value, message), False)]
        for name, value in message.values.items()
    }
    if message.kind == "list":
        separator = Piece(catalogue.pgettext("separator", message.id), is_english=False)
        return _merged([piece for value in values.values() for piece in (separator, *value)][1:])
    template = (
        catalogue.gettext(message.id) if message.n is None else catalogue.ngettext(message.id, "", int(message.n))
    )
    if not template or any(name and name not in values for _, name, _ in slots(template)):
        return [Piece(str(message), is_english=True)]
    parts = ([Piece(literal, False), *values.get(name or "", ())] for literal, name, _ in slots(template))
    return _merged([piece for part in parts for piece in part])


def _as_shown(value: str, message: Message) -> str:
    """Control characters that were taken out of the English stay out."""
    return one_line(value) if message.isprintable() and not value.isprintable() else value


def _merged(found: list[Piece]) -> list[Piece]:
    runs = groupby(found, key=lambda each: each.is_english)
    return [Piece("".join(each.text for each in run), is_english) for is_english, run in runs]


def translate(text: str, lang: Lang) -> str:
    return "".join(piece.text for piece in pieces(text, lang))


def label(id: str, lang: Lang, /, **values: object) -> str:
    """A template's `_()`. It takes a message too."""
    return translate(id if isinstance(id, Message) else say(id, **values), lang)


def word(name: str, lang: Lang) -> str:
    """A verdict, status or other fixed name, for a person to read."""
    return name.replace("_", " ") if lang == "en" else translations(lang).pgettext("name", name)


def field_heading(field: str, lang: Lang) -> str:
    """Over a result's field in Markdown."""
    return field.replace("_", " ").capitalize() if lang == "en" else translations(lang).pgettext("field", field)
