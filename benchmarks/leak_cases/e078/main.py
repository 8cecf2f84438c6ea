import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

s = pd.read_csv('data/prices.csv', index_col='date', parse_dates=True)['close']
m = pd.DataFrame({'y': np.log(s).diff().shift(-1)})
m['y_avg'] = m['y'].rolling(7).mean()
m['y_prev'] = m['y'].shift(1)
m['dist'] = s / s.rolling(50).mean() - 1
m = m.dropna()

tr, te = m.iloc[:780], m.iloc[780:]
use = ['y_avg', 'y_prev', 'dist']
yhat = Ridge(1e-4).fit(tr[use], tr['y']).predict(te[use])

print('corr', np.corrcoef(yhat, te['y'])[0, 1].round(3))
print('pnl', (np.sign(yhat) * te['y']).sum().round(3))
