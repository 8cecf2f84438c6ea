import pandas as pd

def ticket_price(bar):
    return (bar.high + bar.low + bar.open) / 3

bars = pd.read_csv("data/prices.csv", index_col=0, parse_dates=[0])
bars["ema"] = bars["close"].ewm(span=5).mean()

money, stock = 10_000.0, 0.0
for bar in bars.iloc[10:].itertuples():
    bullish = bar.close > bar.ema
    if bullish and not stock:
        stock, money = money / ticket_price(bar), 0.0
    elif stock and not bullish:
        money, stock = stock * ticket_price(bar), 0.0

print("final", round(money + stock * bars["close"].iloc[-1]))
