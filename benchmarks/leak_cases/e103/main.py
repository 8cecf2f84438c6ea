import numpy as np
import pandas as pd


def lookup(snapshots, when):
    rows = snapshots.index.get_indexer(when, method="backfill")
    return pd.Series(snapshots.to_numpy()[rows], index=when)


fast = pd.read_csv("data/intraday.csv", index_col=0, parse_dates=[0])["close"]
snapshots = fast[fast.index.minute % 30 == 0]

mark = lookup(snapshots, fast.index)
signal = np.sign(mark - fast)

pnl = signal.shift(1) * fast.pct_change()
print(f"revert to last snapshot: {pnl.sum():.3f}")
