"""Whether two return series are the same thing."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from holdwater.shared.i18n import say
from holdwater.shared.series import Series

Floats = NDArray[np.float64]

# In standard deviations of the audited returns: (root-mean-square gap, gap in the mean that flatters them).
CLOSE = (0.05, 0.002)
LOOSE = (0.25, 0.01)
ROUNDING = 1e-6
# A series saved with fewer digits is the same series, while no value moves by more than this many deviations.
RESAVED = 0.02


def extends(later: Series, earlier: Series) -> bool:
    """`later` holds all of `earlier`, unchanged. A shortened series is a new choice, so this is one-way."""
    if len(later.values) < len(earlier.values):
        return False
    if later.dates is None or earlier.dates is None:
        shared = later.values[: len(earlier.values)]
    else:
        rows = np.minimum(np.searchsorted(later.dates, earlier.dates), len(later.dates) - 1)
        if not np.array_equal(later.dates[rows], earlier.dates):
            return False
        shared = later.values[rows]
    slack = max(ROUNDING, RESAVED * float(np.std(earlier.values)))
    return bool(np.allclose(shared, earlier.values, rtol=0, atol=slack))


def disagreement(audited: Series, produced: Series, *, loose: bool = False) -> str | None:
    """Why `produced` does not account for `audited`, or None if it does.

    `produced` may be longer, finer, or in log returns, and the audited series may be slightly worse (costs, rounding)
    but not better. `loose` allows for a different capital base, as between a trade log and an equity curve.
    """
    if not len(audited.values) or not len(produced.values):
        return say("one of the series is empty")
    most_gap, most_flattery = LOOSE if loose else CLOSE
    scale = max(float(np.std(audited.values)), ROUNDING)
    values = np.nan_to_num(produced.values, nan=0.0, posinf=0.0, neginf=0.0)
    nearest = None
    with np.errstate(all="ignore"):
        for reading in (values, np.expm1(values)):
            for aligned in _alignments(audited, Series(reading, produced.dates)):
                difference = audited.values - aligned
                gap, flattery = float(np.sqrt(np.mean(difference**2))) / scale, float(np.mean(difference)) / scale
                if gap <= most_gap and flattery <= most_flattery:
                    return None
                if np.isfinite(gap) and (nearest is None or gap < nearest):
                    nearest = gap
    if nearest is None:
        return say("they do not cover the same periods")
    if nearest <= most_gap:
        return say("the audited returns are consistently higher")
    return say("they differ by {nearest:.0%} of the audited returns' standard deviation", nearest=nearest)


def _alignments(audited: Series, produced: Series) -> Iterator[Floats]:
    """`produced` on the audited rows, in each way that it could be meant. Periods that it lacks earn nothing."""
    size = len(audited.values)
    if audited.dates is None or produced.dates is None:
        padded = np.concatenate([[0.0], produced.values, [0.0]])
        spare = len(padded) - size
        for start in {0, 1, 2, spare - 2, spare - 1, spare}:
            if 0 <= start <= spare:
                yield padded[start : start + size]
        return
    ends, days = (dates.astype("M8[D]").astype(np.int64) for dates in (audited.dates, produced.dates))
    if days[-1] < ends[0] or days[0] > ends[-1]:
        return
    step = int(np.median(np.diff(ends))) if size > 1 else 1
    growth = np.concatenate([[0.0], np.cumsum(np.log1p(np.maximum(produced.values, -1 + 1e-12)))])
    # A date may label a period's end or its start.
    for edges in (np.append(ends[0] - step, ends), np.append(ends, ends[-1] + step) - 1):
        yield np.expm1(np.diff(growth[np.searchsorted(days, edges, side="right")]))
