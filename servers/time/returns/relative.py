"""RA08: what is left after the exposure to a benchmark."""

import math

import numpy as np

from holdwater.servers.time.returns.result import Relative
from holdwater.shared.stats.serial import Floats, is_flat, mean_test
from holdwater.shared.stats.sharpe import annual_sharpe

FEWEST_MATCHED = 4
# A copy of the benchmark, rounded for saving, leaves a residual far below this share of its own deviation.
MERE_COPY = 1e-3


def against_benchmark(excess: Floats, benchmark_excess: Floats, periods_per_year: float) -> Relative:
    """Both are over the risk-free rate. The benchmark is NaN where it has no matching period."""
    matched = ~np.isnan(benchmark_excess)
    own, market = excess[matched], benchmark_excess[matched]
    n = len(own)
    if n < FEWEST_MATCHED:
        return Relative(n_obs=n)
    active = own - market
    figures = {
        "benchmark_sharpe": annual_sharpe(market, periods_per_year),
        "excess_return": float(active.mean()) * periods_per_year,
        "tracking_error": float(active.std(ddof=1)) * math.sqrt(periods_per_year),
        "information_ratio": annual_sharpe(active, periods_per_year),
    }
    if not is_flat(market) and not is_flat(own):
        centred = market - market.mean()
        variance = float(centred @ centred) / n
        beta = float(centred @ own) / n / variance
        alpha = float(own.mean() - beta * market.mean())
        residuals = own - alpha - beta * market
        # Each period's contribution to the error in alpha: its long-run variance is the robust one.
        influence = mean_test(residuals * (1 - market.mean() * centred / variance))
        is_copy = influence.sd <= MERE_COPY * own.std() and abs(alpha) <= MERE_COPY * own.std()
        error = influence.sd * math.sqrt((n - 1) / (n - 2) / influence.n_effective)
        figures |= {
            "correlation": beta * math.sqrt(variance) / float(own.std()),
            "beta": beta,
            "alpha": alpha * periods_per_year,
            "alpha_t": 0.0 if is_copy else alpha / error if error else math.nan,
        }
    return Relative(n_obs=n, **figures)
