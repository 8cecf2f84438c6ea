"""holdwater audits trading backtests. Every MCP tool is a function here, with the same arguments and result."""

from typing import Any

from holdwater import catalogue
from holdwater.shared.errors import HoldwaterError, InputError, StoreError, ToolCrashError

__version__ = "0.1.0"
__all__ = ["HoldwaterError", "InputError", "StoreError", "ToolCrashError"]


def __getattr__(name: str) -> Any:
    if listing := catalogue.listings().get(name):
        return listing.load()
    raise AttributeError(f"module 'holdwater' has no attribute {name!r}")
