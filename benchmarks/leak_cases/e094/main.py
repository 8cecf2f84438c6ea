import pandas as pd
from review import excursion_table

bars = pd.read_csv("data/prices.csv", parse_dates=["date"]).set_index("date")
signal = bars.close.pct_change(3) < -0.03
pos = signal.rolling(4).max().shift(1).fillna(0)

print("return", round((pos * bars.close.pct_change()).sum(), 4))
print(excursion_table(bars, signal, 4).round(4).to_dict())
