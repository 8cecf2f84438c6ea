"""Which scripts may save each file or table that the code names. The interpreter finds out whether they do."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

_SAVES: tuple[str, ...] = (
    "to_csv(",
    "to_parquet(",
    "to_pickle(",
    "to_feather(",
    "to_sql(",
    "to_hdf(",
    "to_json(",
    "write_csv(",
    "write_parquet(",
)
_SAVES += ("write_ipc(", "sink_parquet(", "joblib.dump(", "pickle.dump(", ".save", "CREATE ", "create table ")
_SUFFIX = re.compile(r"\.(?:csv|parquet|pq|pkl|pickle|joblib|feather|h5|npy|npz|pth?|keras|ubj|json|model)(?=\\?[\"'])")
_STEM = re.compile(r"(?:[\w.-]|\{[^{}]*\})+\Z")
_TABLE = re.compile(r"to_sql\(\W+(\w+)|(?:TABLE|VIEW|table|view) (?:IF NOT EXISTS )?(\w+) (?:AS|as)\b")
_SERIES_AS_JSON = re.compile(r"to_json\(|json\.dump\(.*\)\.to_?(?:dict|list)\(\)|save_model\(")
_CONSTANT = re.compile(r"\s*(?:self\.)?(\w+)\s*(?::[^=]*)?= ")
_WRITES = re.compile(r"(?i)\.to_|write|sink_|save|dump|open\(|export|store|copy |(?<![a-z])out")
_ONLY_READS = re.compile(r"read_|scan_|load\(")
LONGEST_LINE = 300


def writers_in(texts: dict[str, str], settings: dict[str, dict[Any, Any]]) -> dict[str, list[str]]:
    """By a name in lower case, with a star for each part that an f-string fills."""
    savers = {path: text for path, text in texts.items() if _saves_data(text)}
    found: dict[str, dict[str, None]] = {}
    for path, text in texts.items() if savers and len(texts) > 1 else ():
        for name, line in _named(text):
            if path in savers and not _ONLY_READS.search(line) and _may_be_saved(line, text):
                found.setdefault(name, {})[path] = None
            if (constant := _CONSTANT.match(line)) and not _ONLY_READS.search(line):
                found.setdefault(name, {}).update(_saving(constant[1], savers))
        for table in _TABLE.finditer(text) if path in savers else ():
            found.setdefault((table[1] or table[2]).lower(), {})[path] = None
    for key, value in _entries(settings) if len(texts) > 1 else ():
        for name, _ in _named(f"'{value}'"):
            found.setdefault(name, {}).update(_saving(key, savers))
    for name in (name for name in found if name.endswith(".json")):  # Most hold settings, state or reports.
        found[name] = {path: None for path in found[name] if _SERIES_AS_JSON.search(texts[path])}
    return {name: list(paths) for name, paths in sorted(found.items()) if paths}


def _saves_data(text: str) -> bool:
    return any(word in text for word in _SAVES) or ("json.dump(" in text and bool(_SERIES_AS_JSON.search(text)))


def _may_be_saved(line: str, text: str) -> bool:
    """The name is given to something that writes, directly, through a variable or on a line of its own."""
    variable = _CONSTANT.match(line)
    uses = [each for each in text.split("\n") if variable[1] in each] if variable else [line]
    return any(_WRITES.search(each) for each in uses) or not (variable or "(" in line)


def _named(text: str) -> Iterator[tuple[str, str]]:
    """Each data file's name, and its line up to there."""
    for suffix in _SUFFIX.finditer(text):
        line = text[max(suffix.start() - LONGEST_LINE, 0) : suffix.start()].rpartition("\n")[2]
        if stem := _STEM.search(line[-80:]):
            yield (re.sub(r"\{[^{}]*\}", "*", stem[0]) + suffix[0]).lower(), line


def _saving(constant: str, savers: dict[str, str]) -> dict[str, None]:
    """The files that use a path's constant for something other than to read it. A short name is some local's."""
    if not constant.isupper() and len(constant) < 7:
        return {}
    users = (path for path, text in savers.items() if constant in text)
    lines = ((path, line) for path in users for line in savers[path].split("\n") if constant in line)
    return {path: None for path, line in lines if any(word in line for word in (*_SAVES, "open("))}


def _entries(settings: dict[Any, Any]) -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _entries(value)
        elif isinstance(value, str):
            yield str(key), value
