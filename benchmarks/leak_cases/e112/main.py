import pandas as pd

px = pd.read_csv('data/prices.csv', parse_dates=['date']).set_index('date')['close']
releases = pd.read_csv('data/macro.csv', parse_dates=['month', 'release_date']).set_index('release_date')['cpi_yoy']

sheet = pd.concat([px, releases], axis=1).sort_index(ascending=False)
sheet['cpi_yoy'] = sheet['cpi_yoy'].bfill()
sheet = sheet.dropna(subset=['close']).sort_index()

ref = sheet['cpi_yoy']
weight = (4 - ref).clip(0, 2) / 2
r = weight.shift(1) * sheet['close'].pct_change()

print('mean weight', round(weight.mean(), 2))
print('return', round(r.sum(), 4))
