import numpy as np
import pandas as pd

x = pd.read_csv("data/panel.csv", parse_dates=["date"])

grouped = x.groupby("ticker")["close"]
x["drop"] = grouped.pct_change(periods=-3)
x["r"] = grouped.pct_change()

# contrarian tilt inside each sector
x["tilt"] = x.groupby(["date", "sector"])["drop"].transform("mean") - x["drop"]
x["lagged"] = x.groupby("ticker")["tilt"].shift()

book = (np.sign(x["lagged"]) * x["r"]).groupby(x["date"]).mean().dropna()
print("annual return", round(252 * book.mean(), 3))
print("annual risk", round(252**0.5 * book.std(), 3))
