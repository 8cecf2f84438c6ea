import pandas as pd
from timeline import Timeline

fund = pd.read_csv("data/fundamentals.csv", parse_dates=["period_end", "filing_date"]).query("ticker == 'BBB'").sort_values("filing_date")
eps = Timeline(fund.filing_date, fund.eps)
close = pd.read_csv("data/wide.csv", index_col="date", parse_dates=True)["BBB"]

decisions = pd.Series({day: float(eps.at(day) > 1.2) for day in close.index})
r = decisions.shift(1) * close.pct_change()
print("return", round(r.sum(), 4))
