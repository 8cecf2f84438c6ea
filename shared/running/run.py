"""What one run of the script sent back."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from holdwater.shared.i18n import joined, say
from holdwater.shared.running.child.record import Line, Record
from holdwater.shared.text import one_line

NUMBER = re.compile(r"-?\d[\d,]*\.?\d*(?:e[-+]?\d+)?|nan|inf")
Figures = dict[object, object]


def place_of(line: Line) -> str:
    return f"{Path(line[0]).name.replace('#', ' cell ')}:{line[1]}"


def located(what: str, line: Line | None) -> str:
    return say("{what} at {place}", what=what, place=place_of(line)) if line else what


@dataclass(eq=False)
class Run(Record):
    # Every price of the market, as this run saw it.
    cells: NDArray[np.float64] | None = None

    @property
    def finished(self) -> bool:
        return self.failure is None

    @property
    def error(self) -> str:
        """Why it failed, with no full stop."""
        assert self.failure is not None
        kind = located(self.failure.type, self.failure.line) if self.failure.type else ""
        return joined(": ", filter(None, (kind, one_line(self.failure.message, 400).rstrip(".: "))))

    @property
    def is_on_generated_data(self) -> bool:
        """Good for finding leaks, but its returns and its search say nothing of the real market."""
        return any(each.origin == "generated" for each in self.downloads)

    def operands(self, key: str) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None:
        """Both sides of an operation, over all its evaluations. A bare site number is one on scalars."""
        if key.isdigit():
            log = self.scalars.get(int(key))
            return None if log is None else (np.frombuffer(log)[::2], np.frombuffer(log)[1::2])
        if (product := self.products.get(key)) is None:
            return None
        return np.frombuffer(b"".join(product.left)), np.frombuffer(b"".join(product.right))

    @cached_property
    def figures(self) -> Figures:
        """All that the user would see: each number printed, its unrounded value where known, and each file written."""
        lines = enumerate(self.output.splitlines())
        found: Figures = {(row, at): text for row, line in lines for at, text in enumerate(NUMBER.findall(line))}
        found |= {("exact", site, at): each for site, shown in self.shown.items() for at, each in enumerate(shown)}
        found |= {("total", site): each for site, each in self.totals.items()}
        found.update(self.written.items())
        return found

    def figures_changed_in(self, other: "Run") -> set[object]:
        return {key for key in self.figures | other.figures if self.figures.get(key) != other.figures.get(key)}
