import pandas as pd
from vendor import snapshot

close = pd.read_csv("data/wide.csv", index_col="date", parse_dates=True)
rows = {}
for day in close.index[::42]:
    ratio = snapshot(as_of=day)["eps"] / close.loc[day]
    rows[day] = (ratio.rank(ascending=False) <= 3) / 3

picks = pd.DataFrame(rows).T.reindex(close.index, method="ffill")
r = (picks.shift(1) * close.pct_change()).sum(axis=1)
print("earnings yield book", round(r.sum(), 3))
