import pandas as pd


def excursion_table(bars, entries, days):
    best = bars.high[::-1].rolling(days).max()[::-1].shift(-1)
    worst = bars.low[::-1].rolling(days).min()[::-1].shift(-1)
    table = pd.DataFrame({"mfe": best / bars.close - 1, "mae": worst / bars.close - 1})
    return table[entries].mean()
