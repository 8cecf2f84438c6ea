"""JSON and JSON Lines, parsed within the limits of size and nesting."""

import json
import re
from functools import partial
from typing import Any

import jsonc  # type: ignore[import-untyped]
import numpy as np

from holdwater.shared.errors import InputError
from holdwater.shared.tables import limits
from holdwater.shared.text import quote

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_SPACE = re.compile(r"\s*")
_NOT_PLAIN = re.compile(rb"/[/*]|,\s*+[\]}]")
_START = re.compile(rb"\s*+(?://[^\n]*+\s*+|/\*(?s:.*?)\*/\s*+)*+(?:\{|\[\s*+(?:[-\d\[\]{\"/]|null|NaN|true|false))")


def looks_like_json(content: bytes) -> bool:
    return _START.match(content[:65_536]) is not None


def parse_json(content: bytes, argument: str) -> Any:
    """Several values in a row, as in JSON Lines, come as a list. Comments and trailing commas are allowed."""
    limits.check_size(argument, "the JSON", len(content), limits.MAX_JSON_BYTES)
    _check_text_depth(content, argument)
    try:
        # Taking comments out is slow, and most JSON has none.
        loads = jsonc.loads if _NOT_PLAIN.search(content) else json.loads
        return loads(content.decode(), cls=_Values, object_pairs_hook=partial(_without_repeats, argument), strict=False)
    except json.JSONDecodeError as error:
        cause = f"it is not valid JSON at line {error.lineno}, column {error.colno} ({error.msg})"
        raise InputError(argument, cause, "Repair it, or export it again.") from None
    except RecursionError:
        raise limits.too_deep(argument) from None
    except InputError:
        raise
    except ValueError:
        raise InputError(argument, "it holds a number with thousands of digits", "Remove that number.") from None


def check_depth(value: Any, argument: str) -> None:
    """The nesting limit, for data that arrives already parsed. It also ends a structure that contains itself."""
    level = [value]
    for _ in range(limits.MAX_DEPTH + 1):
        nested = {id(item): item for item in level if isinstance(item, dict | list | tuple)}
        if not nested:
            return
        level = [child for item in nested.values() for child in (item.values() if isinstance(item, dict) else item)]
    raise limits.too_deep(argument)


def _check_text_depth(content: bytes, argument: str) -> None:
    unescaped = content.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in content else content
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), dtype=np.uint8)
    brackets = marks[~np.logical_xor.accumulate(marks == ord('"')) & (marks != ord('"'))]
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    if steps.size and steps.cumsum(dtype=np.int32).max() > limits.MAX_DEPTH:
        raise limits.too_deep(argument)


def _without_repeats(argument: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        for name, value in pairs:
            if found[name] != value:
                cause = f"the key {quote(name)} occurs twice in one object, with different values"
                raise InputError(argument, cause, "Keep one of them.")
    return found


class _Values(json.JSONDecoder):
    def decode(self, s: str, *_: Any) -> Any:
        values: list[Any] = []
        position = len(s) - len(s.lstrip())
        while position < len(s) or not values:
            value, position = self.raw_decode(s, position)
            values.append(value)
            if gap := _SPACE.match(s, position):
                position = gap.end()
        return values[0] if len(values) == 1 else values
