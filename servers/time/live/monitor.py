"""Whether a live record has left the backtest's process, by a test that may be run after every period.

Each live shock is ranked among the backtest's and the earlier live ones. If nothing has changed, that rank is uniform
whatever the tails, and although the backtest's mean is only an estimate. Bets on the ranks then make an e-value, which
ever reaches 1 / alpha with a chance of at most alpha (Ville's inequality). A rank cannot tell a bad day from a ruinous
one, so a stop on the drawdown spends another 1%.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, logit

from holdwater.servers.time.live.process import Process
from holdwater.shared.stats.serial import Floats

# A false alarm then has a chance of 2.5%, and 1.5% is left for the error in the fitted clustering.
ALARM = 40.0
STOP_ALPHA = 0.01
SMALLEST_STOP = 1e-4
PATHS = 2000
# Falls in the annual Sharpe ratio that are bet on, besides the edge's vanishing and its reversal.
COLLAPSES = (4.0, 8.0)
RISK_MULTIPLES = (2.0, 3.0)
RISK_STAKE = 0.25
# This much of the stake is on a change from the first day. The rest is spread over all later days.
OPENING_STAKE = 0.7
LOGISTIC_SD = math.pi / math.sqrt(3)

Cause = Literal["edge", "risk", "drawdown"]


@dataclass(frozen=True)
class Watch:
    """One element for each period with a position. `alarm` is the first at which the record had diverged."""

    e_values: Floats
    drawdowns: Floats
    alarm: int | None
    cause: Cause | None


class Monitor:
    def __init__(self, backtest: Floats, periods_per_year: float, longest: int, paths: int = PATHS) -> None:
        """`longest` is the most periods with a position that a record will have."""
        self.process = Process.of(backtest)
        self.year = max(round(periods_per_year * self.process.active_share), 1)
        years = max(math.ceil(longest / self.year), 1)
        self.growth = _growth(self.process.paths(years * self.year, paths))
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
        edge, risk = self._wealth(live)
        e_values, drawdowns = (1 - RISK_STAKE) * edge + RISK_STAKE * risk, _drawdowns(_growth(live))
        is_out = (e_values >= ALARM) | (drawdowns > self.stops[np.arange(len(live)) // self.year])
        if not is_out.any():
            return Watch(e_values, np.expm1(-drawdowns), None, None)
        at = int(is_out.argmax())
        cause: Cause = "drawdown" if e_values[at] < ALARM else "risk" if risk[at] > edge[at] else "edge"
        return Watch(e_values, np.expm1(-drawdowns), at, cause)

    def _wealth(self, live: Floats) -> tuple[Floats, Floats]:
        """Of the bets that the mean has fallen, and of those that the risk has risen."""
        process, size = self.process, len(live)
        shocks, variances = process.shocks(live)
        low, high = _ranks(shocks, size)
        variances = variances[-size:]

        deviation = float(process.active.std())
        edge = max(process.mean, 0.5 * deviation / math.sqrt(self.year))
        falls = np.array([edge, 2 * edge, *(each * deviation / math.sqrt(self.year) for each in COLLAPSES)])
        shifts = LOGISTIC_SD * falls[:, None] * (1 - process.lags.sum()) / np.sqrt(variances)

        # The forecast soon follows a higher risk. What it still lacks is the long-run part, and its memory of before.
        lacking = (1 - process.share) * process.variance
        lacking = lacking + (variances[0] - lacking) * process.decay ** np.arange(size)
        scales = np.sqrt(1 + (np.array(RISK_MULTIPLES)[:, None] ** 2 - 1) * lacking / variances)

        def wealth(shift: Floats | float, scale: Floats | float) -> Floats:
            # The chance of this rank after the change, over its chance before. It averages 1 for any shift and scale.
            bets = (expit((logit(high) + shift) / scale) - expit((logit(low) + shift) / scale)) / (high - low)
            return self._from_every_start(np.log(np.maximum(bets, 1e-300)))

        return wealth(shifts, 1.0), wealth(0.0, scales)

    def _from_every_start(self, log_bets: Floats) -> Floats:
        """So that good years do not hide a later change. Stakes that are not yet placed count at their face value."""
        waiting = (1 - OPENING_STAKE) * self.year / (self.year + np.arange(log_bets.shape[1]))
        stakes, totals = -np.diff(waiting, prepend=1.0), log_bets.cumsum(axis=1)
        logs = totals + np.logaddexp.accumulate(np.log(stakes) - (totals - log_bets), axis=1)
        return np.asarray(np.exp(np.minimum(logs, 200)).mean(axis=0) + waiting)


def _ranks(shocks: Floats, size: int) -> tuple[Floats, Floats]:
    """For each of the last `size`, the share of it and all before it that lie below it, and that do not lie above."""
    before, live = np.sort(shocks[:-size]), shocks[-size:]
    so_far = np.tri(size, dtype=bool)
    below = np.searchsorted(before, live, "left") + ((live < live[:, None]) & so_far).sum(axis=1)
    up_to = np.searchsorted(before, live, "right") + ((live <= live[:, None]) & so_far).sum(axis=1)
    seen = len(before) + np.arange(1, size + 1)
    return below / seen, up_to / seen


def _growth(returns: Floats) -> Floats:
    return np.log1p(np.maximum(returns, -0.999999)).cumsum(axis=0)


def _drawdowns(growth: Floats) -> Floats:
    return np.maximum.accumulate(np.maximum(growth, 0)) - growth


def _far_quantile(values: Floats, alpha: float) -> float:
    """Too few paths lie that far out, so their worst twentieth is continued as a power law."""
    values = np.maximum(values, SMALLEST_STOP)
    start = float(np.quantile(values, 0.95))
    return start * math.pow(0.05 / alpha, float(np.log(values[values >= start] / start).mean()))
