import numpy as np
import pandas as pd
from daily import daily_features

bars = pd.read_csv('data/intraday.csv', parse_dates=['timestamp'])
bars['day'] = bars['timestamp'].dt.floor('D')
merged = bars.merge(daily_features(bars), on='day', how='left')

pullback = merged['close'].diff(3) * merged['daily_mom'] < 0
pos = (np.sign(merged['daily_mom']) * pullback).shift(1)
print('pnl', round((pos * merged['close'].pct_change()).sum(), 4))
