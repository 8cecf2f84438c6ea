import numpy as np
import pandas as pd

b = pd.read_csv('data/prices.csv', index_col=0, parse_dates=[0])
b['ret'] = b['close'].pct_change()
b['stress'] = b['ret'].rolling(20).std()

bucket = pd.qcut(b['stress'], 5, labels=False)
allocation = bucket.map({0: 1.5, 1: 1.2, 2: 1.0, 3: 0.5, 4: 0.0})

b['port'] = allocation.shift(1) * b['ret']
summary = b[['ret', 'port']].agg(['mean', 'std'])
sharpe = summary.loc['mean'] / summary.loc['std'] * np.sqrt(252)

print('market', round(sharpe['ret'], 2))
print('timed', round(sharpe['port'], 2))
