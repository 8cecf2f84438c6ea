"""How far below its closing value a position stood within each day, at the worst price of each bar."""

import numpy as np
import polars as pl

from holdwater.shared.stats.serial import Floats
from holdwater.shared.tables import Bars
from holdwater.shared.tables.cadence import day_starts
from holdwater.shared.tables.times import Stamps

# A fill this near to a bar's open or close was made at it, give or take slippage.
_AT = 0.001


def dips(fills: pl.DataFrame, bars: Bars, days: Stamps) -> Floats:
    """Zero or less, in money. A bar's extreme counts only for the quantity that was surely held when it came."""
    count, starts = len(bars.times), day_starts(bars.dates)
    is_daily = len(starts) == count
    if is_daily and (bars.low is None or bars.high is None):
        return np.zeros(len(days))
    times, quantity = fills["time"].to_numpy(), fills["quantity"].to_numpy()
    dates = times.astype("M8[D]")
    first_of_day = np.searchsorted(bars.dates, dates)
    bar = first_of_day if is_daily else np.maximum(np.searchsorted(bars.times, times, "right") - 1, first_of_day)
    own = np.minimum(bar, count - 1)
    price = np.where(fills["carried"], bars.close[own], fills["price"])

    def by_bar(values: Floats) -> Floats:
        return np.bincount(bar, values, count + 1)[:count].astype(np.float64)

    to_close = np.abs(price / bars.close[own] - 1)
    to_open = np.abs(price / bars.open[own] - 1) if bars.open is not None else np.full(len(bar), np.inf)
    before = (bars.dates[own] > dates) | ((to_open < _AT) & (to_close > _AT))
    within = ~before & ~((to_close < _AT) & ~(to_open < to_close))
    position = by_bar(quantity).cumsum()
    opening = position - by_bar(quantity * ~before)
    long = np.maximum(opening + by_bar(np.minimum(quantity, 0) * within), 0)
    short = np.minimum(opening + by_bar(np.maximum(quantity, 0) * within), 0)

    low = bars.close if bars.low is None else np.where(bars.low > 0, np.minimum(bars.low, bars.close), bars.close)
    high = bars.close if bars.high is None else np.fmax(bars.high, bars.close)
    value = position * bars.close - by_bar(quantity * price).cumsum()
    worst = value + long * (low - bars.close) + short * (high - bars.close)
    dip = np.minimum.reduceat(worst, starts) - value[np.append(starts[1:], count) - 1]
    dip *= fills["multiplier"].to_numpy()[np.maximum(np.searchsorted(bar, starts, "right") - 1, 0)]
    day = np.minimum(np.searchsorted(days, bars.dates[starts]), len(days) - 1)
    return np.bincount(day, np.where(days[day] == bars.dates[starts], dip, 0), len(days)).astype(np.float64)
