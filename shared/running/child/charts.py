"""Charts decide nothing. None is shown or rendered, and a library for them that is not installed does nothing."""

from __future__ import annotations

import importlib.machinery
import os
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from .patching import Patch, each_wrapped, nothing
from .sources import Sources

LIBRARIES = ("matplotlib", "plotly", "seaborn", "mplfinance", "altair", "IPython", "hvplot", "cufflinks")
# These would open a window or a browser, wait for one, or spend long on a layout.
DISPLAYS = {
    "webbrowser": ["open"],
    "plotly.basedatatypes": ["BaseFigure.show", "BaseFigure.write_image"],
    "plotly.offline": ["iplot", "init_notebook_mode"],
    "matplotlib": ["use"],
    "matplotlib.figure": ["Figure.tight_layout"],
    "matplotlib.pyplot": ["show", "pause", "style.use"],
    "bokeh.io": ["show"],
    "backtesting": ["Backtest.plot"],
}
# A picture of one pixel.
PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489"
    "0000000d49444154789c6360606060000000050001a5f645400000000049454e44ae426082"
)


def patches() -> list[tuple[str, Patch]]:
    savers = {"matplotlib.figure": ["Figure.savefig"]}
    return [
        *each_wrapped(DISPLAYS, nothing),
        *each_wrapped({"backtrader": ["Cerebro.plot"]}, lambda *_, **__: [[Nothing()]]),
        *each_wrapped(savers, _save),
        *each_wrapped(
            {"matplotlib.pyplot": ["savefig"]}, lambda original, *args, **options: _save(0, 0, *args, **options)
        ),
    ]


def _save(_: Any, figure: Any, fname: Any, **options: Any) -> None:
    if isinstance(fname, (str, os.PathLike)):
        with open(fname, "wb") as stream:
            stream.write(PNG)
    elif hasattr(fname, "write"):
        fname.write("<svg/>" if hasattr(fname, "encoding") else PNG)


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
        if frame.f_code.co_filename not in self.sources.labels:
            return None
        self.used += [name] if name in LIBRARIES else []
        return importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        module.__dict__["__getattr__"] = Nothing().__getattr__
