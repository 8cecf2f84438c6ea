"""Loads the project's modules with hooks, and patches a library as soon as it has been imported."""

from __future__ import annotations

import importlib.machinery
import os
import sys
from collections import defaultdict
from types import CodeType, ModuleType
from typing import Any

from . import places
from .instrument import Mode
from .mirror import Mirror
from .patching import Patch, wrap
from .record import Opened
from .sources import Sources


class Importer:
    def __init__(self, sources: Sources, mirror: Mirror, patches: list[tuple[str, Patch]]) -> None:
        self.sources, self.mirror = sources, mirror
        self.mode: Mode | None = None
        self.ran: dict[str, Opened] = {}
        self._patches: dict[str, list[Patch]] = defaultdict(list)
        for name, patch in patches:
            self._patches[name].append(patch)

    def install(self) -> None:
        for name in [name for name in self._patches if name in sys.modules]:
            self._patch(name, sys.modules[name])
        sys.meta_path.insert(sys.meta_path.index(importlib.machinery.PathFinder), self)
        # On the class, so that a module which is loaded by its path is seen too.
        wrap(importlib.machinery.SourceFileLoader, "get_code", self._code)
        wrap(importlib.machinery.SourceFileLoader, "exec_module", self._execute)

    def compiled(self, path: str) -> list[CodeType]:
        """Of a project file, named by its real or its private path."""
        assert self.mode is not None
        real = self.mirror.real(path) or path
        is_generated = self.mirror.is_written(real)
        with self.mirror.bypassed():
            if is_generated:
                self.sources.read(real, self.mirror.private(real))
            else:
                real = os.path.realpath(real)
                self.ran[real] = self.sources.read(real, real)
        return self.sources.compiled(real, self.mode)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        """Searches the real folders, which hold all the code, but tells a module that it lives in the private copy."""
        spec = importlib.machinery.PathFinder.find_spec(
            name, self._searched(sys.path if path is None else path), target
        )
        for finder in sys.meta_path[sys.meta_path.index(importlib.machinery.PathFinder) + 1 :] if spec is None else ():
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                break
        if spec is None or spec.origin is None:
            return spec
        if type(spec.loader) is importlib.machinery.ExtensionFileLoader and name in self._patches:
            wrap(spec.loader, "exec_module", self._execute_native)
        if type(spec.loader) is importlib.machinery.SourceFileLoader and self._is_the_projects(spec.origin):
            spec.origin = spec.loader.path = self.mirror.looking(spec.origin)
            if spec.submodule_search_locations:
                spec.submodule_search_locations = list(map(self.mirror.looking, spec.submodule_search_locations))
        return spec

    def _searched(self, entries: Any) -> list[str]:
        folders = []
        for entry in entries:
            real = None if not isinstance(entry, str) or places.is_system(entry) else self.mirror.real(entry or ".")
            folders += [entry] if real is None else [real, self.mirror.private(real)]
        return folders

    def _is_the_projects(self, path: str | None) -> bool:
        if self.mode is None or path is None or places.is_library(path):
            return False
        real = self.mirror.real(path) or path
        with self.mirror.bypassed():
            return not places.is_library(os.path.realpath(real))

    def _code(self, original: Any, loader: Any, name: str) -> Any:
        path = os.fspath(loader.path)
        return self.compiled(path)[0] if self._is_the_projects(path) else original(loader, name)

    def _execute(self, original: Any, loader: Any, module: ModuleType) -> None:
        name = module.__name__
        original(loader, module)
        if name in self._patches and not self._is_the_projects(os.fspath(loader.path)):
            self._patch(name, module)

    def _execute_native(self, original: Any, module: ModuleType) -> None:
        original(module)
        self._patch(module.__name__, module)

    def _patch(self, name: str, module: ModuleType) -> None:
        for patch in self._patches[name]:
            patch(module)
