import numpy as np
import pandas as pd
from tracking import tracker

p = np.log(pd.read_csv("data/prices.csv").close.values)
update = tracker(0.2, 0.01)
lean = np.clip([update(x) * 300 for x in p], -1, 1)
print("tracker pnl", (lean[:-1] * np.diff(p)).sum().round(4))
