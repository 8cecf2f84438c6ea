"""Tests and corrections for many cells at once."""

import math
from functools import cache
from statistics import NormalDist

import numpy as np

from holdwater.servers.inputs.arrays import Floats
from holdwater.shared.stats.normal import normal_tail

ALPHA = 0.05
POWER = 0.8
DRAWS = 4096
# Beyond this the tail is near the smallest float, and Bonferroni's bound is as good as exact.
LARGEST_SAMPLED_Z = 30


def two_sided(z: float) -> float:
    return 2 * normal_tail(abs(z))


def t_test(values: Floats) -> tuple[float, float] | None:
    """The one-sample t against zero and its two-sided p, if the values vary."""
    from scipy.special import stdtr

    if len(values) < 2 or (spread := float(values.std(ddof=1))) == 0:
        return None
    t = float(values.mean()) / spread * math.sqrt(len(values))
    return t, float(2 * stdtr(len(values) - 1, -abs(t)))


def benjamini_hochberg(p_values: Floats) -> Floats:
    order = np.argsort(p_values)[::-1]
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return adjusted


def holm(p_values: Floats) -> Floats:
    order = np.argsort(p_values)
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def detectable_z(tests: int) -> float:
    """The true z that a two-sided Bonferroni test over `tests` cells finds four times in five."""
    return NormalDist().inv_cdf(1 - ALPHA / (2 * tests)) + NormalDist().inv_cdf(POWER)


def largest_z_p(z: float, correlation: Floats) -> float:
    """The chance that the largest |Z| of normals with this correlation reaches `z`.

    Bonferroni's bound counts an outcome once for each cell that crosses the bar. So draw outcomes in which a given
    cell crosses, and divide the bound by the number that do. The draws are fixed: no seed can move the answer.
    """
    from scipy.special import ndtri

    cells, single = len(correlation), two_sided(z)
    if cells == 1 or abs(z) > LARGEST_SAMPLED_Z:
        return min(cells * single, 1.0)
    values, vectors = np.linalg.eigh(correlation)
    root = (vectors * np.sqrt(values.clip(0))) @ vectors.T
    draws = _fixed_normals(cells) @ root
    given = np.arange(DRAWS) % cells
    beyond = -ndtri((np.arange(DRAWS) + 0.5) / DRAWS * single / 2)
    draws += (beyond - draws[np.arange(DRAWS), given])[:, None] * correlation[given]
    crossing = np.maximum((np.abs(draws) >= abs(z)).sum(axis=1), 1)
    return min(cells * single * float((1 / crossing).mean()), 1.0)


@cache
def _fixed_normals(cells: int) -> Floats:
    return np.random.default_rng(0).standard_normal((DRAWS, cells))
