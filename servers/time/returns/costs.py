"""RA01: what trading costs leave of the returns."""

import math

import numpy as np

from holdwater.servers.time.returns.result import CostPoint, Costs
from holdwater.shared.stats.serial import Floats, mean_test
from holdwater.shared.stats.sharpe import annual_sharpe

DEFAULT_BPS = 10.0
GRID_BPS = (0.0, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0)
BPS = 1e-4


def charge_costs(
    excess: Floats, periods_per_year: float, turnover: float | Floats | None, costs_bps: float | None, are_net: bool
) -> tuple[Costs, Floats]:
    """The cost figures, and the returns after the costs that were charged."""
    costs = Costs(basis="already_net" if are_net else "not_assessed")
    if turnover is None:
        return costs, excess
    costs.turnover = float(np.mean(turnover))
    if costs.turnover > 0:
        costs.break_even_bps = max(float(excess.mean()), 0.0) / costs.turnover / BPS
    net = excess
    if not are_net:
        costs.basis, costs.costs_bps = ("default", DEFAULT_BPS) if costs_bps is None else ("stated", costs_bps)
        net = excess - costs.costs_bps * BPS * turnover
        test = mean_test(net)
        costs.net_sharpe = _finite(test.sharpe * math.sqrt(periods_per_year))
        costs.net_t_stat = _finite(test.t)
    for bps in sorted({*GRID_BPS, costs.costs_bps or 0.0}):
        after = excess - bps * BPS * turnover
        costs.grid.append(
            CostPoint(
                costs_bps=bps,
                sharpe=annual_sharpe(after, periods_per_year),
                annual_mean=float(after.mean()) * periods_per_year,
            )
        )
    return costs, net


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
