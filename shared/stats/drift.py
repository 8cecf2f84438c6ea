"""How much a slowly wandering mean adds to the variance of a sample mean.

One series shows it faintly, and many together clearly. Their slowest cosine waves (Müller and Watson, 2008) are held
against white noise plus an AR(1), over a grid of sizes and speeds, and the answers are weighted by their likelihood.
"""

import math

import numpy as np
from numpy.typing import NDArray

from holdwater.shared.stats.normal import normal_tail
from holdwater.shared.stats.serial import Floats, mean_test
from holdwater.shared.stats.sharpe import selection_bar

MOST_SERIES = 64
MOST_WAVES = 400
# The frequency, in radians a period, at which the wandering part has half its power; and that power at zero.
SPEEDS = np.array([0.02, 0.05, 0.12])[:, None, None]
SIZES = np.array([0.2, 0.5, 1.2, 2.0, 3.2, 5.0])[None, :, None]
# Smaller drifts are left to the usual bandwidth, since a real edge that comes and goes gives those too.
LEAST_SIZE = 1.0
# The odds on a drift are even in a record of this length. They fall as the usual bandwidth reaches further.
EVEN_ODDS_AT, HIGHEST_ODDS = 680, 4.5
# A lone series that drifts often looks as if it did not, so the odds start against it.
ODDS_FOR_ONE = 3.0
# In monthly bars, a drift of weeks is plain autocorrelation.
FEWEST_PERIODS_A_YEAR = 27
# Verdicts are decided near the t that the best of the columns reaches on noise this often, and no lower than this.
DECIDING_CHANCE, LOWEST_DECIDING_T = 0.015, 2.5


def drift_inflation(values: NDArray[np.floating]) -> float:
    """The long-run variance over the plain one, common to the columns. None of them may be constant."""
    weights, inflations, independent = _drifts(values, min((EVEN_ODDS_AT / len(values)) ** 1.5, HIGHEST_ODDS))
    # Not the mean of the answers, but the one figure that lets noise reach a deciding t as often as they do together.
    deciding = max(selection_bar(independent, DECIDING_CHANCE), LOWEST_DECIDING_T)
    low, high = 1.0, float(inflations.max())
    for _ in range(20):
        middle = (low + high) / 2
        chance = _chance(deciding * math.sqrt(middle), weights, inflations)
        low, high = (middle, high) if chance > normal_tail(deciding) else (low, middle)
    return low


def chance_with_drift(values: Floats, t: float) -> float:
    """How often noise that wanders as this series may reaches `t`, a t on its effective sample size."""
    weights, inflations, _ = _drifts(values[:, None], ODDS_FOR_ONE)
    return _chance(t, weights, np.maximum(inflations / mean_test(values).inflation, 1))


def _chance(t: float, weights: Floats, inflations: Floats) -> float:
    return float(weights @ [normal_tail(each) for each in (t / np.sqrt(inflations)).tolist()])


def _drifts(values: NDArray[np.floating], odds: float) -> tuple[Floats, Floats, float]:
    """The probability of each drift and of none, the inflation of each, and how many independent columns tell so."""
    n, width = values.shape
    waves = min(int(0.25 * n / math.pi), MOST_WAVES)
    if waves < 1:
        return np.ones(1), np.ones(1), 1.0
    sample = values[:, np.linspace(0, width - 1, min(width, MOST_SERIES)).astype(int)].astype(np.float64)
    sample -= sample.mean(axis=0)
    sample /= sample.std(axis=0)
    # The cosine transform, from numpy's FFT: scipy's takes longer to import than an audit of returns takes to run.
    frequencies = np.arange(1, waves + 1) * math.pi / n
    turned = np.fft.rfft(sample, 2 * n, axis=0)[1 : waves + 1] * np.exp(-0.5j * frequencies)[:, None]
    power = 2 / n * np.mean(turned.real**2, axis=1)
    independent = sample.shape[1] ** 2 / float(np.sum((sample.T @ sample / n) ** 2))

    white = 1 - SIZES * SPEEDS / 2
    spectra = white + SIZES / (1 + (frequencies / SPEEDS) ** 2)
    evidence = independent / 2 * np.sum(power - power / spectra - np.log(spectra), axis=2).ravel()
    logs = np.append(evidence + math.log(odds / evidence.size), 0.0)
    weights, reach = np.exp(logs - logs.max()), SPEEDS * n
    inflations = np.where(SIZES < LEAST_SIZE, 1, white + SIZES * (1 + np.expm1(-reach) / reach))
    return weights / weights.sum(), np.append(inflations, 1.0), independent
