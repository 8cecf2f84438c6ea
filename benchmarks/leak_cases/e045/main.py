from sklearn.tree import DecisionTreeRegressor
from data_module import load, split

tr, te = split(load())
cols = ["m20", "m60"]
p = DecisionTreeRegressor(min_samples_leaf=10, random_state=0).fit(tr[cols], tr.y).predict(te[cols])
print("top half forward return", round(te.y[p > 0].mean(), 5))
