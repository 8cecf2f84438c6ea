"""RA05 to RA07: when the profit was made, in how few periods, and what was lost on the way."""

from itertools import pairwise
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from holdwater.servers.time.returns.result import Concentration, Drawdown, Period
from holdwater.shared.i18n import say
from holdwater.shared.stats.serial import Floats, MeanTest
from holdwater.shared.stats.sharpe import annual_sharpe, compound, log_growth

Dates = NDArray[np.datetime64] | None

BEST_FRACTIONS = (0.01, 0.05)
# Sums of logs that should return exactly to a peak miss it by rounding.
AT_THE_PEAK = -1e-12


def place(dates: Dates, row: int) -> str:
    return say("row {row}", row=row + 1) if dates is None else str(dates[row])


def equal_parts(n: int, parts: int) -> list[slice]:
    edges = [round(n * part / parts) for part in range(parts + 1)]
    return [slice(first, stop) for first, stop in pairwise(edges) if stop > first]


def thirds(values: Floats, dates: Dates, periods_per_year: float, risk_free: float) -> list[Period]:
    return [
        _period(
            say("{start} to {end}", start=place(dates, rows.start), end=place(dates, rows.stop - 1)),
            values[rows],
            periods_per_year,
            risk_free,
        )
        for rows in equal_parts(len(values), 3)
    ]


def years(values: Floats, dates: Dates, periods_per_year: float, risk_free: float) -> list[Period]:
    if dates is None:
        return []
    labels, starts = np.unique(dates.astype("M8[Y]"), return_index=True)
    parts = np.split(values, starts[1:])
    return [_period(str(label), part, periods_per_year, risk_free) for label, part in zip(labels, parts, strict=True)]


def _period(label: str, values: Floats, periods_per_year: float, risk_free: float) -> Period:
    return Period(
        label=label,
        n_obs=len(values),
        total_return=compound(values),
        annual_mean=(float(values.mean()) - risk_free) * periods_per_year,
        sharpe=annual_sharpe(values - risk_free, periods_per_year),
    )


def concentration(excess: Floats, test: MeanTest, periods_per_year: float) -> list[Concentration]:
    """Empty when there is no profit to share out."""
    if not test.sharpe > 0:
        return []
    normal, ordered, rows = NormalDist(), np.sort(excess), []
    for fraction in BEST_FRACTIONS:
        best = max(round(fraction * test.n), 1)
        tail = best / test.n
        rows.append(
            Concentration(
                best_fraction=fraction,
                periods=best,
                profit_share=float(ordered[-best:].sum()) / (test.mean * test.n),
                normal_share=tail + normal.pdf(normal.inv_cdf(tail)) / test.sharpe,
                sharpe_without=annual_sharpe(ordered[:-best], periods_per_year),
            )
        )
    return rows


def drawdown(values: Floats, dates: Dates) -> Drawdown:
    # Position 0 is the starting capital, so that a first-period loss counts.
    wealth = np.concatenate([[0.0], np.cumsum(log_growth(values))])
    below = wealth - np.maximum.accumulate(wealth)
    peaks = np.flatnonzero(below >= AT_THE_PEAK)
    if len(peaks) == len(below):
        return Drawdown(depth=0, peak=None, trough=None, recovered=None, longest_periods=0, current=0)
    trough = int(below.argmin())
    after = int(np.searchsorted(peaks, trough))
    peak = int(peaks[after - 1])
    return Drawdown(
        depth=float(np.expm1(below[trough])),
        peak=place(dates, peak - 1) if peak else "start",
        trough=place(dates, trough - 1),
        recovered=place(dates, int(peaks[after]) - 1) if after < len(peaks) else None,
        longest_periods=int(np.diff(peaks, append=len(below)).max()) - 1,
        current=float(np.expm1(below[-1])),
    )
