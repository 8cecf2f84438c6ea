"""What one run of the script sent back."""

import io
import pickle
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from holdwater.shared.running.data.columns import Floats

NUMBER = re.compile(r"-?\d[\d,]*\.?\d*(?:e[-+]?\d+)?|nan|inf")
Figures = dict[object, object]


class _PlainUnpickler(pickle.Unpickler):
    """The result comes from the user's process, so it may hold built-in values only."""

    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(f"{module}.{name} is not plain data")


def decode(raw: bytes) -> dict[str, Any]:
    decoded: dict[str, Any] = _PlainUnpickler(io.BytesIO(raw)).load()
    return decoded


@dataclass(frozen=True)
class Site:
    """A statement or an operation in the project's code. See `child/instrument.py`."""

    number: int
    kind: str
    file: str
    cell: int | None
    line: int
    end: int
    function: int
    controls: list[int]
    text: str = ""
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    column: str | None = None
    column_lines: dict[str, int] = field(default_factory=dict)
    takes_end: bool = False
    statement: int = -1
    sides: list[list[str]] = field(default_factory=list)
    side_texts: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        return self.file if self.cell is None else f"{self.file}#{self.cell}"


@dataclass(eq=False)
class Run:
    """`failure` says why the process sent nothing. `cells` is the market as this run saw it."""

    raw: dict[str, Any]
    failure: str | None = None
    cells: Floats | None = None

    def __getitem__(self, name: str) -> Any:
        return self.raw[name]

    @property
    def finished(self) -> bool:
        return self.failure is None and self.raw["error"] is None

    @cached_property
    def sites(self) -> list[Site]:
        return [Site(number, **facts) for number, facts in enumerate(self.raw["sites"])]

    def operands(self, key: str) -> tuple[Floats, Floats] | None:
        """Both sides of an operation, over all its evaluations. A bare site number is one on scalars."""
        if key.isdigit():
            log = self.raw["scalars"].get(int(key))
            return None if log is None else (np.frombuffer(log)[::2], np.frombuffer(log)[1::2])
        product = self.raw["products"].get(key)
        return (
            None
            if product is None
            else (np.frombuffer(b"".join(product["left"])), np.frombuffer(b"".join(product["right"])))
        )

    @cached_property
    def figures(self) -> Figures:
        """All that the user would see: each number printed, its unrounded value where known, and each file written."""
        lines = enumerate(self.raw["output"].splitlines())
        found: Figures = {(row, at): text for row, line in lines for at, text in enumerate(NUMBER.findall(line))}
        found |= {
            ("exact", site, at): each for site, shown in self.raw["figures"].items() for at, each in enumerate(shown)
        }
        return found | self.raw["written"]  # type: ignore[no-any-return]

    def figures_changed_in(self, other: "Run") -> set[object]:
        return {key for key in self.figures | other.figures if self.figures.get(key) != other.figures.get(key)}
