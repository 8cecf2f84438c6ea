import numpy as np
import pandas as pd
import statsmodels.api as sm

bars = pd.read_csv("data/prices.csv", index_col=0, parse_dates=[0])
X = pd.DataFrame({
    "const": 1.0,
    "streak": np.sign(bars.close.diff()).rolling(4).sum(),
    "range": np.log(bars.high / bars.low) * 100,
}).dropna().iloc[:-1]
tomorrow = bars.close.pct_change().shift(-1).reindex(X.index)

cut = 760
logit = sm.Logit((tomorrow.iloc[:cut] > 0).astype(int), X.iloc[:cut]).fit(disp=0)
p = logit.predict(X.iloc[cut:])

earned = tomorrow.iloc[cut:][p > 0.5]
print(len(earned), "days long; total", round(earned.sum(), 4))
