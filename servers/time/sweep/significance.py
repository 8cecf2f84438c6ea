"""Which variants can be tested, against what, and which of them survive the search."""

import math
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from holdwater.shared.stats.alpha import MERE_COPY
from holdwater.shared.stats.bootstrap import MaxTest, max_test
from holdwater.shared.stats.combination import LOWEST_T
from holdwater.shared.stats.counts import first_count
from holdwater.shared.stats.drift import FEWEST_PERIODS_A_YEAR
from holdwater.shared.stats.serial import FLAT, Floats
from holdwater.shared.stats.sharpe import annual_sharpe

ALPHA = 0.05
FEWEST_ACTIVE = 10


@dataclass(frozen=True)
class Significance:
    """The bootstrap's answer, and what it becomes when more was tried than was given."""

    test: MaxTest
    p_values: Floats

    def p_value(self, column: int, unmeasured: int = 0) -> float:
        own = float(self.p_values[column])
        return _with_others(own, self._chance(column), unmeasured) if unmeasured else own

    def best(self, excess: Floats, unmeasured: int = 0) -> int:
        """The highest Sharpe ratio among the survivors, or among all if none survives."""
        among = self.survivors(unmeasured) or range(excess.shape[1])
        return max(among, key=lambda column: annual_sharpe(excess[:, column], 1))

    def survivors(self, unmeasured: int = 0) -> list[int]:
        """Largest t first."""
        order = np.argsort(-self.test.t, kind="stable").tolist()
        return list(
            takewhile(lambda each: self.test.t[each] >= LOWEST_T and self.p_value(each, unmeasured) <= ALPHA, order)
        )

    def reality_check_p_value(self, unmeasured: int) -> float:
        return _with_others(self.test.reality_check_p_value(), self._chance(int(self.test.t.argmax())), unmeasured)

    def tolerates(self, column: int) -> float:
        """How many further trials the variant survives: -1 if it does not survive as it is."""
        if self.test.t[column] < LOWEST_T or self.p_values[column] > ALPHA:
            return -1
        own, chance = float(self.p_values[column]), self._chance(column)
        first = first_count(lambda unmeasured: _with_others(own, chance, unmeasured) > ALPHA)
        return math.inf if first is None else first - 1

    def _chance(self, column: int) -> float:
        return self.test.chance_for_one(float(self.test.t[column]))


def _with_others(p_value: float, chance: float, others: int) -> float:
    """Trials that were not given are charged as independent of those that were, and of each other."""
    return p_value - (1 - p_value) * math.expm1(others * math.log1p(-min(chance, 1 - 1e-16)))


def testable_columns(values: Floats, excess: Floats, benchmark: Floats | None) -> list[int]:
    size = np.maximum(values.max(axis=0), -values.min(axis=0))
    usable = np.ptp(values, axis=0) > np.maximum(size * FLAT, 1e-14)
    usable &= np.count_nonzero(values, axis=0) >= FEWEST_ACTIVE
    if benchmark is not None:
        usable &= np.ptp(excess, axis=0) > size * MERE_COPY
        usable &= np.count_nonzero(values != benchmark[:, None], axis=0) >= FEWEST_ACTIVE
    return np.flatnonzero(usable).tolist()


def significance(excess: Floats, resamples: int, periods_per_year: float = 252) -> Significance:
    # The seed is fixed, so that nobody can shop for one.
    test = max_test(excess, resamples, may_drift=periods_per_year >= FEWEST_PERIODS_A_YEAR)
    return Significance(test, test.p_values())
