import polars as pl

e = pl.read_csv("data/panel.csv", try_parse_dates=True).with_columns(
    realised=(pl.col("close").shift(-1) / pl.col("close") - 1).over("ticker"),
    attention=(pl.col("volume") / pl.col("volume").rolling_mean(30)).over("ticker"),
)
e = e.with_columns(
    signal=(pl.col("attention") - pl.col("attention").mean()).over("date"),
)

per_day = e.group_by("date").agg(pnl=(pl.col("signal") * pl.col("realised")).sum())
pnl = per_day["pnl"]

print("volume premium")
print("IR", round(pnl.mean() / pnl.std() * 252**0.5, 2))
