"""How alike the variants are, and how many independent tries they amount to."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from holdwater.servers.time.sweep.result import Dependence
from holdwater.shared.stats.bootstrap import Singles, whiten
from holdwater.shared.stats.normal import normal_tail
from holdwater.shared.stats.power import corrected_t
from holdwater.shared.stats.ranks import average_ranks
from holdwater.shared.stats.serial import Floats
from holdwater.shared.work import checkpoint

BAR_T = 2.0
CELLS_FOR_DRAWS = 500_000
FEWEST_DRAWS, MOST_DRAWS = 500, 4000
FEWEST_FOR_RANKS = 20
COLUMNS_AT_ONCE = 1024


def effective_trials(values: Floats, seed: int = 0) -> float:
    """The number of independent tries whose best clears the corrected bar as often as the best of these does.

    The variants' t-statistics are taken as jointly normal with the sample's correlation. The chance that any passes a
    bar is the sum of their own chances times the mean of 1 / (how many pass), given that one drawn at random does
    (Owen, Maximov and Chertkov, 2019). So the count is the number of variants times that mean, and no draw is wasted.
    """
    n, width = values.shape
    if width == 1:
        return 1.0
    generator = np.random.default_rng(seed)
    draws = min(max(CELLS_FOR_DRAWS // width, FEWEST_DRAWS), MOST_DRAWS)
    scores = whiten(values)[0] / np.float32(math.sqrt(n))
    forced = np.resize(generator.permutation(width), draws)
    distinct, place = np.unique(forced, return_inverse=True)
    correlations = (scores[:, distinct].T @ scores)[place]
    statistics = generator.standard_normal((draws, n), np.float32) @ scores
    rest = statistics - correlations * statistics[np.arange(draws), forced][:, None]
    depths = (generator.permutation(draws) + 0.5) / draws

    count = float(width)
    for _ in range(5):  # The bar depends on the count, but weakly: this settles in a few rounds.
        checkpoint()
        bar = corrected_t(BAR_T, count)
        levels = -ndtri(depths * normal_tail(bar)).astype(np.float32)
        passing = np.count_nonzero(rest + correlations * levels[:, None] >= bar, axis=1)
        count = width * float(np.mean(1 / np.maximum(passing, 1)))
    return min(max(round(count, 1), 1.0), width)


def dependence(values: Floats) -> Dependence:
    """Descriptions only. None of them is a valid discount on the trial count."""
    n, width = values.shape
    scores = _unit_columns(values)
    # The smaller of the two products has the same non-zero eigenvalues.
    eigenvalues = np.linalg.eigvalsh(scores.T @ scores if width <= n else scores @ scores.T).astype(np.float64)
    bound = (1 + math.sqrt(width / n)) ** 2
    checkpoint()
    total = scores.sum(axis=1, dtype=np.float64)
    return Dependence(
        mean_correlation=(float(total @ total) - width) / (width * (width - 1)) if width > 1 else None,
        participation_ratio=float(eigenvalues.sum() ** 2 / (eigenvalues @ eigenvalues)),
        participation_ratio_if_independent=width / (1 + (width - 1) / (n - 1)),
        largest_eigenvalue=float(eigenvalues[-1]),
        marchenko_pastur_bound=bound,
        factors_above_bound=int((eigenvalues > bound).sum()),
        kish_n_eff=kish(values),
    )


def kish(values: Floats) -> float:
    """n² / (n + the sum of the positive rank correlations), less what chance alone adds to that sum."""
    n, width = values.shape
    if n < FEWEST_FOR_RANKS:
        return float(width)
    ranks = _unit_columns(np.array([average_ranks(column) for column in np.ascontiguousarray(values.T)], np.float32).T)
    positive = 0.0
    for first in range(0, width, COLUMNS_AT_ONCE):
        checkpoint()
        positive += float(np.maximum(ranks[:, first : first + COLUMNS_AT_ONCE].T @ ranks, 0).sum(dtype=np.float64))
    by_chance = width * (width - 1) * math.sqrt(2 / (math.pi * (n - 1))) / 2
    return float(width**2 / (width + max(positive - width - by_chance, 0)))


def _unit_columns(values: NDArray[np.floating]) -> Singles:
    centred = values - values.mean(axis=0, dtype=np.float64)
    centred /= np.sqrt(np.einsum("ij,ij->j", centred, centred))
    return np.asarray(centred, np.float32)
