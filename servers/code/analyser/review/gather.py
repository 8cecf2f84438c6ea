"""Finding and reading the source files under a path."""

from __future__ import annotations

import fnmatch
import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from holdwater.servers.code.analyser.domain.project import NamedFiles
from holdwater.servers.code.analyser.review.folders import SUFFIXES, is_foreign
from holdwater.servers.code.analyser.review.imported import Imports
from holdwater.servers.code.analyser.review.languages import SUFFIXES_TO_SNIFF, not_read, other_language
from holdwater.servers.code.analyser.review.named_files import named_files
from holdwater.servers.code.analyser.review.surroundings import surroundings
from holdwater.shared import files
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say
from holdwater.shared.source.text import UnreadableError, python_text
from holdwater.shared.text import quote
from holdwater.shared.work import checkpoint, current_work

MAX_SOURCE_BYTES = 5_000_000
MAX_NOTEBOOK_BYTES = 100_000_000  # mostly stored output
MAX_TOTAL_CHARACTERS = 400_000_000
SNIFFED_BYTES = 100_000


@dataclass
class Gathered:
    """Paths are absolute, with forward slashes."""

    texts: dict[str, str] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)  # folders that are not the project's own code
    around: dict[str, str] = field(default_factory=dict)  # the texts of a lone file's surroundings
    characters: int = 0
    entry: str = ""
    named: NamedFiles = field(default_factory=NamedFiles)

    def sniff(self, path: Path) -> None:
        """List a file that is not Python, if it holds a strategy."""
        with suppress(OSError), path.open("rb") as stream:
            if language := other_language(path.as_posix(), stream.read(SNIFFED_BYTES).decode(errors="replace")):
                self.skipped[path.as_posix()] = not_read(language)

    def read(self, path: Path) -> None:
        name, is_notebook = path.as_posix(), path.suffix == ".ipynb"
        try:
            content = files.read_bytes(path, "path", limit=MAX_NOTEBOOK_BYTES if is_notebook else MAX_SOURCE_BYTES)
            text = python_text(content)
        except InputError as error:
            self.skipped[name] = error.cause
        except UnreadableError as error:
            self.skipped[name] = str(error)
        else:
            if self.characters + len(text) > MAX_TOTAL_CHARACTERS:
                self.skipped[name] = say("the folder holds more code than one call can take")
                return
            self.characters += len(text)
            self.texts[name], self.hashes[name] = text, hashlib.sha256(content).hexdigest()


def gather(path: Path, include_glob: str | None, max_files: int) -> Gathered:
    found = Gathered(entry="" if path.is_dir() else path.as_posix())
    if path.is_file() and path.suffix not in SUFFIXES:
        raise InputError(
            "path", f"{quote(path.name)} is not a Python file or notebook", "Give a .py or .ipynb file, or a folder."
        )
    imports = Imports(path, found.texts, _is_own)
    paths = _walk(path, include_glob, found) if path.is_dir() else imports.reached()
    for count, each in enumerate(paths):
        checkpoint()
        if count < max_files:
            found.read(each)
        else:
            found.skipped[each.as_posix()] = say("over the limit of {n:,} files", n=max_files)
    if "def " in found.texts.get(found.entry, "") and not include_glob:
        others = surroundings(path, imports.roots, _is_own).items()
        found.around = {name: text for name, text in others if name not in found.texts and name not in found.skipped}
    found.named = named_files(found.texts, _is_own)
    return found


def _is_own(path: str) -> bool:
    """A plain file, reached by no link, inside the folder that this call may read."""
    limit = current_work().root
    inside = limit is None or Path(path).is_relative_to(limit)
    return inside and os.path.isfile(path) and Path(os.path.realpath(path)) == Path(path)


def _matches(relative: str, pattern: str | None) -> bool:
    if not pattern:
        return True
    names = (relative, relative.rpartition("/")[2])
    return any(fnmatch.fnmatch(name, each) for name in names for each in (pattern, pattern.replace("**/", "")))


def _walk(top: Path, pattern: str | None, found: Gathered) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        found.skipped[Path(error.filename).as_posix()] = say(
            "the folder cannot be read ({reason})", reason=error.strerror
        )

    for folder, folders, names in os.walk(top, onerror=unreadable):
        checkpoint()
        here = Path(folder)
        foreign = [name for name in folders if is_foreign(here / name)]
        found.left_out += [
            (here / name).relative_to(top).as_posix() for name in foreign if name not in ("__pycache__", ".git")
        ]
        folders[:] = sorted(name for name in folders if name not in foreign)
        for name in [*folders, *sorted(names)]:
            path = here / name
            is_python, is_other = name.endswith(SUFFIXES), name.lower().endswith(SUFFIXES_TO_SNIFF)
            wanted = (is_python or is_other) and name not in folders
            wanted = wanted and (not pattern or _matches(path.relative_to(top).as_posix(), pattern))
            if path.is_symlink():
                # What a link inside the folder points to is reviewed where it lies.
                if (wanted or name in folders) and not Path(os.path.realpath(path)).is_relative_to(top):
                    found.skipped[path.as_posix()] = say("it is a link that leads out of the folder")
            elif wanted and is_python:
                yield path
            elif wanted and path.is_file():
                found.sniff(path)
