"""The calibrated test for a panel: hold the signal's ranks, long and short, and studentise what that earned.

As for one asset, the one-row gains of a position known in advance are a martingale if there is no edge. A slow signal
can also line up by luck with assets that drift apart for good, so the spread of the assets' own drifts is charged too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from holdwater.servers.inputs import significance
from holdwater.servers.inputs.arrays import Floats
from holdwater.servers.inputs.market.exposure import LOCAL_ROWS, SERIAL_LAGS
from holdwater.servers.inputs.market.horizons import Clock, Horizon, Windows
from holdwater.servers.inputs.market.rows import Market
from holdwater.servers.inputs.panels.panel import Panel
from holdwater.servers.inputs.panels.ranking import centred, ranks, standardised
from holdwater.shared.work import checkpoint

# Windows that do not overlap, for a horizon to be tested.
FEWEST_WINDOWS = 5


@dataclass(frozen=True)
class Trial:
    """`z` is by the horizon's place in the study, for those tested."""

    z: dict[int, float]
    correlation: Floats

    def p_of(self, z: float) -> float:
        return significance.largest_z_p(z, self.correlation)

    @property
    def p_value(self) -> float | None:
        return self.p_of(max(map(abs, self.z.values()))) if self.z else None


class Study:
    def __init__(self, panel: Panel, clock: Clock, horizons: Sequence[Horizon]) -> None:
        self.panel = panel
        calendar = Market(panel.times, np.ones(len(panel.times)), None, panel.reading)
        self.windows = [Windows.of(calendar, clock, horizon, "horizons") for horizon in horizons]
        # A move during a halt is earned when the price returns.
        rows = np.where(np.isnan(panel.prices), 0, np.arange(len(panel.times))[:, None])
        latest = np.take_along_axis(panel.prices, np.maximum.accumulate(rows, axis=0), axis=0)
        returns = panel.prices[1:] / latest[:-1] - 1
        self._steps, counts = centred(returns), (~np.isnan(returns)).sum(axis=0)
        # The mean product of two different returns of one asset is the square of its drift.
        products = float((self._steps.sum(axis=0) ** 2).sum() - (self._steps**2).sum())
        self._drift_variance = max(products, 0.0) / max(int(counts @ (counts - 1)), 1)

    def forward(self, windows: Windows) -> Floats:
        prices = self.panel.prices
        return np.where(windows.complete[:, None], prices[windows.exits] / prices - 1, np.nan)

    def test(self, stakes: Floats, delay: int = 0) -> Trial:
        z, gains = {}, []
        for place, windows in enumerate(self.windows):
            checkpoint()
            used = windows.complete & stakes.any(axis=1)
            if _separate_windows(windows, np.flatnonzero(used).tolist()) < FEWEST_WINDOWS:
                continue
            position = windows.exposure(stakes * used[:, None])
            position = position[: len(position) - delay]
            earned = np.einsum("ij,ij->i", position, self._steps[delay:])
            if earned.any():
                gains.append(earned)
                drift = self._drift_variance * float((position.sum(axis=0) ** 2).sum())
                z[place] = float(earned.sum()) / (_variance(position, earned) + drift) ** 0.5
        products = np.array([[first @ second for first in gains] for second in gains]).reshape(len(z), len(z))
        return Trial(z, products / np.sqrt(np.outer(np.diag(products), np.diag(products))))


def stakes_of(signal: Floats) -> Floats:
    return standardised(ranks(signal))


def _separate_windows(windows: Windows, rows: list[int]) -> int:
    count = free_from = 0
    for row in rows:
        if row >= free_from and count < FEWEST_WINDOWS:
            count, free_from = count + 1, int(windows.exits[row])
    return count


def _variance(position: Floats, gains: Floats) -> float:
    sizes = np.einsum("ij,ij->i", position, position)
    # A few large positions can all miss the rare large move, so they may not look calmer than their time.
    near = np.ones(min(2 * LOCAL_ROWS + 1, len(gains)))
    local = float(sizes @ (np.convolve(gains**2, near, "same") / np.convolve(sizes, near, "same").clip(1e-12)))
    serial = sum(float(gains[lag:] @ gains[:-lag]) for lag in range(1, SERIAL_LAGS + 1))
    return max(float(gains @ gains), local) + 2 * max(serial, 0.0)
