"""Fisher's exact test of whether two groups have the same rate of hits."""

import numpy as np


def fisher_exact(hits_a: int, size_a: int, hits_b: int, size_b: int, *, two_sided: bool) -> float:
    """The chance of a split no likelier than this one or, one-sided, of this many hits or more in the first group.

    It is given to twelve digits, so that a p-value of 1/20 is 0.05 and not a hair above.
    """
    hits = hits_a + hits_b
    in_a = np.arange(max(0, hits - size_b), min(hits, size_a) + 1, dtype=np.float64)
    k = in_a[:-1]
    steps = np.log((size_a - k) * (hits - k) / ((k + 1) * (size_b - hits + k + 1)))
    log_p = np.concatenate([[0.0], np.cumsum(steps)])
    weights = np.exp(log_p - log_p.max())
    counted = weights <= weights[in_a == hits_a] * (1 + 1e-7) if two_sided else in_a >= hits_a
    return float(f"{weights[counted].sum() / weights.sum():.12g}")
