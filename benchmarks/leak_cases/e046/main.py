import pandas as pd
from system import ewmac, to_forecast

price = pd.read_csv("data/prices.csv", index_col=0, parse_dates=[0])["close"]
rules = [to_forecast(ewmac(price, f, 4 * f)) for f in (4, 16, 32)]
forecast = sum(rules) / len(rules)

contracts = forecast.shift(1) / 10
points = contracts * price.diff()
print(f"points {points.sum():.1f}, skew {points.skew():.2f}")
