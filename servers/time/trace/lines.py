"""JSON lines, streamed. However long a line is, only a bounded piece of it is ever in memory."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from pydantic_core import from_json

LONGEST_LINE = 8 << 20
NOT_JSON = "not JSON"
_BOM = b"\xef\xbb\xbf"


@dataclass(frozen=True)
class BadLine:
    """A line that is no JSON object. One that is too long comes as several pieces with the same number."""

    reason: str
    raw: bytes


def json_lines(
    stream: IO[bytes], size: int, longest: int = LONGEST_LINE
) -> Iterator[tuple[int, dict[str, Any] | BadLine]]:
    """Numbered objects from the first `size` bytes: a live log may grow while it is read. Blank lines are skipped."""
    number = 0
    while size > 0 and (line := stream.readline(min(longest, size))):
        number += 1
        size -= len(line)
        if len(line) < longest or line.endswith(b"\n"):
            if not line.isspace():
                yield number, _parse(line.removeprefix(_BOM) if number == 1 else line)
            continue
        while line:
            yield number, BadLine(f"longer than {longest >> 20} MB", line)
            line = b"" if line.endswith(b"\n") else stream.readline(min(longest, size))
            size -= len(line)


def _parse(line: bytes) -> dict[str, Any] | BadLine:
    try:
        value = from_json(line, cache_strings="keys")
    except ValueError:
        try:
            # A cut in the middle of an emoji leaves half a surrogate pair, which only the lenient parser takes.
            value = _leniently(line)
        except (ValueError, RecursionError):
            return BadLine(NOT_JSON, line)
    return value if isinstance(value, dict) else BadLine("not a JSON object", line)


def _leniently(line: bytes) -> Any:
    parsed = json.loads(line.decode(errors="replace"), strict=False)
    return from_json(json.dumps(parsed, ensure_ascii=False).encode(errors="replace"))
