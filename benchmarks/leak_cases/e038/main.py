import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils import resample

b = pd.read_csv("data/prices.csv", index_col=0, parse_dates=[0])
d = pd.DataFrame({"a": b.close.pct_change(), "b": b.volume.pct_change(), "nxt": b.close.pct_change().shift(-1)}).dropna()
d["jump"] = d.nxt > 0.015

rare, common = d[d.jump], d[~d.jump]
boosted = resample(rare, n_samples=len(common), random_state=0)
balanced = pd.concat([common, boosted]).sample(frac=1, random_state=0)

k = len(balanced) * 3 // 4
fit, check = balanced.iloc[:k], balanced.iloc[k:]
rf = RandomForestClassifier(15, random_state=0).fit(fit[["a", "b"]], fit.jump)
print("mean return when buying", round(check.nxt[rf.predict(check[["a", "b"]])].mean(), 4))
