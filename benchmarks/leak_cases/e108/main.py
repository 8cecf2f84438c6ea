import numpy as np
import pandas as pd

ticks = pd.read_csv("data/intraday.csv")
price = ticks["close"].to_numpy()

weights = np.arange(1, 12, dtype=float)
weights /= weights.sum()
wma = np.convolve(price, weights, mode="same")

view = np.sign(wma - price)[20:-20]
step = np.diff(price)[20:-19]

points = view * step
print("points", points.sum().round(2))
print("win rate", (points > 0).mean().round(3))
