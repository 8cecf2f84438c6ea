import pandas as pd


def load():
    table = pd.read_csv("data/wide.csv", parse_dates=["date"]).set_index(
        "date"
    )
    return table.loc["2020-06-01":].dropna(axis="columns")


def weights(prices):
    dist = prices / prices.rolling(100).min() - 1
    calm = dist.rank(axis=1) <= 3
    return calm.div(3).shift(1)


prices = load()
w = weights(prices)
ret = (w * prices.pct_change()).sum(axis=1)
print(prices.shape[1], "stocks; return", round(ret.sum(), 3))
