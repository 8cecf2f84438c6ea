import numpy as np
import pandas as pd
from statsmodels.regression.rolling import RollingOLS

b = pd.read_csv("data/prices.csv", index_col=0, parse_dates=[0])
rv = np.log(b.high / b.low)
X = pd.DataFrame({"one": 1.0, "d": rv, "w": rv.rolling(5).mean(), "m": rv.rolling(22).mean()}).shift(1).dropna()

coef = RollingOLS(rv.loc[X.index], X, window=250).fit(params_only=True).params
expected = (coef.shift(1) * X).sum(axis=1, min_count=4)
size = (0.012 / expected).clip(0, 2)

r = (size * b.close.pct_change()).dropna()
print("vol", round(r.std() * 252**0.5, 4))
print("return", round(r.mean() * 252, 4))
