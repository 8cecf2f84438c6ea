"""An audited series' performance over some of its months."""

import math

import numpy as np
from numpy.typing import NDArray

from holdwater.servers.time.window.knowledge import Performance, SharpeDrop
from holdwater.shared.series import Series
from holdwater.shared.stats.serial import Floats, mean_test
from holdwater.shared.stats.sharpe import compound
from holdwater.shared.tables import Returns

EPOCH_MONTH = 12 * 1970
FEWEST_PERIODS = 6


def performance_between(returns: Series, first_month: int, last_month: int) -> Performance | None:
    assert returns.dates is not None
    inside = _inside(returns, first_month, last_month)
    if not inside.any():
        return None
    values, dates = returns.values[inside], returns.dates[inside]
    test = mean_test(values)
    return Performance(
        start=str(dates[0]),
        end=str(dates[-1]),
        n_obs=len(values),
        total_return=compound(values),
        sharpe=test.sharpe * math.sqrt(Returns.of(returns.values, returns.dates).periods_per_year),
        t_stat=test.t,
    )


def sharpe_drop(returns: Series, start: int, first_clean: int, end: int) -> SharpeDrop | None:
    """Welch's interval for the difference, the two sides being independent."""
    from scipy.special import stdtrit

    sides = [returns.values[_inside(returns, *span)] for span in ((start, first_clean - 1), (first_clean, end))]
    if any(len(each) < FEWEST_PERIODS or not mean_test(each).sd for each in sides):
        return None
    (before, after), variances, freedoms = np.array([_sharpe(each) for each in sides]).T
    scale = math.sqrt(Returns.of(returns.values, returns.dates).periods_per_year)
    value, error = scale * float(before - after), scale * math.sqrt(variances.sum())
    reach = error * float(stdtrit(variances.sum() ** 2 / (variances**2 / freedoms).sum(), 0.975))
    return SharpeDrop(value=value, standard_error=error, low=value - reach, high=value + reach)


def _sharpe(values: Floats) -> tuple[float, float, float]:
    """The ratio, its variance and its degrees of freedom. The delta method of Lo (2002) needs no normality."""
    test = mean_test(values)
    scores = (values - test.mean) / test.sd
    influence = mean_test(scores - test.sharpe / 2 * (scores**2 - 1))
    return test.sharpe, max(influence.sd**2, 1e-12) / influence.n_effective, influence.n_effective - 1


def _inside(returns: Series, first_month: int, last_month: int) -> NDArray[np.bool_]:
    assert returns.dates is not None
    months = returns.dates.astype("M8[M]").astype(np.int64) + EPOCH_MONTH
    return (months >= first_month) & (months <= last_month)
