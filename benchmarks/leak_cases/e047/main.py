from minibroker import Broker, bars

broker = Broker(cash=5000)
lows, journal = [], {}
for bar in bars("data/prices.csv"):
    broker.fill_pending(bar["open"])
    if len(lows) >= 12:
        broker.pending = 0 if bar["close"] < min(lows[-12:]) else 20
    lows.append(bar["low"])
    journal[bar["date"]] = broker.pending
print("equity", round(broker.cash + broker.shares * bar["close"], 2))
