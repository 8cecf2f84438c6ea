import numpy as np
import pandas as pd

b = pd.read_csv("data/prices.csv", index_col="date", parse_dates=True)

move = b["close"].shift(-10) / b["close"] - 1
print("typical 10-day move:", round(move.abs().median(), 4))

move = b["close"] / b["close"].shift(10) - 1
stretched = move.abs() > 0.04
pos = (-np.sign(move) * stretched).shift(1)

r = pos * b["close"].pct_change()
curve = r.fillna(0).cumsum()
print("fade return:", round(curve.iloc[-1], 4))
print("deepest hole:", round((curve - curve.cummax()).min(), 4))
