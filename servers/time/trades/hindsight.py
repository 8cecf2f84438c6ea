"""TL03: fills inside the day's range that only knowledge of the whole bar explains."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdwater.servers.time.trades.marking import Holding, fill_days, is_daily
from holdwater.shared.stats.serial import Floats

# On a random walk, fill-to-extreme over that plus close-to-extreme is uniform for a resting order, and nearer a half
# for any other. So at most NEAR of honest fills score under NEAR, however deep their limits lie.
NEAR, MOST_NEAR = 0.15, 0.4
# Two distances are the same within this share of the median day's range.
SAME = 0.02
MOST_TIED, LEAST_T = 0.5, 3
FEWEST_FILLS = 10
AT_THE_OPEN = 1e-3  # With some slippage.
CHANCE = 1e-3


@dataclass(frozen=True)
class Share:
    count: int
    total: int


def on_their_bars(holdings: list[Holding]) -> pl.DataFrame | None:
    """Fills with their day's prices. For one that closes a single fill whole, `entry` is that one's price."""
    parts = []
    quantity, position = pl.col("quantity"), pl.col("quantity").cum_sum().over("book")
    for holding in holdings:
        bars = holding.bars
        if bars is None or bars.low is None or bars.high is None or not is_daily(bars.dates):
            continue
        days = fill_days(holding.fills)
        bar = np.searchsorted(bars.dates, days).clip(0, len(bars.dates) - 1)
        opens = np.full(len(bar), np.nan) if bars.open is None else bars.open[bar]
        fills = holding.fills.select("book", "quantity", "price", real=~pl.col("carried") & pl.col("quoted"))
        fills = fills.with_columns(
            day=days.astype("M8[D]").astype(np.int64),
            has_bar=bars.dates[bar] == days,
            open=opens,
            high=bars.high[bar],
            low=bars.low[bar],
            close=bars.close[bar],
        ).with_columns(is_flat=position.abs() <= 1e-9 * quantity.abs(), opens=(position / quantity - 1).abs() <= 1e-9)
        before = {name: pl.col(name).shift().over("book") for name in ("opens", "real", "price", "day")}
        # On the day of the entry, a level may have been touched before it.
        saw_the_bar = (before["day"] < pl.col("day")) | (
            (before["price"] / pl.col("open").fill_nan(None) - 1).abs() < AT_THE_OPEN
        )
        is_an_exit = pl.col("is_flat") & before["opens"] & before["real"] & saw_the_bar
        fills = fills.with_columns(entry=pl.when(is_an_exit).then(before["price"]), side=quantity.sign())
        fills = fills.filter("real", "has_bar", pl.col("low") > 0, pl.col("high") > pl.col("low"), pl.col("price") > 0)
        # The parts of one order are one piece of evidence.
        parts.append(fills.unique(["day", "side"], keep="first", maintain_order=True).drop("book"))
    return pl.concat(parts) if parts else None


def near_the_best(fills: pl.DataFrame) -> Share | None:
    """Purchases or sales that sit by the day's best price, or at one distance from it, far too often."""
    for side in (1, -1):
        day, price, first, high, low, close = (
            fills.filter(pl.col("side") == side)[name].to_numpy()
            for name in ("day", "price", "open", "high", "low", "close")
        )
        if len(np.unique(day)) < FEWEST_FILLS:
            continue
        best, width = low if side > 0 else high, SAME * float(np.median(high / low - 1))
        # The open and the close could honestly be had, also with a fixed slippage.
        free = np.ones(len(day), dtype=bool)
        for known in (first, close):
            tied = commonest(price / known - 1, width)
            free &= ~(np.abs(price / known - 1) < 1e-6) & ~(tied & (tied.mean() >= MOST_TIED))
        days = np.unique(day[free])
        if len(days) < FEWEST_FILLS:
            continue
        price, best, close, extent = price[free], best[free], close[free], (high - low)[free]
        short = np.maximum(side * (price - best), 0)
        near = short < NEAR * (short + side * (close - best))
        # Fills of one day move together, so days are counted.
        if near.mean() >= MOST_NEAR and len(days) * surprise(float(near.mean()), NEAR) > -math.log(CHANCE):
            return Share(int(near.sum()), len(near))
        # A trailing stop also fills at one distance from the extreme, but gains nothing on the close.
        if is_beyond_chance(day[free], side * (close - price) / extent):
            ways = ((short / best, width), (short, SAME * float(np.median(extent))), (short / extent, SAME))
            if (count := max(int(commonest(*each).sum()) for each in ways)) >= MOST_TIED * len(short):
                return Share(count, len(short))
    return None


def gains_on_the_close(holdings: list[Holding]) -> int | None:
    """How many fills cannot be held against a day's range, if the profit rests on their beating the day's close."""
    parts = []
    for holding in holdings:
        bars = holding.bars
        if bars is None or (bars.low is not None and bars.high is not None) or not is_daily(bars.dates):
            continue
        fills = holding.fills.filter(~pl.col("carried"), "quoted", pl.col("price") > 0)
        days, price = fill_days(fills), fills["price"].to_numpy()
        bar = np.searchsorted(bars.dates, days).clip(0, len(bars.dates) - 1)
        free = (bars.dates[bar] == days) & (np.abs(price / bars.close[bar] - 1) >= 1e-6)
        if bars.open is not None:
            free &= ~(np.abs(price / bars.open[bar] - 1) < AT_THE_OPEN)
        gains = (fills["quantity"] * fills["multiplier"]).to_numpy() * (bars.close[bar] - price)
        parts.append((days[free].astype(np.int64), gains[free]))
    if not parts:
        return None
    numbers, gains = map(np.concatenate, zip(*parts, strict=True))
    is_the_profit = gains.sum() > sum(each.pnl for each in holdings) / 2
    return len(gains) if is_the_profit and is_beyond_chance(numbers, gains) else None


def is_beyond_chance(days: NDArray[np.int64], gains: Floats) -> bool:
    """Fills of one day move together, so the t is over days."""
    daily = np.bincount(np.unique(days, return_inverse=True)[1], gains)
    return len(daily) >= FEWEST_FILLS and bool(daily.mean() * math.sqrt(len(daily)) > LEAST_T * daily.std(ddof=1))


def commonest(values: Floats, width: float) -> NDArray[np.bool_]:
    """The values in the fullest window of this width."""
    ordered = np.sort(values[np.isfinite(values)])
    if not len(ordered):
        return np.zeros(len(values), dtype=bool)
    start = ordered[(np.searchsorted(ordered, ordered + width, "right") - np.arange(len(ordered))).argmax()]
    return np.asarray((values >= start) & (values <= start + width))


def surprise(seen: float, chance: float) -> float:
    """By Chernoff's bound, n draws stray as far as `seen` with a probability under exp(-n times this)."""
    return sum(a * math.log(a / b) for a, b in ((seen, chance), (1 - seen, 1 - chance)) if a > 0)
