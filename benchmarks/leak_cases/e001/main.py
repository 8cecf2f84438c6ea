import numpy as np
import pandas as pd
from statsmodels.tsa.filters.hp_filter import hpfilter


def trend_sign(window):
    _, trend = hpfilter(window, lamb=1600)
    return np.sign(trend[-1] - trend[-2])


logp = np.log(pd.read_csv("data/prices.csv", index_col="date", parse_dates=True)["close"])
values = logp.to_numpy()

sides, side = [], 0
for t in range(1000, len(values)):
    if t % 5 == 0:
        side = trend_sign(values[t - 120 : t])
    sides.append(side)

print("HP trend", round((logp.diff().iloc[1000:] * sides).sum(), 4))
