import polars as pl

src = pl.read_csv("data/prices.csv", try_parse_dates=True)

out = src.with_columns(
    mid=pl.col("close").rolling_median(window_size=13, center=True),
    ret=pl.col("close").pct_change(),
).with_columns(
    signal=pl.when(pl.col("close") < pl.col("mid")).then(1).otherwise(-1),
).with_columns(
    pnl=pl.col("signal").shift(1) * pl.col("ret"),
)

pnl = out["pnl"].drop_nulls()
print("mean", round(pnl.mean(), 5))
print("sharpe", round(pnl.mean() / pnl.std() * 252**0.5, 2))
