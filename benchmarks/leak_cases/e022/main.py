import pandas as pd

bars = pd.read_csv("data/prices.csv", index_col=0, parse_dates=[0])

breakout = bars["close"] > bars["high"].rolling(15).max().shift(1)
follow = bars["close"].shift(-1) > bars["close"]
entry = breakout & follow

holding = entry.rolling(3).max().shift(1).fillna(0)
r = holding * bars["close"].pct_change()

wins = r[r > 0].sum()
losses = -r[r < 0].sum()
print("signals", int(entry.sum()))
print("profit factor", round(wins / losses, 2))
