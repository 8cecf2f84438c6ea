"""Where the blocked trades' mean falls among picks that know nothing. Each answer is a share, 0 to 1."""

import numpy as np

from holdwater.servers.inputs.arrays import Floats
from holdwater.servers.inputs.gates.pool import Pool
from holdwater.servers.inputs.market.exposure import Steps, against_past
from holdwater.servers.inputs.market.horizons import Windows
from holdwater.shared.stats.normal import normal_tail

NAIVE_DRAWS = 2000
MOST_NAIVE_PICKS = 2_000_000


def by_shifting(blocks: Floats, gains: Floats) -> float:
    """Slide the vetoes along the candidates, through every circular shift. Their runs stay as they were."""
    centred = gains - gains.mean()
    totals = np.fft.irfft(np.conj(np.fft.rfft(blocks)) * np.fft.rfft(centred), len(gains))
    rounding = 1e-9 * float(np.abs(totals).max()) + 1e-12 * float(np.abs(gains).max())
    return float((totals <= totals[0] + rounding).mean())


def by_exposure(blocks: Floats, pool: Pool, windows: Windows, steps: Steps) -> tuple[float, float]:
    """The share, and the standard error of the blocked mean. A gate that trips in wild markets is charged for it."""
    stakes = against_past(blocks) * pool.sides
    by_row = np.bincount(pool.rows, stakes, minlength=len(windows.exits)).astype(np.float64)
    earned, error = steps.earned(windows.exposure(by_row))
    return (normal_tail(-float(earned.sum()) / error) if error else 1.0), error / float(blocks.sum())


def by_independent_draws(blocks: Floats, gains: Floats, seed: int) -> float:
    """The usual test, for comparison: it takes every veto for a separate decision."""
    size = int(blocks.sum())
    observed = float(blocks @ gains) / size
    if size * NAIVE_DRAWS > MOST_NAIVE_PICKS and gains.std() > 0:
        return normal_tail((float(gains.mean()) - observed) / (float(gains.std()) / size**0.5))
    draws = np.random.default_rng(seed).choice(gains, (min(NAIVE_DRAWS, MOST_NAIVE_PICKS // size + 1), size))
    return float((draws.mean(axis=1) <= observed).mean())
