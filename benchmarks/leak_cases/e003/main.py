import numpy as np
from ta_fast import momentum

with open('data/prices.csv') as f:
    next(f)
    close = np.array([float(line.split(',')[4]) for line in f])

mom = momentum(close, 10)
long = mom > 0
daily = close[1:] / close[:-1] - 1

print('multiple', np.prod(1 + daily[long[:-1]]).round(2))
