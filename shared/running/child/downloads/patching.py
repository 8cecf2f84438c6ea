"""How a stand-in takes the place of a library's function."""

from __future__ import annotations

import inspect
from typing import Any

from ..libraries import Patch, wrap

__all__ = ["Patch", "arguments", "wrap"]


def arguments(function: Any, /, *args: Any, **options: Any) -> dict[str, Any]:
    """What each parameter of `function` would hold in this call, with this version's defaults."""
    call = inspect.signature(function).bind(*args, **options)
    call.apply_defaults()
    return dict(call.arguments)
