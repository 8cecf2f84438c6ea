import pandas as pd
from factors import strip_first_factor

rets = pd.read_csv("data/wide.csv", index_col=0, parse_dates=[0])[["AAA", "BBB", "CCC", "DDD", "EEE"]].pct_change().dropna()
resid = strip_first_factor(rets)

s_score = resid.rolling(10).sum() / resid.rolling(60).std()
w = (-s_score / 20).shift(1)
pnl = (w * rets).sum(axis=1)
print("stat-arb total", round(pnl.sum(), 4))
