"""The project's modules that a file brings along when it is checked alone."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from holdwater.servers.code.analyser.domain.project import parse_source
from holdwater.shared.source.imports import MOST_FOLDERS_UP, Import, Resolver, imports_in, search_roots
from holdwater.shared.source.text import UnreadableError

_PATH_CHANGE = re.compile(r"sys\.path\.\w+\(.*")
_FOLDER = re.compile(r"""["'](?:\.*/)*([\w-][\w/-]*)["']""")


def with_imports(first: Path, texts: Mapping[str, str], may_read: Callable[[str], bool]) -> Iterator[Path]:
    """The caller reads each file into `texts` before it takes the next."""

    def imports_of(path: str) -> list[Import]:
        try:
            return list(imports_in(parse_source(path, texts.get(path, "")).tree))
        except UnreadableError:
            return []  # Its own review reports this.

    yield first
    resolver, path = Resolver(may_read), first.as_posix()
    own = imports_of(path)
    roots = _roots(first, texts.get(path, ""), own, resolver)
    reached = resolver.reached(path, roots, lambda each: own if each == path else imports_of(each))
    yield from (Path(each) for each in reached if each != path)


def _roots(script: Path, text: str, imports: list[Import], resolver: Resolver) -> list[str]:
    """Where nothing marks the top of a project, the imports themselves show it."""
    roots, changes = search_roots(script), _PATH_CHANGE.findall(text)
    named = ["", "src", *("/".join(_FOLDER.findall(each)) for each in changes)]
    further = [(folder / name).as_posix() for folder in script.parents[: MOST_FOLDERS_UP + 1] for name in named]

    def is_under(wanted: Import, folders: list[str]) -> bool:
        return bool(resolver.files(wanted, script.as_posix(), folders))

    for wanted in imports:
        # A bare `utils.py` further up may be any project's, unless the script looks there.
        if not wanted.level and (changes or "." in wanted.module) and not is_under(wanted, roots):
            roots += [root for root in further if is_under(wanted, [root])][:1]
    return roots
