import numpy as np
import pandas as pd

bars = pd.read_csv("data/prices.csv", index_col="date", parse_dates=True)
dip = (bars.close.pct_change(2) < -0.02).to_numpy()

log = []
i = 0
while i < len(bars) - 7:
    if not dip[i]:
        i += 1
        continue
    entry = bars.open.iloc[i + 1]
    week = bars.close.iloc[i + 1:i + 6]
    k = int(week.to_numpy().argmax())
    log.append(week.iloc[k] / entry - 1)
    i += k + 1

print(len(log), "trades, mean", round(np.mean(log), 4))
print("t-stat", round(np.mean(log) / np.std(log) * len(log) ** 0.5, 1))
