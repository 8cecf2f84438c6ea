"""Gives the project's code the same time of day in every run, so that a range counted from today does not move.

No class is replaced. The project's own calls of the clock are rewritten, so libraries, `isinstance` and pickles
see the ordinary types.
"""

from __future__ import annotations

import ast
import builtins
import datetime
import functools
import sys
import time
from collections.abc import Callable
from typing import Any

from .rewriting import Rewriter

HOOK = "__holdwater_clock__"
METHODS = {"now", "today", "utcnow"}
# Functions of `time` that read the clock when given no more than this many arguments.
FORMATTERS = {"localtime": 0, "gmtime": 0, "ctime": 0, "asctime": 0, "strftime": 1}
# Functions of pandas and numpy that take the words "now" and "today".
PARSERS = {"to_datetime", "Timestamp", "date_range", "bdate_range", "datetime64"}
NAMES = {"time", "time_ns", *METHODS, *FORMATTERS, *PARSERS}
TICK = 1e-4


class FixClock(Rewriter):
    """Turns `datetime.now` into `HOOK(datetime.now)`, which is the same object unless it does read the clock."""

    def __init__(self) -> None:
        self.names = set(NAMES)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        self.names.update(each.asname for each in node.names if each.asname and each.name in NAMES)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if getattr(node.func, "attr", None) in NAMES or getattr(node.func, "id", None) in self.names:
            node.func = _hooked(node.func)
        return node

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        self.generic_visit(node)
        if node.arg == "default_factory":
            node.value = _hooked(node.value)
        return node


def _hooked(node: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.copy_location(ast.Name(HOOK, ast.Load()), node), [node], []), node)


class Clock:
    """Stands still but for a tick at each reading. A line that reads it again is timing something, and sees it run."""

    def __init__(self, now: float) -> None:
        self.now = now
        self._readings: dict[tuple[Any, int], tuple[float, float]] = {}

    def install(self) -> None:
        setattr(builtins, HOOK, self._replacement)

    def hold(self) -> None:
        """After a download. A loop that pages up to the present must not see the present move away."""
        self._readings.clear()

    def _read(self, place: tuple[Any, int]) -> float:
        real = time.monotonic()
        shown, then = self._readings.get(place, (self.now, real))
        self.now = max(self.now + TICK, shown + real - then)
        self._readings[place] = self.now, real
        return self.now

    def _replacement(self, function: Any) -> Any:
        if not callable(function):
            return function
        frame = sys._getframe(1)
        read = functools.partial(self._read, (frame.f_code, frame.f_lasti))
        name, owner = getattr(function, "__name__", None), getattr(function, "__self__", None)
        if not isinstance(name, str):
            return function
        if owner is time:
            return _of_time(function, name, read)
        if name in METHODS and isinstance(owner, type) and issubclass(owner, datetime.date):
            is_standard = getattr(function, "__module__", None) is None or _library(function) in ("pandas", "datetime")
            return functools.partial(_moment, function, read) if is_standard else function
        if name in PARSERS and _library(function) in ("pandas", "numpy"):
            return functools.partial(_parse, function, read)
        return function


def _library(function: Any) -> str:
    return str(getattr(function, "__module__", "")).partition(".")[0]


def _of_time(function: Any, name: str, read: Callable[[], float]) -> Any:
    def formatted(*args: Any) -> Any:
        if len(args) != FORMATTERS[name]:
            return function(*args)
        return function(*args, time.localtime(read()) if name in ("asctime", "strftime") else read())

    if name in FORMATTERS:
        return formatted
    return {"time": read, "time_ns": lambda: int(read() * 1e9)}.get(name, function)


def _moment(function: Any, read: Callable[[], float], *args: Any, **options: Any) -> Any:
    real = function(*args, **options)  # For its type, its zone and its errors.
    if not isinstance(real, datetime.datetime):
        return type(real).fromtimestamp(read())
    if real.tzinfo is None and function.__name__ == "utcnow":
        return type(real).fromtimestamp(read(), datetime.timezone.utc).replace(tzinfo=None)
    return type(real).fromtimestamp(read(), real.tzinfo)


def _parse(function: Any, read: Callable[[], float], *args: Any, **options: Any) -> Any:
    def fixed(value: Any) -> Any:
        if not isinstance(value, str) or value not in ("now", "today"):
            return value
        if _library(function) == "numpy":
            return datetime.date.fromtimestamp(read()) if value == "today" else function(int(read()), "s")
        zone = options.get("tz") or ("UTC" if options.get("utc") else None)
        return sys.modules["pandas"].Timestamp.fromtimestamp(read(), zone).tz_localize(None)

    return function(*map(fixed, args), **{name: fixed(value) for name, value in options.items()})
