import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

df = pd.read_csv("data/prices.csv", index_col=0, parse_dates=[0])
df["rsv"] = (df.close - df.low.rolling(9).min()) / (df.high.rolling(9).max() - df.low.rolling(9).min())
df["chg"] = df.close.pct_change()
df["nxt"] = df.chg.shift(-1)
df["direction"] = np.sign(df.nxt)
df = df.dropna()

predictors = ["rsv", "chg", "direction"]
a, b = df[:900], df[900:]
lr = LogisticRegression().fit(a[predictors], a.direction)
trade = lr.predict(b[predictors])
print("test profit", round((trade * b.nxt).sum(), 2))
