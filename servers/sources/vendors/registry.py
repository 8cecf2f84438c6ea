"""The adapters on this machine: those built in, and those that other packages add."""

import re
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from typing import Self

from holdwater.servers.sources.vendors import (
    binance,
    dexscreener,
    funding,
    generic,
    goplus,
    honeypot_is,
    hyperliquid,
    okx,
)
from holdwater.servers.sources.vendors.adapter import Adapter
from holdwater.shared.i18n import say
from holdwater.shared.text import one_line

ENTRY_POINT_GROUP = "holdwater.vendors"
# In the order of recognition: telling keys first, then the envelopes that several vendors share.
BUILT_IN = tuple(module.ADAPTER for module in (honeypot_is, dexscreener, binance, hyperliquid, goplus, okx, funding))


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


@dataclass
class Registry:
    """`packages` says where each added adapter came from; `problems`, why one could not be added."""

    added: list[Adapter] = field(default_factory=list)
    packages: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    @property
    def adapters(self) -> list[Adapter]:
        return [*BUILT_IN, *self.added, generic.ADAPTER]

    def named(self, name: str) -> Adapter | None:
        return next((each for each in self.adapters if _key(name) in map(_key, (each.name, *each.aliases))), None)

    @classmethod
    def from_entry_points(cls) -> Self:
        registry = cls()
        for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda each: each.name):
            try:
                registry._add(entry.load(), entry.dist.name if entry.dist else entry.module)
            except Exception as error:  # Another package's fault must not take the built-in vendors down.
                cause = one_line(f"{type(error).__name__}: {error}", 200)
                registry.problems.append(
                    say("The vendor plug-in {name} was not loaded ({cause}).", name=entry.name, cause=cause)
                )
        return registry

    def _add(self, adapter: object, package: str) -> None:
        if not isinstance(adapter, Adapter):
            raise TypeError("the entry point is not an Adapter")
        if taken := next((name for name in (adapter.name, *adapter.aliases) if self.named(name)), None):
            raise ValueError(f"the name {taken} is taken")
        self.added.append(adapter)
        self.packages[adapter.name] = package


@cache
def installed() -> Registry:
    return Registry.from_entry_points()
