"""Information coefficients: each date's correlation, across assets, of the signal with the forward return."""

import math

import numpy as np
from numpy.typing import NDArray

from holdwater.servers.inputs.arrays import Floats, Ints
from holdwater.servers.inputs.market.horizons import DAY, Windows
from holdwater.servers.inputs.panels.ranking import correlations, ranks
from holdwater.servers.inputs.panels.study import Study
from holdwater.servers.inputs.signals.models import Coefficients, HorizonCoefficients
from holdwater.shared.stats.serial import autocovariances, mean_test

MOST_PERIODS = 36


def coefficients(study: Study, windows: Windows) -> tuple[HorizonCoefficients, list[Coefficients]]:
    """Over the whole history, and by calendar period."""
    forward, signal = study.forward(windows), study.panel.signal
    absent = np.isnan(forward) | np.isnan(signal)
    forward, signal = np.where(absent, np.nan, forward), np.where(absent, np.nan, signal)
    plain, ranked = correlations(signal, forward), correlations(ranks(signal), ranks(forward))
    rows = np.flatnonzero(~np.isnan(plain))
    if not len(rows):
        return HorizonCoefficients(horizon=windows.label, period="all", n_dates=0), []
    overlap = int((np.searchsorted(rows, windows.exits[rows]) - np.arange(len(rows)) - 1).max())
    series = {"ic": plain[rows], "rank_ic": ranked[rows]}
    variances = {name: _long_run_variance(values, overlap) for name, values in series.items()}

    def over(period: str, inside: Ints) -> Coefficients:
        figures: dict[str, object] = {"horizon": windows.label, "period": period, "n_dates": len(inside)}
        for name, values in series.items():
            test = mean_test(values[inside])
            error = math.sqrt(variances[name] / max(len(inside), overlap + 1))
            figures |= {name: test.mean, f"{name}_error": error, f"{name}ir": test.sharpe}
        return Coefficients.model_validate(figures)

    periods = _periods(study.panel.times)[rows]
    whole = HorizonCoefficients(**dict(over("all", np.arange(len(rows)))))
    return whole, [over(str(each), np.flatnonzero(periods == each)) for each in np.unique(periods)]


def _long_run_variance(values: Floats, overlap: int) -> float:
    """Hansen and Hodrick (1980) over the dates that share a window, or Newey and West (1987) if that is larger."""
    if len(values) <= 2 * (overlap + 1):
        return math.nan
    test, covariances = mean_test(values), autocovariances(values, overlap)
    # Taking out the sample mean hides about this share of the variance.
    hidden = (2 * overlap + 1) / len(values)
    return max(float(2 * covariances.sum() - covariances[0]) / (1 - hidden), test.sd**2 * test.inflation)


def _periods(times: Ints) -> NDArray[np.str_]:
    """Each date's year, or its month or day in a short history."""
    days = (times[-1] - times[0]) / DAY
    unit = "Y" if days > 2 * 365 else "M" if days > MOST_PERIODS else "D"
    return times.astype("M8[us]").astype(f"M8[{unit}]").astype(str)
