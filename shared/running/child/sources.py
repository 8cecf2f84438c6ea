"""Rewrites and compiles the project's own code, each file as it was when first read. Libraries are left as they are."""

from __future__ import annotations

import ast
import hashlib
import os
import sys
from types import CodeType

from ...source.notebooks import code_cells
from .clock import FixClock
from .instrument import Instrumenter, Mode
from .natives import ABSOLUTE
from .record import Line, Opened, Site
from .rewriting import AbsolutePaths, AimedParts


class Sources:
    """The server fills this before it forks, so that no run compiles a file again."""

    def __init__(self, edited: dict[str, str] | None = None) -> None:
        self._edited = edited or {}
        self.sites: list[Site] = []
        self.labels: set[str] = set()
        self._contents: dict[str, bytes] = {}
        self._first_sites: dict[str, int] = {}
        self._compiled: dict[tuple[str, Mode], list[CodeType]] = {}

    def read(self, path: str, stored_at: str) -> Opened:
        if path not in self._contents:
            with open(stored_at, "rb") as stream:
                self._contents[path] = stream.read()
        content = self._contents[path]
        return Opened(path, hashlib.sha256(content).hexdigest(), len(content))

    def compiled(self, path: str, mode: Mode) -> list[CodeType]:
        """A script's code, or that of each cell of a notebook."""
        if (path, mode) not in self._compiled:
            content = self._contents[path]
            self._compiled[path, mode] = (
                [self._compile(path, cell.number, cell.code, mode) for cell in code_cells(content)]
                if path.endswith(".ipynb")
                else [self._compile(path, None, content, mode)]
            )
        return self._compiled[path, mode]

    def _compile(self, path: str, cell: int | None, source: str | bytes, mode: Mode) -> CodeType:
        label = path if cell is None else f"{path}#{cell}"
        tree = ast.parse(self._edited.get(label, source), label)
        if cell is not None and tree.body and isinstance(last := tree.body[-1], ast.Expr):
            last.value = ast.copy_location(ast.Call(ast.Name("display", ast.Load()), [last.value], []), last)
            ast.fix_missing_locations(tree)
        instrumenter = Instrumenter(path, cell, self._first_sites.get(label, len(self.sites)), mode)
        rewriters: list[ast.NodeTransformer] = [instrumenter, AbsolutePaths(_holds_a_path)]
        if aimed := {line for name, line in mode.aimed if name == label}:
            rewriters.append(AimedParts(label, aimed))
        for rewriter in (*rewriters, FixClock()):
            tree = ast.fix_missing_locations(rewriter.visit(tree))
        if label not in self._first_sites:
            self._first_sites[label] = len(self.sites)
            self.labels.add(label)
            self.sites += instrumenter.sites
        return compile(tree, label, "exec", dont_inherit=True)

    def project_lines(self, limit: int = 40) -> list[Line]:
        """The project's lines that are now running, innermost first."""
        lines: list[Line] = []
        frame = sys._getframe().f_back
        while frame is not None and len(lines) < limit:
            if frame.f_code.co_filename in self.labels:
                lines.append((frame.f_code.co_filename, frame.f_lineno))
            frame = frame.f_back
        return lines

    def caller(self) -> Line | None:
        return next(iter(self.project_lines(1)), None)


def _holds_a_path(text: str) -> bool:
    return any(len(os.path.dirname(each)) > 3 for each in ABSOLUTE.findall(text))
