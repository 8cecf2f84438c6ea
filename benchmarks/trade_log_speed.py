"""A million-row trade log and equity curve, as a multiple of the time that polars takes to read the same file.

Run: python benchmarks/trade_log_speed.py [ROWS]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from holdwater import audit_trade_log
from holdwater.shared.tables import read_returns, read_trades


def tables(rows: int) -> dict[str, pl.DataFrame]:
    rng = np.random.default_rng(0)
    times = np.datetime64("2020-01-01", "ms") + np.arange(rows) * np.timedelta64(1, "m")
    ticker = np.array([f"T{n}" for n in range(50)])[np.arange(rows) // 2 % 50]
    sign, price = np.where(np.arange(rows) % 2, -1, 1), rng.uniform(90, 110, rows).round(2)
    fills = pl.DataFrame({"date": times, "ticker": ticker, "side": np.where(sign > 0, "buy", "sell"), "price": price})
    fills = fills.with_columns(quantity=10, fee=1.0)
    exit_price = rng.uniform(90, 110, rows).round(2)
    pnl = (10 * (exit_price - price) - 1).round(2)
    ends = {"entry_date": times, "entry_price": price, "exit_date": times + 30_000, "exit_price": exit_price}
    trips = pl.DataFrame({"ticker": ticker, **ends, "pnl": pnl, "cum_pnl": pnl.cumsum().round(2)})
    return {
        "fills": fills,
        "fills in steps": fills.with_columns(quantity=pl.Series(rng.integers(1, 20, rows))),
        "fills with amounts": fills.with_columns(amount=pl.Series((-10 * sign * price - 1).round(2))),
        "round trips": trips.with_columns(side=pl.lit("long"), quantity=10, fee=1.0),
        "equity": pl.DataFrame({"date": times, "equity": 1e5 * np.exp(rng.normal(0, 1e-4, rows).cumsum())}),
    }


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    taken = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        taken.append(time.process_time() - start)
    return min(taken)


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in tables(rows).items():
            frame.write_csv(path := Path(folder) / "log.csv", datetime_format="%Y-%m-%d %H:%M:%S")
            peer = seconds(partial(pl.read_csv, path, try_parse_dates=True), 3)
            read = seconds(partial(read_returns if name == "equity" else read_trades, str(path), "data"), 2)
            line = f"{name:20} polars {peer:.2f} s, reading {read:.2f} s ({read / peer:.1f}x)"
            if name != "equity":
                whole = seconds(partial(audit_trade_log, str(path), initial_capital=1e7, trials=1))
                line += f", whole audit {whole:.2f} s ({whole / peer:.1f}x)"
            print(line)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
