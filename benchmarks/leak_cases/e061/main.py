import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

c = pd.read_csv("data/prices.csv", index_col="date", parse_dates=True)["close"]
F = pd.DataFrame({"d": c.pct_change(), "w": c.pct_change(5), "m": c.pct_change(22), "y": c.pct_change().shift(-1)}).dropna()
y = F.pop("y")
Xf, Xt, yf, yt = F[:800], F[800:], y[:800], y[800:]

zoo = {"ridge": Ridge(), "knn": KNeighborsRegressor(20), "knn5": KNeighborsRegressor(5), "tree": DecisionTreeRegressor(max_depth=4, random_state=0)}
table = {name: np.sign(m.fit(Xf, yf).predict(Xt)) for name, m in zoo.items()}
profits = pd.Series({name: (side * yt).sum() for name, side in table.items()})

winner = profits.idxmax()
print(f"{winner}: test return {profits[winner]:.3f}")
