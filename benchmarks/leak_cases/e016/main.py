import pandas as pd

d = pd.read_csv("data/prices.csv", index_col="date", parse_dates=True)

months = d["close"].resample("MS").last()
monthly_trend = (months / months.rolling(3).mean() - 1).reindex(d.index, method="ffill")

invested = (monthly_trend > 0).astype(int)
d["strategy"] = invested.shift(1) * d["close"].pct_change()

by_year = d["strategy"].groupby(d.index.year).sum()
for year, value in by_year.items():
    print(year, f"{value:+.1%}")

print("overall", f"{by_year.sum():+.1%}")
