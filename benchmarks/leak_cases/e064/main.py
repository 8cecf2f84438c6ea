import pandas as pd
from sklearn.preprocessing import StandardScaler

px = pd.read_csv("data/wide.csv", index_col=0, parse_dates=[0])
momentum = px.pct_change(40).iloc[40:]

scaled = (
    StandardScaler()
    .fit_transform(momentum.dropna(axis=0, how="all").T.values)
    .T
)
z = pd.DataFrame(scaled, momentum.index, momentum.columns)

w = (z.clip(-2, 2) / 10).shift(1)
r = (w * px.pct_change()).sum(axis=1)

print("return", round(r.sum(), 4))
print("net exposure", round(w.sum(axis=1).mean(), 4))
