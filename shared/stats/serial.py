"""The mean of a series whose observations depend on one another.

Newey and West (1987) for the long-run variance; Andrews (1991) and Andrews and Monahan (1992) for its bandwidth and
for prewhitening. Figures are per period. Undefined ones are NaN.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MOST_LAGS = 1024
FFT_POINTS = 1 << 15
HIGHEST_AR1 = 0.97
# A wider bandwidth is taken when it raises the estimate by this many standard errors.
WIDENING_EVIDENCE = 2.5
# Variation this small beside the values themselves is rounding, not risk.
FLAT = 1e-10


def autocovariances(values: Floats, lags: int) -> Floats:
    """At lags 0 to `lags`, about the mean and divided by the length. Each column of a matrix is a series."""
    centred, step = values - values.mean(axis=0), max(FFT_POINTS - 2 * lags, lags)
    total = _lagged_products(centred[: step + lags], lags)
    # A long series goes in overlapping pieces that stay in the cache. Pairs inside an overlap would count twice.
    for first in range(step, len(values), step):
        piece = centred[first : first + step + lags]
        total += _lagged_products(piece, lags) - _lagged_products(piece[:lags], lags)
    return total / len(values)


def _lagged_products(values: Floats, lags: int) -> Floats:
    size = 1 << max(len(values) + lags - 1, 1).bit_length()
    spectrum = np.fft.rfft(values, size, axis=0)
    return np.fft.irfft(spectrum.real**2 + spectrum.imag**2, size, axis=0)[: lags + 1]


def bartlett(covariances: Floats, lags: int) -> float:
    """The Newey-West long-run variance."""
    weights = 1 - np.arange(1, lags + 1) / (lags + 1)
    return max(float(covariances[0] + 2 * weights @ covariances[1 : lags + 1]), 0.0)


def unbiased_bartlett(covariances: Floats, lags: int, n: int) -> float:
    """Taking out the sample mean hides about lags / n of the long-run variance. This puts it back."""
    return bartlett(covariances, lags) / (1 - (lags + 1) / n)


def newey_west(values: Floats, lags: int) -> float:
    return bartlett(autocovariances(values, lags), lags)


def widest_bandwidth(n: int) -> int:
    return min(n // 4, MOST_LAGS)


def bandwidth(covariances: Floats, n: int, narrowest: int | None = None, pooled: float = 1) -> int:
    """The usual 4 (n / 100)^(2/9) lags, widened for persistent returns and for weak dependence that reaches far.

    `pooled` is how many independent series the covariances average over.
    """
    widest = min(widest_bandwidth(n), len(covariances) - 1)
    rho = _first_autocorrelation(covariances)
    andrews = 1.1447 * (4 * rho**2 / (1 - rho**2) ** 2 * n) ** (1 / 3)
    usual = 4 * (n / 100) ** (2 / 9) if narrowest is None else narrowest
    lags = wider = min(int(max(usual, andrews)), widest)
    # Dependence that reaches further still is a change of regime, which is reported as such and not as noise.
    furthest = min(int(2 * math.sqrt(n)), widest)
    while 0 < wider < furthest:
        wider = min(2 * wider, furthest)
        error = (wider - lags) * math.sqrt(4 / 3 / (wider * n * pooled))  # Of the difference, for white noise.
        if bartlett(covariances, wider) > bartlett(covariances, lags) * (1 + WIDENING_EVIDENCE * error):
            lags = wider
    return lags


def is_flat(values: Floats) -> bool:
    return len(values) < 2 or float(np.ptp(values)) <= FLAT * max(float(np.abs(values).max()), 1e-4)


@dataclass(frozen=True)
class MeanTest:
    n: int
    mean: float
    sd: float
    lags: int = 0
    autocorrelation: float = math.nan
    newey_west_variance: float = math.nan
    inflation: float = 1.0

    @property
    def n_effective(self) -> float:
        return self.n / self.inflation

    @property
    def sharpe(self) -> float:
        return self.mean / self.sd if self.sd else math.nan

    @property
    def t(self) -> float:
        """On the effective sample size: never larger in size than the plain or the Newey-West t."""
        return self.sharpe * math.sqrt(self.n_effective)

    @property
    def newey_west_t(self) -> float:
        return self.mean / math.sqrt(self.newey_west_variance / self.n) if self.newey_west_variance else math.nan


def mean_test(values: Floats) -> MeanTest:
    n, mean = len(values), float(values.mean())
    if is_flat(values):
        return MeanTest(n, mean, 0.0)
    covariances = autocovariances(values, widest_bandwidth(n) + 1)
    variance = float(covariances[0]) * n / (n - 1)
    lags = bandwidth(covariances, n)
    # Bartlett weights miss part of any persistence; prewhitening recovers it.
    long_run = max(unbiased_bartlett(each, lags, n) for each in (covariances, _prewhitened(covariances)))
    return MeanTest(
        n,
        mean,
        math.sqrt(variance),
        lags,
        autocorrelation=float(covariances[1] / covariances[0]),
        newey_west_variance=bartlett(covariances, lags),
        inflation=min(max(long_run / variance, 1.0), n / 2),  # Negative autocorrelation earns no credit.
    )


def _first_autocorrelation(covariances: Floats) -> float:
    return min(max(float(covariances[1] / covariances[0]), 0.0), HIGHEST_AR1)


def _prewhitened(covariances: Floats) -> Floats:
    """The autocovariances of (x[t] - rho x[t-1]) / (1 - rho), which has the mean of x. They reach one lag less far."""
    rho = _first_autocorrelation(covariances)
    before = np.concatenate([covariances[1:2], covariances[:-2]])
    return ((1 + rho**2) * covariances[:-1] - rho * (before + covariances[1:])) / (1 - rho) ** 2
