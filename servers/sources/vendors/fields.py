"""Reading a payload of unknown shape, keeping the name of every field that was absent or unusable."""

import math
import re
from collections.abc import Callable
from typing import Any, TypeVar

from holdwater.shared.i18n import joined, say, sentences
from holdwater.shared.text import one_line, quote

T = TypeVar("T")
MOST_NAMED = 24
_NUMBER = re.compile(r"\s*[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\s*")


def as_number(value: Any) -> float | None:
    """A finite number, sent as one or as text."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    if isinstance(value, str) and not _NUMBER.fullmatch(value):
        return None
    try:
        number = float(value)
    except OverflowError:
        return None
    return number if math.isfinite(number) else None


def as_flag(value: Any) -> bool | None:
    return {"0": False, "1": True, 0: False, 1: True}.get(value) if isinstance(value, str | int) else None


def as_text(value: Any) -> str | None:
    return one_line(value, 120) or None if isinstance(value, str) else None


def error_in(raw: Any) -> str | None:
    """The message of a plain error body."""
    if not isinstance(raw, dict):
        return None
    error = raw.get("error") or raw.get("errors")
    return say("The reply is an error: {error}.", error=quote(error, 160)) if error else None


class Fields:
    """One object in a payload. Paths are dotted; objects reached through `item` report to the same lists."""

    def __init__(self, node: Any, prefix: str = "") -> None:
        self._node, self._prefix = node, prefix
        self.absent: list[str] = []
        self.unusable: list[str] = []
        self._retyped: list[str] = []

    def item(self, node: Any, name: str) -> "Fields":
        child = Fields(node, f"{self._prefix}{name}.")
        child.absent, child.unusable, child._retyped = self.absent, self.unusable, self._retyped
        return child

    def grouped(self, nodes: list[Any], name: str, by: str) -> dict[str, list["Fields"]]:
        """The objects in the list `name`, under their text in the field `by`."""
        groups: dict[str, list[Fields]] = {}
        for index, node in enumerate(nodes):
            row = self.item(node, f"{name}[{index}]")
            if key := row.text(by):
                groups.setdefault(key, []).append(row)
        return groups

    def peek(self, path: str) -> Any:
        """The value or None, without remark: for a field that may rightly be absent."""
        value = self._node
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def get(self, path: str, convert: Callable[[Any], T | None]) -> T | None:
        value = self.peek(path)
        if value is None or value == "":
            self.absent.append(self._prefix + path)
            return None
        converted = convert(value)
        if converted is None:
            self.unusable.append(f"{self._prefix}{path} = {quote(value, 24)}")
        return converted

    def number(self, path: str, least: float = -math.inf, most: float = math.inf) -> float | None:
        def within(value: Any) -> float | None:
            number = as_number(value)
            return number if number is not None and least <= number <= most else None

        return self.get(path, within)

    def text(self, path: str) -> str | None:
        return self.get(path, as_text)

    def rows(self, path: str) -> list[Any] | None:
        return self.get(path, lambda value: value if isinstance(value, list) else None)

    def boolean(self, path: str) -> bool | None:
        return self.get(path, lambda value: value if isinstance(value, bool) else None)

    def flag(self, path: str) -> bool | None:
        """A flag sent as "0" or "1". One that became a number or a boolean on the way is still understood."""
        flag = self.get(path, as_flag)
        if flag is not None and not isinstance(self.peek(path), str):
            self._retyped.append(self._prefix + path)
        return flag

    def note(self, basis: str) -> str:
        """`basis`, then every field that could not be used."""
        parts = [basis] if basis else []
        for label, names in (
            (say("Absent"), self.absent),
            (say("Unusable"), self.unusable),
            (say("Not text"), self._retyped),
        ):
            if distinct := list(dict.fromkeys(names)):
                parts.append(say("{label}: {names}.", label=label, names=some_of(distinct, MOST_NAMED)))
        return sentences(*parts)


def some_of(names: list[str], most: int) -> str:
    shown = joined(", ", names[:most])
    return say("{shown} and {n:,} more", shown=shown, n=len(names) - most) if len(names) > most else shown
