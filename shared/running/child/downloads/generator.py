"""Invented prices. Each is a function of the symbol and the time, so that all calls and all intervals agree.

A daily log price is a common factor, plus a part of its own that reverts in weeks, plus a small one that wanders for
years. Faster bars are bridges that meet the open, high, low and close of the bar around them.
"""

from __future__ import annotations

import functools
import hashlib
from typing import Any, NamedTuple

import numpy as np

from .bars import OHLCV, Bars, Interval
from .markets import DAY, Asset

STEPS = 1 << 15  # Days in a path, which then repeats.
LEVEL_DAY = 18262  # 2020-01-01, when an asset is near its `level`.
DIGITS = 13  # No price repeats, and every CSV reader and writer keeps them all.
SPLITS = (15, 5, 1)  # Minutes in the bars of each refinement.


class Kind(NamedTuple):
    factor: str
    common: float  # Daily volatility from the factor. Negative against it.
    own: float
    half_life: float  # Of the factor, in days.
    growth: float = 0.0  # A year, of the log price.


KINDS = {
    "share": Kind("shares", 0.013, 0.011, 700, 0.07),
    "index": Kind("shares", 0.0105, 0.002, 700, 0.057),
    "volatility": Kind("shares", -0.05, 0.03, 20),
    "yield": Kind("rates", 0.016, 0.008, 500),
    "bond": Kind("rates", -0.005, 0.002, 500, 0.02),
    "commodity": Kind("commodities", 0.011, 0.008, 700, 0.03),
    "currency": Kind("currencies", 0.004, 0.003, 500),
    "coin": Kind("coins", 0.03, 0.016, 300, 0.2),
    "statistic": Kind("economy", 0.001, 0.0003, 700, 0.03),
}


def first_day(asset: Asset) -> int:
    return 15706 if asset.market.weekends else 3652 if asset.kind == "share" else 0  # 2013, 1980 and 1970.


