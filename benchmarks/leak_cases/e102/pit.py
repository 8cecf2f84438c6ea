import pandas as pd


class Fundamentals:
    def __init__(self, path):
        self.rows = pd.read_csv(path, parse_dates=["period_end", "filing_date"]).sort_values(
            "period_end"
        )

    def latest(self, as_of):
        return self.rows[self.rows.filing_date < as_of].groupby("ticker").last()
