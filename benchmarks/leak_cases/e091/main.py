import pandas as pd
from measures import rolling_beta, annualise

r = pd.read_csv("data/wide.csv", index_col="date", parse_dates=True).pct_change()
beta = rolling_beta(r, r.mean(axis=1), 150)
order = beta.rank(axis=1)
w = -order.sub(order.mean(axis=1), axis=0)
w = w.div(w.abs().sum(axis=1), axis=0).shift(1)
print("BAB: return %.3f, vol %.3f" % annualise((w * r).sum(axis=1)))
tilt = (w * beta).sum(axis=1)
print("mean beta %.2f" % tilt.mean())
