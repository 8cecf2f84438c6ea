import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.utils import resample

k = pd.read_csv("data/prices.csv", parse_dates=["date"]).set_index("date")
d = pd.DataFrame({"x": k.close.pct_change() * 100, "z": k.close.pct_change(7) * 100, "nxt": k.close.pct_change().shift(-1)}).dropna()
d["big"] = d.nxt > 0.01
train, test = d.iloc[:840], d.iloc[841:]

vote = np.zeros(len(test))
for seed in range(5):
    extra = resample(train[train.big], n_samples=int((~train.big).sum()), random_state=seed)
    bag = pd.concat([train[~train.big], extra]).sample(frac=1, random_state=seed)
    vote += LogisticRegression().fit(bag[["x", "z"]], bag.big).predict_proba(test[["x", "z"]])[:, 1] / 5

print("test return", round(test.nxt[vote > 0.5].sum(), 4))
