import numpy as np
import pandas as pd

BLOCK = 5


def coarse(x):
    usable = len(x) // BLOCK * BLOCK
    return x[:usable].reshape(-1, BLOCK).mean(axis=1)


close = pd.read_csv("data/prices.csv")["close"].to_numpy()
weekly = coarse(close)
change = np.diff(weekly, prepend=weekly[0])
slow = np.repeat(change, BLOCK)

n = len(slow)
ret = np.diff(close[:n]) / close[: n - 1]
print("weekly trend, lagged a day:", (np.sign(slow[:-1]) * ret).sum().round(3))
