"""Finds, rewrites and compiles the project's own code. Libraries are left as they are."""

from __future__ import annotations

import ast
import importlib.machinery
import json
import os
import re
import site
import sys
import sysconfig
from collections.abc import Callable, Sequence
from types import CodeType, ModuleType
from typing import Any

from .instrument import Instrumenter, Mode

OWN_FOLDER = os.path.dirname(os.path.realpath(__file__))
RUNS_ITS_BODY = ("%%time", "%%capture", "%%prun")
_LIBRARY_FOLDERS = tuple(
    os.path.realpath(folder) + os.sep
    for folder in {
        *(sysconfig.get_paths()[name] for name in ("stdlib", "platstdlib", "purelib")),
        site.USER_SITE or OWN_FOLDER,
    }
)


def is_library(path: str) -> bool:
    in_packages = any(f"{os.sep}{name}{os.sep}" in path for name in ("site-packages", "dist-packages"))
    return in_packages or path.startswith((*_LIBRARY_FOLDERS, OWN_FOLDER + os.sep))


def cells(path: str) -> list[tuple[int | None, str | bytes]]:
    """A script's source, or each code cell of a notebook with its number among all cells."""
    with open(path, "rb") as stream:
        content = stream.read()
    if not path.endswith(".ipynb"):
        return [(None, content)]
    numbered = enumerate(json.loads(content)["cells"])
    return [(at, _without_magics("".join(cell["source"]))) for at, cell in numbered if cell["cell_type"] == "code"]


def _without_magics(source: str) -> str:
    """The same lines, with IPython's additions made harmless."""
    if source.lstrip().startswith("%%") and not source.lstrip().startswith(RUNS_ITS_BODY):
        return ""
    try:
        ast.parse(source)
    except SyntaxError:
        source = re.sub(r"(?m)^([ \t]*)%time +", r"\1", source)
        return re.sub(r"(?m)^([ \t]*)(?:[%!]{1,2}[A-Za-z].*|[\w.]+\?{1,2}[ \t]*)$", r"\1pass", source)
    return source


class Sources:
    """Compiled project files. The server fills this before it forks, so that no run compiles them again."""

    def __init__(self) -> None:
        self.sites: list[dict[str, Any]] = []
        self.places: dict[str, tuple[str, int | None]] = {}
        self.ran: list[str] = []
        self._first_sites: dict[str, int] = {}
        self._compiled: dict[tuple[str, Mode], list[CodeType]] = {}

    def compiled(self, path: str, mode: Mode) -> list[CodeType]:
        if (path, mode) not in self._compiled:
            self._compiled[path, mode] = [self._compile(path, cell, source, mode) for cell, source in cells(path)]
        return self._compiled[path, mode]

    def _compile(self, path: str, cell: int | None, source: str | bytes, mode: Mode) -> CodeType:
        label = path if cell is None else f"{path}#{cell}"
        tree = ast.parse(source, label)
        if cell is not None and tree.body and isinstance(last := tree.body[-1], ast.Expr):
            last.value = ast.copy_location(ast.Call(ast.Name("display", ast.Load()), [last.value], []), last)
            ast.fix_missing_locations(tree)
        rewriter = Instrumenter(path, cell, self._first_sites.get(label, len(self.sites)), mode)
        tree = ast.fix_missing_locations(rewriter.visit(tree))
        if label not in self._first_sites:
            self._first_sites[label], self.places[label] = len(self.sites), (path, cell)
            self.sites += rewriter.sites
        return compile(tree, label, "exec", dont_inherit=True)

    def project_lines(self, limit: int = 40) -> list[tuple[str, int]]:
        """The project's lines that are now running, innermost first."""
        lines: list[tuple[str, int]] = []
        frame = sys._getframe().f_back
        while frame is not None and len(lines) < limit:
            if frame.f_code.co_filename in self.places:
                lines.append((frame.f_code.co_filename, frame.f_lineno))
            frame = frame.f_back
        return lines


def survey(script: str, folders: Sequence[str]) -> tuple[list[str], list[str]]:
    """The project files that `script` plainly imports, itself included, and the other modules that they import."""
    files, others = [script], []
    for path in files:
        try:
            trees = [ast.parse(source) for _, source in cells(path)]
        except (SyntaxError, ValueError, KeyError, TypeError, OSError):
            continue  # The run itself reports this.
        for node in (node for tree in trees for node in ast.walk(tree)):
            if isinstance(node, ast.Import):
                names, roots = [each.name for each in node.names], folders
            elif isinstance(node, ast.ImportFrom):
                stem = f"{node.module}." if node.module else ""
                names = [stem + each.name for each in node.names]
                roots = [os.path.dirname(path)] if node.level else folders
            else:
                continue
            for parts in (name.split(".") for name in names):
                stems = [os.path.join(root, *parts[: depth + 1]) for root in roots for depth in range(len(parts))]
                own = [each for stem in stems for each in (stem + ".py", os.path.join(stem, "__init__.py"))]
                own = [os.path.realpath(each) for each in own if os.path.isfile(each)]
                files += [each for each in dict.fromkeys(own) if each not in files]
                others += [] if own else [".".join(parts[: depth + 1]) for depth in range(len(parts))]
    return files, list(dict.fromkeys(others))


class Importer:
    """Loads project modules with hooks, and patches a library as soon as it has been imported."""

    def __init__(self, sources: Sources, patches: dict[str, Callable[[Any], None]]) -> None:
        self.sources, self.patches = sources, patches
        self.mode: Mode | None = None

    def install(self) -> None:
        for name in [name for name in self.patches if name in sys.modules]:
            self.patches.pop(name)(sys.modules[name])
        sys.meta_path.insert(sys.meta_path.index(importlib.machinery.PathFinder), self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                break
        else:
            return None
        if type(spec.loader) is importlib.machinery.SourceFileLoader and spec.origin:
            if self.mode is not None and not is_library(spec.origin) and not is_library(os.path.realpath(spec.origin)):
                spec.loader = _ProjectLoader(name, spec.origin, self.sources, self.mode)
            elif name in self.patches:
                spec.loader = _PatchingLoader(name, spec.origin, self.patches[name])
        return spec


class _ProjectLoader(importlib.machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, sources: Sources, mode: Mode) -> None:
        super().__init__(name, path)
        self._sources, self._mode = sources, mode

    def get_code(self, fullname: str) -> CodeType:
        path = os.path.realpath(self.path)
        self._sources.ran.append(path)
        return self._sources.compiled(path, self._mode)[0]


class _PatchingLoader(importlib.machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, patch: Callable[[Any], None]) -> None:
        super().__init__(name, path)
        self._patch = patch

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        self._patch(module)
