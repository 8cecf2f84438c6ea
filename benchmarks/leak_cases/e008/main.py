import pandas as pd
from backtesting import Backtest, Strategy


class DoubleSeven(Strategy):
    span = 7

    def init(self):
        pass

    def next(self):
        seen = self.data.Close
        if len(seen) < 120:
            return
        if self.position:
            if seen[-1] >= seen[-self.span :].max():
                self.position.close()
        elif seen[-1] <= seen[-self.span :].min() and seen[-1] > seen[-120:].mean():
            self.buy(size=40)


candles = pd.read_csv("data/prices.csv", index_col="date", parse_dates=True).rename(
    columns=str.capitalize
)
res = Backtest(candles, DoubleSeven, cash=30000, commission=0.0003).run()
print("win rate", round(res["Win Rate [%]"], 1), "final", round(res["Equity Final [$]"]))
