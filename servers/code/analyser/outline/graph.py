"""Which function a call reaches: within a file, and through its imports."""

from __future__ import annotations

import ast
import re

from holdwater.servers.code.analyser.domain.project import Project, Source
from holdwater.servers.code.analyser.outline.routines import Routine, key_of, name_of, receiver_of, routines_of
from holdwater.shared.source.text import UnreadableError

_IMPORT = re.compile(r"(?m)^[ \t]*(?:from +(\.*)([\w.]*) +import +(\([^)]*|.*)|import +([\w.]+))")


class CallGraph:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.consulted: set[str] = set()
        self._files: dict[str, list[Routine]] = {}
        self._imports: dict[str, list[str]] = {}

    def routines(self, source: Source) -> list[Routine]:
        if source.path not in self._files:
            self._files[source.path] = routines_of(self.project, source)
            self.consulted.add(source.path)
        return self._files[source.path]

    def callee(self, caller: Routine, call: ast.Call) -> Routine | None:
        """Of a plain call, or of one on `self`."""
        name, owner = name_of(call), key_of(receiver_of(call))
        if not name or owner not in ("", "self") or (receiver_of(call) is not None and not owner):
            return None
        named = [each for each in caller.file if each.name == name and each.is_a_method == bool(owner)]
        own = next((each for each in named if each.owner is caller.owner), next(iter(named), None))
        return own or (None if owner else self._imported(caller, name))

    def likely_callee(self, caller: Routine, call: ast.Call) -> Routine | None:
        """Also of a call on any object: the one function of that name in the files that this one imports."""
        if (found := self.callee(caller, call)) is not None or receiver_of(call) is None:
            return found
        name = name_of(call)
        paths = [path for path, text in self.imported_texts(caller.source).items() if f"def {name}(" in text]
        named = [each for path in paths for each in self._routines_at(path) if each.name == name]
        named += [each for each in caller.file if each.name == name and each.owner not in (None, caller.owner)]
        return named[0] if len(named) == 1 else None

    def imported_texts(self, source: Source) -> dict[str, str]:
        """The project's files that one file imports, by path."""
        if source.path not in self._imports:
            modules = []
            for dots, module, names, plain in _IMPORT.findall(source.text):
                within = (f"{module}.{name}".lstrip(".") for name in re.findall(r"\b[a-z_]\w*", names))
                modules += [(each, len(dots)) for each in (module or plain, *within)]
            stems = (self.project.find(source.path, *module) for module in modules)
            paths = {self.project.file_of(stem) for stem in stems if stem}
            self._imports[source.path] = sorted(path for path in paths if path and path != source.path)
            self.consulted.update(self._imports[source.path])
        return {path: self.project.texts[path] for path in self._imports[source.path]}

    def _routines_at(self, path: str) -> list[Routine]:
        try:
            return self.routines(self.project.source(path))
        except UnreadableError:  # Its own review reports this.
            self.consulted.add(path)
            return []

    def _imported(self, caller: Routine, name: str) -> Routine | None:
        for node in (*caller.source.tree.body, *caller.nodes(ast.ImportFrom)):
            for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                if isinstance(node, ast.ImportFrom) and (alias.asname or alias.name) == name:
                    stem = self.project.find(caller.source.path, node.module or "", node.level)
                    path = stem and self.project.file_of(stem)
                    routines = self._routines_at(path) if path else []
                    return next((each for each in routines if each.name == alias.name and not each.owner), None)
        return None
