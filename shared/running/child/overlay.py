"""The script's view of the disk: data files are swapped for altered copies, and every write lands in scratch."""

from __future__ import annotations

import builtins
import glob
import io
import os
import shutil
import zlib
from collections.abc import Callable
from typing import Any

from .sources import is_library

WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
DEVICES = ("/dev/", "/proc/", "/sys/")
_open = io.open


class Replacement:
    """Stands in for a built-in function. Unlike a plain function, it does not bind when a class stores it."""

    def __init__(self, function: Callable[..., Any], original: Any) -> None:
        self._function, self.__name__, self.__doc__ = function, original.__name__, original.__doc__

    def __call__(self, *args: Any, **options: Any) -> Any:
        return self._function(*args, **options)


class Overlay:
    def __init__(self, scratch: str) -> None:
        self.scratch = scratch + os.sep
        self.begin(os.path.join(scratch, "server"), {})

    def begin(self, folder: str, copies: dict[str, str]) -> None:
        self.root, self.copies = os.path.join(folder, "written"), copies
        self.read: dict[str, None] = {}
        self.written: dict[str, None] = {}
        self.removed: set[str] = set()

    def is_free(self, path: str) -> bool:
        """The script may do as it likes with this absolute path."""
        return (path + os.sep).startswith((self.scratch, *DEVICES)) or path == os.devnull

    def _resolved(self, path: Any) -> str | None:
        """The real path, or None for a descriptor or a place that is not redirected."""
        if not isinstance(path, (str, bytes, os.PathLike)):
            return None
        absolute = os.path.abspath(os.fsdecode(path))
        if self.is_free(absolute) or "\0" in absolute:
            return None
        return absolute if is_library(absolute) else os.path.realpath(absolute)

    def _shadow(self, real: str) -> str:
        return os.path.join(self.root, real.replace(":", "").lstrip(os.sep))

    def seen(self, path: Any) -> Any:
        """Where to look for `path`: among the script's own writes first."""
        real = self._resolved(path) if self.written or self.removed else None
        is_own = real is not None and (real in self.removed or (real in self.written and _exists(self._shadow(real))))
        return self._shadow(real) if real is not None and is_own else path

    def for_reading(self, path: Any) -> Any:
        real = self._resolved(path)
        if real is None or real in self.written or real in self.removed:
            return self.seen(path)
        if not is_library(real) or real.endswith((".csv", ".csv.gz")):
            self.read[real] = None
        return self.copies.get(real, path)

    def for_writing(self, path: Any, keep: bool = False) -> Any:
        """With `keep`, the file's present content is carried over, as appending needs."""
        real = self._resolved(path)
        if real is None:
            return path
        shadow = self._shadow(real)
        if os.path.isdir(os.path.dirname(real)):
            os.makedirs(os.path.dirname(shadow), exist_ok=True)
        if keep and real not in self.written and os.path.isfile(real):
            shutil.copyfile(self.for_reading(real), shadow)
        self.removed.discard(real)
        self.written[real] = None
        return shadow

    def for_library(self, source: Any, writes: bool) -> Any:
        """The same for a native reader or writer, which also takes lists and patterns."""
        if isinstance(source, (list, tuple)):
            return [self.for_library(each, writes) for each in source]
        if not isinstance(source, (str, os.PathLike)):
            return source
        path = os.path.expanduser(source)
        if not writes and "*" in path and (matches := sorted(glob.glob(path))):
            return self.for_library(matches, writes)
        return self.for_writing(path) if writes else self.for_reading(path)

    def digests(self) -> dict[str, int]:
        """Of each file that the script wrote."""
        found = {}
        for real in self.written:
            if os.path.isfile(shadow := self._shadow(real)):
                with _open(shadow, "rb") as stream:
                    found[real] = zlib.crc32(stream.read(1 << 26))
        return found

    def install(self) -> None:
        def open_file(file: Any, mode: str = "r", *args: Any, **options: Any) -> Any:
            if set(mode) & set("wax+"):
                return _open(self.for_writing(file, keep="w" not in mode), mode, *args, **options)
            return _open(self.for_reading(file), mode, *args, **options)

        builtins.open = io.open = Replacement(open_file, _open)
        self._replace(os, "open", self._open_descriptor)
        self._replace(os, "mkdir", self._make_folder)
        self._replace(os, "listdir", self._list)
        for name in ("stat", "access", "scandir", "chdir"):
            self._replace(
                os, name, lambda original, path=".", *rest, **options: original(self.seen(path), *rest, **options)
            )
        for name in ("chmod", "utime", "truncate"):
            self._replace(
                os,
                name,
                lambda original, path, *rest, **options: original(self.for_writing(path, True), *rest, **options),
            )
        for module, name in ((os, "remove"), (os, "unlink"), (os, "rmdir"), (shutil, "rmtree")):
            self._replace(module, name, self._remove)
        for name in ("rename", "replace"):
            self._replace(os, name, self._move)

    @staticmethod
    def _replace(module: Any, name: str, function: Callable[..., Any]) -> None:
        original = getattr(module, name)

        def call(*args: Any, **options: Any) -> Any:
            is_relative = any(options.get(key) is not None for key in ("dir_fd", "src_dir_fd", "dst_dir_fd"))
            return original(*args, **options) if is_relative else function(original, *args, **options)

        setattr(module, name, Replacement(call, original))

    def _open_descriptor(self, original: Any, path: Any, flags: int, *rest: Any, **options: Any) -> Any:
        where = self.for_writing(path, not flags & os.O_TRUNC) if flags & WRITING_FLAGS else self.for_reading(path)
        return original(where, flags, *rest, **options)

    def _make_folder(self, original: Any, path: Any, *rest: Any, **options: Any) -> None:
        if os.path.exists(path):
            raise FileExistsError(17, "File exists", os.fspath(path))
        original(self.for_writing(path), *rest, **options)

    def _list(self, original: Any, path: Any = ".") -> Any:
        names, real = original(self.seen(path)), self._resolved(path) if self.written else None
        if real is None or isinstance(path, bytes):
            return names
        added = [os.path.basename(each) for each in self.written if os.path.dirname(each) == real]
        return [name for name in dict.fromkeys(names + added) if os.path.join(real, name) not in self.removed]

    def _remove(self, original: Any, path: Any, *rest: Any, **options: Any) -> None:
        real = self._resolved(path)
        if real is None or real in self.written or real in self.removed or not _exists(real):
            original(path if real is None else self._shadow(real), *rest, **options)
        if real is not None:
            self.written.pop(real, None)
            self.removed.add(real)

    def _move(self, original: Any, src: Any, dst: Any, **options: Any) -> None:
        original(self.for_writing(src, keep=True), self.for_writing(dst), **options)
        if (real := self._resolved(src)) is not None:
            del self.written[real]
            self.removed.add(real)


def _exists(path: str) -> bool:
    try:
        os.lstat(path)
    except OSError:
        return False
    return True
