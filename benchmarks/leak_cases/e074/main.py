import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingRegressor
import features

data = features.table()
parts = []
for year in (2021, 2022, 2023):
    old = data[data.index.year < year].iloc[:-1]
    new = data[data.index.year == year]
    gb = GradientBoostingRegressor(n_estimators=20, max_depth=2, random_state=0).fit(old[features.NAMES], old.target)
    parts.append(pd.Series(gb.predict(new[features.NAMES]), new.index))
print("pnl", round((np.sign(pd.concat(parts)) * data.target).sum(), 4))
