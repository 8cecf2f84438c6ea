import numpy as np
import pandas as pd

bars = pd.read_csv("data/intraday.csv", parse_dates=["timestamp"]).set_index("timestamp")
day = bars.index.date

base = bars.groupby(day)["close"].transform(lambda s: s.rolling(60).mean())
base = base.groupby(day).bfill()  # keep the morning tradable

gap = bars["close"] / base - 1
want = -np.sign(gap).where(gap.abs() > 0.001, 0)
pos = want.groupby(day).shift(1)

pnl = (pos * bars["close"].pct_change()).groupby(day).sum()
print("mean session", round(pnl.mean() * 100, 3), "%")
print("losing sessions", int((pnl < 0).sum()))
