import numpy as np
import pandas as pd
from scipy.signal import argrelextrema

ORDER = 6
close = pd.read_csv("data/prices.csv", parse_dates=["date"]).set_index("date")["close"]
v = close.to_numpy()

marks = np.full(len(v) + ORDER, np.nan)
marks[argrelextrema(v, np.less, order=ORDER)[0] + ORDER] = 1
marks[argrelextrema(v, np.greater, order=ORDER)[0] + ORDER] = -1
confirmed = pd.Series(marks[: len(v)], close.index).ffill()

r = confirmed.shift(1) * close.pct_change()
print("confirmed swings", round(r.sum(), 4))
