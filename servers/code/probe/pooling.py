"""One series of a script, added up over many fair markets."""

import math
from dataclasses import dataclass, field

import numpy as np

from holdwater.shared.observing.returns import Candidate
from holdwater.shared.running.data.columns import Floats
from holdwater.shared.running.data.tables import correlation

# It accuses at this t, however often it has looked, if the gain is also worth this much of an annual Sharpe ratio.
ACCUSING_T, LEAST_GAIN = 3.8, 0.2
CLEARING_T = 2.2
FEWEST_BLOCKS, BLOCK = 30, 10


@dataclass
class Pool:
    """Summed in blocks that are longer than the series' memory."""

    candidate: Candidate
    # What each period earns whatever prices do, such as interest.
    income: float = 0.0
    sums: list[float] = field(default_factory=list)
    years: float = 0.0
    # How many times the script's own history the markets amount to, by the periods in which it trades.
    histories: float = 0.0

    def __post_init__(self) -> None:
        earned = self.candidate.earnings(self.candidate.values)
        lags = (lag for lag in range(1, len(earned) // 8) if correlation(earned[lag:], earned[:-lag]) < 0.1)
        self._block = max(min(BLOCK, len(earned) // 30), 4 * (next(lags, len(earned) // 8) - 1), 1)
        self._active = max(int(np.count_nonzero(earned)), 1)

    def add(self, earned: Floats, years: float, active: int) -> None:
        """A market in which the script trades far less than on its own data shows less, and counts for less."""
        share = min(2 * active / self._active, 1.0)
        self.sums += np.add.reduceat(earned - self.income, np.arange(0, len(earned), self._block)).tolist()
        self.years += share * years
        self.histories += share

    @property
    def t(self) -> float:
        sums = np.array(self.sums)
        return float(sums.mean() / sums.std(ddof=1) * math.sqrt(len(sums))) if len(sums) > 2 and sums.std() > 0 else 0.0

    @property
    def gain(self) -> float:
        return self.t / math.sqrt(self.years) if self.years else 0.0

    @property
    def ruled_out(self) -> float:
        """Any gain above this would have shown."""
        is_enough = len(self.sums) >= FEWEST_BLOCKS and self.years > 0
        return (self.t + CLEARING_T) / math.sqrt(self.years) if is_enough else math.inf

    @property
    def is_profitable(self) -> bool:
        return len(self.sums) >= FEWEST_BLOCKS and self.t >= ACCUSING_T and self.gain >= LEAST_GAIN
