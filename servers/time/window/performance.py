"""An audited series' performance over some of its months."""

import math

import numpy as np

from holdwater.servers.time.window.knowledge import Performance
from holdwater.shared.series import Series
from holdwater.shared.stats.serial import mean_test
from holdwater.shared.stats.sharpe import compound
from holdwater.shared.tables import Returns

EPOCH_MONTH = 12 * 1970


def performance_between(returns: Series, first_month: int, last_month: int) -> Performance | None:
    assert returns.dates is not None
    months = returns.dates.astype("M8[M]").astype(np.int64) + EPOCH_MONTH
    inside = (months >= first_month) & (months <= last_month)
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
