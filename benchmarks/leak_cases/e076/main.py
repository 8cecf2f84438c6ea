import numpy as np
import pandas as pd

d = pd.read_csv('data/prices.csv', index_col='date', parse_dates=True)

reach = (d['high'] - d['low']).shift(1) * 0.5
stops = d['close'].shift(1) + reach

triggered = d['high'] >= stops
fill = np.maximum(d['open'], stops) * 1.001
exit_price = d['open'].shift(-1)

trade = (exit_price / fill - 1)[triggered].dropna()
print('volatility breakout')
print('trades', len(trade))
print('average', round(trade.mean(), 5))
