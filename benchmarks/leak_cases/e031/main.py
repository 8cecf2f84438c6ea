import numpy as np
import pandas as pd

t = pd.read_csv("data/panel.csv", parse_dates=["date"])
t["body"] = (t["close"] - t["open"]) / (t["high"] - t["low"])
t["ret"] = t.groupby("ticker")["close"].pct_change()

order = t.groupby("date")["body"].rank(pct=True)
t["w"] = np.select([order > 0.75, order <= 0.25], [1, -1], 0)

t["contrib"] = t["w"] * t["ret"]
daily = t.groupby("date")["contrib"].mean().dropna()

print("mean", round(daily.mean(), 5))
print("stdev", round(daily.std(), 5))
print("positive days", round((daily > 0).mean(), 3))
