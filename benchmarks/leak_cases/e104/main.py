import pandas as pd
from bricks import renko

closes = list(pd.read_csv('data/prices.csv').close)
path = list(renko(closes, 2.5))

points = sum(path[i - 1] * (closes[i] - closes[i - 1]) for i in range(1, len(closes)))
print('renko points: %.2f' % points)
