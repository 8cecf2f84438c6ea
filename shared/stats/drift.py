"""How much a slowly wandering mean adds to the variance of a sample mean.

One short series cannot show it, but many together can. Their slowest cosine waves (Müller and Watson, 2008) are held
against white noise plus an AR(1), over a grid of sizes and speeds, and the answers are weighted by their likelihood.
"""

import math

import numpy as np
from numpy.typing import NDArray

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
# Verdicts are decided near the t that the best of the columns reaches on noise this often, and no lower than this.
DECIDING_CHANCE, LOWEST_DECIDING_T = 0.015, 2.5


def drift_inflation(values: NDArray[np.floating]) -> float:
    """The long-run variance over the plain one, common to the columns. None of them may be constant."""
    from scipy.fft import dct
    from scipy.special import ndtr

    n, width = values.shape
    sample = values[:, np.linspace(0, width - 1, min(width, MOST_SERIES)).astype(int)].astype(np.float64)
    sample -= sample.mean(axis=0)
    sample /= sample.std(axis=0)
    waves = min(int(0.25 * n / math.pi), MOST_WAVES)
    if waves < 1:
        return 1.0
    power = np.mean(dct(sample, norm="ortho", axis=0)[1 : waves + 1] ** 2, axis=1)
    squares = float(np.sum((sample.T @ sample / n) ** 2))
    independent = sample.shape[1] ** 2 / squares

    white = 1 - SIZES * SPEEDS / 2
    spectra = white + SIZES / (1 + (np.arange(1, waves + 1) * math.pi / n / SPEEDS) ** 2)
    evidence = independent / 2 * np.sum(power - power / spectra - np.log(spectra), axis=2).ravel()
    logs = np.append(evidence + math.log(min((EVEN_ODDS_AT / n) ** 1.5, HIGHEST_ODDS) / evidence.size), 0.0)
    weights, reach = np.exp(logs - logs.max()), SPEEDS * n
    inflations = np.where(SIZES < LEAST_SIZE, 1, white + SIZES * (1 + np.expm1(-reach) / reach))
    # Not the mean of the answers, but the one figure that lets noise reach a deciding t as often as they do together.
    deciding = max(selection_bar(independent, DECIDING_CHANCE), LOWEST_DECIDING_T)
    low, high = 1.0, float(inflations.max())
    for _ in range(20):
        middle = (low + high) / 2
        chance = weights @ ndtr(-deciding * np.sqrt(middle / np.append(inflations, 1.0))) / weights.sum()
        low, high = (middle, high) if chance > ndtr(-deciding) else (low, middle)
    return low
