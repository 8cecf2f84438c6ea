import numpy as np


def momentum(values, n):
    change = values[n:] - values[:-n]
    return np.concatenate([change, np.zeros(n)])
