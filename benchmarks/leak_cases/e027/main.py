import pandas as pd

close = pd.read_csv('data/prices.csv')['close']
ret = close.pct_change().fillna(0)

best_profit, best_pos, best_args = -1e9, None, None
for days in (1, 2, 3, 5, 8):
    for drop in (0.005, 0.01, 0.02, 0.03):
        pos = (close.pct_change(days) < -drop).shift(1, fill_value=False)
        profit = (1 + ret[pos]).prod() - 1
        if profit > best_profit:
            best_profit, best_pos, best_args = profit, pos, (days, drop)

print('rule:', best_args)
print('days invested:', int(best_pos.sum()))
print('expected profit: {:.1%}'.format(best_profit))
