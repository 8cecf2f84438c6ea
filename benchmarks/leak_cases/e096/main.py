import numpy as np
import pandas as pd
from trendfit import SplineTrend

y = np.log(pd.read_csv("data/prices.csv", index_col=0, parse_dates=[0])["close"])
smooth = SplineTrend(500.0)(y)
size = (smooth.diff() * 400).clip(-1, 1).shift(1)
print("log pnl", round((size * y.diff()).sum(), 3))
