"""Is the best of many series' means above zero? A block bootstrap of the largest studentised mean.

White's (2000) Reality Check with Hansen's (2005) recentring and Romano and Wolf's (2005) step-down. Each resample is
studentised by its own blocks (Götze and Künsch, 1996), which holds the error rate on short and skewed samples.
A resample is a count of how often each block is drawn, so all of them together are two matrix products.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from holdwater.shared.stats.drift import drift_inflation
from holdwater.shared.stats.serial import (
    HIGHEST_AR1,
    Floats,
    autocovariances,
    bandwidth,
    unbiased_bartlett,
    widest_bandwidth,
)
from holdwater.shared.work import checkpoint

Singles = NDArray[np.float32]

CELLS_AT_ONCE = 1 << 22
# A resample that misses a sparse series' few large moves has almost no variance, and would drown every other series.
LEAST_RESAMPLED_VARIANCE = 0.1
SERIES_FOR_BLOCK_LENGTH = 64


@dataclass(frozen=True)
class MaxTest:
    t: Floats
    null: Singles  # One row per resample: each series' t when its true mean is zero.
    block_length: int
    n: int

    def p_values(self) -> Floats:
        """Each series' step-down p-value, adjusted for all the others. The best one's is Hansen's SPA p-value."""
        hopeless = self.t < -math.sqrt(2 * math.log(math.log(self.n)))
        order = np.argsort(self.t, kind="stable")
        shifted = self.null[:, order] + np.where(hopeless, self.t, 0)[order].astype(np.float32)
        np.maximum.accumulate(shifted, axis=1, out=shifted)
        stepwise = (1 + (shifted >= self.t[order]).sum(axis=0)) / (1 + len(shifted))
        adjusted = np.empty(len(order))
        adjusted[order] = np.maximum.accumulate(stepwise[::-1])[::-1]
        return adjusted

    def reality_check_p_value(self) -> float:
        """Without recentring, so hopeless series count in full."""
        return float(1 + (self.null.max(axis=1) >= self.t.max()).sum()) / (1 + len(self.null))

    def chance_for_one(self, t: float) -> float:
        """How often one more worthless series like these would reach `t`, also beyond the resamples' resolution."""
        from scipy.special import stdtr

        resampled = 1 - int(np.searchsorted(self._pooled, np.float32(t))) / self._pooled.size
        return max(resampled, float(stdtr(self.n // self.block_length - 1, -t)))

    @cached_property
    def _pooled(self) -> Singles:
        return np.sort(self.null, axis=None)


def max_test(values: Floats, resamples: int = 1000, seed: int = 0, *, may_drift: bool = True) -> MaxTest:
    """`values` has a row per period and a column per series, none of them constant."""
    n, width = values.shape
    whitened, means = whiten(values)
    length, missed = _blocking(whitened)
    blocks = max(round(n / length), 2)
    sums = _block_sums(whitened, length)
    squares = sums * sums
    variance = squares.mean(axis=0, dtype=np.float64)
    if may_drift:
        missed = max(missed, drift_inflation(whitened) / max(float(variance.mean()) / length, 1))
    # Blocks of negatively autocorrelated returns can cancel to nothing. That earns no credit.
    t = means * np.sqrt(n * length / missed / np.maximum(variance, length * LEAST_RESAMPLED_VARIANCE))
    least = np.maximum(LEAST_RESAMPLED_VARIANCE * variance, 1e-12).astype(np.float32)

    generator = np.random.default_rng(seed)
    null = np.empty((resamples, width), np.float32)
    step = max(CELLS_AT_ONCE // max(n, width), 1)
    for first in range(0, resamples, step):
        checkpoint(first, resamples, "Resampling")
        rows = min(step, resamples - first)
        starts = generator.integers(n, size=(rows, blocks)) + n * np.arange(rows)[:, None]
        weights = np.bincount(starts.ravel(), minlength=rows * n).reshape(rows, n).astype(np.float32) / blocks
        mean = weights @ sums
        null[first : first + rows] = mean * np.sqrt(blocks / np.maximum(weights @ squares - mean * mean, least))
    return MaxTest(t, null, length, n)


def whiten(values: Floats) -> tuple[Singles, Floats]:
    """Each column centred, less its positive AR(1) part, at unit variance; and its mean on that same scale.

    The filter keeps the sign of a mean, and leaves the blocks far less dependence to capture.
    """
    n, means = len(values), values.mean(axis=0)
    centred = values - means
    scale = np.sqrt(np.einsum("ij,ij->j", centred, centred) / n)
    centred /= scale
    scores = centred.astype(np.float32)
    rho = np.einsum("ij,ij->j", scores[1:], scores[:-1], dtype=np.float64) / n
    rho += (1 + 4 * rho) / n  # The sample autocorrelation is biased low by about this much.
    # The winner tends to be a column whose own estimate is too low, so all are drawn toward their average.
    noise = (1 - rho.mean() ** 2) / n
    own_share = max(1 - noise / spread, 0.0) if (spread := float(rho.var())) > 0 else 0.0
    rho = np.clip(rho.mean() + own_share * (rho - rho.mean()), 0, HIGHEST_AR1)
    scores -= np.roll(scores, 1, axis=0) * rho.astype(np.float32)
    left = np.sqrt(np.einsum("ij,ij->j", scores, scores, dtype=np.float64) / n)
    scores /= left.astype(np.float32)
    return scores, means / scale * (1 - rho) / left


def _blocking(whitened: Singles) -> tuple[int, float]:
    """A block length for the columns on average, and the variance that it misses, as a factor.

    Slow, faint dependence is invisible in one column but shows in the average of many.
    """
    n, width = whitened.shape
    widest, shortest = widest_bandwidth(n), max(round(n ** (1 / 3) / 2), 1)
    sample = whitened[:, np.linspace(0, width - 1, min(width, SERIES_FOR_BLOCK_LENGTH)).astype(int)].astype(np.float64)
    average = autocovariances(sample, widest).mean(axis=1)
    length = max(min(bandwidth(average, n, shortest), n // 10), 1)

    independent = sample.shape[1] ** 2 / float(np.sum((sample.T @ sample / n) ** 2))
    reach = bandwidth(average, n, length, pooled=independent)
    if reach <= length:
        return length, 1.0
    whole, caught = (unbiased_bartlett(average, lags, n) for lags in (min(2 * reach, widest), length - 1))
    return length, max(whole / caught, 1.0) if caught else 1.0


def _block_sums(values: Singles, length: int) -> Singles:
    """The sum of the `length` rows from each row on, wrapping round at the end."""
    running = np.zeros((len(values) + length, values.shape[1]), np.float32)
    np.cumsum(np.concatenate([values, values[: length - 1]]), axis=0, out=running[1:])
    return running[length:] - running[:-length]
