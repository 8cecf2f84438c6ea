"""The rest of the project, for a file that is checked alone. It is not reviewed, but shows who calls the file."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from holdwater.servers.code.analyser.review.folders import is_foreign
from holdwater.shared.source.imports import PROJECT_MARKS
from holdwater.shared.source.text import UnreadableError, python_text
from holdwater.shared.work import checkpoint

MOST_NAMES, MOST_BYTES = 100_000, 40_000_000


def surroundings(file: Path, roots: list[str], may_read: Callable[[str], bool]) -> dict[str, str]:
    """Texts by path. Empty where the file is in no project, or the project is too large to read for one file's sake."""
    top = min((root for root in map(Path, roots) if root in file.parents), key=lambda root: len(root.parts))
    is_a_project = top != file.parent or any((top / mark).exists() for mark in PROJECT_MARKS)
    if not is_a_project or Path.home().is_relative_to(top):
        return {}
    found, size = {}, 0
    for count, path in enumerate(_files(top)):
        if count > MOST_NAMES or size > MOST_BYTES:
            return {}
        if path.endswith(".py") and may_read(path):
            with suppress(OSError, UnreadableError), open(path, "rb") as stream:
                found[Path(path).as_posix()] = text = python_text(stream.read(MOST_BYTES))
                size += len(text)
    return found


def _files(top: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(top):
        checkpoint()
        folders[:] = sorted(name for name in folders if not is_foreign(Path(folder, name)))
        yield from (os.path.join(folder, name) for name in names)
