"""A vote among signals. Each is the sign of one past day's return, or its opposite."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

close = pd.read_csv("sp500.csv", index_col="Date", parse_dates=True)["Close"]
market = close.pct_change()
signals = json.loads(Path("settings.json").read_text())
votes = sum(side * np.sign(market.shift(lag)).fillna(0) for lag, side in signals)
position = (votes / len(signals)).shift(1)
strategy = position * market
print(f"Sharpe {strategy.mean() / strategy.std() * 252**0.5:.2f}")
