"""A tool's result in one language, as plain strings. Only messages change: verdicts, names and figures never do."""

from typing import Any, TypeVar

from pydantic import BaseModel

from holdwater.shared.i18n import Lang, Message, say
from holdwater.shared.i18n.catalogue import pieces, translate
from holdwater.shared.i18n.message import ours
from holdwater.shared.schemas.base import Result

R = TypeVar("R", bound=Result)

UNTRANSLATED = say("Some sentences have no translation, and are left in English.")


def localise(result: R, lang: Lang) -> R:
    """A copy. If any sentence had to stay in English, a caveat says so."""
    left: list[str] = []
    # What was appended to a list has passed no validator.
    lists = {name: [*map(ours, getattr(result, name))] for name in ("next_steps", "caveats")}
    copy: R = _rendered(result.model_copy(update=lists), lang, left)
    copy._lang = lang
    if left:
        copy.caveats.append(translate(UNTRANSLATED, lang))
    return copy


def plain(result: R) -> R:
    """A copy for a caller's own program, whose libraries may refuse a subclass of str."""
    copy: R = _rendered(result, "en", [])
    return copy


def language_of(result: Result) -> Lang:
    return result._lang


def _rendered(value: Any, lang: Lang, left: list[str]) -> Any:
    if isinstance(value, Message):
        found = pieces(value, lang)
        left += [piece.text for piece in found if piece.is_english]
        return "".join(piece.text for piece in found)
    if isinstance(value, BaseModel):
        copy = value.model_copy()
        copy.__dict__.update(_rendered(value.__dict__, lang, left))
        return copy
    if type(value) is dict:
        return {key: _rendered(each, lang, left) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_rendered(each, lang, left) for each in value)
    return value
