import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d, uniform_filter1d

SIZE = 21
p = pd.read_csv("data/prices.csv")["close"].to_numpy()

avg = uniform_filter1d(p, SIZE, origin=SIZE // 2, mode="nearest")
top = maximum_filter1d(p, SIZE, origin=SIZE // 2, mode="nearest")

long = (p > avg) & (p > 0.98 * top)
r = np.diff(p) / p[:-1]

print("days", int(long.sum()))
print("return", r[long[:-1]].sum().round(4))
