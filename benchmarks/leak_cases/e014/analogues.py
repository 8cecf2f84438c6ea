import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def continuation(history, m=5, k=15):
    shapes = sliding_window_view(history[:-1], m)
    what_came_next = history[m:]
    distance = ((shapes - history[-m:]) ** 2).sum(axis=1)
    return what_came_next[np.argsort(distance)[:k]].mean()
