"""A tool's result in another language. Only prose changes: verdicts, field names and figures never do."""

from typing import Any, TypeVar

from pydantic import BaseModel

from holdwater.shared.i18n import Lang, Message
from holdwater.shared.i18n.catalogue import phrase, pieces, translate
from holdwater.shared.schemas.base import DISCLAIMER, Result

R = TypeVar("R", bound=Result)

# The fields that hold our own sentences, by path. Users' text (a subject, a retirement's reason) is left alone.
PROSE = frozenset({
    "summary", "next_steps", "caveats", "disclaimer",
    "causes.text", "remedies.text", "documented_cutoff.note",
    "confidence_cause.text", "contradictions.detail", "observations.note", "audit_trail.detail",
    "checks.reason", "checks.next_step",
})  # fmt: skip
# Lines that are no sentences, and may end in users' text.
LINES = frozenset({"scope_changes", "thresholds.moves", "retirements.what", "history.what"})
UNTRANSLATED = "Some sentences have no translation, and are left in English."


def localise(result: R, lang: Lang) -> R:
    """A translated copy. If any sentence had to stay in English, a caveat says so."""
    if lang == "en":
        return result
    left: list[str] = []
    translated: R = _translated(result, "", lang, left)
    if left:
        translated.caveats.append(translate(UNTRANSLATED, lang))
    return translated


def language_of(result: Result) -> Lang:
    """Every result ends with the disclaimer, in its own language."""
    return "en" if result.disclaimer == DISCLAIMER else "zh"


def _translated(value: Any, path: str, lang: Lang, left: list[str]) -> Any:
    if isinstance(value, BaseModel):
        fields = {name: _translated(each, f"{path}.{name}".lstrip("."), lang, left) for name, each in value}
        return value.model_copy(update=fields)
    if isinstance(value, list):
        return [_translated(each, path, lang, left) for each in value]
    if isinstance(value, Message) or (isinstance(value, str) and path in PROSE):
        left += [piece.text for piece in pieces(value, lang) if piece.is_english]
        return translate(value, lang)
    return phrase(value, "line", lang) if isinstance(value, str) and path in LINES else value
