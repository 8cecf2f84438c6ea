"""The data and settings files that the code names. Code alone cannot tell hourly bars from daily, or a lag of 0."""

from __future__ import annotations

import configparser
import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime
from itertools import islice, pairwise
from pathlib import Path

from holdwater.servers.code.analyser.domain.project import Head, NamedFiles
from holdwater.servers.code.analyser.review.writers import writers_in

HEAD_BYTES = 8000
MAX_SETTINGS_BYTES = 50_000
MAX_SETTINGS_ITEMS = 5000
MOST_FILES = 200
_SUFFIX = re.compile(r"\.(?:csv|json|toml|ya?ml|sql|ini|cfg)[\"']")
_LITERAL = re.compile(r"[\"']([\w./ -]{1,200})\Z")
_STAMP = re.compile(rb"^[^\n]*?(\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d)?)", re.MULTILINE)


def named_files(texts: dict[str, str], may_read: Callable[[str], bool]) -> NamedFiles:
    """By file name. A name that stands for files that differ is left out."""
    top = Path(os.path.commonpath([os.path.dirname(path) for path in texts] or [""]))
    named = {(Path(path).parent, literal) for path, text in texts.items() for literal in _literals(text)}
    places = {os.path.normpath(folder / literal) for own, literal in named for folder in _folders(own, top)}
    found: dict[str, list[object]] = {}
    for path in islice(map(Path, filter(may_read, sorted(places))), MOST_FILES):
        with suppress(OSError, ValueError, RecursionError, configparser.Error):
            found.setdefault(path.name, []).append(_head(path) if path.suffix == ".csv" else _settings(path))
    agreed = {name: each[0] for name, each in found.items() if each and each.count(each[0]) == len(each)}
    heads = {name: each for name, each in agreed.items() if isinstance(each, Head)}
    settings = {name: each for name, each in agreed.items() if isinstance(each, dict)}
    queries = {name: each for name, each in agreed.items() if isinstance(each, str) and name.endswith(".sql")}
    return NamedFiles(heads, settings, queries, writers_in(texts, settings))


def _literals(text: str) -> Iterator[str]:
    for suffix in _SUFFIX.finditer(text):
        if found := _LITERAL.search(text, max(suffix.start() - 201, 0), suffix.end() - 1):
            yield found[1]


def _folders(own: Path, top: Path) -> set[Path]:
    """A path may be relative to the script or to the project, and be joined from parts."""
    return {own, top, top / "config", top / "configs", own / "sql", top / "sql", top / "queries"}


def _head(path: Path) -> Head:
    with path.open("rb") as stream:
        stamps = [datetime.fromisoformat(each.decode()) for each in _STAMP.findall(stream.read(HEAD_BYTES))[:-1]]
    steps = [(later - earlier).total_seconds() for earlier, later in pairwise(stamps) if later != earlier]
    seconds = min((int((later - earlier).total_seconds()) for earlier, later in pairwise(sorted({*stamps}))), default=0)
    return Head(seconds, is_newest_first=sum(step < 0 for step in steps) > len(steps) * 0.8 if steps else None)


def _settings(path: Path) -> object:
    if path.stat().st_size > MAX_SETTINGS_BYTES:
        return None
    if path.suffix == ".sql":
        return path.read_text("utf-8-sig")
    if path.suffix in (".ini", ".cfg"):
        sections = configparser.RawConfigParser()
        sections.read(path, "utf-8-sig")
        return {name: dict(section) for name, section in sections.items()}
    if path.suffix in (".json", ".toml"):
        parsed = (json if path.suffix == ".json" else tomllib).loads(path.read_text("utf-8-sig"))
    else:
        import yaml  # slow to load

        try:
            parsed = yaml.safe_load(path.read_bytes())
        except yaml.YAMLError:
            return None
    return _plain(parsed, iter(range(MAX_SETTINGS_ITEMS)))


def _plain(value: object, items_left: Iterator[int]) -> object:
    if next(items_left, None) is None:
        raise ValueError("A few lines of YAML can stand for any number of items.")
    if isinstance(value, dict):
        return {key: _plain(item, items_left) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item, items_left) for item in value]
    return value.isoformat() if isinstance(value, date) else value if isinstance(value, str | int | float) else None
