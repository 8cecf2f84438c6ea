import numpy as np

LOOK = 60
def run(close):
    held = np.zeros(len(close))
    value = 1.0
    for i in range(len(close) - 1):
        past_return = close[i] / close[i - LOOK] - 1
        held[i] = np.tanh(5 * past_return)
        value *= 1 + held[i] * (close[i + 1] / close[i] - 1)
    return value, held

close = np.loadtxt("data/prices.csv", delimiter=",", skiprows=1, usecols=4)
value, held = run(close)
print(f"value {value:.3f}, mean exposure {held.mean():.2f}")
