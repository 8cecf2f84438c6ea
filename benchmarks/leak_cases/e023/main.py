import pandas as pd
from counting import run_length

close = pd.read_csv("data/prices.csv", index_col=0, parse_dates=[0])["close"]
falling = run_length(close < close.shift(4))
rising = run_length(close > close.shift(4))

trigger = (falling == 9).astype(int) - (rising == 9).astype(int)
pos = trigger.rolling(5).sum().shift(1)

print("setups", int(trigger.abs().sum()))
print("return", round((pos * close.pct_change()).sum(), 4))
