import pandas as pd
from channels import Channel

bars = pd.read_csv("data/prices.csv", index_col="date", parse_dates=True)
ch = Channel(bars, 10)
floor = ch.lower()
near_floor = bars["close"] < floor * 1.01

r = near_floor.shift(1, fill_value=False) * bars["close"].pct_change()
print("bounce strategy", round(r.sum(), 3))
