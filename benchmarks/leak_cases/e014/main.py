import numpy as np
import pandas as pd
from analogues import continuation

r = pd.read_csv("data/prices.csv", index_col=0, parse_dates=[0])["close"].pct_change().dropna()
v = r.to_numpy()
calls = np.array([continuation(v[t - 400:t]) for t in range(400, len(v))])

print("analogue forecast pnl", (np.sign(calls) * v[400:]).sum().round(4))
