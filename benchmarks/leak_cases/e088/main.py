import numpy as np
import pandas as pd

quotes = pd.read_csv("data/panel.csv", parse_dates=["date"])
filings = pd.read_csv("data/fundamentals.csv", parse_dates=["period_end", "filing_date"])
filings["surprise"] = filings.eps - filings.groupby("ticker").eps.shift(1)

j = pd.merge_asof(
    quotes,
    filings.sort_values("filing_date"),
    left_on="date", right_on="filing_date", by="ticker",
    direction="nearest",
)
j["side"] = np.sign(j.surprise).groupby(j.ticker).shift(1)
j["r"] = j.groupby("ticker").close.pct_change()

drift = (j.side * j.r).groupby(j.date).mean()
print("PEAD return", round(drift.sum(), 4))
