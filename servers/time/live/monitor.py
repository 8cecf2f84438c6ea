"""Whether a live record has left the backtest's process, by a test that may be run after every period.

Each live shock is ranked among the backtest's and the earlier live ones. If nothing has changed, that rank is uniform
whatever the tails, and although the backtest's mean is only an estimate. Bets on the ranks then make an e-value, which
ever reaches 1 / alpha with a chance of at most alpha (Ville's inequality). A rank cannot tell a bad day from a ruinous
one, so a stop on the drawdown spends another 0.5%.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from holdwater.servers.time.live.betting import Bettor
from holdwater.servers.time.live.process import Process
from holdwater.shared.stats.serial import Floats

# A false alarm then has a chance of 1.7%. The stop takes 0.5%, and the rest is left for error in the fits.
ALARM = 60.0
STOP_ALPHA = 0.005
SMALLEST_STOP = 1e-4
PATHS = 2000

Cause = Literal["edge", "risk", "drawdown"]


@dataclass(frozen=True)
class Watch:
    """One element for each period with a position. `alarm` is the first at which the record had diverged."""

    e_values: Floats
    drawdowns: Floats
    alarm: int | None
    cause: Cause | None


class Monitor:
    def __init__(
        self, backtest: Floats, periods_per_year: float, longest: int, gap: int = 0, paths: int = PATHS
    ) -> None:
        """`longest` is the most periods with a position that a record will have. It starts `gap` periods late."""
        self.process = Process.of(backtest)
        self.year = max(round(periods_per_year * self.process.active_share), 1)
        years = max(math.ceil(longest / self.year), 1)
        self.bettor, unseen = Bettor(self.process, self.year, gap), min(gap, self.year)
        self.growth = _growth(self.process.paths(unseen + years * self.year, paths)[unseen:])
        self.worst = np.maximum.accumulate(_drawdowns(self.growth))
        # Year k has 1 / (k (k + 1)) of the stop's share, which sums to all of it.
        self.stops = np.array(
            [_far_quantile(self.worst[k * self.year - 1], STOP_ALPHA / (k * (k + 1))) for k in range(1, years + 1)]
        )

    def stop_at(self, periods: int) -> float:
        return math.expm1(-self.stops[max(periods - 1, 0) // self.year])

    def bands(self, periods: int) -> tuple[Floats, Floats]:
        """The 5th, 50th and 95th percentile of the total return, and of the worst drawdown, after so many periods."""
        row, levels = max(periods, 1) - 1, [0.05, 0.5, 0.95]
        return np.expm1(np.quantile(self.growth[row], levels)), np.quantile(np.expm1(-self.worst[row]), levels)

    def watch(self, live: Floats) -> Watch:
        """`live` holds only periods with a position."""
        if not len(live):
            return Watch(np.ones(1), np.zeros(1), None, None)
        edge, risk = self.bettor.on_a_lower_mean(live), self.bettor.on_a_higher_risk(live)
        e_values, drawdowns = (edge + risk) / 2, _drawdowns(_growth(live))
        is_out = (e_values >= ALARM) | (drawdowns > self.stops[np.arange(len(live)) // self.year])
        if not is_out.any():
            return Watch(e_values, np.expm1(-drawdowns), None, None)
        at = int(is_out.argmax())
        cause: Cause = "drawdown" if e_values[at] < ALARM else "risk" if risk[at] > edge[at] else "edge"
        return Watch(e_values, np.expm1(-drawdowns), at, cause)


def _growth(returns: Floats) -> Floats:
    return np.log1p(np.maximum(returns, -0.999999)).cumsum(axis=0)


def _drawdowns(growth: Floats) -> Floats:
    return np.maximum.accumulate(np.maximum(growth, 0)) - growth


def _far_quantile(values: Floats, alpha: float) -> float:
    """Too few paths lie that far out, so their worst twentieth is continued as a power law."""
    values = np.maximum(values, SMALLEST_STOP)
    start = float(np.quantile(values, 0.95))
    return start * math.pow(0.05 / alpha, float(np.log(values[values >= start] / start).mean()))
