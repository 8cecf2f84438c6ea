import numpy as np
import pandas as pd

MULT, FLOOR = 4, 0.85

rets = pd.read_csv("data/prices.csv", index_col="date", parse_dates=True)["close"].pct_change().dropna()

wealth = high_water = 1.0
cushion_w = {}
for day, r in rets.items():
    cushion = max(wealth - FLOOR * high_water, 0)
    cushion_w[day] = min(1.0, MULT * cushion / wealth)
    wealth *= 1 + cushion_w[day] * r
    high_water = max(high_water, wealth)

print(f"CPPI wealth {wealth:.3f}")
print(f"average risky share {np.mean(list(cushion_w.values())):.2f}")
