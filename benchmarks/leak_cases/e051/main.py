import numpy as np
import pandas as pd
from regime import variance_ratio

logp = np.log(pd.read_csv('data/prices.csv', parse_dates=['date']).set_index('date')['close'])
trending = variance_ratio(logp, q=5, window=100) > 1
recent = np.sign(logp.diff(5))

sig = recent.where(trending, -recent).shift(1)
out = sig * logp.diff()
print('switching rule', round(out.sum(), 3))
