"""What is left of a series after its exposure to another, with an error that allows for serial dependence."""

import math
from typing import NamedTuple

from holdwater.shared.stats.serial import Floats, is_flat, mean_test

# A copy of the benchmark, rounded for saving, leaves a residual far below this share of its own deviation.
MERE_COPY = 1e-3


class Alpha(NamedTuple):
    per_period: float
    beta: float
    t: float


def alpha_of(own: Floats, market: Floats) -> Alpha | None:
    """None if either is constant."""
    if is_flat(market) or is_flat(own):
        return None
    n, centred = len(own), market - market.mean()
    variance = float(centred @ centred) / n
    beta = float(centred @ own) / n / variance
    alpha = float(own.mean() - beta * market.mean())
    residuals = own - alpha - beta * market
    # Each period's contribution to the error in alpha: its long-run variance is the robust one.
    influence = mean_test(residuals * (1 - market.mean() * centred / variance))
    is_copy = influence.sd <= MERE_COPY * own.std() and abs(alpha) <= MERE_COPY * own.std()
    error = influence.sd * math.sqrt((n - 1) / (n - 2) / influence.n_effective)
    return Alpha(alpha, beta, 0.0 if is_copy else alpha / error if error else math.nan)
