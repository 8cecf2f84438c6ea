import numpy as np
import pandas as pd

fast = pd.read_csv("data/intraday.csv", parse_dates=["timestamp"]).set_index("timestamp")["close"]

blocks = fast.resample("30min").last().dropna()
drift = blocks.diff(4).shift(1)
slow = drift.reindex(fast.index, method="ffill")

dip = fast.diff(2)
want = np.sign(slow).where(slow * dip < 0, 0)

pnl = want.shift(1) * fast.pct_change()
print("two timeframe pullback")
print("total bp", round(pnl.sum() * 1e4))
print("activity", round(want.abs().mean(), 2))
