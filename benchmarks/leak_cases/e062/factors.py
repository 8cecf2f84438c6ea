import numpy as np


def strip_first_factor(returns):
    _, _, vt = np.linalg.svd(returns.to_numpy(), full_matrices=False)
    v = vt[0]
    return returns - np.outer(returns.to_numpy() @ v, v)
