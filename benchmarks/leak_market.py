"""The six-year market that the leak cases read. Prices are martingales, so no honest strategy expects a profit."""

from pathlib import Path

import numpy as np
import pandas as pd

DAYS = pd.bdate_range("2018-01-02", periods=1500, name="date")
# Each ticker's first day and the day after its last: two list late, and two are delisted.
LIVES = {letter * 3: (0, None) for letter in "ABCDEFGH"} | {
    "III": (0, 900),
    "JJJ": (0, 1200),
    "KKK": (300, None),
    "LLL": (520, None),
}
TICKS_PER_BAR = 13


def candles(random: np.random.Generator, stamps: pd.DatetimeIndex, volatility: float) -> pd.DataFrame:
    tick = volatility / TICKS_PER_BAR**0.5
    ticks = pd.Series(100 * np.exp(random.normal(-(tick**2) / 2, tick, len(stamps) * TICKS_PER_BAR).cumsum()))
    table = ticks.groupby(ticks.index // TICKS_PER_BAR).ohlc().round(4).set_axis(stamps)
    table["volume"] = np.exp(random.normal(13, 0.4, len(stamps))).astype(int)
    return table


def write_market(folder: Path, seed: int = 0) -> None:
    random = np.random.default_rng(seed)
    folder.mkdir()
    stocks, members, reports = [], [], []
    for number, (ticker, (born, gone)) in enumerate(LIVES.items()):
        stock = candles(random, DAYS, 0.018)[born:gone].reset_index()
        stock[["ticker", "sector"]] = ticker, ("tech", "energy", "health")[number % 3]
        stocks.append(stock)
        members.append({"ticker": ticker, "added": DAYS[born], "removed": gone and DAYS[gone]})
        reports += [
            {
                "ticker": ticker,
                "period_end": quarter,
                "filing_date": quarter + pd.Timedelta(days=int(random.integers(25, 70))),
                "eps": round(random.normal(1.2, 0.6), 2),
                "book_value": round(random.normal(40, 6), 2),
            }
            for quarter in pd.date_range("2017-09-30", DAYS[-1], freq="QE")
        ]
    panel = pd.concat(stocks).set_index(["date", "ticker"], drop=False).sort_index()
    macro = pd.DataFrame({"month": pd.date_range("2017-10-31", DAYS[-1], freq="ME")})
    macro["release_date"] = macro["month"] + pd.Timedelta(weeks=2)
    macro["cpi_yoy"] = np.round(2.5 + random.standard_normal(len(macro)), 2)
    clock = pd.date_range(DAYS[0], DAYS[60], freq="5min", name="timestamp")
    session = clock[clock.indexer_between_time("09:35", "16:00")]

    tables = {
        "prices": candles(random, DAYS, 0.012).reset_index(),
        "intraday": candles(random, session[session.dayofweek < 5], 0.0015).reset_index(),
        "panel": panel,
        "wide": panel["close"].unstack().reset_index(),
        "fundamentals": pd.DataFrame(reports),
        "members": pd.DataFrame(members),
        "macro": macro,
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
