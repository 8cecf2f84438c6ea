import numpy as np
import pandas as pd
from scipy.stats import zscore

t = pd.read_csv("data/intraday.csv")
signed = np.sign(t["close"] - t["open"]) * t["volume"]
flow = zscore(signed.rolling(6, min_periods=1).sum().to_numpy())

position, total = 0, 0.0
closes = t["close"].to_numpy()
for i in range(1, len(closes)):
    total += position * (closes[i] - closes[i - 1])
    if abs(flow[i]) > 1.5:
        position = -int(np.sign(flow[i]))
    elif abs(flow[i]) < 0.3:
        position = 0
print("order flow fade:", round(total, 2))
