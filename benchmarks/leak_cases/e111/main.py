import numpy as np
from spectral import keep_slow

logp = np.log(np.loadtxt("data/prices.csv", delimiter=",", skiprows=1, usecols=4))
cycle = keep_slow(logp, 60)

rising = np.diff(cycle) > 0
moves = np.diff(logp)
captured = moves[1:][rising[:-1]]

print("days long", captured.size, "log gain", captured.sum().round(3))
