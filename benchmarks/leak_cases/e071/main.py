import numpy as np
from numpy.lib.stride_tricks import as_strided

y = np.log(np.loadtxt("data/prices.csv", delimiter=",", skiprows=1, usecols=4))
W = 30
rows = as_strided(y, (len(y) - W + 1, W), y.strides * 2)

t = np.arange(W) - (W - 1) / 2
slope = rows @ t / (t @ t)

trade = np.sign(slope[:-1])
after = np.diff(y)[W - 1:]

print("regression slope rule")
print("log pnl", np.dot(trade, after).round(4))
