"""Finding tools without importing them.

Each tool module has a generated JSON listing beside it. Servers and the CLI start from those, and import a tool
(with its models, numpy and the rest) only when it is called. `scripts/update_listings.py` writes them.
"""

from __future__ import annotations

import importlib
import json
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from holdwater.shared.toolkit.tool import Tool

SERVERS = ("audit", "time", "inputs", "sources", "code")


@dataclass(frozen=True)
class Listing:
    package: str
    name: str

    @cached_property
    def stored(self) -> dict[str, Any]:
        """`tool`, as MCP lists it, and the `positional` arguments of its command."""
        stored: dict[str, Any] = json.loads((files(self.package) / f"{self.name}.json").read_bytes())
        return stored

    def load(self) -> Tool[Any, Any]:
        tool: Tool[Any, Any] = importlib.import_module(f"{self.package}.{self.name}").TOOL
        return tool


def listings_of(server: str) -> list[Listing]:
    package = f"holdwater.servers.{server}.tools"
    names = sorted(entry.name for entry in files(package).iterdir())
    return [Listing(package, name.removesuffix(".json")) for name in names if name.endswith(".json")]


def tool_named(name: str) -> Tool[Any, Any]:
    return next(each for server in SERVERS for each in listings_of(server) if each.name == name).load()
