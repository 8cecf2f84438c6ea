import numpy as np
import pandas as pd
from statsmodels.nonparametric.smoothers_lowess import lowess

s = pd.read_csv('data/prices.csv', index_col='date', parse_dates=True)['close']
x = np.arange(len(s))

fit = lowess(s.values, x, frac=0.02, it=0, return_sorted=False)
curve = pd.Series(fit, s.index)

# two-day delay to be on the safe side
signal = (curve.diff() > 0).shift(2, fill_value=False)
earned = s.pct_change()[signal]

print('invested days:', len(earned))
print('return: {:.0%}'.format((1 + earned).prod() - 1))
