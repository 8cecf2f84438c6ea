"""Decide at a close, fill at the next open, pay for every trade, and report only the test period."""

import pandas as pd
import vectorbt as vbt

PRICES = "prices.csv"  # date, open, high, low, close; adjusted alike
TEST_START = "2021-01-01"  # Choose and fit everything on earlier dates.
COST_BPS = 10  # One way.
WINDOW = 100

bars = pd.read_csv(PRICES, index_col="date", parse_dates=True).sort_index()

# The rule. Each row may use that day's close and anything earlier.
target = bars["close"] > bars["close"].rolling(WINDOW).mean()

# vectorbt fills on the signal's own row, so move the signal to the next row and fill at its open.
position = target.shift(1, fill_value=False)
portfolio = vbt.Portfolio.from_signals(
    bars["close"], entries=position, exits=~position, price=bars["open"], fees=COST_BPS / 10_000, freq="1D"
)

result = pd.DataFrame(
    {
        "strategy": portfolio.returns(),
        "turnover": position.astype(float).diff().abs(),
        "benchmark": bars["close"].pct_change(),
    }
)
test = result.loc[TEST_START:].dropna()
test.to_csv("returns.csv")  # Already net of costs: tell audit_returns so, with returns_are_net.
print(f"Test Sharpe: {test['strategy'].mean() / test['strategy'].std() * 252**0.5:.2f}")
