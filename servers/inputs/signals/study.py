"""One market's windows, against which any number of firing patterns can be tested."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from holdwater.servers.inputs import significance
from holdwater.servers.inputs.arrays import Flags, Floats, Ints, Sides
from holdwater.servers.inputs.market import firings
from holdwater.servers.inputs.market.exposure import Steps, against_past
from holdwater.servers.inputs.market.horizons import Clock, Horizon, Windows
from holdwater.servers.inputs.market.rows import Market
from holdwater.shared.work import checkpoint


@dataclass
class Sample:
    """The firings of one side that have a complete window of one horizon."""

    windows: Windows
    side: int
    eligible: Flags
    rows: Ints
    episodes: Ints
    n_episodes: int
    # Set if the cell is tested.
    z: float | None = None
    error: float = 0.0


@dataclass(frozen=True)
class Trial:
    samples: list[Sample]
    # Strongest first, in the order of `correlation`.
    tested: list[Sample]
    correlation: Floats

    def p_of(self, sample: Sample) -> float | None:
        return None if sample.z is None else significance.largest_z_p(sample.z, self.correlation)

    @property
    def p_value(self) -> float | None:
        return self.p_of(self.tested[0]) if self.tested else None

    @property
    def passes(self) -> bool:
        # Most trials are settled by the strongest cell's own p, which the correction can only raise.
        if not self.tested or significance.two_sided(self.tested[0].z or 0) > significance.ALPHA:
            return False
        return (self.p_value or 0) <= significance.ALPHA


class Study:
    def __init__(
        self, market: Market, clock: Clock | None, horizons: Sequence[Horizon], gap: int, min_episodes: int
    ) -> None:
        self.market, self.gap, self.min_episodes = market, gap, min_episodes
        self.windows = [Windows.of(market, clock, horizon, "horizons") for horizon in horizons]
        self.steps = Steps.of(market.prices, less_drift=True)
        self._longest_pause = 0
        if clock is not None:
            shortest = min(horizon.duration or horizon.bars * clock.spacing for horizon in horizons)
            self._longest_pause = max(clock.longest_wait + gap * clock.spacing, shortest)

    def episodes(self, sides: Sides) -> Ints:
        return firings.episodes(sides, self.gap, self.market.times, self._longest_pause)

    def test(self, sides: Sides, known: Flags, wanted: Sequence[int], delay: int = 0) -> Trial:
        """The calibrated test over every horizon and `wanted` side. `delay` takes each position that many rows late."""
        rows, episodes = np.flatnonzero(sides), self.episodes(sides)
        samples, gains = [], []
        for windows in self.windows:
            checkpoint()
            eligible = windows.complete & known
            for side in wanted:
                used = (sides[rows] == side) & eligible[rows]
                count = int(np.count_nonzero(np.diff(episodes[used], prepend=-1)))
                sample = Sample(windows, side, eligible, rows[used], episodes[used], count)
                samples.append(sample)
                if count < self.min_episodes or len(sample.rows) == np.count_nonzero(eligible):
                    continue
                # Long the firings and short every row: it earns the firings' forward returns less the drift.
                stakes = np.where(eligible, -len(sample.rows) / np.count_nonzero(eligible), 0.0)
                stakes[sample.rows] += 1
                position = against_past(windows.exposure(stakes))
                if delay:
                    position = np.concatenate([np.zeros(delay), position[:-delay]])
                earned, sample.error = self.steps.earned(position)
                if earned.any():
                    sample.z = float(earned.sum()) / sample.error
                    gains.append(earned)
        return _ranked(samples, gains)


def _ranked(samples: list[Sample], gains: list[Floats]) -> Trial:
    tested = [sample for sample in samples if sample.z is not None]
    order = sorted(range(len(tested)), key=lambda index: -abs(tested[index].z or 0))
    products = np.zeros((len(order), len(order)))
    for row, first in enumerate(order):
        for column, second in enumerate(order[: row + 1]):
            products[row, column] = products[column, row] = gains[first] @ gains[second]
    scale = np.sqrt(np.diag(products))
    return Trial(samples, [tested[index] for index in order], products / np.outer(scale, scale))
