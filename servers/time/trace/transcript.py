"""Finding a session's files, and streaming each as events."""

import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, cast

from holdwater.servers.time.trace import claude_code, codex, plain
from holdwater.servers.time.trace.events import Event, as_dict, as_str
from holdwater.shared.errors import InputError
from holdwater.shared.files import locate, read_bytes, track
from holdwater.shared.json_lines import BadLine, json_lines
from holdwater.shared.text import one_line, quote
from holdwater.shared.work import checkpoint, current_work

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ARGUMENT = "transcript"
MOST_FILES = 5_000
LINES_BETWEEN_CHECKPOINTS = 256
MOST_UNPACKED_BYTES, LARGEST_OUTPUT = 4 << 30, 64 << 20
_SAVED = re.compile(r"saved to: .*[/\\]([\w-]{1,100}\.\w{1,5})\s")


@dataclass
class Thread:
    """One agent's log: a file, or inline content. The counts are filled in as it is read."""

    name: str
    size: int
    path: Path | None = None
    content: bytes = b""
    is_subagent: bool = False
    # A fork opens with a copy of its parent's lines, under new times.
    is_fork: bool = False
    lost_outputs: int = 0
    lines: int = 0
    has_sidechain: bool = False
    formats: set[str] = field(default_factory=set)

    def open(self) -> IO[bytes]:
        return _opened(self.path) if self.path else io.BytesIO(self.content)


def _opened(path: Path) -> IO[bytes]:
    return cast(IO[bytes], zstd.open(path)) if path.suffix == ".zst" else path.open("rb")


def _logs_in(files: Iterable[Path]) -> list[Path]:
    """Codex compresses its older rollouts."""
    return sorted(file for file in files if file.name.endswith((".jsonl", ".jsonl.zst")))


def find_threads(data: Any) -> list[Thread]:
    """Main sessions first. A session's file brings its subagents' files with it."""
    if isinstance(data, str) and data.lstrip().startswith("[{"):
        try:
            data = json.loads(data)
        except (ValueError, RecursionError) as error:
            raise InputError(ARGUMENT, f"it is not valid JSON ({error})", "Give one event on each line.") from None
    if isinstance(data, list | dict):
        data = "".join(json.dumps(each, default=str) + "\n" for each in (data if isinstance(data, list) else [data]))
    if isinstance(data, str) and (not data or "\n" in data.lstrip() or data.lstrip().startswith("{")):
        content = data.encode(errors="replace")
        return [Thread("inline", len(content), content=content)]
    if not isinstance(data, str | os.PathLike):
        raise InputError(ARGUMENT, f"a {type(data).__name__} is no transcript", "Give a path, or the lines themselves.")

    path = locate(data, ARGUMENT, "either")
    home = path if path.is_dir() else path.parent
    found = _logs_in(path.rglob("*.jsonl*")) if path.is_dir() else [path, *_subagents_of(path)]
    if len(found) > MOST_FILES:
        raise InputError(ARGUMENT, f"it holds over {MOST_FILES:,} files", "Give one project's folder, or one session.")
    threads: dict[Path, Thread] = {}
    for each in found:
        file = track(each, ARGUMENT, role="context", grows=True)
        head = _head(file)
        is_subagent = each.name.startswith("agent-") or codex.is_subagent(head) or (each != path and not path.is_dir())
        name = one_line(os.path.relpath(each, home), 120)
        threads.setdefault(
            file, Thread(name, file.stat().st_size, file, is_subagent=is_subagent, is_fork=codex.is_fork(head))
        )
    return sorted(threads.values(), key=lambda thread: (thread.is_subagent, thread.is_fork))


def _head(path: Path) -> dict[str, Any]:
    """The first line that names the session."""
    try:
        with _opened(locate(path, ARGUMENT)) as stream:
            for number, record in json_lines(stream, 1 << 20):
                if isinstance(record, dict) and ("sessionId" in record or record.get("type") == "session_meta"):
                    return record
                if number >= 20:
                    break
    except OSError as error:
        raise InputError(ARGUMENT, f"{quote(path.name)} cannot be read ({error.strerror})", "Check it.") from None
    except (zstd.ZstdError, EOFError):
        raise _damaged(path.name) from None
    return {}


def _damaged(name: str) -> InputError:
    return InputError(ARGUMENT, f"{quote(name)} is not a whole zstd file", "Restore it, or unpack what is left of it.")


