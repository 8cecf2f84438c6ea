"""The ways of forecasting volatility that the backtest leaves open, each with its weight."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.signal import lfilter
from scipy.special import logsumexp

from holdwater.shared.stats.serial import Floats

# Squares follow one large move, as GARCH does. Lower powers pass over it, as stochastic volatility does.
POWERS = (2.0, 1.0, 0.5)
MEMORIES = tuple(product((0.65, 0.8, 0.88, 0.93, 0.97), (0.0, 0.6)))
SHARES = np.array([0, 0.2, 0.35, 0.5, 0.6, 0.68, 0.75, 0.81, 0.86, 0.9, 0.94, 0.97], dtype=np.float32)
# A storm's multiple of the calm, the periods that it lasts, and the share of the time that it takes up.
STORMS = np.array(list(product((1.5, 1.8, 2.15, 2.55, 3.0, 3.7, 4.6), (15, 40, 110), (0.1, 0.25, 0.5))))
# The calm, as a multiple of the level at which it would give the backtest's typical move.
CALMS = np.array([0.72, 0.8, 0.9, 1.0, 1.11, 1.24])
MOST_FORECASTS = 6
# A fit whose weight is less than this share of the best one's is dropped.
SLIGHTEST = 0.002


@dataclass(frozen=True)
class Average:
    """A share of the recent average of a power of the errors, and for the rest its long-run level."""

    power: float
    decay: float
    tilt: float
    share: float

    def deviations(self, errors: Floats, fitted: int) -> Floats:
        """In any unit, for each error from those before it. A row for each row; the first `fitted` are the backtest."""
        recent = _recent(errors, fitted, self.power, self.decay, self.tilt)
        return np.asarray((1 - self.share + self.share * recent) ** (1 / self.power))


@dataclass(frozen=True)
class Regimes:
    """Calm or storm, by a hidden Markov chain."""

    calm: float
    multiple: float
    length: float
    share: float

    def deviations(self, errors: Floats, fitted: int) -> Floats:
        odds = np.exp(_log_density(errors, self.calm * self.multiple) - _log_density(errors, self.calm))
        leave, chances = 1 / self.length, np.empty_like(errors)
        enter = leave * self.share / (1 - self.share)
        for row, own in zip(chances, odds.tolist(), strict=True):
            chance, seen = self.share, []
            for each in own:
                seen.append(chance)
                chance = enter + (1 - enter - leave) * chance * each / (1 - chance + chance * each)
            row[:] = seen
        return np.asarray(self.multiple**chances)


Forecast = Average | Regimes
# Five years may not show how far the level can wander, so a forecast that soon accepts a new one always has a say.
WANDERING, WANDERING_WEIGHT = Average(power=1.0, decay=0.92, tilt=0.0, share=0.85), 0.04


def forecasts_of(errors: Floats) -> tuple[list[Forecast], Floats]:
    """The likeliest, and their weights. The likelihood is Student's t, so that one crash does not decide it."""
    found = [*_averages(errors), *_regimes(errors)]
    found = sorted(found, key=lambda each: -each[1])[:MOST_FORECASTS]
    weights = np.exp([each[1] - found[0][1] for each in found])
    weights = weights[weights > SLIGHTEST]
    weights = np.append((1 - WANDERING_WEIGHT) * weights / weights.sum(), WANDERING_WEIGHT)
    return [*(each[0] for each in found[: len(weights) - 1]), WANDERING], weights


def _averages(errors: Floats) -> list[tuple[Forecast, float]]:
    """One for each power and share, which decide how fast a storm must fade. The rest is summed out."""
    found: list[tuple[Forecast, float]] = []
    unit = float(errors.std())
    squares = ((errors / unit) ** 2).astype(np.float32)
    for power in POWERS:
        recents = np.array([_recent(errors, len(errors), power, *each) for each in MEMORIES], dtype=np.float32)
        variances = (1 - SHARES[:, None, None] + SHARES[:, None, None] * recents) ** round(2 / power)
        scales = _squared_scale(shocks := squares / variances)
        fits = -0.5 * (np.log(variances * scales) + 5 * np.log1p(shocks / scales / 4)).sum(axis=-1, dtype=float)
        for share, row in zip(SHARES, fits - len(errors) * np.log(unit), strict=True):
            fit = float(logsumexp(row) - np.log(fits.size * len(POWERS)))
            found.append((Average(power, *MEMORIES[int(row.argmax())], float(share)), fit))
    return found


def _regimes(errors: Floats) -> list[tuple[Forecast, float]]:
    """One for each size and length of storm."""
    multiples, lengths, shares = np.repeat(STORMS, len(CALMS), axis=0).T
    calms = np.sqrt(_squared_scale(errors**2)) / multiples**shares * np.tile(CALMS, len(STORMS))
    leave, chances, fits = 1 / lengths, shares, np.zeros(len(calms))
    enter = leave * shares / (1 - shares)
    for block in np.array_split(errors[:, None], len(errors) // 128 + 1):
        calm = _log_density(block, calms)
        gains = np.exp(_log_density(block, calms * multiples) - calm)
        for row in gains:
            storm = chances * row
            row[:] = 1 - chances + storm
            chances = enter + (1 - enter - leave) * storm / row
        fits += (calm + np.log(gains)).sum(axis=0)
    found: list[tuple[Forecast, float]] = []
    for rows in np.arange(len(fits)).reshape(len(np.unique(STORMS[:, :2], axis=0)), -1):
        at = rows[fits[rows].argmax()]
        fit = float(logsumexp(fits[rows]) - np.log(len(fits)))
        found.append((Regimes(float(calms[at]), float(multiples[at]), float(lengths[at]), float(shares[at])), fit))
    return found


def _recent(errors: Floats, fitted: int, power: float, decay: float, tilt: float) -> Floats:
    """The decaying average before each error, where a loss counts more. It starts at its mean of 1."""
    news = np.abs(errors) ** power * (1 - tilt * power / 2 * np.sign(errors))
    news = news / news[..., :fitted].mean(axis=-1, keepdims=True)
    return np.asarray(1 + lfilter([0, 1 - decay], [1, -decay], news - 1))


def _squared_scale(squares: Floats) -> Floats:
    """Of Student's t with 4 degrees of freedom, by a few lengthened steps of EM along the last axis."""
    scale = squares.mean(axis=-1, keepdims=True) / 2
    for _ in range(4):
        scale = scale * (5 * squares / (4 * scale + squares)).mean(axis=-1, keepdims=True) ** 1.6
    return np.asarray(scale)


def _log_density(errors: Floats, scale: Floats | float) -> Floats:
    return np.asarray(-np.log(scale) - 2.5 * np.log1p((errors / scale) ** 2 / 4))
