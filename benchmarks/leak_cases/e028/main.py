import numpy as np
import pandas as pd

px = pd.read_csv("data/prices.csv", parse_dates=["date"])
cpi = pd.read_csv("data/macro.csv", parse_dates=["month", "release_date"])

d = pd.merge_asof(px, cpi[["month", "cpi_yoy"]], left_on="date", right_on="month")
d = d.set_index("date")

d["hot"] = d["cpi_yoy"] > 3.0
d["weight"] = np.where(d["hot"], -0.5, 1.0)
d["pnl"] = d["weight"].shift(1) * d["close"].pct_change()

print("days short:", int(d["hot"].sum()))
print("total:", round(d["pnl"].sum(), 4))
print("sharpe:", round(d["pnl"].mean() / d["pnl"].std() * 252**0.5, 2))
