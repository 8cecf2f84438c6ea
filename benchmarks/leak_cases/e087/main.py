import pandas as pd

BAND = 0.04

moves = pd.read_csv('data/wide.csv', index_col=0, parse_dates=[0])[['AAA', 'EEE']].pct_change().dropna()
share, value, resets, held = 0.6, 100.0, 0, {}

for day, a, b in moves.itertuples():
    held[day] = share
    growth = share * (1 + a) + (1 - share) * (1 + b)
    value *= growth
    share = share * (1 + a) / growth
    if abs(share - 0.6) > BAND:
        value -= value * abs(share - 0.6) * 0.002
        share, resets = 0.6, resets + 1

print(f'60/40 ends at {value:.1f} after {resets} rebalances')
