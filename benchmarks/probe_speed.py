"""What a probe costs, as a multiple of one plain run of the same script: python benchmarks/probe_speed.py

Both are whole commands, so the probe pays for starting holdwater too. Each figure is the best of `--repeats`.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

PANDAS = """import numpy as np, pandas as pd
bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
"""
SCRIPTS = {
    "moving average": PANDAS
    + """position = (bars.close > bars.close.rolling(50).mean()).astype(float).shift(1)
print((position * bars.close.pct_change()).mean())
""",
    "centred window (leak)": PANDAS
    + """position = (bars.close < bars.close.rolling(21, center=True).mean()).astype(float).shift(1)
print((position * bars.close.pct_change()).mean())
""",
    "panel momentum": """import pandas as pd
panel = pd.read_csv("panel.csv", parse_dates=["date"])
closes = panel.pivot(index="date", columns="ticker", values="close")
weights = (closes.pct_change(60).rank(axis=1) > 9).div(3).shift(1)
print((weights * closes.pct_change()).sum(axis=1).mean())
""",
    "bar loop": PANDAS
    + """cash, shares, wanted = 1e4, 0.0, False
bars["mean"] = bars.close.rolling(20).mean()
for bar in bars.itertuples():
    if wanted and not shares:
        cash, shares = 0.0, cash / bar.open
    elif shares and not wanted:
        cash, shares = shares * bar.open, 0.0
    wanted = bar.close > bar.mean
print(cash + shares * bar.close)
""",
    "random forest": PANDAS
    + """from sklearn.ensemble import RandomForestRegressor
features = pd.DataFrame({n: bars.close.pct_change(n) for n in (1, 5, 20)}).fillna(0).to_numpy()
ahead = bars.close.pct_change().shift(-1).fillna(0).to_numpy()
model = RandomForestRegressor(30, max_depth=4, random_state=0).fit(features[:900], ahead[:900])
print((np.sign(model.predict(features[900:])) * ahead[900:]).mean())
""",
    "backtrader": PANDAS
    + """import backtrader as bt
class Cross(bt.Strategy):
    def __init__(self):
        self.mean = bt.ind.SMA(period=30)
    def next(self):
        self.order_target_size(target=int(self.data.close[0] > self.mean[0]))
cerebro = bt.Cerebro()
cerebro.adddata(bt.feeds.PandasData(dataname=bars))
cerebro.addstrategy(Cross)
cerebro.run()
print(cerebro.broker.getvalue())
""",
    "polars": """import polars as pl
close = pl.col("close")
position = close.pct_change(40).sign().shift(1)
print(pl.read_csv("prices.csv").select((position * close.pct_change()).mean()).item())
""",
}


def write_data(folder: Path) -> None:
    random, days = np.random.default_rng(0), pd.bdate_range("2018-01-02", periods=1500, name="date")

    def bars() -> pd.DataFrame:
        path = 100 * np.cumprod(1 + random.normal(0, 0.004, 1500 * 10)).reshape(1500, 10)
        prices = {"open": path[:, 0], "high": path.max(1), "low": path.min(1), "close": path[:, -1]}
        return pd.DataFrame(prices, days).round(4).assign(volume=random.integers(10**5, 10**6, 1500))

    bars().to_csv(folder / "prices.csv")
    pd.concat(bars().assign(ticker=f"T{number}") for number in range(12)).to_csv(folder / "panel.csv")


def timed(command: list[str], folder: Path, repeats: int) -> tuple[float, bytes]:
    best = float("inf")
    for _ in range(repeats):
        started = time.perf_counter()
        output = subprocess.run(command, cwd=folder, capture_output=True).stdout
        best = min(best, time.perf_counter() - started)
    return best, output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2)
    repeats = parser.parse_args().repeats
    ratios = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_data(folder)
        print(f"{'script':<24}{'plain':>8}{'probe':>8}{'ratio':>7}{'runs':>6}  verdict ({os.cpu_count()} cores)")
        for name, source in SCRIPTS.items():
            (folder / "main.py").write_text(source)
            plain, _ = timed([sys.executable, "main.py"], folder, repeats)
            command = [sys.executable, "-m", "holdwater", "probe", "main.py", "--python", sys.executable, "--json"]
            probe, output = timed(command, folder, repeats)
            result = json.loads(output)
            ratios.append(probe / plain)
            print(f"{name:<24}{plain:7.2f}s{probe:7.2f}s{ratios[-1]:6.1f}x{result['runs']:6}  {result['verdict']}")
    print(f"median: {statistics.median(ratios):.1f}x one plain run")


if __name__ == "__main__":
    main()
