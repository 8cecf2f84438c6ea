import numpy as np
import pandas as pd
from dataclasses import dataclass
from sklearn.tree import DecisionTreeRegressor
@dataclass
class Window:
    start: int
    length: int = 100
    memory: int = 500
    @property
    def stop(self):
        return self.start + self.length
    @property
    def train(self):
        return slice(self.stop - self.memory, self.stop)
    @property
    def test(self):
        return slice(self.start, self.stop)

c = pd.read_csv("data/prices.csv", parse_dates=["date"]).set_index("date").close
tab = pd.concat([c.pct_change(2), c.pct_change(9), c.pct_change().shift(-1)], axis=1).dropna()
idx, X, y = tab.index, tab.values[:, :2], tab.values[:, 2]
out = []
for w in map(Window, range(600, len(y), 100)):
    tree = DecisionTreeRegressor(max_depth=6, random_state=0).fit(X[w.train], y[w.train])
    out.extend(tree.predict(X[w.test]))
print("walk-forward pnl", round(float(np.sign(out) @ y[600:]), 3))
