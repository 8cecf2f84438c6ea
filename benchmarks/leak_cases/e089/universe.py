import polars as pl


def liquid_names(panel):
    recent = panel.filter(pl.col("date") == pl.col("date").max())
    return recent.filter(pl.col("volume") > 1000).select("ticker")
