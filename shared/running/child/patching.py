"""Replaces a library's functions, once it has been imported."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any

# Called with a module.
Patch = Callable[[Any], None]


def wrap(module: Any, path: str, around: Callable[..., Any]) -> None:
    """Replace a function or method by `around(original, *args, **options)`, if this version has it."""
    *owners, name = path.split(".")
    owner = functools.reduce(lambda each, part: getattr(each, part, None), owners, module)
    original = getattr(owner, name, None)
    if original is None:
        return

    @functools.wraps(original)
    def replacement(*args: Any, **options: Any) -> Any:
        return around(original, *args, **options)

    if isinstance(module, ModuleType):  # So that pickle finds it, as in `pool.map(pd.read_csv, paths)`.
        replacement.__module__, replacement.__qualname__ = module.__name__, path
    setattr(owner, name, replacement)


def each_wrapped(table: Mapping[str, Sequence[str]], around: Callable[..., Any]) -> list[tuple[str, Patch]]:
    """The patches that put `around` on the listed functions of each module."""
    return [(name, functools.partial(wrap, path=path, around=around)) for name in table for path in table[name]]


def nothing(*_: Any, **__: Any) -> None:
    return None
