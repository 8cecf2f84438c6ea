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
from holdwater.shared.i18n import say
from holdwater.shared.schemas.base import Model
from holdwater.shared.schemas.prose import Label
from holdwater.shared.text import quote

Basis = Literal["declared", "documented", "second_hand"]

# Sizes, tunings and quantisations, as Hugging Face, Ollama and the hosts spell them.
_VARIANT = r"(-(\d+b|\d+e|instruct|chat|text|vision|hf|maas|turbo|versatile|instant|[bf][fp]\d+|q\d(-[01kmsl])*))*"
_HOST = re.compile(
    r"^((us|eu|apac|jp|au|global|us-gov|azure|bedrock|converse|vertex|vertexai|ai|genai|gla|ollama|groq|openrouter"
    r"|openai|anthropic|google|meta)-)+"
)
# A snapshot's date or number, then a host's version or tier. Neither makes it another model.
_RELEASE = re.compile(
    r"(-(20\d\d-?[01]\d-?[0-3]\d|[01]\d[0-3]\d|00\d))?(-v1(-\d+(-\d+k)?)?|-1-0)?(-(free|nitro|floor|default|latest))?$"
)
_LINK = re.compile(r"https?://\S+\.\S|\b[\w-]+\.[a-z]{2,}/\S|\b10\.\d{4,}/\S|arxiv\W{0,2}\d{4}\.\d{4}", re.IGNORECASE)
_NAME = r"\b(?!(?:The|My|Our|Its|From|See|Per|An?|I|Model|System|Official|Provider)\b)[A-Z][\w.-]+"
_DOCUMENT = r"(?i:\b((model|system)\scard|technical\sreport|documentation|release\snotes)\b)"
_CITATION = re.compile(
    rf"{_NAME}.*{_DOCUMENT}|{_DOCUMENT}.*{_NAME}|{_NAME}(\set\sal\.?,?\s\(?| \(|, .+[,(] ?)20\d\d(?![-/\d])"
)
_NEVER_GUESS = say(
    "Ask the user for the provider's stated cutoff, and pass it as cutoff with cutoff_source. Do not guess."
)


class DocumentedCutoff(Model):
    provider: str
    name: str
    month: str
    kind: Literal["training_data", "reliable_knowledge", "unspecified"]
    source: str
    second_hand: bool = Field(False, description="Not confirmed on the provider's own pages.")
    note: Label | None = None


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
    basis: Basis
    source: str | None
    documented: DocumentedCutoff | None = None
    declared_too_early: bool = False
    caveats: list[str] = field(default_factory=list)


@cache
def _table() -> _Table:
    text = resources.files(__package__).joinpath("model_cutoffs.toml").read_text(encoding="utf-8")
    return _Table.model_validate(tomllib.loads(text))


def documented_models() -> list[DocumentedCutoff]:
    return sorted(_table().model, key=lambda each: (each.provider, each.name))


def _key(name: str) -> str:
    """A name without its spelling: case, separators, and a provider's or a host's prefix."""
    words = re.sub(r"[\s._:@-]+", "-", name.strip().lower().rsplit("/", 1)[-1])
    return re.sub(r"^llama(?=\d)", "llama-", _HOST.sub("", words))


def look_up(model: str) -> DocumentedCutoff | None:
    """Only the model itself matches: a neighbour's cutoff would be a guess."""
    key = _key(model)
    keys = (key, _RELEASE.sub("", key, count=1))
    row = next((row for each in keys for row in _table().model if row.is_called(each)), None)
    if row is None:
        return None
    return DocumentedCutoff(**row.model_dump(exclude={"ids", "family", "note"}), note=row.note and say(row.note))


def resolve_cutoff(cutoff: str | None, cutoff_source: str | None, model: str | None) -> Cutoff:
    """The later of the declared cutoff and the model's documented one."""
    documented = look_up(model) if model else None
    unlisted = (
        say(
            "{model} is not in the table of documented cutoffs (as of {as_of})",
            model=quote(model),
            as_of=_table().as_of,
        )
        if model
        else ""
    )
    declared = None if cutoff is None else parse_date(cutoff, "cutoff").month
    if documented and (declared is None or declared <= parse_date(documented.month, "model").month):
        return _from_table(documented, declared, cutoff)
    if declared is None:
        if model:
            raise InputError(
                "model", say("{unlisted}, and a cutoff is never estimated", unlisted=unlisted), _NEVER_GUESS
            )
        raise InputError(
            "cutoff",
            say("neither cutoff nor model was given"),
            say("Name the model. Or: {never_guess}", never_guess=_NEVER_GUESS),
        )

    source = (cutoff_source or "").strip() or None
    is_cited = bool(source and (_LINK.search(source) or _CITATION.search(source)))
    found = Cutoff(declared, "documented" if is_cited else "declared", source, documented)
    if documented:
        found.caveats.append(
            say("The cutoff given is later than the documented {month}, so it is the one used.", month=documented.month)
        )
    elif model:
        found.caveats.append(say("{unlisted}, so the cutoff given could not be compared with one.", unlisted=unlisted))
    if is_cited:
        found.caveats.append(say("The cutoff's source is the caller's; it was not opened."))
    elif source:
        found.caveats.append(say("The cutoff's source is neither a URL nor a citation, so it counts as declared."))
    else:
        found.caveats.append(
            say("The cutoff is declared, with no source. If the true one is later, fewer months are clean.")
        )
    return found


def _from_table(documented: DocumentedCutoff, declared: int | None, as_given: str | None) -> Cutoff:
    month = parse_date(documented.month, "model").month
    basis: Basis = "second_hand" if documented.second_hand else "documented"
    found = Cutoff(month, basis, documented.source, documented, declared is not None and declared < month)
    if documented.second_hand:
        found.caveats.append(say("The table's cutoff is second-hand: confirm it on the provider's own pages."))
    if found.declared_too_early and not documented.second_hand:
        found.caveats.append(
            say(
                "The declared cutoff {as_given} is earlier than the {month} that {provider} documents for "
                "{name}. The documented one is used.",
                as_given=quote(as_given),
                month=documented.month,
                provider=documented.provider,
                name=documented.name,
            )
        )
    if documented.kind == "reliable_knowledge":
        found.caveats.append(
            say(
                "This cutoff is a lower bound: it dates reliable knowledge, and training data has run up to six "
                "months past that in the provider's other models."
            )
        )
    if documented.note:
        found.caveats.append(documented.note)
    found.caveats.append(
        say("The table is as of {as_of}. A retired model id can be routed to a newer model.", as_of=_table().as_of)
    )
    return found
