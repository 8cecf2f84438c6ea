"""Prices that were carried forward while nothing traded, as after a halt or a delisting."""

import numpy as np
from numpy.typing import NDArray

from holdwater.shared.tables import Bars

# A file that fills in weekends and holidays repeats a close this often.
LONGEST_HOLIDAY = 4
# Where no volume says so, a close has to repeat this often to be dead.
FEWEST_REPEATS = 10


def dead_bars(bars: Bars, shortest: int = 1) -> NDArray[np.bool_]:
    """Daily bars in a run of at least `shortest` that repeat the last close without a trade."""
    repeats = np.append(False, bars.close[1:] == bars.close[:-1])
    untraded = np.zeros(len(repeats), dtype=bool)
    # Currencies and indexes have no volume at all, and a money fund is meant to stay at 1.
    copied = repeats & (bars.close != 1)
    if bars.volume is not None and (bars.volume > 0).any():
        untraded = repeats & ~(bars.volume > 0)
        copied &= untraded | np.append(False, bars.volume[1:] == bars.volume[:-1])
    if bars.high is not None and bars.low is not None:
        same = np.append(False, (bars.high[1:] == bars.high[:-1]) & (bars.low[1:] == bars.low[:-1]))
        copied &= same | ~(bars.high > bars.low)
    return _in_runs(untraded, shortest) | _in_runs(copied, max(shortest, FEWEST_REPEATS))


def _in_runs(marked: NDArray[np.bool_], shortest: int) -> NDArray[np.bool_]:
    run = np.cumsum(~marked)
    return np.asarray(marked & (np.bincount(run, marked)[run] >= shortest))
