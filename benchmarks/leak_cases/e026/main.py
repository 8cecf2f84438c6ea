import pandas as pd

close = pd.read_csv('data/wide.csv', index_col=0, parse_dates=[0])
spans = pd.read_csv('data/members.csv', parse_dates=['added', 'removed']).set_index('ticker')

dates = close.index.to_numpy()[:, None]
joined = spans['added'].reindex(close.columns).to_numpy()
left = spans['removed'].reindex(close.columns).fillna(pd.Timestamp('2100-01-01')).to_numpy()
inside = pd.DataFrame((dates >= joined) & (dates < left), close.index, close.columns)

w = inside.div(inside.sum(axis=1), axis=0).shift(1)
r = (w * close.pct_change()).sum(axis=1)

print('names still listed at the end:', int(close.iloc[-1].notna().sum()))
print('index return', round((1 + r).prod() - 1, 4))
