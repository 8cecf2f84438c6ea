"""The probability of backtest overfitting, by combinatorially symmetric cross-validation.

Bailey, Borwein, López de Prado and Zhu (2017). Cut the rows into blocks; for each way of choosing half of them, take
the variant with the best Sharpe ratio there and see how it ranks on the other half.
"""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from holdwater.servers.time.sweep.result import Overfitting
from holdwater.shared.stats.serial import Floats
from holdwater.shared.work import checkpoint

MOST_BLOCKS = 16
SHORTEST_BLOCK = 4
CELLS_AT_ONCE = 1 << 17  # Small enough to stay in the processor's cache.


def overfitting(values: Floats, periods_per_year: float, blocks: int = MOST_BLOCKS) -> Overfitting | None:
    n, width = values.shape
    blocks = min(blocks, n // SHORTEST_BLOCK // 2 * 2)
    if width < 2 or blocks < 2:
        return None
    edges = np.linspace(0, n, blocks + 1).round().astype(int)
    parts = np.split(values, edges[1:-1])
    sums = np.array([part.sum(axis=0) for part in parts])
    squares = np.array([np.einsum("ij,ij->j", part, part) for part in parts])
    scale = np.sqrt(np.maximum(squares.sum(axis=0), 1e-300))
    sums, squares = (sums / scale).astype(np.float32), (squares / scale**2).astype(np.float32)

    # Only the halves that hold block 0: each split is then read in both directions.
    others = np.array(list(combinations(range(1, blocks), blocks // 2 - 1)), dtype=int)
    halves = np.zeros((len(others), blocks), np.float32)
    halves[:, 0] = 1
    np.put_along_axis(halves, others, 1, axis=1)

    ranks, inside, outside = [], [], []
    step = max(CELLS_AT_ONCE // width, 1)
    for first in range(0, len(halves), step):
        checkpoint(first, len(halves), "Cross-validating")
        chosen = halves[first : first + step]
        one, other = (_standing(half, sums, squares, np.diff(edges)) for half in (chosen, 1 - chosen))
        for train, test in ((one, other), (other, one)):
            best = train.argmax(axis=1)[:, None]
            later = np.take_along_axis(test, best, axis=1)
            below, not_above = np.count_nonzero(test < later, axis=1), np.count_nonzero(test <= later, axis=1)
            ranks.append((below + not_above + 1) / 2)
            inside.append(np.take_along_axis(train, best, axis=1))
            outside.append(later)
    rank, middle = np.concatenate(ranks), (width + 1) / 2
    return Overfitting(
        # A rank exactly in the middle counts half, so that noise gives one half at any number of variants.
        probability=float(np.mean(rank < middle) + np.mean(rank == middle) / 2),
        probability_of_loss=float(np.mean(np.concatenate(outside) <= 0)),
        median_sharpe_in_sample=_annual(float(np.median(np.concatenate(inside))), n / 2, periods_per_year),
        median_sharpe_out_of_sample=_annual(float(np.median(np.concatenate(outside))), n / 2, periods_per_year),
        blocks=blocks,
        splits=len(rank),
    )


def _standing(
    halves: NDArray[np.float32], sums: NDArray[np.float32], squares: NDArray[np.float32], sizes: NDArray[np.int_]
) -> NDArray[np.float32]:
    """Mean over root mean square. It ranks variants as the Sharpe ratio does, and is cheaper and never infinite."""
    weights = halves / (halves @ sizes.astype(np.float32))[:, None]
    return np.asarray((weights @ sums) / np.sqrt(weights @ squares + np.float32(1e-30)), np.float32)


def _annual(standing: float, n: float, periods_per_year: float) -> float:
    return float(standing * np.sqrt(periods_per_year * (n - 1) / n / max(1 - standing**2, 1e-12)))
