import numpy as np
import pandas as pd

rng = np.random.default_rng(21)
R = pd.read_csv("data/wide.csv", index_col="date", parse_dates=True).iloc[:, :3].pct_change().to_numpy()[1:]

value = np.zeros(3)
picks, reward = [], []
for today in R:
    explore, anyone = rng.random() < 0.1, rng.integers(3)
    arm = anyone if explore else int(value.argmax())
    picks.append(arm)
    reward.append(today[arm])
    value[arm] += 0.05 * (today[arm] - value[arm])

print("bandit total", round(sum(reward), 3))
print("pulls", np.bincount(picks))
