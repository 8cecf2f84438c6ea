import pandas as pd
from sklearn.tree import DecisionTreeClassifier
from labels import first_touch

close = pd.read_csv("data/prices.csv", index_col=0, parse_dates=[0])["close"]
X = pd.DataFrame({"a": close.pct_change(5), "b": close.pct_change(30)}).dropna()
y = pd.Series(first_touch(close.to_numpy(), 0.02, 10), close.index).loc[X.index]

clf = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X.iloc[:835], y.iloc[:835])
go = clf.predict(X.iloc[850:])
r = pd.Series(go, X.index[850:]).shift(1) * close.pct_change()
print("barrier model", round(r.sum(), 4))
