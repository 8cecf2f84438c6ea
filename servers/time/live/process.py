"""The backtest as a process: its mean, its autocorrelation, how its volatility clusters, and its own shocks."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy.linalg import solve_toeplitz
from scipy.signal import lfilter

from holdwater.shared.stats.serial import Floats, autocovariances

MOST_LAGS = 5
# The variance is a share of its recent average, which decays as given, and for the rest the long-run one.
DECAYS = (0.7, 0.82, 0.9, 0.94, 0.97)
SHARES = np.array([0.0, 0.2, 0.4, 0.55, 0.7, 0.8, 0.87, 0.93])
# A loss counts this much more in that average, and a gain as much less.
TILTS = (0.0, 0.45, 0.9)
# Fits within this log-likelihood of the best cannot be told from it.
AS_LIKELY = 3.0
TAIL_DEGREES = 5
# A simulated variance stays under this multiple of the backtest's highest, or a few paths would explode.
HIGHEST_VARIANCE = 4.0


@dataclass(frozen=True)
class Process:
    """Fitted to the periods with a position. A return of exactly zero says nothing of edge or risk."""

    active: Floats
    active_share: float
    mean: float
    lags: Floats
    variance: float
    decay: float
    share: float
    tilt: float
    # What makes the tilted squares average 1.
    unit: float

    @classmethod
    def of(cls, returns: Floats) -> "Process":
        active = returns[returns != 0]
        centred = active - active.mean()
        lags = _autoregression(centred)
        errors = lfilter(np.append(1, -lags), [1.0], centred)
        variance, grid = float(np.mean(errors**2)), list(product(DECAYS, TILTS))
        news = {tilt: _tilted(errors, tilt) for tilt in TILTS}
        recents = (_recent(news[tilt] / news[tilt].mean(), decay) for decay, tilt in grid)
        fits = np.array([_likelihoods(errors**2 / variance, recent) for recent in recents])
        # Of the fits that the data allow, the most clustered: it is the slowest to call a storm a change.
        column = int(np.flatnonzero(fits.max(axis=0) >= fits.max() - AS_LIKELY)[-1])
        decay, tilt = grid[int(fits[:, column].argmax())]
        share, unit = float(SHARES[column]), float(news[tilt].mean())
        return cls(active, len(active) / len(returns), float(active.mean()), lags, variance, decay, share, tilt, unit)

    def errors(self, live: Floats) -> Floats:
        """Over the backtest and then `live`: each return less its forecast."""
        return np.asarray(lfilter(np.append(1, -self.lags), [1.0], np.append(self.active, live) - self.mean))

    def shocks(self, live: Floats) -> tuple[Floats, Floats]:
        """Over the backtest and then `live`: each surprise in units of its forecast deviation, and that variance."""
        errors = self.errors(live)
        recent = _recent(_tilted(errors, self.tilt) / self.unit, self.decay)
        variances = self.variance * (1 - self.share + self.share * recent)
        return errors / np.sqrt(variances), variances

    def paths(self, periods: int, count: int) -> Floats:
        """Returns that go on from the backtest's end, a row a period. A longer draw begins with the shorter one."""
        shocks, variances = self.shocks(np.zeros(1))
        shocks = (shocks[:-1] - shocks[:-1].mean()) / shocks[:-1].std()
        random = np.random.default_rng(0)
        # The backtest's mean is only an estimate, so each path has its own.
        error = np.sqrt(self.variance / len(shocks)) / (1 - self.lags.sum())
        means = self.mean + error * random.standard_normal(count)
        errors, variance = np.empty((periods, count)), np.full(count, variances[-1])
        floor, ceiling = self.variance * (1 - self.share), HIGHEST_VARIANCE * variances.max()
        for row in errors:
            row[:] = np.sqrt(variance) * shocks[random.integers(len(shocks), size=count)]
            news = self.share * self.variance * _tilted(row, self.tilt) / self.unit
            variance = floor + self.decay * (variance - floor) + (1 - self.decay) * news
            variance = np.minimum(variance, ceiling)
        return np.asarray(
            means + (lfilter([1.0], np.append(1, -self.lags), errors, axis=0) if len(self.lags) else errors)
        )


def _autoregression(centred: Floats) -> Floats:
    """Yule-Walker, with the order that has the lowest BIC."""
    size = len(centred)
    covariances = autocovariances(centred, min(MOST_LAGS, size // 20))
    fits: list[Any] = [
        np.empty(0),
        *(solve_toeplitz(covariances[:p], covariances[1 : p + 1]) for p in range(1, len(covariances))),
    ]

    def criterion(lags: Floats) -> float:
        left = covariances[0] - lags @ covariances[1 : len(lags) + 1]
        return float(size * np.log(left) + len(lags) * np.log(size))

    return np.asarray(min(fits, key=criterion))


def _tilted(errors: Floats, tilt: float) -> Floats:
    return np.asarray(errors**2 * (1 - tilt * np.sign(errors)))


def _recent(squares: Floats, decay: float) -> Floats:
    """The decaying average of the squares before each one. It starts at 1."""
    return np.asarray(1 + lfilter([0, 1 - decay], [1, -decay], squares - 1))


def _likelihoods(squares: Floats, recent: Floats) -> Floats:
    """Student's t, so that one crash does not decide the fit. One for each of `SHARES`."""
    variances = 1 - SHARES[:, None] + SHARES[:, None] * recent
    tails = (TAIL_DEGREES + 1) * np.log1p(squares / variances / (TAIL_DEGREES - 2))
    return np.asarray(-0.5 * (np.log(variances) + tails).sum(axis=1))
