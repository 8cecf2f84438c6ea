import pandas as pd

b = pd.read_csv("data/prices.csv", parse_dates=["date"]).set_index("date")
b["buy_at"] = b["open"].shift(-1)
b["sell_at"] = b["open"].shift(-2)

lower_wick = b[["open", "close"]].min(axis=1) - b["low"]
sig = lower_wick > 0.5 * (b["high"] - b["low"])

trades = b[sig].dropna()
pnl = trades["sell_at"] / trades["buy_at"] - 1 - 0.0004

print("hammers", len(pnl))
print("median", round(pnl.median(), 5))
print("sum", round(pnl.sum(), 4))
