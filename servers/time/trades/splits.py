"""Restating fills and prices in today's shares, by the splits that the price file or the log states."""

from dataclasses import replace

import numpy as np
import polars as pl

from holdwater.shared.stats.serial import Floats
from holdwater.shared.tables import Bars, TradeLog
from holdwater.shared.tables.times import Stamps
from holdwater.shared.tables.trade_log import DUST, carry_in
from holdwater.shared.text import quote

Splits = list[tuple[np.datetime64, float]]

# A step in the adjustment smaller than this is a dividend. From _PLAIN on, one price shows which shares it is in.
_SMALLEST_IMPLIED, _PLAIN = 1.2, 1.4
# Brokers book a split within so many days of the market.
_BOOKING_DAYS = 5
# The price's own move, on top of a split.
_DAY_OF_A_SPLIT = 0.06


def in_todays_shares(log: TradeLog, bars: dict[str, Bars]) -> dict[str, Bars]:
    """Changes the log's fills, and gives the prices to match. Either may have been adjusted already."""
    restated, factors = dict(bars), np.ones(len(log.fills))
    days, price = log.fills["time"].to_numpy().astype("M8[D]"), log.fills["price"].to_numpy()
    for ticker, own in bars.items():
        if not (splits := _splits_of(own.daily(), log.splits.get(ticker, []))):
            continue
        restated[ticker] = _restated_bars(own, splits)
        daily, rows = restated[ticker].daily(), np.flatnonzero((log.fills["ticker"] == ticker).to_numpy())
        close = daily.close[np.maximum(np.searchsorted(daily.dates, days[rows], "right") - 1, 0)]
        factors[rows] = _unapplied(price[rows] / close, _later_ratio(days[rows], splits))
        if (changed := rows[factors[rows] != 1]).size:
            which = ", ".join(f"{ratio:.4g} for 1 on {day}" for day, ratio in splits if day > days[changed].min())
            log.reading.notes.append(f"Fills of {quote(ticker or 'the asset', 30)} were restated for splits: {which}.")
    if (factors != 1).any():
        _restate_fills(log, pl.Series(factors))
    return restated


def unstated_split(bars: Bars, fills: pl.DataFrame) -> tuple[np.datetime64, float] | None:
    """The first day on which a position met a jump of a split's size, in prices that have no way to state one."""
    if bars.split is not None or bars.adjusted_close is not None:
        return None
    bars = bars.daily()
    first = bars.close if bars.open is None else np.where(bars.open > 0, bars.open, bars.close)
    with np.errstate(all="ignore"):
        fall = bars.close[:-1] / first[1:]
        size = np.maximum(fall, 1 / fall)
        usual = np.where(size < 1.75, 1.5, np.round(size))
        # A rise of a half is no rare thing, and a split of 2 for 3 is.
        jumps = np.flatnonzero((np.abs(size / usual - 1) < _DAY_OF_A_SPLIT) & ((usual > 1.5) | (fall > 1)))
    quantity = fills["quantity"].to_numpy()
    for jump in jumps:
        held = quantity[fills["time"].to_numpy() < bars.dates[jump + 1]].sum()
        if abs(held) > DUST * np.abs(quantity).sum():
            return bars.dates[jump + 1], float(fall[jump])
    return None


def _splits_of(bars: Bars, listed: Splits) -> Splits:
    """Each split's first day and new shares for one old."""
    fall = np.append(1.0, bars.close[:-1] / bars.close[1:])
    ratios = np.ones(len(fall))
    if bars.split is not None:
        ratios = np.where(bars.split > 0, bars.split, 1.0)
        # Some vendors give the factor for prices, and some repeat a running one on every row.
        if (ratios[1:] == ratios[:-1])[ratios[1:] != 1].any():
            ratios = np.append(1.0, ratios[1:] / ratios[:-1])
        ratios = np.where(np.abs(np.log(fall * ratios)) < np.abs(np.log(ratios)) / 2, 1 / ratios, ratios)
    if bars.adjusted_close is not None and (bars.adjusted_close > 0).all():
        step = fall * np.append(1.0, bars.adjusted_close[1:] / bars.adjusted_close[:-1])
        for day in np.flatnonzero((np.abs(np.log(step)) > np.log(_SMALLEST_IMPLIED)) & (ratios == 1)):
            ratios[day] = _simple_ratio(float(step[day]))
    found = [(bars.dates[day], float(ratios[day])) for day in np.flatnonzero(ratios != 1)]
    for booked, ratio in listed:
        near = np.flatnonzero(np.abs((bars.dates - booked).view(np.int64)) <= _BOOKING_DAYS)
        if near.size and (ratios[near] == 1).all():
            found.append((bars.dates[near[np.abs(np.log(fall[near] / ratio)).argmin()]], ratio))
    return sorted(found)


def _simple_ratio(step: float) -> float:
    """The split that a step in the adjustment stands for. 1 if none does, as after a spin-off."""
    size = max(step, 1 / step)
    ratio = next((n for old in (1, 2, 3, 4) if abs((n := round(size * old) / old) / size - 1) < 0.02), 1.0)
    return ratio if step > 1 else 1 / ratio


def _later_ratio(days: Stamps, splits: Splits) -> Floats:
    ratio = np.ones(len(days))
    for day, each in splits:
        ratio[days < day] *= each
    return ratio


def _restated_bars(bars: Bars, splits: Splits) -> Bars:
    def shows(day: np.datetime64, ratio: float) -> bool:
        n = int(np.searchsorted(bars.dates, day))
        fall = bars.close[n - 1] / bars.close[n] if n else 1.0
        return bool(abs(np.log(fall / ratio)) < abs(np.log(fall)))

    ratio = _later_ratio(bars.dates, [each for each in splits if shows(*each)])
    open, high, low = (None if each is None else each / ratio for each in (bars.open, bars.high, bars.low))
    return replace(bars, close=bars.close / ratio, open=open, high=high, low=low)


def _unapplied(against_close: Floats, ratio: Floats) -> Floats:
    """The ratio for each fill that is still in the old shares, and 1 for the others."""
    with np.errstate(all="ignore"):
        evidence = np.nan_to_num(np.abs(np.log(against_close)) - np.abs(np.log(against_close / ratio)), nan=0)
    plain = (np.abs(np.log(ratio)) >= np.log(_PLAIN)) & (evidence != 0)
    return np.where(np.where(plain, evidence, evidence.sum()) > 0, ratio, 1.0)


def _restate_fills(log: TradeLog, factor: pl.Series) -> None:
    fills = log.fills.with_columns(
        quantity=pl.col("quantity") * factor, price=pl.col("price") / factor, basis=pl.col("basis") / factor
    )
    if log.reading.kind == "round trips":
        # A trip lists one quantity for both ends, and its exit closes all that the entry has become.
        across = (pl.len().over("book") == 2) & (pl.col("factor") != pl.col("factor").first().over("book"))
        fills = fills.with_columns(factor=factor).with_columns(across=across)
        if fills.filter("across")["pnl"].is_not_nan().any():
            log.totals = []
            log.reading.notes.append("The profit of trades held through a split comes from their restated prices.")
        fills = fills.with_columns(
            quantity=pl.when("across").then(-pl.col("quantity").first().over("book")).otherwise("quantity"),
            pnl=pl.when("across").then(np.nan).otherwise("pnl"),
        ).drop("factor", "across")
    log.fills = fills
    carry_in(log)
