import numpy as np

def first_touch(p, width, limit):
    out = np.zeros(len(p))
    for i in range(len(p) - limit):
        path = p[i + 1:i + limit + 1] / p[i] - 1
        hit = np.flatnonzero(np.abs(path) > width)
        if hit.size:
            out[i] = np.sign(path[hit[0]])
    return out
