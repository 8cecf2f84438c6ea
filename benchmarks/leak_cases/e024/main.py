import pandas as pd
from allocation import dual_momentum

px = pd.read_csv("data/wide.csv", parse_dates=["date"]).set_index("date")
month_end = px.resample("ME").last()
w = dual_momentum(month_end).reindex(px.index, method="ffill").shift(1)

gross = (w * px.pct_change()).sum(axis=1)
net = gross - 0.001 * w.diff().abs().sum(axis=1)
print(f"gross {gross.sum():.3f} net {net.sum():.3f}")
print(f"average cash {1 - w.sum(axis=1).mean():.0%}")
