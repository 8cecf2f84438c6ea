"""Decide at a close, fill at the next open, pay for every trade, and report only the test period."""

import pandas as pd

PRICES = "prices.csv"  # date, open, high, low, close; adjusted alike
TEST_START = "2021-01-01"  # Choose and fit everything on earlier dates.
COST_BPS = 10  # One way.
WINDOW = 100

bars = pd.read_csv(PRICES, index_col="date", parse_dates=True).sort_index()

# The rule. Each row may use that day's close and anything earlier.
target = (bars["close"] > bars["close"].rolling(WINDOW).mean()).astype(float)

# Yesterday's target is bought at today's open, so the gap overnight belongs to the position before it.
position = target.shift(1).fillna(0.0)
overnight = position.shift(1).fillna(0.0) * (bars["open"] / bars["close"].shift(1) - 1)
intraday = position * (bars["close"] / bars["open"] - 1)
turnover = position.diff().abs()
net = (1 + overnight) * (1 + intraday) - 1 - turnover * COST_BPS / 10_000

result = pd.DataFrame({"strategy": net, "turnover": turnover, "benchmark": bars["close"].pct_change()})
test = result.loc[TEST_START:].dropna()
test.to_csv("returns.csv")  # Already net of costs: tell audit_returns so, with returns_are_net.
print(f"Test Sharpe: {test['strategy'].mean() / test['strategy'].std() * 252**0.5:.2f}")
