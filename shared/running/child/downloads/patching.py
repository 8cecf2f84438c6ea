"""How a stand-in takes the place of a library's function."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from ..patching import Patch, wrap

__all__ = ["Patch", "answer", "arguments", "then", "wrap"]


def arguments(function: Any, /, *args: Any, **options: Any) -> dict[str, Any]:
    """What each parameter of `function` would hold in this call, with this version's defaults."""
    call = inspect.signature(function).bind(*args, **options)
    call.apply_defaults()
    return dict(call.arguments)


def answer(original: Any, value: Any) -> Any:
    """`value`, to be awaited if `original` is asynchronous."""

    async def later() -> Any:
        return value

    return later() if inspect.iscoroutinefunction(inspect.unwrap(original)) else value


def then(result: Any, step: Callable[[Any], Any]) -> Any:
    """`step(result)`, once the result has come."""

    async def later() -> Any:
        return step(await result)

    return later() if inspect.isawaitable(result) else step(result)
