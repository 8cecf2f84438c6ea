"""The 0 (safe) to 100 scale that every source is read onto."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

Risk = Literal["low", "moderate", "high", "extreme"]
RISKS: tuple[Risk, ...] = ("low", "moderate", "high", "extreme")
HIGHEST: dict[Risk, int] = {"low": 29, "moderate": 54, "high": 79, "extreme": 100}
# A score from part of the signs is only a floor. From here up, the floor is worth reporting as the score.
TELLING_FLOOR = 55

# Scores at most SAFE and at least RISKY are opposite answers.
SAFE, RISKY = 30, 70
WIDE_SPREAD, SEVERE_SPREAD = 40, 60


@dataclass(frozen=True)
class Bands:
    """One more score than edges. A value on an edge takes the band above it, unless `edge_goes_below`."""

    edges: tuple[float, ...]
    scores: tuple[int, ...]
    edge_goes_below: bool = False

    def __call__(self, value: float) -> int:
        find = bisect_left if self.edge_goes_below else bisect_right
        return self.scores[find(self.edges, round(value, 9))]  # 0.35 * 100 must not fall short of 35.


HOLDER_BASE = Bands((1_000, 10_000, 100_000), (90, 70, 45, 20), edge_goes_below=True)
# The least that tradability scores, by the tax on a trade in percent.
TAX_FLOOR = Bands((10, 50), (0, 45, 90))


def risk_of(score: float) -> Risk:
    return RISKS[bisect_right((30, 55, 80), score)]


def noisy_or(points: Iterable[int], ceiling: int) -> int:
    """Independent hazards combined: each takes its share of the safety that is left."""
    return round(ceiling * (1 - math.prod(1 - each / 100 for each in points)))


def weighted_mean(scores: Sequence[int], weights: Sequence[float]) -> int:
    """Rounded half to even, in exact arithmetic, so that a tie does not depend on the order of the sources."""
    exact = [Fraction(str(weight)) for weight in weights]
    return round(sum(score * weight for score, weight in zip(scores, exact, strict=True)) / sum(exact, Fraction()))
