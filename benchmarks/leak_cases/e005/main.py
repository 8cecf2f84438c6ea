import numpy as np
import pandas as pd

p = pd.read_csv('data/panel.csv', parse_dates=['date'])
prev = p.groupby('ticker')['close'].shift()
p['night'] = p['open'] / prev - 1
p['full'] = p['close'] / prev - 1

p['habit'] = p.groupby('ticker')['night'].transform(lambda s: s.ewm(span=40, min_periods=20).mean())
p['tilt'] = p['habit'] - p.groupby('date')['habit'].transform('median')
p['held'] = np.sign(p.groupby('ticker')['tilt'].shift())

daily = p.assign(x=p['held'] * p['full']).groupby('date')['x'].mean().dropna()
print('overnight habit factor')
print('t-stat %.2f' % (daily.mean() / daily.sem()))
