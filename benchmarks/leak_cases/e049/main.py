import numpy as np
import pandas as pd

c = pd.read_csv("data/prices.csv", parse_dates=["date"]).set_index("date")["close"]

roc = c.pct_change(55) + c.pct_change(70)
ramp = np.arange(1, 11)
coppock = roc.rolling(10).apply(lambda w: w @ ramp / ramp.sum(), raw=True)

improving = coppock > coppock.shift(3)
pos = improving.astype(int).shift(1, fill_value=0)

r = pos * c.pct_change()
nav = (1 + r.fillna(0)).cumprod()
print(f"NAV {nav.iloc[-1]:.3f}")
print(f"ulcer index {np.sqrt(((nav / nav.cummax() - 1) ** 2).mean()):.4f}")
