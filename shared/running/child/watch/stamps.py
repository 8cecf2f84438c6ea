"""How a watched run's inputs are told apart, and where a file's sealed copy is kept."""

from __future__ import annotations

import hashlib
import os
import re

# Hashing a larger file would slow the user's run, so it is known by its size and its time.
HASHED_BYTES = 16 << 20
SMALL_BYTES, FEWEST_DATES, MANY_NUMBERS = 1 << 16, 10, 300
SECRET = re.compile(r"(?i)key|token|secret|pass|auth|credential")
YEAR_OR_EPOCH = re.compile(rb"(?<![\d.])(?:(?:19|20)\d\d|1\d{9})|\d/\d\d?/\d\d|\d-[A-Z][a-z]{2}-\d\d")
CODE = (".py", ".pyc", ".pyi", ".ipynb", ".so", ".pyd", ".pth")
TABLES = (".csv", ".tsv", ".jsonl")
real_open = open  # Before the watcher replaces it.


def stamp(path: str) -> str:
    facts = os.stat(path)
    if facts.st_size > HASHED_BYTES:
        return f"{facts.st_size} bytes at {facts.st_mtime_ns}"
    with real_open(path, "rb") as stream:
        return hashlib.sha256(stream.read()).hexdigest()


def stamp_of_text(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:24]


def may_hold_rows(path: str) -> bool:
    """Code does not, nor does a short text with few dates and numbers, such as the settings that a search edits."""
    if path.endswith(CODE):
        return False
    with real_open(path, "rb") as stream:
        head = stream.read(SMALL_BYTES)
    is_dated_by_name = re.search(r"(?:19|20)\d\d[-_/]?[01]\d[-_/]?[0-3]\d", path)
    if is_dated_by_name or path.lower().endswith(TABLES) or len(head) == SMALL_BYTES or b"\0" in head:
        return True
    return len(YEAR_OR_EPOCH.findall(head)) >= FEWEST_DATES or len(re.findall(rb"\d[\d.]*", head)) >= MANY_NUMBERS


def sealed_folder(cache: str, path: str, start: str) -> str:
    """For the file as it is now. It holds `entry.json` once it is whole."""
    states = [os.stat(each) for each in (path, path + "-wal") if each is path or os.path.exists(each)]
    version = repr([start, *((each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in states)])
    return os.path.join(cache, stamp_of_text(path), stamp_of_text(version))
