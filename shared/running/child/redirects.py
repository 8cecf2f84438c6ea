"""Sends Python's own file functions to the private copy."""

from __future__ import annotations

import builtins
import io
import os
import shutil
import sys
from collections.abc import Callable
from typing import Any

from .mirror import Mirror

WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# These keep references of their own to the functions that are replaced.
EARLY_BINDERS = ("pathlib", "pathlib._local", "glob", "bz2", "tarfile", "tokenize")
DESCRIPTORS = ("dir_fd", "src_dir_fd", "dst_dir_fd")


class Replacement:
    """Stands in for a built-in function. Unlike a plain function, it does not bind when a class stores it."""

    def __init__(self, around: Callable[..., Any], original: Any) -> None:
        self._around, self._original = around, original
        self.__name__, self.__doc__ = original.__name__, original.__doc__

    def __call__(self, *args: Any, **options: Any) -> Any:
        if options and any(options.get(key) is not None for key in DESCRIPTORS):
            return self._original(*args, **options)
        return self._around(self._original, *args, **options)


def install(mirror: Mirror) -> None:
    def routed(route: Callable[[Any], Any], keyword: str = "path") -> Callable[..., Any]:
        def call(original: Any, *args: Any, **options: Any) -> Any:
            if keyword in options:
                args = (options.pop(keyword),)
            path = args[0] if args and args[0] is not None else "."
            place = route(path)
            return original(*((place, *args[1:]) if args or place is not path else ()), **options)

        return call

    def open_file(original: Any, file: Any, mode: str = "r", *args: Any, **options: Any) -> Any:
        place = mirror.reading(file) if "r" in mode or not set(mode) & set("wax") else file
        if set(mode) & set("wax+"):
            place = mirror.writing(file, keep="w" not in mode)
        return original(place, mode, *args, **options)

    def open_descriptor(original: Any, path: Any, flags: int, *args: Any, **options: Any) -> Any:
        place = path if flags & (os.O_WRONLY | os.O_TRUNC) else mirror.reading(path)
        if flags & WRITING_FLAGS:
            place = mirror.writing(path, keep=not flags & os.O_TRUNC)
        return original(place, flags, *args, **options)

    def move(original: Any, src: Any, dst: Any, **options: Any) -> Any:
        return original(*mirror.moving(src, dst), **options)

    def link(original: Any, src: Any, dst: Any, *args: Any, **options: Any) -> Any:
        return original(mirror.writing(src, keep=True), mirror.writing(dst), *args, **options)

    def copy(original: Any, src: Any, dst: Any, **options: Any) -> Any:
        return original(mirror.reading(src), mirror.writing(dst), **options)

    table: list[tuple[Any, tuple[str, ...], Callable[..., Any]]] = [
        (builtins, ("open",), open_file),
        (io, ("open",), open_file),
        (os, ("open",), open_descriptor),
        (os, ("stat", "lstat", "access", "readlink"), routed(mirror.checking)),
        (os, ("listdir", "scandir"), routed(mirror.listing)),
        (os, ("chdir", "mkdir", "remove", "unlink"), routed(mirror.writing)),
        (os, ("chmod", "utime", "truncate"), routed(lambda path: mirror.writing(path, keep=True))),
        (os, ("rmdir",), routed(lambda path: mirror.writing(mirror.listing(path)))),
        (os, ("rename", "replace"), move),
        (os, ("link", "symlink"), link),
        (shutil, ("rmtree",), routed(mirror.emptying)),
    ]
    if os.name == "nt":  # There these are written in C, and call none of the above.
        table += [
            (os.path, ("exists", "lexists", "isdir", "isfile"), routed(mirror.checking)),
            (shutil, ("copy2",), copy),
        ]
    replaced: dict[Any, Replacement] = {}
    for module, names, around in table:
        for name in names:
            original = getattr(module, name)
            setattr(module, name, replaced.setdefault(original, Replacement(around, original)))
    for abilities in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        abilities.update([replaced[each] for each in abilities if each in replaced])
    _rebind({id(original): replacement for original, replacement in replaced.items()})


def _rebind(replaced: dict[int, Replacement]) -> None:
    for module in (sys.modules[name] for name in EARLY_BINDERS if name in sys.modules):
        for holder in (module, *(each for each in vars(module).values() if isinstance(each, type))):
            for name, value in list(vars(holder).items()):
                if replacement := replaced.get(id(value.__func__ if isinstance(value, staticmethod) else value)):
                    setattr(holder, name, replacement)
