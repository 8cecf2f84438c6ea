"""Making messages. `scripts/update_catalogue.py` finds their ids, so each must be written out at the call."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from string import Formatter
from typing import Any, Literal

# text: the id is a template. name: it is a status or other fixed name. list: it is the separator between the values.
# sentences: the values are all our own prose. english: ours too, but with no id, as in an audit of format 1.
Kind = Literal["text", "name", "list", "sentences", "english"]
STORED_KEY = "$message"


class Message(str):
    """English that remembers its id and values. Any string operation gives plain English back.

    Values are formatted once, so figures cannot differ between languages, and users' text is never a template.
    """

    __slots__ = ("id", "kind", "n", "values")
    id: str
    kind: Kind
    n: float | None
    values: Mapping[str, str]

    def __new__(
        cls, text: str, id: str, values: Mapping[str, str], kind: Kind = "text", n: float | None = None
    ) -> Message:
        self = super().__new__(cls, text)
        self.id, self.values, self.kind, self.n = id, values, kind, n
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Message, (str(self), self.id, self.values, self.kind, self.n)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        """So that a message which is a field's default stays in the JSON schema."""
        return handler.generate_schema(str)

    def reading(self, text: str) -> Message:
        """The same message, with its English adjusted."""
        return Message(text, self.id, self.values, self.kind, self.n)


@cache
def slots(template: str) -> tuple[tuple[str, str | None, str], ...]:
    """Each literal, with the name and format of the value that follows it."""
    return tuple((literal, name, spec or "") for literal, name, spec, _ in Formatter().parse(template))


def fill(template: str, values: Mapping[str, str]) -> str:
    return "".join([literal + values[name] if name else literal for literal, name, _ in slots(template)])


def _formatted(template: str, values: Mapping[str, object]) -> dict[str, str]:
    return {
        name: value if isinstance(value := values[name], Message) else format(value, spec)
        for _, name, spec in slots(template)
        if name
    }


def say(template: str, /, **values: object) -> str:
    """`say("It fails from {n:,} trials.", n=n)`. A value that is a message is translated in turn."""
    shown = _formatted(template, values)
    return Message(fill(template, shown), template, shown)


def plural(one: str, many: str, n: float, /, **values: object) -> str:
    """`plural("{n} file has changed.", "{n} files have changed.", len(files))`."""
    values["n"] = n
    shown = _formatted(one, values) | _formatted(many, values)
    return Message(fill(one if n == 1 else many, shown), one, shown, n=float(n))


def template(id: str) -> str:
    """Marks an id that is kept in a table, and given to `say` when its values are known."""
    return id


def named(name: str) -> Message:
    """A status, verdict or other fixed name. One that the catalogue lacks is an identifier, and stays."""
    return Message(name, name, {}, "name")


def joined(separator: str, items: Iterable[str]) -> str:
    """`separator.join(items)`, where an item is a message or users' text."""
    return _joined(separator, list(items), "list")


def sentences(*parts: str | None) -> str:
    """Our sentences one after another, without the empty ones. A plain string counts as English left untranslated."""
    said = [part for part in parts if part]
    return ours(said[0]) if len(said) == 1 else _joined(" ", said, "sentences")


def ours(text: str) -> Message:
    """Marks a plain string as our prose, so that it is owned up to as untranslated wherever it is quoted."""
    return text if isinstance(text, Message) else Message(text, "", {}, "english")


def _joined(separator: str, parts: list[str], kind: Kind) -> Message:
    return Message(separator.join(parts), separator, {str(index): part for index, part in enumerate(parts)}, kind)


def capitalised(text: str) -> str:
    english = text[:1].upper() + text[1:]
    return text.reading(english) if isinstance(text, Message) else english


def stored(text: str) -> Any:
    """As JSON: a message's English with its id and values, and any other string as it is."""
    if not isinstance(text, Message) or text.kind == "english":
        return str(text)
    values = {name: stored(value) for name, value in text.values.items()}
    return {STORED_KEY: [str(text), text.id, values, text.kind, text.n]}


def revived(data: Any) -> Any:
    """The message that `stored` wrote. Anything else is returned as it is, so this serves as an `object_hook`."""
    match data:
        case {
            "$message": [str(text), str(id), dict(held), "text" | "name" | "list" | "sentences" as kind, n],
            **others,
        } if not others and isinstance(n, int | float | None):
            values = {name: revived(value) for name, value in held.items()}
            if all(isinstance(value, str) for value in values.values()):
                return Message(text, id, values, kind, n)
    return data
