import pandas as pd
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

c = pd.read_csv("data/prices.csv", index_col=0, parse_dates=[0])["close"]
f = pd.DataFrame(
    {"q": c.pct_change(63), "h": c.pct_change(126), "fwd": c.shift(-8) / c - 1}
).dropna()

folds = StratifiedKFold(4, shuffle=True, random_state=9)
votes = cross_val_predict(
    KNeighborsClassifier(7), f[["q", "h"]], f["fwd"] > 0, cv=folds
)
oof = pd.Series(votes, index=f.index)

gain = f["fwd"][oof]
print(f"cross-validated: {len(gain)} longs")
print(f"average 8-day gain {gain.mean():.3%}")
