import numpy as np
import pandas as pd
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVR

src = pd.read_csv('data/prices.csv', parse_dates=['date']).set_index('date')
D = src[['close', 'volume']].assign(mom=src.close.diff(10), y=src.close.pct_change().shift(-1) * 100).dropna()

Z = MinMaxScaler().fit_transform(D[['close', 'volume', 'mom']])
k = int(0.55 * len(D))

svr = SVR(C=0.5).fit(Z[:k], D.y[:k])
score = svr.predict(Z[k:])

ret = np.where(score > 0, D.y[k:], 0)
print('test return %.1f%%' % ret.sum())
