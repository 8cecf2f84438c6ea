"""Which month a model has seen up to: looked up or declared, never estimated."""

import re
import tomllib
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from typing import Literal

from pydantic import Field

from holdwater.servers.time.window.months import parse_date
from holdwater.shared.errors import InputError
from holdwater.shared.schemas.base import Model
from holdwater.shared.text import quote

_VARIANT = r"(-(\d+b|\d+e|instruct|chat|vision|hf))*"
_NEVER_GUESS = "Ask the user for the provider's stated cutoff, and pass it as cutoff with cutoff_source. Do not guess."


class DocumentedCutoff(Model):
    provider: str
    name: str
    month: str
    kind: Literal["training_data", "reliable_knowledge", "unspecified"]
    source: str
    note: str | None = None


class _Row(DocumentedCutoff):
    ids: list[str] = Field(default_factory=list)
    family: bool = False

    def is_called(self, key: str) -> bool:
        suffix = _VARIANT if self.family else ""
        return any(re.fullmatch(re.escape(_key(name)) + suffix, key) for name in [self.name, *self.ids])


class _Table(Model):
    as_of: str
    model: list[_Row]


@dataclass
class Cutoff:
    month: int
    basis: Literal["declared", "documented"]
    source: str | None
    documented: DocumentedCutoff | None = None
    declared_too_early: bool = False
    caveats: list[str] = field(default_factory=list)


@cache
def _table() -> _Table:
    text = resources.files(__package__).joinpath("model_cutoffs.toml").read_text(encoding="utf-8")
    return _Table.model_validate(tomllib.loads(text))


def _key(name: str) -> str:
    """A name without its spelling: case, separators and a provider's prefix."""
    words = re.sub(r"[\s._-]+", "-", name.strip().lower().rsplit("/", 1)[-1])
    return re.sub(r"^(openai|anthropic|google|meta)-", "", words)


def look_up(model: str) -> DocumentedCutoff | None:
    """Only the model itself matches: a neighbour's cutoff would be a guess."""
    key = _key(model)
    row = next((row for row in _table().model if row.is_called(key)), None)
    return row and DocumentedCutoff(**row.model_dump(exclude={"ids", "family"}))


def resolve_cutoff(cutoff: str | None, cutoff_source: str | None, model: str | None) -> Cutoff:
    """The later of the declared cutoff and the model's documented one."""
    documented = look_up(model) if model else None
    unlisted = f"{quote(model)} is not in the table of documented cutoffs (as of {_table().as_of})" if model else ""
    declared = None if cutoff is None else parse_date(cutoff, "cutoff").month
    if documented and (declared is None or declared <= parse_date(documented.month, "model").month):
        return _from_table(documented, declared, cutoff)
    if declared is None:
        if model:
            raise InputError("model", f"{unlisted}, and a cutoff is never estimated", _NEVER_GUESS)
        raise InputError("cutoff", "neither cutoff nor model was given", f"Name the model. Or: {_NEVER_GUESS}")

    source = (cutoff_source or "").strip() or None
    found = Cutoff(declared, "documented" if source else "declared", source, documented)
    if documented:
        found.caveats.append(
            f"The cutoff given is later than the documented {documented.month}, so it is the one used."
        )
    elif model:
        found.caveats.append(f"{unlisted}, so the cutoff given could not be compared with one.")
    if source:
        found.caveats.append("The cutoff's source is the caller's; it was not opened.")
    else:
        found.caveats.append(
            "The cutoff is declared, with no source. If the true one is later, fewer months are clean."
        )
    return found


def _from_table(documented: DocumentedCutoff, declared: int | None, as_given: str | None) -> Cutoff:
    month = parse_date(documented.month, "model").month
    found = Cutoff(month, "documented", documented.source, documented, declared is not None and declared < month)
    if found.declared_too_early:
        found.caveats.append(
            f"The declared cutoff {quote(as_given)} is earlier than the {documented.month} that "
            f"{documented.provider} documents for {documented.name}. The documented one is used."
        )
    if documented.kind == "reliable_knowledge":
        found.caveats.append(
            "This cutoff is a lower bound: it dates reliable knowledge, and training data has run up to six months "
            "past that in the provider's other models."
        )
    if documented.note:
        found.caveats.append(documented.note)
    found.caveats.append(f"The table is as of {_table().as_of}. A retired model id can be routed to a newer model.")
    return found
