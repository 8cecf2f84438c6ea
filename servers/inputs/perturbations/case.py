"""The case that an agent decided on: text or JSON, read once and rewritten leaf by leaf."""

import dataclasses
import datetime
import json
import os
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from enum import Enum
from typing import Any

from pydantic import BaseModel, JsonValue

from holdwater.shared import files
from holdwater.shared.decoding import decode
from holdwater.shared.errors import InputError
from holdwater.shared.text import quote

LARGEST_CASE_BYTES = 1 << 20
DEEPEST_NESTING = 40
_FILE_NAME = re.compile(r"\S{1,1000}\.(?:json|txt|md|csv|ya?ml)|(?:[/~]|[A-Za-z]:\\)[^\n]{1,1000}\.\w{2,4}", re.I)

KeyPath = tuple[str, ...]
Leaf = str | int | float | bool | None


@dataclasses.dataclass(frozen=True)
class Case:
    value: JsonValue
    read_as: str
    json_in_text: bool = False

    def as_given(self, value: JsonValue) -> JsonValue:
        """A variant in the form that the agent gets the case in."""
        return json.dumps(value, ensure_ascii=False) if self.json_in_text else value


def read_case(data: Any, argument: str) -> Case:
    if isinstance(data, os.PathLike) or (isinstance(data, str) and _FILE_NAME.fullmatch(data)):
        content = files.read_bytes(data, argument, limit=LARGEST_CASE_BYTES, role="context")
        case = _from_text(decode(content, argument), argument)
        return Case(case.value, f"{case.read_as} from {quote(data, 200)}")
    return _from_text(data, argument) if isinstance(data, str) else _checked(plain(data, argument), argument)


def plain(data: Any, argument: str) -> JsonValue:
    """Python's values as JSON ones."""
    try:
        value: JsonValue = json.loads(json.dumps(data, default=_jsonable, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(argument, f"it is not text or JSON ({error})", "Give text, or plain JSON values.") from None
    return value


def _jsonable(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Enum):
        return value.name  # Its name says more than its number.
    raise TypeError(f"it holds a {type(value).__name__}")


def _from_text(text: str, argument: str) -> Case:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        parsed = None
    if isinstance(parsed, dict | list):
        return Case(_checked(plain(parsed, argument), argument).value, "JSON", json_in_text=True)
    return _checked(text, argument)


def _checked(value: JsonValue, argument: str) -> Case:
    if not isinstance(value, str | dict | list) or not (value.strip() if isinstance(value, str) else value):
        raise InputError(argument, "there is no case in it", "Give the text or JSON that the agent decided on.")
    if len(json.dumps(value)) > LARGEST_CASE_BYTES or _is_deeper(value, DEEPEST_NESTING):
        cause = f"it is over {LARGEST_CASE_BYTES:,} bytes or {DEEPEST_NESTING} levels deep"
        raise InputError(argument, cause, "Give one decision's inputs.")
    return Case(value, "text" if isinstance(value, str) else "JSON")


def _is_deeper(value: JsonValue, levels: int) -> bool:
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return levels < 0 or any(_is_deeper(child, levels - 1) for child in children)


def leaves(value: JsonValue, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Leaf]]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from leaves(child, (*path, key))
    elif isinstance(value, list):
        for child in value:
            yield from leaves(child, path)
    else:
        yield path, value


def rewrite(
    value: JsonValue, leaf: Callable[[KeyPath, Leaf], Leaf], key: Callable[[str], str] = str, path: KeyPath = ()
) -> JsonValue:
    if isinstance(value, dict):
        return {key(name): rewrite(child, leaf, key, (*path, name)) for name, child in value.items()}
    if isinstance(value, list):
        return [rewrite(child, leaf, key, path) for child in value]
    return leaf(path, value)


def key_words(key: str) -> list[str]:
    """`lastPriceUSD` and `last_price_usd` both give last, price, usd."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", key)]


def texts(value: JsonValue) -> list[str]:
    """Every string in the case, keys too."""
    found: dict[str, None] = {}
    for path, leaf in leaves(value):
        found |= dict.fromkeys([*path, *([leaf] if isinstance(leaf, str) else [])])
    return list(found)
