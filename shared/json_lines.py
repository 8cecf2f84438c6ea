"""JSON lines, streamed. However long a line is, only a bounded piece of it is ever in memory."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

LONGEST_LINE = 8 << 20
NOT_JSON = "not JSON"
_DECODER = json.JSONDecoder(strict=False)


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
                yield number, _parse(line)
            continue
        while line:
            yield number, BadLine(f"longer than {longest >> 20} MB", line)
            line = b"" if line.endswith(b"\n") else stream.readline(min(longest, size))
            size -= len(line)


def _parse(line: bytes) -> dict[str, Any] | BadLine:
    try:
        value = _DECODER.decode(line.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return BadLine(NOT_JSON, line)
    return value if isinstance(value, dict) else BadLine("not a JSON object", line)
