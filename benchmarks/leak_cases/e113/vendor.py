import pandas as pd

_REPORTS = pd.read_csv("data/fundamentals.csv", parse_dates=["period_end", "filing_date"])


def snapshot(as_of):
    """Fundamentals per ticker as of a date."""
    return _REPORTS.sort_values("filing_date").groupby("ticker").last()
