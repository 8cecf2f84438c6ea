"""Ranks and correlations across assets, date by date. NaN is an asset that is absent."""

import numpy as np

from holdwater.servers.inputs.arrays import Floats

FEWEST_ASSETS = 3


def ranks(values: Floats) -> Floats:
    """From 0 in each row, with ties sharing the mean of their places."""
    order = np.argsort(values, axis=1)
    ordered, places = np.take_along_axis(values, order, axis=1), np.arange(values.shape[1])
    starts = np.ones(values.shape, dtype=bool)
    starts[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    first = np.maximum.accumulate(np.where(starts, places, 0), axis=1)
    last = np.minimum.accumulate(np.where(np.roll(starts, -1, axis=1), places, len(places))[:, ::-1], axis=1)[:, ::-1]
    found = np.empty(values.shape)
    np.put_along_axis(found, order, (first + last) / 2, axis=1)
    return np.where(np.isnan(values), np.nan, found)


def centred(values: Floats) -> Floats:
    """Less each row's mean, and 0 where absent."""
    present = ~np.isnan(values)
    filled = np.where(present, values, 0.0)
    mean = filled.sum(axis=1, keepdims=True) / np.maximum(present.sum(axis=1, keepdims=True), 1)
    return np.where(present, filled - mean, 0.0)


def standardised(values: Floats) -> Floats:
    """Rows of mean 0 and length 1; all 0 if a row is thin or does not vary."""
    spread = centred(values)
    length = np.sqrt((spread**2).sum(axis=1, keepdims=True))
    varies = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
    usable = varies & ((~np.isnan(values)).sum(axis=1) >= FEWEST_ASSETS)
    return np.where(usable[:, None], spread / np.where(length > 0, length, 1), 0.0)


def correlations(first: Floats, second: Floats) -> Floats:
    """Row by row, of two matrices that are absent in the same places. NaN where there is none."""
    left, right = standardised(first), standardised(second)
    return np.where(left.any(axis=1) & right.any(axis=1), np.einsum("ij,ij->i", left, right), np.nan)
