import numpy as np


def p_value(pos, r, draws=300):
    rng = np.random.default_rng(0)
    actual = pos @ r
    fakes = [pos @ rng.permutation(r) for _ in range(draws)]
    return round(float(np.mean(np.array(fakes) >= actual)), 3)
