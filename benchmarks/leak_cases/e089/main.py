import polars as pl
from universe import liquid_names

panel = pl.read_csv("data/panel.csv", try_parse_dates=True)
panel = panel.join(liquid_names(panel), on="ticker", how="semi").sort("date", "ticker")

own = (
    panel.with_columns(r=pl.col("close").pct_change().over("ticker"))
    .group_by("date", maintain_order=True)
    .agg(pl.col("r").mean(), n=pl.len())
)
print("equal weight:", round((own["r"].drop_nulls() + 1).product(), 3))
