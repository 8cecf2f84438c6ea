import pandas as pd
from overlay import with_stop

close = pd.read_csv("data/prices.csv", index_col=0, parse_dates=[0])["close"]
ret = close.pct_change().fillna(0)
base = (close > close.rolling(80).mean()).astype(float).shift(1).fillna(0)

protected = with_stop(base, ret, limit=0.012)
pnl = protected * ret
print(f"Sharpe with stop: {pnl.mean() / pnl.std() * 252 ** 0.5:.2f}")
print(f"days stopped: {(protected != base).sum()}")
