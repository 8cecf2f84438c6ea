import numpy as np
import pandas as pd
import pytest

import holdwater


@pytest.fixture
def open_audit(tmp_path):
    def start(**scope):
        return holdwater.start_audit(subject="strategy", project_dir=str(tmp_path), **scope).audit_id

    return start


@pytest.fixture
def check_of():
    def find(audit_id, name):
        return next(check for check in holdwater.audit_verdict(audit_id=audit_id).checks if check.name == name)

    return find


@pytest.fixture
def dated():
    """CSV text with a date column and the columns given."""

    def write(start="2015-01-01", freq="B", **columns):
        frame = pd.DataFrame(columns)
        frame.insert(0, "date", pd.date_range(start, periods=len(frame), freq=freq))
        return frame.to_csv(index=False)

    return write


@pytest.fixture
def with_sharpe():
    """Normal daily returns at 1% volatility whose sample annual Sharpe ratio is exactly the one asked for."""

    def draw(sharpe, n=1260, seed=0):
        noise = np.random.default_rng(seed).standard_normal(n)
        return 0.01 * ((noise - noise.mean()) / noise.std(ddof=1) + sharpe / 252**0.5)

    return draw
