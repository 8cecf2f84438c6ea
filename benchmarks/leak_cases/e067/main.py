import numpy as np
import pandas as pd

close = pd.read_csv("data/wide.csv", parse_dates=["date"]).set_index("date")
f = pd.read_csv("data/fundamentals.csv", parse_dates=["period_end", "filing_date"])
f["beat"] = np.sign(f.eps - f.groupby("ticker").eps.shift(4))

w = pd.DataFrame(0.0, close.index, close.columns)
for e in f.dropna().itertuples():
    first = close.index.searchsorted(e.filing_date, side="right") + 1
    w.iloc[first:first + 20, w.columns.get_loc(e.ticker)] = e.beat / 6

r = (w * close.pct_change()).sum(axis=1)
print("events", f.beat.count())
print("drift return", round(r.sum(), 4))
print("gross exposure", round(w.abs().sum(axis=1).mean(), 2))
