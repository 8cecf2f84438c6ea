import pandas as pd
import json

CONFIG = json.loads('{"window": 30, "fee": 0.0002}')
EXECUTION = {"lag": -1, "max_size": 1.0}


def positions(close, window, lag, max_size):
    z = (close - close.rolling(window).mean()) / close.rolling(window).std()
    return z.clip(-max_size, max_size).shift(lag)


close = pd.read_csv("data/prices.csv", parse_dates=["date"]).set_index("date")["close"]
pos = positions(close, CONFIG["window"], **EXECUTION)
net = pos * close.pct_change() - CONFIG["fee"] * pos.diff().abs()
print(f"net return {net.sum():.2f}")
