import numpy as np

close = np.genfromtxt("data/prices.csv", delimiter=",", skip_header=1, usecols=4)

before, now, after = close[:-2], close[1:-1], close[2:]
jolt = now / before - 1
payoff = after / now - 1

sized = -np.clip(jolt / 0.02, -1, 1)
sized[np.abs(jolt) < 0.005] = 0.0
fees = 0.0001 * np.abs(np.diff(sized, prepend=0))

net = sized * payoff - fees
print("one-day reversal")
print("net", net.sum().round(4))
print("sharpe", (net.mean() / net.std() * np.sqrt(252)).round(2))
