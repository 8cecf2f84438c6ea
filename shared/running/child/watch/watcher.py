"""Writes down what the process reads as it happens, one JSON line at a time, so that a kill loses nothing."""

from __future__ import annotations

import atexit
import builtins
import contextlib
import functools
import importlib.machinery
import io
import json
import os
import sys
import time
from collections import defaultdict
from typing import Any, NoReturn

from .. import places
from ..downloads import Downloads
from ..downloads.patching import arguments
from ..natives import READERS, READING_METHODS
from ..patching import Patch, each_wrapped, wrap
from . import unseen
from .finder import Finder
from .seal import Seal
from .stamps import SECRET, real_open, stamp, stamp_of_text

PATH_KEYWORDS = ("source", "file", "path", "filename", "database", "name")


class Opener:
    """Takes the place of `open`. It is an object, since a function that a class keeps would become a method."""

    def __init__(self, watcher: Watcher) -> None:
        functools.update_wrapper(self, real_open)
        self._watcher = watcher

    def __call__(self, file: Any, mode: str = "r", *args: Any, **options: Any) -> Any:
        return real_open(self._watcher.opening(file, mode), mode, *args, **options)

    def __reduce__(self) -> str:
        return "open"


class Watcher:
    def __init__(self, folder: str) -> None:
        with open(os.path.join(folder, "settings.json"), encoding="utf-8") as stream:
            settings = json.load(stream)
        self.prefix, self.process = os.path.join(folder, f"{time.time_ns()}-{os.getpid()}"), os.getpid()
        self._told: set[tuple[str, str]] = set()
        self._own = (folder, settings["cache"])
        self.downloads, self.finder = Downloads(_never, lambda: None), Finder()
        self.downloads.begin(time.time(), {}, True)
        self.seal = Seal(settings, self.prefix, self.tell, self.is_the_users) if settings["start"] else None
        self._patches: dict[str, list[Patch]] = defaultdict(list)
        patches = [
            *((name, patch) for name, patch in self.downloads.patches() if name not in ("time", "asyncio")),
            *self.finder.patches(),
            *each_wrapped({"socket": ["socket.connect", "socket.connect_ex"]}, self._connect),
            *each_wrapped(READERS, functools.partial(self._native, 0, False)),
            *each_wrapped(READING_METHODS | {"h5py": ["File.__init__"]}, functools.partial(self._native, 1, False)),
            *each_wrapped({"tables": ["open_file"]}, functools.partial(self._native, 0, False)),
            *each_wrapped({"sqlite3.dbapi2": ["connect"]}, functools.partial(self._native, 0, True)),
        ]
        for name, patch in patches:
            self._patches[name].append(patch)
        self._patches["duckdb"].append(lambda _: self.tell("unsealed", "what DuckDB reads"))
        if self.seal:
            self.downloads.seal(settings["start"])
        for name in self._patches.keys() & sys.modules.keys():
            self._patch(name, sys.modules[name])
        sys.meta_path.insert(0, self)
        wrap(type(os.environ), "__getitem__", self._variable)
        unseen.install()
        # An audit hook would see more, but it is called at every `id`, and slows a `deepcopy` threefold.
        vars(builtins)["open"] = vars(io)["open"] = Opener(self)
        wrap(importlib.machinery.SourceFileLoader, "get_code", self._code)
        if sys.argv[0] == "-m" or os.path.isdir(sys.argv[0]):
            wrap(importlib.import_module("runpy"), "_run_code", self._module)
        else:
            self._main(sys.argv[0], None)
        atexit.register(self._finish)

    def tell(self, kind: str, name: str, value: Any = None) -> None:
        if (kind, name) not in self._told:
            self._told.add((kind, name))
            # The folder is gone if this process has outlived the command.
            with contextlib.suppress(OSError), real_open(f"{self.prefix}.jsonl", "a", encoding="utf-8") as stream:
                stream.write(json.dumps([kind, name, value]) + "\n")

    def is_the_users(self, path: str) -> bool:
        is_hidden = f"{os.sep}.cache{os.sep}" in path or f"{os.sep}__pycache__{os.sep}" in path
        return not (is_hidden or path.startswith(self._own) or places.is_system(path) or places.is_device(path))

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        """Only the modules that have a patch are loaded through here."""
        if name not in self._patches or not (spec := importlib.machinery.PathFinder.find_spec(name, path, target)):
            return None

        def execute(original: Any, module: Any) -> None:
            original(module)
            if places.is_library(spec.origin or ""):
                self._patch(name, module)

        wrap(spec.loader, "exec_module", execute)
        return spec

    def _patch(self, name: str, module: Any) -> None:
        for patch in self._patches[name]:
            with contextlib.suppress(Exception):  # An unknown version goes unwatched, and still runs.
                patch(module)

    def opening(self, file: Any, mode: str) -> Any:
        """Note a file that is about to be opened, and give the one to open in its place."""
        if not isinstance(file, (str, bytes, os.PathLike)) or not isinstance(mode, str):
            return file
        is_read = not any(each in mode for each in "wax")
        self._note(os.fsdecode(file), writes=not is_read or "+" in mode)
        if self.seal and not is_read and "a" not in mode:
            self.seal.made.add(os.path.realpath(os.fsdecode(file)))
        return self.seal.place(file, "+" in mode) if self.seal and is_read else file

    def _note(self, path: str, writes: bool = False) -> None:
        with contextlib.suppress(OSError, ValueError):  # The script's own call reports it.
            if not self.is_the_users(os.path.abspath(path)):
                return
            path = os.path.realpath(path)
            if writes:
                self.tell("wrote", path)
            elif ("read", path) not in self._told and ("wrote", path) not in self._told and os.path.isfile(path):
                self.tell("read", path, stamp(path))

    def _main(self, file: str, module: str | None) -> None:
        if os.path.isfile(file) and self.is_the_users(os.path.abspath(file)):
            self._note(file)
            facts = {"script": os.path.realpath(file), "cwd": os.getcwd(), "args": sys.argv[1:], "module": module}
            self.tell("main", "", {**facts, "python": sys.executable})

    def _module(self, original: Any, *args: Any, **options: Any) -> Any:
        given = arguments(original, *args, **options)
        if given["run_globals"] is vars(sys.modules["__main__"]) and (spec := given["mod_spec"]):
            self._main(spec.origin or "", spec.name)
        return original(*args, **options)

    def _code(self, original: Any, loader: Any, name: str) -> Any:
        self._note(os.fspath(loader.path))
        return original(loader, name)

    def _connect(self, original: Any, connection: Any, address: Any) -> Any:
        if isinstance(address, tuple):
            self.tell("network", "")
        return original(connection, address)

    def _native(self, at: int, may_write: bool, original: Any, /, *args: Any, **options: Any) -> Any:
        """These open their files without going through Python."""
        given = list(args)
        if len(args) > at:
            given[at] = self._source(args[at], may_write)
        elif key := next((name for name in PATH_KEYWORDS if name in options), None):
            options[key] = self._source(options[key], may_write)
        return original(*given, **options)

    def _source(self, source: Any, may_write: bool) -> Any:
        if isinstance(source, (list, tuple)):
            return [self._source(each, may_write) for each in source]
        if not isinstance(source, (str, os.PathLike)):
            return source
        path = os.path.expanduser(os.fsdecode(source))
        if os.path.isdir(path) or "*" in path or "://" in path or path.startswith("file:"):
            self.tell("unsealed", path)
        self._note(path)
        return self.seal.place(source, may_write) if self.seal else source

    def _variable(self, original: Any, environment: Any, name: Any) -> Any:
        value = original(environment, name)
        frame = sys._getframe(2)
        while frame.f_code.co_name in ("get", "getenv") and frame.f_back:
            frame = frame.f_back
        is_the_projects = not places.is_library(file := frame.f_code.co_filename) and not file.startswith("<")
        if is_the_projects and isinstance(name, str) and not SECRET.search(name):
            self.tell("read", f"${name}", stamp_of_text(value))
        return value

    def _finish(self) -> None:
        if os.getpid() != self.process:
            return
        feed = self.downloads.feed
        for name in feed.unread:
            self.tell("unsealed", name)
        with contextlib.suppress(Exception):  # Nothing of ours may reach the user's output.
            self.tell("downloads", "", [feed.now, self.downloads.finish(f"{self.prefix}.downloads")])
        with contextlib.suppress(Exception):
            prices = [
                each for served in feed.served.values() for part in served.parts for each in part.columns.values()
            ]
            self.tell("returns", "", self.finder.find(vars(sys.modules["__main__"]), prices))
        self.tell("ended", "", hasattr(sys, "last_value"))


def _never(what: str) -> NoReturn:
    raise AssertionError(f"a watched run is refused nothing, yet {what} was")
