import polars as pl

c = pl.col("close")

res = (
    pl.scan_csv("data/prices.csv", try_parse_dates=True)
    .with_columns(level=(c - c.min()) / (c.max() - c.min()))
    .with_columns(alloc=1 - pl.col("level"))
    .with_columns(gain=pl.col("alloc").shift(1) * c.pct_change())
    .drop_nulls()
    .collect()
)

growth = (res["gain"] + 1).product()
print(f"buy low allocation: x{growth:.2f}")
print(f"mean allocation: {res['alloc'].mean():.2f}")
