"""Telling returns that each span several periods, and a benchmark that is out of step, from ordinary ones."""

import math

import numpy as np

from holdwater.shared.stats.serial import Floats, autocovariances, is_flat

FEWEST, LONGEST_SPAN = 30, 260
SHIFTS = (1, -1, 2, -2)
LEAST_CORRELATION, LEAST_T = 0.15, 4.0


def overlap(values: Floats) -> int | None:
    """The k for which each value is a sum over its last k periods, if there is one.

    The changes of such sums gain one period and lose another, so they are correlated at -0.5 at lag k, and at no other.
    """
    n = len(values)
    if n < FEWEST or is_flat(values) or is_flat(changes := np.diff(values)):
        return None
    covariances = autocovariances(changes, min(n // 3, LONGEST_SPAN))
    span = int(covariances[2:].argmin()) + 2
    echo = covariances[span] / covariances[0] * (n - 1) / (n - 1 - span)
    persistence = 1 - covariances[0] / values.var() / 2
    is_clear = echo < -max(0.3, 3 / math.sqrt(n)) and persistence > max(0.35, 0.8 - 1 / span)
    return span if is_clear else None


def shift(returns: Floats, benchmark: Floats) -> int | None:
    """By how many periods the benchmark is late, if it fits the returns far better moved. It may have NaNs."""
    same = abs(_fit(returns, benchmark)[0])
    fits = {by: _fit(returns[:-by], benchmark[by:]) if by > 0 else _fit(returns[-by:], benchmark[:by]) for by in SHIFTS}
    best = max(fits, key=lambda by: abs(fits[by][0]))
    correlation, t = map(abs, fits[best])
    is_clear = t > LEAST_T and correlation > max(LEAST_CORRELATION, same + 2 / math.sqrt(len(returns)))
    return best if is_clear else None


def _fit(one: Floats, other: Floats) -> tuple[float, float]:
    """The correlation; and a t from the signs alone, which neither fat tails nor one crash can sway."""
    both = ~np.isnan(other)
    one, other = one[both], other[both]
    if len(one) < FEWEST // 2 or is_flat(one) or is_flat(other):
        return 0.0, 0.0
    agree = np.sign(one - np.median(one)) * np.sign(other - np.median(other))
    return float(np.corrcoef(one, other)[0, 1]), float(agree.sum()) / math.sqrt(max(int(np.count_nonzero(agree)), 1))
