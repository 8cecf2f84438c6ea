"""Whether two return series are one record, however it was cut, scaled, relabelled or saved."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from holdwater.shared.series import Series
from holdwater.shared.session.agreement import RESAVED, ROUNDING, disagreement

# same: hardly a row differs, though some may be cut. extended: it gained rows, and lost no more, at its ends.
# similar: the two move together, as a series does with itself after costs.
Likeness = Literal["same", "extended", "similar"]
Rows = NDArray[np.intp]

FEWEST_SHARED = 20
LEAST_UNCHANGED = 0.98
LEAST_CORRELATION = 0.99


def likeness(later: Series, earlier: Series) -> Likeness | None:
    for ours, theirs in _pairings(later, earlier):
        if len(ours) < max(FEWEST_SHARED, min(len(later.values), len(earlier.values)) / 4):
            continue
        new, old = later.values[ours], earlier.values[theirs]
        if _unchanged_share(new, old) >= LEAST_UNCHANGED:
            added, dropped = len(later.values) - len(ours), len(earlier.values) - len(theirs)
            is_unbroken = theirs[-1] - theirs[0] < len(theirs)
            return "extended" if added >= max(dropped, 1) and is_unbroken else "same"
        if correlation(new, old) >= LEAST_CORRELATION:
            return "similar"
    coarse, fine = sorted((later, earlier), key=lambda each: len(each.values))
    is_coarser = FEWEST_SHARED <= len(coarse.values) < len(fine.values) / 2 and coarse.values.any()
    return "same" if is_coarser and disagreement(coarse, fine) is None else None


def is_unchanged(later: Series, earlier: Series) -> bool:
    """Most of `later` is in `earlier`, and there not one row differs but by its scale, or by costs."""
    for ours, theirs in _pairings(later, earlier):
        if len(ours) >= max(FEWEST_SHARED, len(later.values) / 2):
            new, old = later.values[ours], earlier.values[theirs]
            if _unchanged_share(new, old) == 1 or correlation(new, old) >= 0.999:
                return True
    return False


def shared_rows(one: Series, other: Series) -> tuple[Rows, Rows]:
    return _pairings(one, other)[0]


def correlation(one: NDArray[np.float64], other: NDArray[np.float64]) -> float:
    """Zero if either is constant."""
    spread = float(one.std() * other.std())
    return float(np.mean((one - one.mean()) * (other - other.mean()))) / spread if spread else 0.0


def _pairings(later: Series, earlier: Series) -> list[tuple[Rows, Rows]]:
    """Rows that could be the same periods: by date, and at the offset where the values fit best."""
    new, old = np.nan_to_num(later.values, posinf=0, neginf=0), np.nan_to_num(earlier.values, posinf=0, neginf=0)
    pairings = []
    if later.dates is not None and earlier.dates is not None:
        _, ours, theirs = np.intersect1d(later.dates, earlier.dates, return_indices=True)
        pairings.append((ours, theirs))
    size = 1 << (len(new) + len(old)).bit_length()
    fit = np.fft.irfft(np.fft.rfft(old, size) * np.fft.rfft(new, size).conj(), size)
    offset = int(fit.argmax())
    offset -= size if offset >= len(old) else 0
    rows = np.arange(max(-offset, 0), min(len(new), len(old) - offset))
    pairings.append((rows, rows + offset))
    known = np.isfinite(later.values), np.isfinite(earlier.values)
    return [(ours[both], theirs[both]) for ours, theirs in pairings for both in [known[0][ours] & known[1][theirs]]]


def _unchanged_share(new: NDArray[np.float64], old: NDArray[np.float64]) -> float:
    """Among the rows where either moves, and after any change of leverage or units."""
    moving, both = (new != 0) | (old != 0), (new != 0) & (old != 0)
    if not both.any():
        return float(not moving.any())
    scale = float(np.median(new[both] / old[both]))
    if scale <= 0:
        return 0.0
    slack = max(ROUNDING, RESAVED * scale * float(old.std()))
    return float(np.mean(np.abs(new - scale * old)[moving] <= slack))
