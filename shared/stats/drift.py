"""How much a slowly wandering mean adds to the variance of a sample mean.

One short series cannot show it, but many together can. Their slowest cosine waves (Müller and Watson, 2008) are held
against white noise plus an AR(1), over a grid of sizes and speeds, and the answers are weighted by their likelihood.
"""

import math

import numpy as np
from numpy.typing import NDArray

MOST_SERIES = 64
MOST_WAVES = 400
# The frequency, in radians a period, at which the wandering part has half its power; and that power at zero.
SPEEDS = np.array([0.02, 0.05, 0.12])[:, None, None]
SIZES = np.array([0.3, 0.6, 1.2, 2.4, 4.8])[None, :, None]
PRIOR_OF_DRIFT = 0.3


def drift_inflation(values: NDArray[np.floating]) -> float:
    """The long-run variance over the plain one, common to the columns. None of them may be constant."""
    from scipy.fft import dct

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
    logs = np.append(evidence + math.log(PRIOR_OF_DRIFT / evidence.size), math.log(1 - PRIOR_OF_DRIFT))
    weights = np.exp(logs - logs.max())
    reach = SPEEDS * n
    inflations = np.append(white + SIZES * (1 + np.expm1(-reach) / reach), 1.0)
    return max(float(np.exp(weights @ np.log(inflations) / weights.sum())), 1.0)