def generate(asset: Asset, interval: Interval, start: float, end: float, now: float) -> Bars:
    """The bars stamped from `start` and before `end`, of those that have opened by `now`."""
    market = asset.market
    today = int((market.local(now) - market.sessions[0][0] * 60) // DAY)
    margin = interval.seconds // DAY + 1
    days = market.days(max(first_day(asset), int(start // DAY) - margin), min(today, int(end // DAY) + margin))
    stamps, values = days * DAY, _daily(asset, days)
    if len(days) and interval.is_intraday:
        stamps, values = _intraday(asset, days, values, interval.seconds // 60)
        end = min(end, now + 0.5)
    elif len(days) and interval.seconds > DAY:
        stamps, values = _merged(_periods(days, interval) * DAY, values)
    columns = {name: _rounded(np.exp(each)) for name, each in zip(OHLCV[:4], values)}
    return Bars(stamps, {**columns, "volume": values[4]}).between(start, end)


def _rounded(prices: Any) -> Any:
    scale = 10.0 ** (DIGITS - 1 - np.floor(np.log10(prices)))
    return np.round(prices * scale) / scale


def _uniform(name: str, counters: Any) -> Any:
    """One number in (0, 1) for each counter, by SplitMix64."""
    seed = np.uint64(int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], "big"))
    bits = np.asarray(counters).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + seed
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return ((bits >> np.uint64(12)).astype(float) + 0.5) / 2.0**52


def _shocks(name: str, counters: Any) -> Any:
    """Logistic, with unit variance: the tails are fatter than a normal's."""
    chance = _uniform(name, counters)
    return np.log(chance / (1 - chance)) * (3**0.5 / np.pi)


@functools.cache
def _decay(half_life: float) -> Any:
    return np.fft.rfft(0.5 ** (np.arange(STEPS) / half_life))


def _summed(shocks: Any, half_life: float) -> Any:
    """At each step, the sum of the shocks so far, each fading with its age."""
    return np.fft.irfft(np.fft.rfft(shocks) * _decay(half_life))


@functools.cache
def _factor(name: str, half_life: float) -> tuple[Any, Any]:
    """A path whose steps have about unit variance, with trends, and the volatility of each step."""
    steps = np.arange(STEPS)
    volatility = np.exp(0.055 * _summed(_shocks(f"{name} volatility", steps), 30) - 0.07)
    trend = 0.012 * _summed(_shocks(f"{name} trend", steps), 25)
    return _summed(volatility * _shocks(name, steps) + trend, half_life), volatility


@functools.lru_cache(maxsize=32)
def _path(asset: Asset) -> tuple[Any, Any, float]:
    """The log price without its growth, its daily volatility, and the growth a year."""
    kind, steps = KINDS[asset.kind], np.arange(STEPS)
    factor, volatility = _factor(kind.factor, kind.half_life)
    size, exposure = _uniform(asset.symbol, np.arange(2))
    beta = 0.75 + 0.5 * exposure if asset.kind in ("share", "coin", "commodity") else 0.95 + 0.1 * exposure
    own = _summed(volatility * _shocks(f"{asset.symbol} own", steps), 9)
    own += 0.15 * _summed(_shocks(f"{asset.symbol} slow", steps), 700)
    path = beta * kind.common * factor + kind.own * own
    if kind.growth:
        path -= path[_steps(asset, np.array([LEVEL_DAY]))[0]]
    level = np.log(asset.level or 30 + 170 * size)
    return path + level, volatility * np.hypot(beta * kind.common, kind.own), beta * kind.growth


def _steps(asset: Asset, days: Any) -> Any:
    return days if asset.market.weekends else (days + 3) // 7 * 5 + (days + 3) % 7


def _daily(asset: Asset, days: Any) -> list[Any]:
    """Log open, high, low and close, and volume."""
    path, volatilities, growth = _path(asset)
    steps, a_year = _steps(asset, days), 365 if asset.market.weekends else 261
    since = steps - _steps(asset, np.array([LEVEL_DAY]))
    before, close = (path[(steps - lag) % STEPS] + growth * (since - lag) / a_year for lag in (1, 0))
    volatility = volatilities[steps % STEPS]
    night = 1e-5 if asset.market.sessions[0] == (0, 1440) else 0.15  # Its share of the day's variance.
    opening = before + night * (close - before) + volatility * night**0.5 * _shocks(f"{asset.symbol} open", days)
    high, low = _extremes(asset.symbol, days, opening, close, volatility * 0.85)
    activity = 0.3 * _shocks(f"{asset.symbol} volume", days) + 0.3 * np.abs(close - before) / volatility
    return [opening, high, low, close, np.round(4e6 * volatility / volatilities.mean() * np.exp(activity))]


def _extremes(name: str, counters: Any, opening: Any, close: Any, volatility: Any) -> tuple[Any, Any]:
    """Drawn as the maximum and minimum of a Brownian bridge."""
    above, below = (
        np.sqrt((close - opening) ** 2 - 2 * volatility**2 * np.log(0.98 * _uniform(f"{name} {side}", counters)))
        for side in ("high", "low")
    )
    return (opening + close + above) / 2, (opening + close - below) / 2


def _intraday(asset: Asset, days: Any, values: list[Any], minutes: int) -> tuple[Any, list[Any]]:
    sessions, counters = asset.market.sessions, days
    longer = sum(end - start for start, end in sessions)
    for length in SPLITS:
        counters = counters[:, None] * (longer // length) + np.arange(longer // length)
        values, counters, longer = _split(asset, length, counters, values), counters.ravel(), length
        if minutes % length == 0:
            break
    starts = np.concatenate([start + np.arange(0, end - start, length) // minutes * minutes for start, end in sessions])
    # By noon's offset, so that a change of the clocks during the night does not move the session.
    midnights = np.array([asset.market.midnight(day + 1) - DAY for day in days.tolist()])
    return _merged((midnights[:, None] + starts * 60).ravel(), values)


def _split(asset: Asset, length: int, counters: Any, values: list[Any]) -> list[Any]:
    """Each bar as a row of shorter ones."""
    opening, high, low, close, volume = (each[:, None] for each in values)
    kind, name, parts = KINDS[asset.kind], f"{asset.symbol} {length}", counters.shape[1]
    volatility = (high - low) / 1.7 / parts**0.5
    moves = kind.common * _shocks(f"{kind.factor} {length}", counters) + kind.own * _shocks(name, counters)
    moves *= volatility / np.hypot(kind.common, kind.own)
    closes = opening + np.cumsum(moves - moves.mean(1, keepdims=True) + (close - opening) / parts, 1)
    closes[:, -1:] = close
    opens = np.hstack([opening, closes[:, :-1] + 0.01 * volatility * _shocks(f"{name} open", counters[:, 1:])])
    highs, lows = _extremes(name, counters, opens, closes, volatility)
    top, bottom = np.maximum(opening, close), np.minimum(opening, close)
    highest, lowest = highs.max(1, keepdims=True), lows.min(1, keepdims=True)

    def fitted(prices: Any) -> Any:
        """Stretch what lies beyond the long bar's body, to end at its high and low."""
        raised = high - (highest - prices) * (high - top) / (highest - top)
        lowered = low + (prices - lowest) * (bottom - low) / (bottom - lowest)
        return np.where(prices > top, raised, np.where(prices < bottom, lowered, prices)).ravel()

    weights = np.cumsum((highs - lows) * np.exp(0.4 * _shocks(f"{name} volume", counters)), 1)
    volumes = np.diff(np.round(volume * (weights / weights[:, -1:])), prepend=0)
    return [*map(fitted, (opens, highs, lows, closes)), volumes.ravel()]


def _periods(days: Any, interval: Interval) -> Any:
    """The first day of the period that holds each day. Weeks begin on Monday."""
    if interval.unit == "mo":
        months = days.astype("datetime64[D]").astype("datetime64[M]").astype("int64") // interval.size * interval.size
        return months.astype("datetime64[M]").astype("datetime64[D]").astype("int64")
    length = interval.seconds // DAY
    return (days + 3) // length * length - 3


def _merged(stamps: Any, values: list[Any]) -> tuple[Any, list[Any]]:
    """One bar for each stamp."""
    unique, firsts = np.unique(stamps, return_index=True)
    opening, high, low, close, volume = values
    extremes = np.maximum.reduceat(high, firsts), np.minimum.reduceat(low, firsts)
    lasts = np.append(firsts[1:], len(stamps)) - 1
    return unique, [opening[firsts], *extremes, close[lasts], np.add.reduceat(volume, firsts)]
