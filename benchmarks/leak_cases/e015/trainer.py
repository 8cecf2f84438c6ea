import numpy as np


def descend(X, y, monitor, steps=200, rate=0.01):
    w = np.random.default_rng(0).normal(0, 0.05, X.shape[1])
    kept, lowest = w, np.inf
    for _ in range(steps):
        w = w - rate * X.T @ (X @ w - y) / len(y)
        err = np.mean((monitor[0] @ w - monitor[1]) ** 2)
        if err < lowest:
            kept, lowest = w, err
    return kept
