import numpy as np
import pandas as pd
from backtesting import Backtest, Strategy
from scipy import signal


def lowpass(values, cutoff):
    sos = signal.butter(3, cutoff, output="sos")
    return signal.sosfiltfilt(sos, np.asarray(values))


class Glide(Strategy):
    cutoff = 0.12

    def init(self):
        self.line = self.I(lowpass, self.data.Close, self.cutoff)

    def next(self):
        if self.line[-1] > self.line[-2] and not self.position:
            self.buy(size=50)
        elif self.line[-1] < self.line[-2] and self.position:
            self.position.close()


ohlc = pd.read_csv("data/prices.csv", parse_dates=["date"]).set_index("date")
ohlc.columns = [c.capitalize() for c in ohlc.columns]
print(Backtest(ohlc, Glide, cash=50_000).run()[["Return [%]", "# Trades"]].to_dict())
