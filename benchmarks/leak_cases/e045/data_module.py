import pandas as pd


def load():
    d = pd.read_csv("data/panel.csv", parse_dates=["date"])
    g = d.groupby("ticker").close
    d = d.assign(m20=g.pct_change(20), m60=g.pct_change(60), y=g.shift(-10) / d.close - 1)
    return d.dropna().sample(frac=1.0, random_state=4).reset_index(drop=True)


def split(frame, share=0.75):
    n = int(len(frame) * share)
    return frame.iloc[:n], frame.iloc[n:]
