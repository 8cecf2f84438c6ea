import pandas as pd
from significance import p_value

c = pd.read_csv("data/prices.csv", index_col=0, parse_dates=[0])["close"]
r = c.pct_change().fillna(0)
pos = (c.rolling(15).mean() > c.rolling(45).mean()).astype(int).shift(1).fillna(0)

print("return", round((pos * r).sum(), 4))
print("p-value", p_value(pos.to_numpy(), r.to_numpy()))
