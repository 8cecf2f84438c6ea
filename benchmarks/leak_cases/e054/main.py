import numpy as np
import pandas as pd


def first_hour_sign(day):
    return np.sign(day["close"].iloc[11] - day["open"].iloc[0])


def session_return(day):
    return day["close"].iloc[-1] / day["open"].iloc[0] - 1


bars = pd.read_csv("data/intraday.csv", index_col=0, parse_dates=[0])
sessions = bars.groupby(bars.index.normalize())

signs = sessions.apply(first_hour_sign)
result = signs * sessions.apply(session_return) - 0.0002
side = signs.reindex(bars.index, method="ffill")

print(f"{(result > 0).mean():.0%} of sessions won, total {result.sum():.2%}")
print("bars long:", int((side > 0).sum()))
