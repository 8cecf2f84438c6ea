import pandas as pd

c = pd.read_csv('data/prices.csv', index_col=0, parse_dates=[0])['close']
r = c.pct_change()

pos = (c > c.shift(1).rolling(30).quantile(0.6)).astype(int).shift(1)
mine = (pos * r).sum()

# what a trader who knew every move could have collected
available = r.clip(lower=0).sum()
lowest, highest = c.idxmin(), c.idxmax()

print('strategy', round(mine, 3))
print('share of available upside', round(mine / available, 3))
print('low', lowest.date(), 'high', highest.date())
