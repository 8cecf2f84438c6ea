"""Inference on a Sharpe ratio. Ratios and their variances are per period, and kurtosis is 3 for a normal.

Bailey and López de Prado: "The Sharpe Ratio Efficient Frontier" (2012) for the probabilistic Sharpe ratio and the
minimum track record, "The Deflated Sharpe Ratio" (2014) for the hurdle. Lo (2002) for the robust standard error.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from holdwater.shared.stats.combination import LOWEST_T
from holdwater.shared.stats.normal import normal_tail
from holdwater.shared.stats.serial import Floats, MeanTest, is_flat, newey_west

_NORMAL = NormalDist()


def expected_maximum(trials: float) -> float:
    """About the expected largest of `trials` independent standard normals."""
    if trials <= 1:
        return 0.0
    low, high = -_NORMAL.inv_cdf(1 / trials), -_NORMAL.inv_cdf(1 / (trials * math.e))
    return max((1 - np.euler_gamma) * low + np.euler_gamma * high, 0.0)


def selection_bar(trials: float, alpha: float = 0.05) -> float:
    """The t that the best of `trials` independent worthless strategies exceeds with probability `alpha` (Šidák)."""
    return -_NORMAL.inv_cdf(-math.expm1(math.log1p(-alpha) / trials))


def required_t(trials: int) -> float:
    return max(LOWEST_T, selection_bar(trials))


@dataclass(frozen=True)
class SharpeEstimate:
    sharpe: float
    n: float
    skew: float = 0.0
    kurtosis: float = 3.0

    @classmethod
    def of(cls, values: Floats, test: MeanTest) -> "SharpeEstimate":
        """With the effective sample size in place of the length."""
        if not test.sd:
            return cls(math.nan, test.n, math.nan, math.nan)
        scores = (values - test.mean) / values.std()
        squares = scores * scores
        return cls(test.sharpe, test.n_effective, float(squares @ scores) / test.n, float(squares @ squares) / test.n)

    @property
    def zero_skill_variance(self) -> float:
        """How much the Sharpe ratios of worthless strategies of this length vary."""
        return 1 / max(self.n - 1, 1)

    @property
    def standard_error(self) -> float:
        return math.sqrt(self._shape * self.zero_skill_variance)

    @property
    def _shape(self) -> float:
        # A two-valued series can take this to exactly zero.
        return max(1 - self.skew * self.sharpe + (self.kurtosis - 1) / 4 * self.sharpe**2, 1e-12)

    def probability_above(self, hurdle: float) -> float:
        return normal_tail((hurdle - self.sharpe) / self.standard_error)

    def hurdle(self, trials: float, variance: float | None = None) -> float:
        """What the best of `trials` worthless strategies is expected to show."""
        return math.sqrt(self.zero_skill_variance if variance is None else variance) * expected_maximum(trials)

    def deflated(self, trials: float, variance: float | None = None) -> float:
        return self.probability_above(self.hurdle(trials, variance))

    def minimum_track_record(self, hurdle: float = 0.0, confidence: float = 0.95) -> float:
        """Independent periods needed to put this Sharpe above `hurdle`. Infinite if it is not above it."""
        if not self.sharpe > hurdle:
            return math.inf
        return 1 + self._shape * (_NORMAL.inv_cdf(confidence) / (self.sharpe - hurdle)) ** 2


def lo_t(values: Floats, test: MeanTest) -> float:
    """The Sharpe ratio over its GMM standard error, which allows for dependence in both mean and variance."""
    if not test.sd:
        return math.nan
    sd = float(values.std())
    scores, sharpe = (values - test.mean) / sd, test.mean / sd
    variance = newey_west(scores - sharpe / 2 * (scores * scores - 1), test.lags)
    return sharpe / math.sqrt(variance / test.n) if variance else math.nan


def log_growth(values: Floats) -> Floats:
    """Log returns. A total loss is a very large finite one, so that sums stay defined."""
    return np.log1p(np.maximum(values, -1 + 1e-16))


def compound(values: Floats, power: float = 1.0) -> float:
    """The total return, or with `power` a share of it in log terms. Infinite if it overflows."""
    with np.errstate(over="ignore"):
        return float(np.expm1(log_growth(values).sum() * power))


def annual_sharpe(values: Floats, periods_per_year: float) -> float:
    """The usual figure, with no allowance for autocorrelation. NaN for a constant series."""
    return math.nan if is_flat(values) else float(values.mean() / values.std(ddof=1)) * math.sqrt(periods_per_year)
