import numpy as np
import pandas as pd
from trainer import descend

r = np.diff(np.log(pd.read_csv("data/prices.csv")["close"].to_numpy())) * 100
X = np.stack([r[k:len(r) - 12 + k] for k in range(12)], axis=1)
y = r[12:]
Xa, ya, Xb, yb = X[:800], y[:800], X[800:], y[800:]

w = descend(Xa, ya, monitor=(Xb, yb))
print("unseen data pnl", (np.sign(Xb @ w) * yb).sum().round(2))
