"""How often `audit_live` calls a faithful record diverged, and how soon it notices a change.

Each record has its own backtest of five years, from the same process, and is looked at after every day.
Usage: python benchmarks/live_monitor.py [RECORDS] [SEED]
"""

import sys

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from holdwater.servers.time.live.monitor import Monitor

Floats = NDArray[np.float64]
YEAR, BACKTEST, LIVE, BURN_IN = 252, 1260, 1260, 250
DEVIATION, SHARPE = 0.01, 1.5
MEAN = SHARPE * DEVIATION / YEAR**0.5
MARKETS: tuple[str, ...] = ("garch", "skewed garch", "stochastic volatility", "regimes", "smoothed", "in and out")
MARKETS += ("long memory", "three regimes", "varying exposure", "garch, late start")
GAP = 63


def noise(market: str, random: np.random.Generator, records: int) -> Floats:
    """A row a day, with mean 0 and variance 1. Only the first market is of the family that the monitor fits."""
    shape = (BURN_IN + BACKTEST + LIVE, records)
    shocks = random.standard_t(4, shape) / 2**0.5
    if market == "stochastic volatility":
        logs = lfilter([0.4 * (1 - 0.98**2) ** 0.5], [1, -0.98], random.standard_normal(shape), axis=0)
        return np.asarray(shocks * np.exp(logs - 0.4**2))[BURN_IN:]
    if market == "long memory":
        draws = ((each, random.standard_normal(shape)) for each in (0.8, 0.97, 0.995))
        logs = sum(lfilter([0.22 * (1 - each**2) ** 0.5], [1, -each], own, axis=0) for each, own in draws)
        return np.asarray(shocks * np.exp(logs - 3 * 0.22**2))[BURN_IN:]
    if market == "three regimes":
        levels, chances = np.array([0.6, 1.0, 2.2]), np.array([0.45, 0.43, 0.12])
        spells = (random.random(shape) < 1 / 50).cumsum(axis=0)
        drawn = np.take_along_axis(random.choice(levels, shape, p=chances), spells, axis=0)
        return np.asarray(shocks * drawn / (chances @ levels**2) ** 0.5)[BURN_IN:]
    if market == "regimes":
        is_wild = np.zeros(records, dtype=bool)
        for row in shocks:
            is_wild ^= random.random(records) < np.where(is_wild, 1 / 40, 1 / 160)
            row *= np.where(is_wild, 2.5, 1.0) / (0.8 + 0.2 * 2.5**2) ** 0.5
        return shocks[BURN_IN:]
    is_skewed, variance = market == "skewed garch", np.ones(records)
    if is_skewed:
        shocks = (np.where(shocks < 0, 1.25, 0.75) * shocks + 0.25 / 2**0.5) / (1.0625 - 0.03125) ** 0.5
    for row in shocks:
        row *= np.sqrt(variance)
        variance = 0.02 + 0.9 * variance + (np.where(row < 0, 0.12, 0.02) if is_skewed else 0.08) * row**2
    if market == "smoothed":
        shocks = lfilter(np.ones(3) / 3**0.5, [1.0], shocks, axis=0)
    return shocks[BURN_IN:]


def days_to_notice(market: str, records: int, seed: int) -> dict[str, Floats]:
    random = np.random.default_rng([seed, MARKETS.index(market)])
    moves = DEVIATION * noise(market, random, records)
    held = np.ones_like(moves)
    if market == "in and out":
        held = (random.random(moves.shape) < 1 / 20).cumsum(axis=0) % 2.0
    if market == "varying exposure":
        held = np.abs(lfilter([(1 - 0.95**2) ** 0.5], [1, -0.95], random.standard_normal(moves.shape), axis=0))
    gap = GAP * market.endswith("late start")
    found: dict[str, list[float]] = {}
    for own, is_in in zip(moves.T, held.T, strict=True):
        monitor = Monitor(((MEAN + own) * is_in)[:BACKTEST], YEAR, LIVE, gap, paths=400)
        days = np.flatnonzero(is_in[BACKTEST + gap :])
        later = own[BACKTEST + gap :][days]
        cases = {"faithful": MEAN + later, "vanished": later, "reversed": later - MEAN, "doubled": MEAN + 2 * later}
        for name, moved in cases.items():
            live = moved * is_in[BACKTEST + gap :][days]
            alarm = monitor.watch(live[days < YEAR]).alarm  # Most changes show by then, which saves time.
            alarm = monitor.watch(live).alarm if alarm is None else alarm
            found.setdefault(name, []).append(np.inf if alarm is None else days[alarm] + 1)
    return {name: np.array(each) for name, each in found.items()}


def main(records: int = 200, seed: int = 1) -> None:
    print(f"{records} records a market. Changes: median days to notice (share noticed within a year).")
    print("| Market | Faithful, 1 year | 5 years | Edge vanished | Reversed | Risk doubled |\n" + "|---" * 6 + "|")
    for market in MARKETS:
        days = days_to_notice(market, records, seed)
        faithful = days.pop("faithful")
        cells = [f"{(faithful <= limit).mean():.1%}" for limit in (YEAR, LIVE)]
        for each in days.values():
            median = np.sort(each)[records // 2]
            cells.append(f"{f'{median:.0f}' if median <= LIVE else f'over {LIVE}'} ({(each <= YEAR).mean():.0%})")
        print(f"| {market} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
