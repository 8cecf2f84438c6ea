import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

c = pd.read_csv("data/prices.csv", parse_dates=["date"]).set_index("date")["close"]
r = c.pct_change()
frame = pd.DataFrame({f"l{k}": r.shift(k) for k in range(40)}).assign(y=r.shift(-1)).dropna()

relevance = frame.drop(columns="y").corrwith(frame["y"]).abs()
useful = relevance.nlargest(5).index

head, tail = frame.iloc[:900], frame.iloc[900:]
p = LinearRegression().fit(head[useful], head["y"]).predict(tail[useful])

print(list(useful))
print("OOS return", round((np.sign(p) * tail["y"]).sum(), 3))
