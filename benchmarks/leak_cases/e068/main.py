import polars as pl

session = pl.col("timestamp").dt.date()
turnover = (pl.col("close") * pl.col("volume")).cum_sum().over(session)
vwap = turnover / pl.col("volume").cum_sum().over(session)

r = (
    pl.scan_csv("data/intraday.csv", try_parse_dates=True)
    .with_columns(above=(pl.col("close") - vwap).round(6).sign())
    .with_columns(pos=pl.col("above").shift(1).over(session).fill_null(0))
    .with_columns(pnl=pl.col("pos") * pl.col("close").pct_change())
    .collect()
)

print("VWAP trend:", round(r["pnl"].sum(), 4))
