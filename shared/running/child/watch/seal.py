"""Opens a copy without the sealed rows in place of each data file. holdwater's own Python makes the copies."""

from __future__ import annotations

import builtins
import io
import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

from .. import places
from .stamps import may_hold_rows, sealed_folder, stamp_of_text


class Seal:
    def __init__(
        self, settings: dict[str, Any], prefix: str, tell: Callable[..., None], is_the_users: Callable[[str], bool]
    ) -> None:
        self.settings, self.prefix, self.tell, self.is_the_users = settings, prefix, tell, is_the_users
        self._open, self._lock = open, threading.RLock()
        self._helpers: dict[int, subprocess.Popen[str]] = {}

    def install(self) -> None:
        # An object, since a function that a class keeps would become a method.
        vars(builtins)["open"] = vars(io)["open"] = self

    def __call__(self, file: Any, mode: str = "r", *args: Any, **options: Any) -> Any:
        is_read = isinstance(file, (str, bytes, os.PathLike)) and not set("wax") & set(mode)
        return self._open(self.place(file, "+" in mode) if is_read else file, mode, *args, **options)

    def place(self, file: Any, may_write: bool) -> Any:
        path = os.path.realpath(os.fsdecode(file))
        if not self.is_the_users(path) or not os.path.isfile(path) or not os.access(path, os.R_OK):
            return file
        if os.stat(path).st_mtime_ns >= self.settings["began"] or places.is_loading_a_library():
            self.tell("wrote", path)  # What the run made of sealed data holds no more than that did.
            return file
        if not may_hold_rows(path):
            return file
        entry = self._entry(path)
        self.tell("sealed", path, entry)
        if not entry["copy"] or not may_write:
            return entry["copy"] or file
        own = f"{self.prefix}.{stamp_of_text(path)}"
        if not os.path.exists(own):
            shutil.copy2(entry["copy"], own)
            self.tell("lent", path, own)
        return own

    def _entry(self, path: str) -> dict[str, Any]:
        listing = os.path.join(sealed_folder(self.settings["cache"], path, self.settings["start"]), "entry.json")
        if os.path.exists(listing):
            with self._open(listing, encoding="utf-8") as stream:
                return dict(json.load(stream))
        with self._lock:
            if os.getpid() not in self._helpers:
                environment = {name: value for name, value in os.environ.items() if name != "HOLDWATER_WATCH"}
                self._helpers[os.getpid()] = subprocess.Popen(
                    [*self.settings["helper"], self.settings["start"], sys.executable],
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment,
                )  # fmt: skip
            helper = self._helpers[os.getpid()]
            assert helper.stdin and helper.stdout
            print(json.dumps(path), file=helper.stdin, flush=True)
            if not (answer := helper.stdout.readline()):
                raise OSError(f"holdwater could not hide the sealed rows of {path}")
            return dict(json.loads(answer))
