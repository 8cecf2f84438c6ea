import numpy as np
import pandas as pd

days = pd.read_csv("data/prices.csv", parse_dates=["date"])
macro = pd.read_csv("data/macro.csv", parse_dates=["month", "release_date"])

slot = np.searchsorted(macro["release_date"].values, days["date"].values, side="left") - 1
known = np.where(slot >= 0, macro["cpi_yoy"].values[np.maximum(slot, 0)], 2.5)

lean = np.where(known > 2.5, -1, 1)
price = days["close"].values
forward = np.append(price[1:] / price[:-1] - 1, 0.0)

result = lean * forward
print("total", result.sum().round(4))
print("short share", (lean < 0).mean().round(2))
