import backtrader as bt
import pandas as pd


class Bracketed(bt.Strategy):
    def __init__(self):
        self.atr = bt.ind.ATR(period=10)
        self.cross = bt.ind.CrossOver(bt.ind.EMA(period=7), bt.ind.EMA(period=28))

    def next(self):
        if self.position or self.cross[0] <= 0:
            return
        px, a = self.data.close[0], self.atr[0]
        self.buy_bracket(size=25, exectype=bt.Order.Market, stopprice=px - 2 * a, limitprice=px + 3 * a)


def main():
    cb = bt.Cerebro(stdstats=False)
    cb.adddata(
        bt.feeds.PandasData(dataname=pd.read_csv("data/prices.csv", parse_dates=["date"]).set_index("date"))
    )
    cb.addstrategy(Bracketed)
    cb.run()
    print("closing value", round(cb.broker.getvalue(), 1))


main()
