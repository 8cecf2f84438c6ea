"""Rank and count statistics. Scores are banded, so ties are the rule and every figure allows for them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from holdwater.shared.stats.ranks import average_ranks

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Levels:
    """Values sorted once, so that any subset can be ranked by counting. No answer has code -1."""

    values: Floats
    codes: NDArray[np.intp]

    @classmethod
    def of(cls, scores: Floats) -> Self:
        present = ~np.isnan(scores)
        codes = np.full(len(scores), -1, dtype=np.intp)
        values, codes[present] = np.unique(scores[present], return_inverse=True)
        return cls(values, codes)

    def counts(self, among: Mask) -> NDArray[np.intp]:
        return np.bincount(self.codes[among], minlength=len(self.values))

    def centred_ranks(self, among: NDArray[np.intp]) -> Floats:
        return average_ranks(self.codes[among]) - (len(among) + 1) / 2


def spearman(first: Levels, second: Levels, shared: NDArray[np.intp]) -> float | None:
    """On average ranks. None if either is constant over the shared subjects."""
    x, y = first.centred_ranks(shared), second.centred_ranks(shared)
    scale = math.sqrt(float(x @ x) * float(y @ y))
    return max(-1.0, min(1.0, float(x @ y) / scale)) if scale else None


def rank_sum_test(high: NDArray[np.intp], low: NDArray[np.intp]) -> tuple[float, float]:
    """From two groups' counts at each level: the chance that `high` outranks `low` (AUC), and its z.

    Mann-Whitney, in the normal approximation with the corrections for ties and continuity.
    """
    m, n = int(high.sum()), int(low.sum())
    u = float(high @ (np.cumsum(low) - low / 2))
    tied = (high + low).astype(np.float64)
    variance = m * n / 12 * (m + n + 1 - float((tied**3 - tied).sum()) / ((m + n) * (m + n - 1)))
    excess = u - m * n / 2
    z = math.copysign(max(abs(excess) - 0.5, 0), excess) / math.sqrt(variance) if variance > 1e-9 else 0.0
    return u / (m * n), z
