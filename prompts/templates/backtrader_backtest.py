"""Decide at a close, fill at the next open, pay for every trade, and report only the test period."""

import backtrader as bt
import pandas as pd

PRICES = "prices.csv"  # date, open, high, low, close; adjusted alike
TEST_START = "2021-01-01"  # Choose and fit everything on earlier dates.
COST_BPS = 10  # One way.
WINDOW = 100


class Trend(bt.Strategy):
    def __init__(self):
        self.average = bt.indicators.SMA(self.data.close, period=WINDOW)

    def next(self):
        # The rule. [0] is the bar that just closed and [-1] the one before; a positive index is the future.
        wanted = self.data.close[0] > self.average[0]
        # A market order fills at the next open. Leave cheat-on-close and cheat-on-open off.
        if wanted and not self.position:
            self.order_target_percent(target=0.95)
        elif self.position and not wanted:
            self.close()


bars = pd.read_csv(PRICES, index_col="date", parse_dates=True).sort_index()

cerebro = bt.Cerebro(stdstats=False)
cerebro.adddata(bt.feeds.PandasData(dataname=bars))
cerebro.addstrategy(Trend)
cerebro.broker.setcash(1_000_000)
cerebro.broker.setcommission(commission=COST_BPS / 10_000)
cerebro.addanalyzer(bt.analyzers.TimeReturn, _name="daily", timeframe=bt.TimeFrame.Days)
net = pd.Series(cerebro.run()[0].analyzers.daily.get_analysis())

result = pd.DataFrame({"strategy": net, "benchmark": bars["close"].pct_change()}).rename_axis("date")
test = result.loc[TEST_START:].dropna()
test.to_csv("returns.csv")  # Already net of costs: tell audit_returns so, with returns_are_net.
print(f"Test Sharpe: {test['strategy'].mean() / test['strategy'].std() * 252**0.5:.2f}")
