"""The columns of a data file, changes to them, and how two values are compared and shown."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from holdwater.shared.running.child.jobs import Rewrite

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

NO_DATE = np.iinfo(np.int64).min
SECOND = 10**9
DAY = 86_400 * SECOND
# Rows that have no dates at all are put a minute apart from here on, which is after any real date.
FIRST_ROW = int(np.datetime64("2200-01-01", "ns").astype(np.int64))
ROW_STEP = 60 * SECOND


class UnreadableError(Exception):
    """The file's layout is not one that can be changed faithfully."""


@dataclass
class Column:
    """`values` holds nanoseconds since 1970, floats (for `int` too) or strings. `spelled` has dates as written."""

    name: str
    kind: Literal["time", "float", "int", "text"]
    values: NDArray[Any]
    spelled: NDArray[np.object_] | None = None


@dataclass
class Change:
    """A table's new content: the rows to keep and, by position, whole numeric columns and single cells of text."""

    kept: Mask
    numbers: dict[int, Floats] = field(default_factory=dict)
    texts: dict[int, dict[int, str]] = field(default_factory=dict)


class Source(Protocol):
    """A file of named tables. `unknown` says what else it holds that may be data."""

    path: str
    tables: dict[str, list[Column]]
    unknown: str

    def write(self, copy: Path, changes: dict[str, Change]) -> list[Rewrite]:
        """Write the changed file, and give what the user's interpreter has still to do for that."""


def differs(before: Floats, after: Floats, tolerance: float = 0.0, floor: float = 0.0) -> Mask:
    """Element by element. Missing against present is a difference; missing against missing is none."""
    with np.errstate(invalid="ignore"):
        is_near = np.abs(before - after) <= tolerance * np.minimum(np.abs(before), np.abs(after)) + floor
    is_same: Mask = is_near | (before == after) | (np.isnan(before) & np.isnan(after))
    return ~is_same


def moved(before: Floats, after: Floats) -> Mask:
    """Differences beyond what rounding in a different order of operations could make."""
    sizes = np.abs(before[np.isfinite(before) & (before != 0)])
    return differs(
        before, after, 1e-6, 1e-7 * float(np.median(sizes[:: len(sizes) // 500 + 1])) if len(sizes) else 1e-12
    )


def date_text(time: int) -> str:
    if time >= FIRST_ROW:
        return f"row {(time - FIRST_ROW) // ROW_STEP + 1}"
    return str(np.datetime64(int(time), "ns").astype("M8[s]")).replace("T", " ").removesuffix(" 00:00:00")


def number_text(value: float) -> str:
    return "missing" if np.isnan(value) else f"{value + 0.0:.8g}"
