"""Lets a script run where the library that it draws with is not installed. Charts decide nothing."""

from __future__ import annotations

import importlib.machinery
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from .sources import Sources

LIBRARIES = ("matplotlib", "plotly", "seaborn", "mplfinance", "altair", "IPython")


class Nothing:
    """Any attribute, item or call of it is itself. It unpacks into two, as `figure, axes` does."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *args: Any, **options: Any) -> Nothing:
        return self

    __getitem__ = __setitem__ = __add__ = __call__

    def __iter__(self) -> Iterator[Nothing]:
        return iter((self, self))


class StandIns:
    """The last finder, so it is asked only for what is missing. Libraries that probe for these still find nothing."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.used: list[str] = []

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_code.co_filename.startswith("<frozen"):
            frame = frame.f_back
        if name not in LIBRARIES and name.partition(".")[0] not in self.used:
            return None
        if frame.f_code.co_filename not in self.sources.places:
            return None
        self.used += [name] if name in LIBRARIES else []
        return importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        module.__dict__["__getattr__"] = Nothing().__getattr__
