"""RA08: what is left after the exposure to a benchmark."""

import math

import numpy as np

from holdwater.servers.time.returns.result import Relative
from holdwater.shared.stats.alpha import alpha_of
from holdwater.shared.stats.serial import Floats
from holdwater.shared.stats.sharpe import annual_sharpe

FEWEST_MATCHED = 4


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
    if fit := alpha_of(own, market):
        figures |= {
            "correlation": fit.beta * float(market.std() / own.std()),
            "beta": fit.beta,
            "alpha": fit.per_period * periods_per_year,
            "alpha_t": fit.t,
        }
    return Relative(n_obs=n, **figures)
