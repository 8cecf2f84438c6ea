import pandas as pd
from cleaning import fill_holes

df = pd.read_csv("data/prices.csv")
# reference price: only closes printed on heavy volume count
marks = [c if v > 550_000 else None for c, v in zip(df.close, df.volume)]
ref = fill_holes(marks)

pnl = 0.0
for i in range(len(df) - 1):
    if ref[i] is not None and df.close[i] < ref[i]:
        pnl += df.close[i + 1] / df.close[i] - 1
print("total", round(pnl, 3))
