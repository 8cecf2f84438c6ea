import numpy as np
import pandas as pd

GOAL = 0.10 / np.sqrt(252)

px = pd.read_csv("data/prices.csv", parse_dates=["date"]).set_index("date")["close"]
r = px.pct_change()

direction = np.sign(px.pct_change(90)).shift(1)
risk = r.clip(upper=0).pow(2).ewm(span=5).mean().pow(0.5)
scaled = direction * (GOAL / risk).clip(upper=3)

managed = (scaled * r).dropna()
plain = (direction * r).dropna()
for name, x in (("managed", managed), ("plain", plain)):
    print(name, round(x.mean() / x.std() * np.sqrt(252), 2))
