import polars as pl

g = (
    pl.scan_csv("data/panel.csv", try_parse_dates=True)
    .with_columns(
        day=pl.col("close").pct_change().over("ticker"),
        week=pl.col("close").pct_change(5).over("ticker"),
    )
    .with_columns(gap=pl.col("week").mean().over("date", "sector") - pl.col("week"))
    .with_columns(w=pl.col("gap").clip(-0.05, 0.05).shift(1).over("ticker") * 4)
    .collect()
)

book = g.group_by("date").agg((pl.col("w") * pl.col("day")).sum())["w"]
print(f"mean {book.mean():.6f}")
print(f"sd {book.std():.6f}")
