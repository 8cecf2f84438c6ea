import polars as pl

day = pl.col("timestamp").dt.date()
hi = pl.col("high").max().over(day)
lo = pl.col("low").min().over(day)

t = (
    pl.read_csv("data/intraday.csv", try_parse_dates=True)
    .with_columns(place=(pl.col("close") - lo) / (hi - lo))
    .with_columns(side=(pl.col("place") < 0.2).cast(int) - (pl.col("place") > 0.8).cast(int))
    .with_columns(pnl=(pl.col("side").shift(1) * pl.col("close").pct_change()).over(day))
)

print("range trading total", round(t["pnl"].sum(), 4))
print("bars in market", t["side"].abs().sum())
