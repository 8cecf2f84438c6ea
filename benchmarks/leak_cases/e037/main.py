import numpy as np
import pandas as pd
from align import to_window_start, to_tradeable

SPAN = 3
close = pd.read_csv("data/prices.csv", index_col=0, parse_dates=[0])["close"]
block_return = to_window_start(close.pct_change(SPAN), SPAN)
pos = -np.sign(to_tradeable(block_return, SPAN))

r = pos * close.pct_change()
print("three-day fade", round(r.sum(), 4))
