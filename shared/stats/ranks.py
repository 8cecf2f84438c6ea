"""Ranks. Importing scipy.stats for rankdata would take longer than most audits."""

import numpy as np
from numpy.typing import NDArray


def average_ranks(values: NDArray[np.floating] | NDArray[np.integer]) -> NDArray[np.float64]:
    """From 1, with tied values sharing the mean of their places. Integers must be codes from 0: they are counted."""
    codes = values if values.dtype.kind == "i" else np.unique(values, return_inverse=True)[1]
    counts = np.bincount(codes.astype(np.intp, copy=False))
    ranks: NDArray[np.float64] = (np.cumsum(counts) - (counts - 1) / 2).take(codes.astype(np.intp, copy=False))
    return ranks
