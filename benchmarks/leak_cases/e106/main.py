import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from prep import make_xy

X, y, ret = make_xy(pd.read_csv("data/prices.csv", index_col=0, parse_dates=[0]))
n = 900
rf = RandomForestClassifier(20, max_depth=4, random_state=1).fit(X[:n], y[:n])
side = np.where(rf.predict(X[n:]), 1, -1)
pnl = side * ret[n:]
print("Sharpe", round(pnl.mean() / pnl.std() * 252**0.5, 1))
