import numpy as np
import pandas as pd
from smoothing import average

close = pd.read_csv("data/prices.csv", index_col=0, parse_dates=[0])["close"]
line = average(close, 25)
pos = np.sign(line.diff(2)).shift(1)
equity = (pos * close.pct_change()).fillna(0).cumsum()

display_curve = average(equity, 41, centred=True)
print("return", round(equity.iloc[-1], 4))
print("points in chart", int(display_curve.count()))
