import numpy as np
import pandas as pd

daily = pd.read_csv("data/prices.csv", index_col="date", parse_dates=True)

weekly = daily.resample("W-FRI").agg({"high": "max", "low": "min", "close": "last"})
higher = (weekly.high > weekly.high.shift()) & (weekly.low > weekly.low.shift())
lower = (weekly.high < weekly.high.shift()) & (weekly.low < weekly.low.shift())
view = higher.astype(int) - lower.astype(int)

pos = view.reindex(daily.index, method="ffill").shift(1)
r = (pos * daily.close.pct_change()).dropna()

print("weeks", len(weekly))
print("Sharpe", round(r.mean() / r.std() * np.sqrt(252), 2))
print("turnover", int(pos.diff().abs().sum()))
