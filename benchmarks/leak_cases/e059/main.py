import pandas as pd
from replay import Replay

feed = Replay(pd.read_csv("data/prices.csv")["close"])
side, last, total = 0, None, 0.0
while feed.has_more():
    price = feed.pop()
    if last is not None:
        total += side * (price / last - 1)
    side = 1 if feed.latest() > price else -1
    last = price
print("total return", round(total, 2))
