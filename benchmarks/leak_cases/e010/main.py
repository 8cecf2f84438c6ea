import numpy as np
import pandas as pd

q = pd.read_csv('data/prices.csv', index_col='date', parse_dates=True)

up = (q['high'] - q['low'].shift()).abs().rolling(7).sum()
down = (q['low'] - q['high'].shift()).abs().rolling(7).sum()
q['stance'] = np.where(up > down, 1, -1)

q['logret'] = np.log(q['close'] / q['close'].shift())
q['system'] = q['stance'] * q['logret']

totals = q[['logret', 'system']].sum().apply(np.exp)
print('buy and hold x%.2f' % totals['logret'])
print('vortex       x%.2f' % totals['system'])
print('long share    %.2f' % (q['stance'] > 0).mean())
