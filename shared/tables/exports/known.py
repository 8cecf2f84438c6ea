"""A table together with what its origin says about it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from holdwater.shared.tables.meaning import Stated
from holdwater.shared.tables.reading import InputKind, Units
from holdwater.shared.tables.table import Table


@dataclass(frozen=True)
class Known:
    """What the caller states always wins over these."""

    table: Table
    column: str | None = None
    # The column to take when the data is given as a benchmark.
    market: str | None = None
    kind: InputKind | None = None
    units: Units | None = None
    # Values that stand for a missing one.
    missing: tuple[float, ...] = ()
    # What this kind of export cannot show. It keeps the series from counting as regular.
    blind_spot: str | None = None

    def presets(self, stated: Stated, column: str) -> Stated:
        kind = self.kind if self.column in (None, column) or column == self.market else None
        return replace(stated, units=stated.get("units") or self.units, input_kind=stated.get("input_kind") or kind)


def dig(value: Any, *path: str) -> Any:
    """A nested field in any letter case, or None. Platforms change the case between versions."""
    for name in path:
        if not isinstance(value, Mapping):
            return None
        value = next((item for each, item in value.items() if str(each).lower() == name.lower()), None)
    return value
