import backtrader as bt
import pandas as pd


class Lagging(bt.Indicator):
    lines = ("gap",)
    params = (("back", 26),)

    def __init__(self):
        self.lines.gap = self.data.close - self.data.high(-self.p.back)


class ChikouRule(bt.Strategy):
    def __init__(self):
        self.chikou = Lagging(self.data)

    def next(self):
        if self.chikou[0] > 0 and self.chikou[-1] > 0 and not self.position:
            self.buy(size=30)
        elif self.chikou[0] < 0 and self.position:
            self.sell(size=30)


cer = bt.Cerebro(stdstats=False)
cer.adddata(bt.feeds.PandasData(dataname=pd.read_csv("data/prices.csv", index_col="date", parse_dates=True)))
cer.addstrategy(ChikouRule)
cer.run()
print("result", round(cer.broker.getvalue() - 10000, 2))
