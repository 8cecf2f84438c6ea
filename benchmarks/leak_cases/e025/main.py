import pandas as pd


def add_bands(df, n, k):
    mid = df.close.ewm(span=n).mean()
    width = (df.high - df.low).ewm(span=n).mean() * k
    return df.assign(upper=mid + width, lower=mid - width)


def add_position(df):
    raw = df.close.gt(df.upper).astype(int) - df.close.lt(df.lower).astype(int)
    return df.assign(position=raw.shift(1))


frame = (
    pd.read_csv("data/prices.csv", index_col=0, parse_dates=[0])
    .pipe(add_bands, n=20, k=1.5)
    .pipe(add_position)
    .assign(pnl=lambda d: d.position * d.close.pct_change())
)
print("Keltner", frame.pnl.sum().round(4))
