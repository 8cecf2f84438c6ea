import polars as pl

REPORTING_LAG = "15d"  # conservative

reports = (
    pl.scan_csv("data/fundamentals.csv", try_parse_dates=True)
    .with_columns(public=pl.col("period_end").dt.offset_by(REPORTING_LAG))
    .sort("public")
)
z = (
    pl.scan_csv("data/panel.csv", try_parse_dates=True)
    .join_asof(reports, left_on="date", right_on="public", by="ticker")
    .with_columns(good=(pl.col("eps") > 1.5).shift(1).over("ticker"), r=pl.col("close").pct_change().over("ticker"))
    .collect()
)
print("high earners, mean daily bp:", round(z.filter("good")["r"].mean() * 1e4, 2))
