import pandas as pd
from online import Running

rows = pd.read_csv('data/prices.csv').to_dict('records')
stats, wish, pnl = Running(), [], 0.0
for k, row in enumerate(rows):
    if k:
        pnl += wish[-1] * (row['close'] / rows[k - 1]['close'] - 1)
    stats.add(row['volume'])
    wish.append(int(stats.z(row['volume']) > 1 and row['close'] < row['open']))
print('capitulation buys', sum(wish), 'pnl', round(pnl, 4))
