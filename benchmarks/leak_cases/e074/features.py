import pandas as pd

NAMES = ["kurt", "off_high", "turn"]


def table():
    b = pd.read_csv("data/prices.csv", index_col=0, parse_dates=[0])
    r = b.close.pct_change()
    return pd.DataFrame(
        {
            "kurt": r.rolling(30).kurt(),
            "off_high": b.close / b.high.rolling(60).max(),
            "turn": b.volume.pct_change(5),
            "target": r.shift(-1),
        }
    ).dropna()
