import pandas as pd


def make_xy(bars):
    ret = bars["close"].pct_change()
    X = pd.DataFrame({"body": bars["close"] / bars["open"], "vol": ret.rolling(10).std()}).dropna()
    ret = ret.loc[X.index]
    return X, ret > 0, ret
