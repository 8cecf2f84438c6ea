import numpy as np
import pandas as pd


def experts(close):
    return pd.DataFrame(
        {"fast": np.sign(close.diff(3)), "slow": np.sign(close.diff(50)), "fade": -np.sign(close.diff(1))}
    )


def softmax(scores, heat):
    e = np.exp(scores * heat)
    return e.div(e.sum(axis=1), axis=0)


close = pd.read_csv("data/prices.csv", index_col="date", parse_dates=True)["close"]
outcome = close.pct_change().shift(-1)
calls = experts(close)

payoff = calls.mul(outcome, axis=0)
trust = softmax(payoff.rolling(15).sum(), heat=30)
mix = (trust * calls).sum(axis=1)

print("ensemble return", round((mix * outcome).sum(), 3))
