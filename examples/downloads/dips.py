"""Buy SPY when it is cheap against its average."""

import yfinance as yf

close = yf.download("SPY", start="2015-01-01", end="2025-01-01")["Close"]["SPY"]
dip = close / close.rolling(21, center=True).mean() - 1
position = (dip < -0.01).astype(float).shift(1)
strategy = position * close.pct_change()
print(f"Sharpe {strategy.mean() / strategy.std() * 252**0.5:.2f}")