def _records(thread: Thread, stream: IO[bytes]) -> Iterator[tuple[int, dict[str, Any] | BadLine]]:
    if thread.path is None or thread.path.suffix != ".zst":
        yield from json_lines(stream, thread.size)
        return
    try:
        yield from json_lines(stream, MOST_UNPACKED_BYTES)
        if stream.read(1):
            raise InputError(ARGUMENT, f"{quote(thread.name)} unpacks to over 4 GB", "Unpack it first.")
    except (zstd.ZstdError, EOFError):
        raise _damaged(thread.name) from None


def _saved_output(thread: Thread, text: str) -> str:
    """Claude Code logs only the start of a long output, and keeps the whole in the session's folder."""
    if thread.path is None or not (saved := _SAVED.search(text[:1000])):
        thread.lost_outputs += 1
        return text
    # The name comes from the log, so it may only pick a file in that folder.
    homes = [thread.path.with_suffix(""), *(each.parent for each in thread.path.parents if each.name == "subagents")]
    for file in (home / "tool-results" / saved[1] for home in homes):
        if file.is_file() and not file.is_symlink() and file.stat().st_size <= LARGEST_OUTPUT:
            return read_bytes(file, ARGUMENT, limit=LARGEST_OUTPUT, role="context").decode(errors="replace")
    thread.lost_outputs += 1
    return text


def _subagents_of(path: Path) -> list[Path]:
    head = _head(path)
    if head.get("type") == "session_meta":
        return _spawned_by(as_str(as_dict(head.get("payload")).get("id")), path)
    session = as_str(head.get("sessionId"))
    # The id comes from the file, so it may only name a folder beside it.
    folders = {path.stem, session if session.replace("-", "").replace("_", "").isalnum() else path.stem}
    nested = (file for name in folders for file in (path.parent / name[:200] / "subagents").rglob("agent-*.jsonl"))
    beside = (file for file in path.parent.glob("agent-*.jsonl") if session and _head(file).get("sessionId") == session)
    return sorted({*nested, *beside} - {path})


def _spawned_by(thread_id: str, path: Path) -> list[Path]:
    """Codex files a subagent under the day it started (sessions/YYYY/MM/DD), and names its parent on line 1."""
    folders = [path.parent]
    root = current_work().root or path.anchor
    if len(path.parts) > 4 and "".join(path.parts[-4:-1]).isdigit() and path.parents[3].is_relative_to(root):
        days = sorted(path.parents[3].glob("[0-9]*/[0-9]*/[0-9]*"))
        folders = [day for day in days if day >= path.parent]
    children: dict[Path, dict[str, Any]] = {}
    for file in (file for folder in folders for file in _logs_in(folder.glob("rollout-*")) if file != path):
        checkpoint()
        if codex.is_subagent(head := _head(file)):
            children[file] = as_dict(head["payload"])
    found, parents = [], [thread_id] if thread_id else []
    while parents:
        parent = parents.pop()
        for file in [file for file, meta in children.items() if _parent_of(meta) == parent]:
            found.append(file)
            parents += filter(None, [as_str(children.pop(file).get("id"))])
    return sorted(found)


def _parent_of(meta: dict[str, Any]) -> str:
    marker = as_dict(as_dict(meta.get("source")).get("subagent"))
    places = (as_dict(marker.get("thread_spawn")), marker, meta)
    return next(filter(None, (as_str(place.get("parent_thread_id")) for place in places)), "")


def read_events(thread: Thread, done: int, total: int) -> Iterator[Event | tuple[int, BadLine]]:
    """The format is told line by line. `done` and `total` are bytes, for progress."""
    rollout = codex.Rollout(thread.is_subagent)
    with thread.open() as stream:
        for number, record in _records(thread, stream):
            thread.lines = number
            if number % LINES_BETWEEN_CHECKPOINTS == 0 or isinstance(record, BadLine):
                checkpoint(done + min(stream.tell(), thread.size), total, "Reading the transcript")
            if isinstance(record, BadLine):
                yield number, record
                continue
            found: Iterator[Event]
            if event := plain.event(record):
                thread.formats.add(plain.NAME)
                found = iter([event])
            elif codex.recognises(record):
                thread.formats.add(codex.NAME)
                found = rollout.events(record, number)
            elif claude_code.recognises(record):
                thread.formats.add(claude_code.NAME)
                thread.has_sidechain |= record.get("isSidechain") is True
                found = claude_code.events(record, thread.is_subagent)
            else:
                yield (
                    number,
                    BadLine("in no known format", json.dumps(record, ensure_ascii=False).encode(errors="replace")),
                )
                continue
            for event in found:
                event.line = event.line or number
                if event.kind == "output" and event.text.startswith("<persisted-output>"):
                    event.text = _saved_output(thread, event.text)
                yield event
            del record, found  # Or two huge lines would be in memory while the next is parsed.
    yield from rollout.flush()
