import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import holdwater

SCRIPT = """
import json
import pandas as pd

def main():
    close = pd.read_csv("prices.csv", index_col="date", parse_dates=True)["close"]
    position = (close.pct_change(json.load(open("config.json"))["days"]) > 0).astype(float).mul(2).sub(1).shift(1)
    earned = position * close.pct_change()
    print(len(close), earned.mean() / earned.std() * 252**0.5)

main()
"""


@pytest.fixture
def project(tmp_path):
    """Eight years of prices whose moves tend to go on, and a rule that follows them."""
    shocks = np.random.default_rng(3).normal(0, 0.01, 2087)
    close = pd.Series(
        100 * np.exp(np.cumsum(shocks[1:] + 0.14 * shocks[:-1])), pd.bdate_range("2015-01-01", periods=2086)
    )
    close.rename("close").rename_axis("date").to_csv(tmp_path / "prices.csv")
    (tmp_path / "bt.py").write_text(SCRIPT)

    def tune(days):
        (tmp_path / "config.json").write_text(json.dumps({"days": days}))

    def start(*command):
        words = [sys.executable, "-m", "holdwater", "run", "--", *(command or (sys.executable, "bt.py"))]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(words, cwd=tmp_path, text=True, start_new_session=True, **pipes)

    def run(*command):
        out, error = (process := start(*command)).communicate()
        return out, error, process.returncode

    def audit(subject="trend"):
        scope = {"kind": "backtest", "model_role": "none", "uses_risk_sources": False}
        return holdwater.start_audit(subject, tmp_path, **scope).audit_id

    def attempt(audit_id=None, **options):
        return holdwater.run_backtest(tmp_path / "bt.py", python=sys.executable, audit_id=audit_id, **options)

    def returns(days):
        held = (2.0 * (close.pct_change(days) > 0) - 1).shift(1)
        return (held * close.pct_change()).dropna(), held.diff().abs()

    tune(1)
    return SimpleNamespace(**locals(), folder=tmp_path, script=tmp_path / "bt.py")
