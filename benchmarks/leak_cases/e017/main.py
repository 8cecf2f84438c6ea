import pandas as pd
from transforms import window_change, settle

px = pd.read_csv("data/wide.csv", index_col=0, parse_dates=[0])
change = window_change(px, 5)
ranks = settle(change).rank(axis=1, pct=True)
w = (ranks - 0.5).shift(1) / 3

pnl = (w * px.pct_change()).sum(axis=1)
print("weekly momentum IR", round(pnl.mean() / pnl.std() * 252**0.5, 2))
