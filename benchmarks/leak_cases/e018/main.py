import numpy as np
import pandas as pd
from prep import Prep

b = pd.read_csv("data/prices.csv", index_col=0, parse_dates=[0])
frame = pd.DataFrame({"s": b.close.pct_change(3), "l": b.close.pct_change(45), "v": b.volume}).iloc[:-1]
y = b.close.pct_change().shift(-1).dropna().to_numpy()

n = 800
Z = Prep().fit(frame.iloc[:n]).transform(frame)
coef = np.linalg.solve(Z[:n].T @ Z[:n] + 10 * np.eye(3), Z[:n].T @ y[:n])
pred = Z[n:] @ coef
print("test pnl", (np.sign(pred) @ y[n:]).round(4))
