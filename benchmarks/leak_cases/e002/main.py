import numpy as np
import pandas as pd

c = pd.read_csv("data/prices.csv", index_col="date", parse_dates=True)["close"]

measured = pd.DataFrame({n: c.pct_change(n) / n**0.5 for n in (10, 40, 70)})
ladder = measured.reindex(columns=range(10, 71, 10))
ladder = ladder.interpolate(axis=1, limit_area="inside")

agreement = np.sign(ladder).mean(axis=1)
w = agreement.shift(1)

r = w * c.pct_change()
print("term structure of momentum")
print("return", round(r.sum(), 4))
print("mean size", round(w.abs().mean(), 2))
