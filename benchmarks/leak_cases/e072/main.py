import numpy as np
import pandas as pd
from framework import Rule


class Fisher(Rule):
    def signal(self, bars):
        lo, hi = bars.close.rolling(20).min(), bars.close.rolling(20).max()
        x = (2 * (bars.close - lo) / (hi - lo) - 1).clip(-0.99, 0.99)
        return np.sign(np.arctanh(x).ewm(span=4).mean().diff())


pos, total = Fisher().evaluate(pd.read_csv("data/prices.csv", parse_dates=["date"]).set_index("date"))
print("Fisher transform:", round(total, 4))
