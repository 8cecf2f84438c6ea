"""An honest, strong strategy with full evidence reaches no_red_flags, whether a rule or a model decides."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import holdwater

SCRIPT = """
import numpy as np
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
market = bars["close"].pct_change()
position = np.sign(market).shift(1)
table = pd.DataFrame({"strategy": position * market, "market": market, "turnover": position.diff().abs()})
table.dropna().to_csv("returns.csv")
"""
AGENT = """
def build_input(bars, as_of):
    return f"Recent closes: {bars.loc[:as_of, 'close'].tail(5).round(2).tolist()}"
"""
TERMS = {"column": "strategy", "benchmark": "market", "turnover": "turnover", "costs_bps": 1}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Prices with a planted edge: each day's move carries a sixth of the last."""
    moves = np.random.default_rng(0).normal(0, 0.01, 2609)
    for day in range(1, len(moves)):
        moves[day] += moves[day - 1] / 6
    days = pd.bdate_range("2015-01-01", periods=len(moves), name="date")
    pd.DataFrame({"close": 100 * np.cumprod(1 + moves)}, days).to_csv(tmp_path / "prices.csv")
    (tmp_path / "main.py").write_text(SCRIPT)
    (tmp_path / "agent.py").write_text(AGENT)
    monkeypatch.chdir(tmp_path)
    subprocess.run([sys.executable, "main.py"], check=True)


async def test_an_ordinary_backtest_in_one_call(connect, project):
    scope = {"model_role": "none", "uses_risk_sources": False, "trials": 10}
    async with connect() as agent:
        result = await agent.call(
            "audit_backtest", code_path="main.py", returns="returns.csv", run_code=True, **scope, **TERMS
        )
    assert (result["verdict"], result["state"]) == ("no_red_flags", "concluded"), result["checks"]


def test_a_model_that_decides(project):
    audit = holdwater.start_audit("trader", kind="backtest", model_role="decides", uses_risk_sources=False, trials=3)
    record = {"audit_id": audit.audit_id}
    holdwater.check_path(".", **record)
    holdwater.probe_backtest("agent.py:build_input", data="prices.csv", **record)
    holdwater.audit_returns("returns.csv", **TERMS, **record)
    holdwater.knowledge_window(cutoff="2016-12", start="2015-01", end="2024-12", **record)
    case = {"ticker": "ACME", "date": "2024-05-02", "revenue": 120.5, "news": "Earnings beat estimates."}
    misses = [case | {"news": f"Earnings missed estimates by {percent}%."} for percent in range(5, 15)]
    plan = holdwater.plan_perturbations(case, material=misses, **record)
    holdwater.run_plan(plan, lambda shown: "sell" if "missed" in json.dumps(shown) else "buy")

    verdict = holdwater.audit_verdict(audit.audit_id)
    assert verdict.verdict == "no_red_flags", verdict.checks
    assert any("Only the model's input was probed" in caveat for caveat in verdict.caveats)
