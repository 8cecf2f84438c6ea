import numpy as np
import pandas as pd

r = pd.read_csv('data/prices.csv', index_col='date', parse_dates=True)['close'].pct_change().dropna()
weekday = r.index.dayofweek

season = r.groupby(weekday).transform(lambda s: s.expanding(26).mean().shift(1))
side = np.sign(season)
pnl = side * r

# descriptive only
full = r.groupby(weekday).mean() * 1e4

print('weekday means (bp):', full.round(1).tolist())
print('strategy total:', round(pnl.sum(), 4))
print('days traded:', int(side.count()))
