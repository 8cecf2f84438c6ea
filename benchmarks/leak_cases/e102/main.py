import pandas as pd
from pit import Fundamentals

db = Fundamentals("data/fundamentals.csv")
close = pd.read_csv("data/wide.csv", index_col=0, parse_dates=[0])
chosen = {}
for day in close.index[::63]:
    book_to_price = db.latest(day)["book_value"] / close.loc[day]
    chosen[day] = (book_to_price.rank(ascending=False) <= 4) * 0.25

picks = pd.DataFrame(chosen).T.reindex(close.index, method="ffill")
print("value", round((picks.shift(1) * close.pct_change()).sum().sum(), 4))
