import numpy as np
import pandas as pd

i = pd.read_csv("data/intraday.csv", parse_dates=["timestamp"]).set_index("timestamp")
day = i.index.normalize()
clock = i.index.strftime("%H:%M")

so_far = i["close"] / i.groupby(day)["open"].transform("first") - 1
decision = np.sign(so_far).where(clock == "15:00")
late = decision.groupby(day).ffill().groupby(day).shift(1).fillna(0)

pnl = (late * i["close"].pct_change()).groupby(day).sum()
print("last hour momentum")
print("bp per day", round(pnl.mean() * 1e4, 2))
print("hit rate", round((pnl > 0).mean(), 2))
