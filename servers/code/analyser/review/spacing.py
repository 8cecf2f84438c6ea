"""How far apart the bars are in the CSV files that the code names. Code alone cannot tell hourly bars from daily."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from pathlib import Path

HEAD_BYTES = 8000
MOST_FILES = 200
_NAMED = re.compile(r"[\"']([\w./ -]{1,200}\.csv)[\"']")
_STAMP = re.compile(rb"^[^\n]*?(\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d)?)", re.MULTILINE)


def spacings(texts: dict[str, str], may_read: Callable[[str], bool]) -> dict[str, int]:
    """Seconds between bars, by file name. A name that stands for files of different spacing is left out."""
    named = {
        (Path(path).parent / literal).resolve()
        for path, text in texts.items()
        if ".csv" in text
        for literal in _NAMED.findall(text)
    }
    found: dict[str, set[int]] = {}
    for path in sorted(each for each in named if may_read(each.as_posix()))[:MOST_FILES]:
        found.setdefault(path.name, set()).add(_spacing(path))
    return {name: min(seconds) for name, seconds in found.items() if len(seconds) == 1}


def _spacing(path: Path) -> int:
    with suppress(OSError, ValueError), path.open("rb") as stream:
        stamps = sorted(
            {datetime.fromisoformat(each.decode()) for each in _STAMP.findall(stream.read(HEAD_BYTES))[:-1]}
        )
        return min((int((later - earlier).total_seconds()) for earlier, later in pairwise(stamps)), default=0)
    return 0
