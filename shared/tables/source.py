"""A data argument: a path, inline text or a Python object, and the `#` suffixes that settle how to read it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from holdwater.shared.errors import InputError
from holdwater.shared.files import confine, read_bytes
from holdwater.shared.i18n import say
from holdwater.shared.schemas.evidence import FileRole
from holdwater.shared.tables import limits
from holdwater.shared.tables.names import key, listed
from holdwater.shared.tables.reading import DateOrder, InputKind, Units
from holdwater.shared.text import one_line, quote

# The values that each `#name=value` suffix takes. An empty list allows any.
SETTINGS: dict[str, tuple[str, ...]] = {
    "date_order": get_args(DateOrder),
    "units": get_args(Units),
    "input_kind": get_args(InputKind),
    "decimal": ("point", "comma"),
    "freq": (),
    "date": (),
}
_LONGEST_PATH = 4096
_NUMBERS_ON_A_LINE = re.compile(r"[-+\d.eE%]++([,; \t]) *+[-+\d.eE%]++(?:\1 *+[-+\d.eE%]++)++,?")


@dataclass
class Source:
    """Either `content` (the bytes of a file or of inline text) or `value` (a Python object) holds the data."""

    argument: str
    label: str
    path: Path | None = None
    content: bytes | None = None
    value: Any = None
    selectors: list[str] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    # A workbook that formats cells as percent stores 0.01 under a header that says %.
    shows_percent: bool = False
    # Where commas separate fields, a comma in a number is not its decimal mark unless the numbers show that it is.
    comma_separated: bool = False

    def select(self, names: list[str]) -> str | None:
        """The one of `names` that a `#name` suffix asks for, which is then used up."""
        for selector in self.selectors:
            hits = [name for name in names if name == selector] or [n for n in names if key(n) == key(selector)]
            if len(hits) == 1:
                self.selectors.remove(selector)
                return hits[0]
        return None

    def choose(self, names: list[str], what: str) -> str:
        """The only one of `names`, or the one that a suffix asks for."""
        if chosen := self.select(names):
            return chosen
        if len(names) > 1:
            raise self.error(f"it holds several {what}: {listed(names)}", self.suffix_hint(one_line(names[0], 40)))
        return names[0]

    def check_selectors_used(self) -> None:
        if self.selectors:
            cause = f"the suffix {quote('#' + self.selectors[0])} names nothing that can be chosen in {self.label}"
            raise self.error(cause, "Correct it or leave it out.")

    def suffix_hint(self, suffix: str) -> str:
        if self.path is not None:
            return f"Say which by a suffix on the path, as in {one_line(self.path.name, 60)}#{suffix}."
        if self.content is not None:
            return f"Say which on a first line of its own, as in #{suffix}."
        return f"Pass only the data meant, or save it to a file and add a suffix to the path, as in #{suffix}."

    def error(self, cause: str, repair: str = "") -> InputError:
        return InputError(self.argument, cause, repair)


def open_source(data: Any, argument: str, role: FileRole, limit: int = limits.MAX_BYTES) -> Source:
    if isinstance(data, bytes | bytearray):
        limits.check_size(argument, "the data", len(data), limit)
        return Source(argument, say("inline data"), content=bytes(data))
    if not isinstance(data, str | os.PathLike):
        return Source(argument, say("inline {kind}", kind=type(data).__name__), value=data)
    if isinstance(data, str) and _is_escaped(data):
        data = data.replace("\\r", "").replace("\\n", "\n")
    if isinstance(data, str) and is_inline(data, argument):
        return _inline(data, argument, limit)
    path, suffixes = _split_suffixes(os.fspath(data), argument)
    resolved = confine(path, argument)
    source = Source(argument, one_line(resolved.name, 100), resolved)
    apply_suffixes(source, suffixes)
    source.content = read_bytes(path, argument, limit=limit, role=role)
    return source


def is_inline(text: str, argument: str) -> bool:
    stripped = text.strip().lstrip("\ufeff")
    if "\n" in stripped or "\r" in stripped or len(text) > _LONGEST_PATH or _NUMBERS_ON_A_LINE.fullmatch(stripped):
        return True
    if stripped.startswith(("[", "{", "<")):
        return "://" in text or "\0" in text or not os.path.isfile(confine(text, argument))
    return "\n" in text and "," in text


def _is_escaped(text: str) -> bool:
    """Whether line breaks arrived as a backslash and an n, as they do when a client escapes text twice."""
    return "\n" not in text and text[:1] not in "[{" and len(re.findall(r"\d(?:\\r)?\\n[-\d]", text[:2000])) > 1


def _inline(text: str, argument: str, limit: int) -> Source:
    limits.check_size(argument, "the text", len(text), limit)
    source = Source(argument, say("inline text"))
    first, newline, rest = text.lstrip().partition("\n")
    if re.fullmatch(r"(#[^#\s,;][^#,;\t]*)+", first.strip()):
        apply_suffixes(source, first.strip().split("#")[1:])
        text = newline + rest
    if _NUMBERS_ON_A_LINE.fullmatch(text.strip()):
        text = "value\n" + re.sub(r"[,;\s]+", "\n", text.strip())
    source.content = text.encode(errors="replace")
    return source


def _split_suffixes(text: str, argument: str) -> tuple[str, list[str]]:
    """A file's own name may hold `#`, so the longest prefix that exists is the path."""
    parts = text.strip("\r\n").split("#")
    for count in range(len(parts), 1, -1):
        if os.path.exists(confine("#".join(parts[:count]), argument)):
            return "#".join(parts[:count]), parts[count:]
    return parts[0] or text, parts[1:]


def apply_suffixes(source: Source, suffixes: list[str]) -> None:
    for suffix in filter(None, suffixes):
        name, equals, value = suffix.partition("=")
        if equals and name in SETTINGS:
            if SETTINGS[name] and value not in SETTINGS[name]:
                raise source.error(f"#{name} cannot be {quote(value)}", f"Use one of {', '.join(SETTINGS[name])}.")
            source.settings[name] = value
        else:
            source.selectors.append(value if equals and name in ("column", "sheet") else suffix)
