import numpy as np
import pandas as pd
import statsmodels.api as sm

y = np.log(pd.read_csv("data/prices.csv", index_col="date", parse_dates=True)["close"]) * 100
train = y.iloc[:500]

spec = dict(level="local level")
params = sm.tsa.UnobservedComponents(train.values, **spec).fit(disp=False, maxiter=15).params
run = sm.tsa.UnobservedComponents(y.values, **spec).filter(params)

state = pd.Series(run.filtered_state[0], y.index).iloc[500:]
side = np.sign(state.diff(10))

pnl = side.shift(1) * y.diff()
print("filtered trend, pct points:", round(pnl.sum(), 2))
print("days", int(side.count()))
