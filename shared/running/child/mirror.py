"""The run's private copy of the disk. The script works inside it, so no writer, known or not, meets a user's file.

The copy has the layout of the real disk, and an entry is brought into it when it is first asked for. A file that has
only been listed is hollow: it has its size and date, and gets its content when it is opened.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import stat
import threading
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from . import places
from .jobs import Disk
from .record import Line, Opened

DISK = "disk"
COPIED_BYTES, COPIED_ENTRIES = 300 << 20, 6000
NOT_PROJECT = {"node_modules", "__pycache__", "site-packages"}
# Only Python code opens these, so they need not be copied beforehand.
NOT_DATA = (".py", ".pyc", ".ipynb", ".md", ".rst", ".html", ".js", ".png", ".jpg", ".gif", ".svg", ".pdf", ".mp4")
# Libraries keep these for themselves, and they decide nothing.
CACHES = {"matplotlib", ".matplotlib", "fontconfig", "py-yfinance", "__pycache__", ".plotly", ".keras", ".duckdb"}
LIBRARY_DATA = (".csv", ".csv.gz", ".parquet")
JOURNALS = ("-wal", ".wal", "-journal")
# A copy's time of last access, until something reads it.
UNREAD_NS = 10**9

# Follows a file through moves, and lapses when it is written.
Identity = tuple[int, int]


class Mirror:
    def __init__(self, scratch: str, caller: Callable[[], Line | None]) -> None:
        self.scratch, self._caller = scratch + os.sep, caller
        self._thread = threading.local()
        self.begin(os.path.join(scratch, "server"))

    def begin(self, folder: str, plan: Disk | None = None) -> None:
        """Start afresh in a job's folder."""
        plan = plan or Disk()
        self.disk, self._plan = os.path.join(folder, DISK), plan
        self.opened: dict[str, Opened] = {}
        self.handoffs: dict[tuple[Line, Line], None] = {}
        self._brought = {*plan.hidden, *(path + each for path in plan.copies for each in JOURNALS)}
        self._closed: set[str] = set()
        self._checked: set[str] = set()
        self._origins: dict[Identity, str] = {}
        self._hollow: set[Identity] = set()
        self._carried: dict[str, Opened] = {}
        self.writers: dict[str, Line] = {}
        self._bytes_left, self._entries_left = COPIED_BYTES, COPIED_ENTRIES
        with self.bypassed():
            shutil.rmtree(self.disk, ignore_errors=True)
            os.makedirs(self.disk)
            for path in (*plan.folders, *plan.files, *plan.copies):
                self._fill(self._bring(path))
            for path in plan.made:
                os.makedirs(self._bring(path), exist_ok=True)

    @contextlib.contextmanager
    def bypassed(self) -> Iterator[None]:
        """The runner's own calls reach the real disk."""
        before, self._thread.bypassed = getattr(self._thread, "bypassed", False), True
        try:
            yield
        finally:
            self._thread.bypassed = before

    def is_free(self, absolute: str) -> bool:
        """The script may do as it likes there."""
        return (absolute + os.sep).startswith(self.scratch) or places.is_device(absolute)

    def real(self, path: Any) -> str | None:
        """The user's path that this one stands for. None for a descriptor, a device or a temporary file."""
        if getattr(self._thread, "bypassed", False) or not isinstance(path, (str, bytes, os.PathLike)):
            return None
        text = os.fsdecode(path)
        if not text or "\0" in text:
            return None
        absolute = os.path.abspath(text)
        if not self.is_free(absolute):
            return absolute
        parts = absolute[len(self.scratch) :].split(os.sep) if absolute.startswith(self.scratch) else []
        if parts[1:2] != [DISK]:
            return None
        if os.name == "nt":
            return f"{parts[2]}:{os.sep}{os.sep.join(parts[3:])}" if parts[2:] else None
        return os.sep + os.sep.join(parts[2:])

    def is_written(self, real: str) -> bool:
        """This run made the file, or changed it."""
        with self.bypassed():
            private = self.private(real)
            return os.path.isfile(private) and _identity(os.stat(private)) not in self._origins

    def private(self, real: str) -> str:
        return os.path.join(self.disk, (real.replace(":", "", 1) if os.name == "nt" else real).lstrip(os.sep))

    # Each of these gives the path to use in place of the script's.

    def looking(self, path: Any) -> Any:
        if (real := self._own(path)) is None:
            return self._outside(path)
        with self.bypassed():
            return self._spelled(path, self._bring(real))

    def checking(self, path: Any) -> Any:
        if (real := self.real(path)) is not None and places.is_the_projects_call():
            self._checked.add(real)
        return self.looking(path)

    def listing(self, path: Any) -> Any:
        if (real := self._own(path)) is None:
            return self._outside(path)
        with self.bypassed():
            self._bring_children(real)
            return self._spelled(path, self.private(real))

    def reading(self, path: Any) -> Any:
        real = self._own(path)
        if real is None and ((real := self.real(path)) is None or not real.endswith(LIBRARY_DATA)):
            return self._outside(path)
        with self.bypassed():
            private = self._bring(real)
            if os.path.isdir(private):
                self._bring_children(real)
            self._note_read(real, private)
            return self._spelled(path, private)

    def writing(self, path: Any, keep: bool = False) -> Any:
        """With `keep`, the file's present content stays, as appending needs."""
        if (real := self.real(path)) is None:
            return path
        with self.bypassed():
            private = self._bring(real)
            if keep and (origin := self._fill(private)):
                self._carried[real] = self.opened.get(origin) or _hashed(origin, private)
            elif not keep:
                self._carried.pop(real, None)
            if line := self._caller():
                self.writers[real] = line
            return self._spelled(path, private)

    def moving(self, source: Any, target: Any) -> tuple[Any, Any]:
        old, new = self.real(source), self.real(target)
        paths = self.looking(source) if old is None else self.writing(source, keep=True), self.writing(target)
        if old is not None and new is not None:
            with self.bypassed():
                self._bring_children(new)
                for _ in self._tree(old, everything=True):
                    pass
                if os.path.isdir(self.private(old)):
                    self._closed.update((old, new))
            if old in self._carried:
                self._carried[new] = self._carried.pop(old)
        return paths

    def emptying(self, path: Any) -> Any:
        """Nothing more is brought into a folder that is being removed with all that it holds."""
        place = self.writing(path)
        if (real := self.real(path)) is not None:
            self._closed.add(real)
        return place

    def offer(self, real: str) -> None:
        """Copy a file, or as much of a folder as is reasonable, for readers that cannot be followed."""
        with self.bypassed():
            for private in self._tree(real, everything=False):
                size = os.path.getsize(private)
                if size <= self._bytes_left and not private.lower().endswith(NOT_DATA):
                    self._bytes_left -= size
                    self._fill(private)

    def files_under(self, path: Any) -> list[str]:
        real = self.real(path)
        with self.bypassed():
            return [] if real is None else list(self._tree(real, everything=True))

    def finish(self) -> tuple[dict[str, int], list[str]]:
        """A checksum of each file that the script wrote, and the hollow ones that native code read."""
        written, wanted = {}, []
        for folder, _, names in self._walk():
            for private in (os.path.join(folder, name) for name in names):
                real = self.real(private) or private
                with self.bypassed(), contextlib.suppress(OSError):  # A dead link, or a pipe, is no result.
                    facts = os.stat(private)
                    origin = self._origins.get(_identity(facts))
                    if not stat.S_ISREG(facts.st_mode) or _is_cache(real):
                        continue
                    if origin is None:
                        with open(private, "rb") as stream:
                            written[real] = zlib.crc32(stream.read(1 << 26))
                    elif facts.st_atime_ns == UNREAD_NS or real in self._carried:
                        continue
                    elif _identity(facts) in self._hollow:
                        wanted.append(origin)
                    elif origin not in self.opened:
                        self.opened[origin] = _hashed(origin, private)
        return written, wanted

    def _walk(self) -> list[tuple[str, list[str], list[str]]]:
        with self.bypassed():
            return list(os.walk(self.disk))

    def _own(self, path: Any) -> str | None:
        """Libraries and the system are read where they are, unless this run has a version of its own."""
        real = self.real(path)
        if real is None or not places.is_system(real):
            return real
        with self.bypassed():
            is_changed = real in self._brought and (os.path.isfile(self.private(real)) or not os.path.exists(real))
        return real if is_changed else None

    def _outside(self, path: Any) -> Any:
        real = self.real(path)
        return path if real is None or real == os.fsdecode(path) else real

    def _spelled(self, path: Any, private: str) -> Any:
        """The script's own spelling where that leads to the same place, since names show in what it gets back."""
        text = os.fsdecode(path)
        if ".." in text:
            text = text if os.path.exists(os.path.dirname(text) or ".") else private
        elif os.path.abspath(text) == private.rstrip(os.sep):
            return path
        if os.path.abspath(text) != private.rstrip(os.sep):
            text = private
        return os.fsencode(text) if isinstance(path, bytes) else text

    def _bring(self, real: str) -> str:
        private, parent = self.private(real), os.path.dirname(real)
        if real in self._brought:
            return private
        self._brought.add(real)
        if parent != real:
            self._bring(parent)
        if any(real.startswith(each + os.sep) for each in self._closed):
            return private
        with contextlib.suppress(OSError):  # It is not there, or the script has put something else in its way.
            facts = os.stat(real)
            if stat.S_ISDIR(facts.st_mode):
                os.mkdir(private)
            elif stat.S_ISREG(facts.st_mode):
                with open(private, "xb") as stream:
                    stream.truncate(facts.st_size)
                os.utime(private, ns=(UNREAD_NS, facts.st_mtime_ns))
                identity = _identity(os.stat(private))
                self._origins[identity] = real
                self._hollow.add(identity)
        return private

    def _bring_children(self, real: str) -> list[str]:
        self._bring(real)
        try:
            children = [os.path.join(real, name) for name in sorted(os.listdir(real))]
        except OSError:
            return []
        children = [each for each in children if not self.is_free(each)]
        for child in children:
            self._bring(child)
        return children

    def _tree(self, real: str, everything: bool) -> Iterator[str]:
        """The private files at and under a path, nearest first."""
        waiting, seen = [real], set()
        for path in waiting:
            if os.path.isfile(private := self._bring(path)):
                yield private
            elif (target := os.path.realpath(path)) not in seen and (everything or self._entries_left > 0):
                seen.add(target)
                children = self._bring_children(path)
                self._entries_left -= len(children)
                waiting += children if everything else filter(is_the_projects, children)

    def _fill(self, private: str) -> str | None:
        """Give a hollow file its content. Gives the user's file that it is a copy of, unless the script wrote it."""
        try:
            facts = os.stat(private)
        except OSError:
            return None
        origin = self._origins.get(identity := _identity(facts))
        if origin is not None and identity in self._hollow:
            shutil.copyfile(self._plan.copies.get(origin, origin), private)
            os.utime(private, ns=(UNREAD_NS, facts.st_mtime_ns))
            self._hollow.discard(identity)
            for journal in JOURNALS:  # A database's latest rows may still be there.
                if os.path.exists(origin + journal):
                    self._fill(self._bring(origin + journal))
        return origin

    def _note_read(self, real: str, private: str) -> None:
        origin, line = self._fill(private), self._caller()
        if real in self.writers and line:
            self.handoffs[self.writers[real], line] = None
        if origin is None and real in self._carried:
            origin = self._carried[real].path
            self.opened.setdefault(origin, self._carried[real])
        if origin is None or _is_cache(real):
            return
        if origin not in self.opened:
            self.opened[origin] = _hashed(origin, private)
            for journal in JOURNALS:
                if os.path.isfile(private + journal) and os.path.getsize(private + journal):
                    self.opened[origin + journal] = _hashed(origin + journal, private + journal)
        self.opened[origin].was_checked |= real in self._checked
        lines = self.opened[origin].lines
        if line and line not in lines:
            lines.append(line)


def _identity(facts: os.stat_result) -> Identity:
    return facts.st_ino, facts.st_mtime_ns


def _is_cache(real: str) -> bool:
    return not CACHES.isdisjoint(real.split(os.sep)[-4:-1])


def is_the_projects(path: str) -> bool:
    name = os.path.basename(path)
    is_environment = any(os.path.exists(os.path.join(path, mark)) for mark in ("pyvenv.cfg", "conda-meta"))
    return not (name.startswith(".") and os.path.isdir(path)) and name not in NOT_PROJECT and not is_environment


def _hashed(origin: str, private: str) -> Opened:
    sha = hashlib.sha256()
    with open(private, "rb") as stream:
        while chunk := stream.read(1 << 22):
            sha.update(chunk)
        return Opened(origin, sha.hexdigest(), stream.tell())
