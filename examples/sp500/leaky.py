"""Hold the S&P 500 while it is above its 200-day average."""

import pandas as pd

close = pd.read_csv("sp500.csv", index_col="Date", parse_dates=True)["Close"]
market = close.pct_change()
position = (close > close.rolling(200).mean()).astype(float)
strategy = position * market

result = pd.DataFrame({"strategy": strategy, "turnover": position.diff().abs(), "market": market})
result.dropna().to_csv("returns.csv")
