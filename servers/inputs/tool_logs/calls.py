"""What every format is read into, and the ways of streaming a file."""

import gzip
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path
from typing import IO, Any, cast

import ijson  # type: ignore[import-untyped]

from holdwater.servers.inputs.tool_logs.items import Item
from holdwater.servers.inputs.tool_logs.stamps import Stamp
from holdwater.shared.json_lines import LONGEST_LINE, BadLine, json_lines

BOM = b"\xef\xbb\xbf"
HEAD_BYTES = 1 << 18
ANY_SIZE = 1 << 62


@dataclass(slots=True)
class ToolCall:
    """`items` is None where the log shows a call or a decision, and not what the model was given."""

    line: int
    decision: Stamp | None
    tool: str
    arguments: Any
    items: Iterable[Item] | None
    zone: tzinfo | None = None


@dataclass(frozen=True)
class Unread:
    line: int
    reason: str


@dataclass
class LogFile:
    path: Path
    date_field: str | None
    # What the reader has to say of this format, for the caveats.
    notes: set[str] = field(default_factory=set)

    def open(self) -> IO[bytes]:
        stream = cast("IO[bytes]", gzip.open(self.path) if self.path.suffix == ".gz" else self.path.open("rb"))  # noqa: SIM115
        if stream.read(len(BOM)) != BOM:
            stream.seek(0)
        return stream

    def head(self) -> str:
        with self.open() as stream:
            return stream.read(HEAD_BYTES).decode(errors="replace").lstrip()

    def records(self, within: str = "") -> Iterator[tuple[int, dict[str, Any] | Unread]]:
        """JSON objects: one a line, in an array, or one after another. Of a whole document, those under `within`."""
        with self.open() as stream:
            start = stream.tell()
            opening = stream.read(HEAD_BYTES).lstrip()
            stream.seek(start)
            first = opening.partition(b"\n")[0].strip()
            is_one_long_line = len(stream.readline(LONGEST_LINE)) == LONGEST_LINE
            stream.seek(start)
            if first in (b"{", b"[") or first.startswith(b"[{") or (is_one_long_line and within):
                yield from _documents(stream, "item" if first.startswith(b"[") else within)
                return
            for number, each in json_lines(stream, ANY_SIZE):
                yield number, Unread(number, each.reason) if isinstance(each, BadLine) else each


def _documents(stream: IO[bytes], prefix: str) -> Iterator[tuple[int, dict[str, Any] | Unread]]:
    number = 0
    try:
        for number, each in enumerate(ijson.items(stream, prefix, multiple_values=True, use_float=True), 1):
            yield number, each if isinstance(each, dict) else Unread(number, "not a JSON object")
    except (ijson.JSONError, UnicodeError):
        yield number + 1, Unread(number + 1, "broken JSON, so the rest of the file was not read")


def first_of(record: dict[str, Any], names: Iterable[str | None]) -> Any:
    return next((record[name] for name in names if name in record), None)
