"""The project's modules that a file brings along when it is checked alone."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path

from holdwater.servers.code.analyser.domain.project import parse_source
from holdwater.shared.source.imports import MOST_FOLDERS_UP, Import, Resolver, imports_in, search_roots
from holdwater.shared.source.text import UnreadableError

_PATH_CHANGE = re.compile(r"sys\.path\.\w+\(.*")
_FOLDER = re.compile(r"""["'](?:\.*/)*([\w-][\w/-]*)["']""")


class Imports:
    """The caller reads each file into `texts` before it takes the next."""

    def __init__(self, script: Path, texts: Mapping[str, str], may_read: Callable[[str], bool]) -> None:
        self._script, self._path, self._texts = script, script.as_posix(), texts
        self._resolver = Resolver(may_read)
        self._imports_of = cache(self._read)

    def reached(self) -> Iterator[Path]:
        yield self._script
        paths = self._resolver.reached(self._path, self.roots, self._imports_of)
        yield from (Path(each) for each in paths if each != self._path)

    @cached_property
    def roots(self) -> list[str]:
        """Where nothing marks the top of a project, the imports themselves show it."""
        roots, changes = search_roots(self._script), _PATH_CHANGE.findall(self._texts.get(self._path, ""))
        named = ["", "src", *("/".join(_FOLDER.findall(each)) for each in changes)]
        above = self._script.parents[: MOST_FOLDERS_UP + 1]
        further = [(folder / name).as_posix() for folder in above for name in named]
        for wanted in self._imports_of(self._path):
            # A bare `utils.py` further up may be any project's, unless the script looks there.
            if not wanted.level and (changes or "." in wanted.module) and not self._is_under(wanted, roots):
                roots += [root for root in further if self._is_under(wanted, [root])][:1]
        return roots

    def _is_under(self, wanted: Import, roots: list[str]) -> bool:
        return bool(self._resolver.files(wanted, self._path, roots))

    def _read(self, path: str) -> list[Import]:
        try:
            return list(imports_in(parse_source(path, self._texts.get(path, "")).tree))
        except UnreadableError:
            return []  # Its own review reports this.
