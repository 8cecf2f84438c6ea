"""The watched tries as one table, to be replayed on noise."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from holdwater.shared.schemas.evidence import Discount, Replay
from holdwater.shared.series import Series
from holdwater.shared.session.agreement import disagreement
from holdwater.shared.stats.climb import MOST_TRIES, has_climbed, over_benchmark, replay
from holdwater.shared.stats.serial import is_flat

# A try that covers less of another's dates than this was run on another period, or at another frequency.
LEAST_COVER = 0.5
FEWEST_FOR_A_CLIMB = 4


def on_shared_dates(series: Sequence[Series | None], like: Series) -> tuple[list[int], NDArray[np.float64]]:
    """The positions of the tries that can stand beside `like`, and a column for each. A missing day earns nothing."""
    assert like.dates is not None
    numbers, columns = [], []
    for number, each in enumerate(series):
        if each is None or each.dates is None:
            continue
        rows = np.searchsorted(each.dates, like.dates).clip(0, len(each.dates) - 1)
        is_shared = each.dates[rows] == like.dates
        if each.values[rows][is_shared].any() and is_shared.sum() >= LEAST_COVER * max(
            len(like.dates), len(each.dates)
        ):
            numbers.append(number)
            columns.append(np.where(is_shared, each.values[rows], 0.0))
    return numbers, np.column_stack(columns) if columns else np.empty((len(like.dates), 0))


def is_a_climb(series: Sequence[Series | None]) -> bool:
    latest = next(filter(None, reversed(series)), None)
    values = on_shared_dates(series, latest)[1][:, -MOST_TRIES:] if latest else np.empty((0, 0))
    return values.shape[1] >= FEWEST_FOR_A_CLIMB and has_climbed(values)


def replayed(series: Sequence[Series | None], audited: Series, benchmark: Series | None) -> Discount | None:
    """The bar for the audited returns, if they are one of these tries, over the whole of its dates."""
    if audited.dates is None:
        return None
    numbers, values = on_shared_dates(series, audited)
    if not 1 < len(numbers) <= MOST_TRIES:
        return None
    chosen = int(np.abs(values - audited.values[:, None]).sum(axis=0).argmin())
    own = series[numbers[chosen]]
    # A part of a try is a choice of its own.
    if own is None or disagreement(audited, own) or len(audited.values) < 0.95 * len(np.trim_zeros(own.values)):
        return None
    excess = over_benchmark(values, None if benchmark is None or is_flat(benchmark.values) else benchmark.values)
    if any(map(is_flat, excess.T)):  # One try is the benchmark itself.
        usable = [at for at, each in enumerate(excess.T) if not is_flat(each)]
        if chosen not in usable:
            return None
        values, excess, chosen = values[:, usable], excess[:, usable], usable.index(chosen)
    bar = float(replay(excess, values).bars[chosen])
    return Discount(variants=len(numbers), effective=len(numbers), replay=Replay(tries=len(numbers), bar=bar))
