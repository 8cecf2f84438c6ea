"""Which of a project's files an import means. Paths use forward slashes."""

from __future__ import annotations

import ast
import os
import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

PROJECT_MARKS = (".git", "pyproject.toml", "setup.py", "setup.cfg")
MOST_FOLDERS_UP = 6


class Module(NamedTuple):
    stem: str  # the path without ".py" or "/__init__.py"
    file: str | None  # None for a namespace package


class Import(NamedTuple):
    """`from ..a.b import c, d` is `Import("a.b", 2, ("c", "d"))`."""

    module: str
    level: int = 0
    names: tuple[str, ...] = ()


def imports_in(tree: ast.AST) -> Iterator[Import]:
    """Every import statement, also those in functions and branches."""
    waiting = [tree]
    for node in waiting:
        if isinstance(node, ast.Import):
            yield from (Import(alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield Import(node.module or "", node.level, tuple(alias.name for alias in node.names))
        else:
            for block in ("body", "orelse", "finalbody", "handlers", "cases"):
                waiting += getattr(node, block, ())


def search_roots(script: Path) -> list[str]:
    """A script's folder, those above it up to the top of its package or project, and the `src` of each."""
    folders = list(script.parents)[: MOST_FOLDERS_UP + 1]
    top = 0
    while top + 1 < len(folders) and (folders[top] / "__init__.py").exists():
        top += 1
    marked = (at for at, folder in enumerate(folders) if any((folder / mark).exists() for mark in PROJECT_MARKS))
    roots = folders[: max(top, next(marked, 0)) + 1]
    return [root.as_posix() for root in (*roots, *(root / "src" for root in roots))]


class Resolver:
    """Looks on the disk, unless it is given other tests of what exists."""

    def __init__(
        self, is_file: Callable[[str], bool] = os.path.isfile, is_folder: Callable[[str], bool] = os.path.isdir
    ) -> None:
        self._is_file, self._is_folder = is_file, is_folder

    def at(self, stem: str) -> Module | None:
        """As in Python, a package comes before a file, and a file before a bare folder."""
        for file in (posixpath.join(stem, "__init__.py"), stem + ".py"):
            if self._is_file(file):
                return Module(stem, file)
        return Module(stem, None) if self._is_folder(stem) else None

    def find(self, wanted: Import, importer: str, roots: Sequence[str]) -> Module | None:
        """The module before the word `import`. A bare folder counts only if no root has a file of that name."""
        relative = wanted.module.replace(".", "/")
        if wanted.level:
            folder = importer
            for _ in range(wanted.level):
                folder = posixpath.dirname(folder)
            return self.at(posixpath.join(folder, relative) if relative else folder)
        found = (self.at(posixpath.join(root, relative)) for root in roots)
        others = [module for module in found if module and module.file != importer]
        return min(others, key=lambda module: module.file is None, default=None)

    def files(self, wanted: Import, importer: str, roots: Sequence[str]) -> list[str]:
        """The files that the statement runs, in order: packages on the way, the module, its named submodules."""
        module = self.find(wanted, importer, roots)
        if module is None:
            return []
        stems = [module.stem]
        for _ in range(wanted.module.count(".")):
            stems.insert(0, posixpath.dirname(stems[0]))
        stems += [posixpath.join(module.stem, name) for name in wanted.names]
        return [found.file for found in map(self.at, stems) if found and found.file]

    def reached(
        self, script: str, roots: Sequence[str], imports_of: Callable[[str], Iterable[Import]]
    ) -> Iterator[str]:
        """A script and all that it imports, nearest first. Each file is yielded before its imports are asked for."""
        waiting, seen = [script], {script}
        for path in waiting:
            yield path
            for wanted in imports_of(path):
                for file in self.files(wanted, path, [*roots, posixpath.dirname(path)]):
                    if file not in seen:
                        seen.add(file)
                        waiting.append(file)
