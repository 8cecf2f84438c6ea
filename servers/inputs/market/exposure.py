"""The calibrated test: turn a choice of rows into a position, and studentise what that position earned.

Forward windows overlap and choices come in runs, so their returns are not independent. One-row returns nearly are:
with no edge, a position that is known in advance earns a martingale, whose variance is the sum of its squared steps.
That holds under persistence, fat tails and volatility clustering alike.
"""

from dataclasses import dataclass

import numpy as np

from holdwater.servers.inputs.arrays import Floats

SERIAL_LAGS = 2
LOCAL_ROWS = 100


def against_past(values: Floats) -> Floats:
    """Each value less the mean so far, then centred so that they sum to zero.

    Centring on the whole sample alone ties early positions to later returns whenever the choice follows past prices
    (Stambaugh's bias), and such choices would pass too often.
    """
    so_far = np.cumsum(values)
    so_far /= np.arange(1.0, len(values) + 1)
    surprises: Floats = np.subtract(values, so_far, out=so_far)
    surprises -= surprises.mean()
    return surprises


@dataclass(frozen=True)
class Steps:
    """One-row returns, and their mean square around each row."""

    returns: Floats
    local_variance: Floats

    @classmethod
    def of(cls, prices: Floats, *, less_drift: bool) -> "Steps":
        returns = prices[1:] / prices[:-1] - 1
        returns -= returns.mean() if less_drift else 0
        total, rows = np.concatenate([[0.0], np.cumsum(returns**2)]), np.arange(len(returns))
        first, last = np.maximum(rows - LOCAL_ROWS, 0), np.minimum(rows + LOCAL_ROWS + 1, len(returns))
        return cls(returns, (total[last] - total[first]) / (last - first))

    def earned(self, position: Floats) -> tuple[Floats, float]:
        """What the position earned on each row, and the standard error of the sum."""
        gains = position * self.returns
        # A few rows can all miss the rare large move of a skewed market, so they may not look calmer than their time.
        variance = max(float(gains @ gains), float((position * position) @ self.local_variance))
        # Averaged or stale prices make neighbouring returns alike.
        serial = sum(float(gains[lag:] @ gains[:-lag]) for lag in range(1, SERIAL_LAGS + 1))
        return gains, (variance + 2 * max(serial, 0.0)) ** 0.5
