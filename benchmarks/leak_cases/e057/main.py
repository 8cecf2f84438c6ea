import numpy as np
import pandas as pd

panel = pd.read_csv("data/panel.csv", parse_dates=["date"]).set_index(["date", "ticker"])
close = panel["close"].unstack()
change = close.pct_change()

net_advances = np.sign(change).sum(axis=1) / change.count(axis=1)
mcclellan = net_advances.ewm(span=19).mean() - net_advances.ewm(span=39).mean()
risk_on = (mcclellan > 0).shift(1, fill_value=False)

index_return = change.mean(axis=1)
timed = index_return[risk_on]

print("index", round(index_return.sum(), 3))
print("timed", round(timed.sum(), 3))
