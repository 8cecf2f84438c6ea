import numpy as np
import pandas as pd

c = pd.read_csv('data/prices.csv', index_col=0, parse_dates=[0])['close']
r = c.pct_change()

raw = -np.sign(c.diff(2)).shift(1)
shadow = (raw * r).fillna(0).cumsum()

healthy = shadow > shadow.rolling(40).mean()
gate = raw * healthy.shift(1, fill_value=False)

live = gate * r
print('always on', round(shadow.iloc[-1], 3))
print('filtered ', round(live.sum(), 3))
print('switched off', round(1 - healthy.mean(), 2))
