"""Gives a copy without the sealed rows in place of each data file. holdwater's own Python makes the copies."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

from .. import places
from .stamps import may_hold_rows, real_open, sealed_folder, stamp_of_text


class Seal:
    def __init__(
        self, settings: dict[str, Any], prefix: str, tell: Callable[..., None], is_the_users: Callable[[str], bool]
    ) -> None:
        self.settings, self.prefix, self.tell, self.is_the_users = settings, prefix, tell, is_the_users
        self._lock = threading.RLock()
        self.made: set[str] = set()  # Written from nothing, so they hold no more than the run was shown.
        self._helpers: dict[int, subprocess.Popen[str]] = {}

    def place(self, file: Any, may_write: bool) -> Any:
        path = os.path.realpath(os.fsdecode(file))
        if not self.is_the_users(path) or not os.path.isfile(path) or not os.access(path, os.R_OK):
            return file
        if path in self.made or places.is_loading_a_library():
            self.tell("wrote", path)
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
            with real_open(listing, encoding="utf-8") as stream:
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
