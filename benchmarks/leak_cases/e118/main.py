import pandas as pd

price = pd.read_csv("data/prices.csv", index_col="date", parse_dates=True)["close"]

month_end = price.resample("BME").last()
fair = month_end.reindex(price.index).bfill()

discount = fair / price - 1
own = discount > 0.01

daily = price.pct_change()
strategy = daily.where(own.shift(1, fill_value=False), 0.0)

print("strategy:", round((1 + strategy).prod(), 2))
print("market:", round((1 + daily).prod(), 2))
