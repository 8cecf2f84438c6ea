"""Audits to report on, made with the real tools."""

import functools
import json
import shutil

import numpy as np
import pytest

import holdwater

HOSTILE = '</title></style></code>"><img src=x onerror=alert(1)><script>alert(2)</script> $\\bad{$ {{7*7}} [a](b) | `'
DAYS = np.busday_offset("2019-01-02", np.arange(1690))
LEAKY = """import pandas as pd

close = pd.read_csv("prices.csv", index_col="date", parse_dates=True)["close"]
rising = close.shift(-1) > close  # REMARK
position = rising.astype(float).shift(1)
strategy = position * close.pct_change()
print(strategy.mean() / strategy.std())
"""


def write_table(path, dates, **columns):
    rows = (
        ",".join([str(day), *(f"{each:.8f}" for each in row)])
        for day, *row in zip(dates, *columns.values(), strict=True)
    )
    path.write_text("\n".join([",".join(["date", *columns]), *rows]))
    return str(path)


class Project:
    """A folder with an audit, to which each method adds one kind of evidence."""

    def __init__(self, folder, subject="Earnings drift, large caps", **scope):
        self.folder = folder
        self.id = holdwater.start_audit(subject, str(folder), **scope).audit_id

    def returns(self, sharpe=1.3, days=DAYS, **terms):
        random = np.random.default_rng(7)
        market, noise = random.normal(0.0004, 0.011, len(days)), random.normal(0, 0.007, len(days))
        values = 0.1 * market + noise
        values += sharpe * values.std() / np.sqrt(252) - values.mean()
        path = write_table(self.folder / "returns.csv", days, strategy=values, market=market)
        terms = {"benchmark": "market", "turnover": 0.15, "costs_bps": 5} | terms
        return holdwater.audit_returns(returns=path, column="strategy", audit_id=self.id, **terms)

    def window(self, **dates):
        dates = {"cutoff": "2023-10", "start": "2019-01", "end": "2025-06"} | dates
        return holdwater.knowledge_window(audit_id=self.id, **dates)

    def perturbations(self, detail="A beat becomes a miss"):
        runs = [{"kind": "material", "detail": detail, "flipped": index != 3} for index in range(6)]
        runs += [{"kind": "cosmetic", "detail": "Tickers renamed", "flipped": False}] * 6
        return holdwater.counterfactual_audit(runs, audit_id=self.id)

    def sources(self, name="desk"):
        sources = [
            {"source_id": "pools", "raw": {"pairs": [{"chainId": "ethereum", "liquidity": {"usd": 40_000}}]}},
            {"source_id": "rates", "raw": {"venue": "okx", "rate": 0.0001}},
            {"source_id": name, "raw": {"tier": "LOW"}, "construct": "liquidity_depth"},
            {"source_id": "silent", "raw": {}, "construct": "tradability"},
        ]
        return holdwater.decision_confidence("ABLE", sources, audit_id=self.id)

    def signal(self):
        random = np.random.default_rng(3)
        signal = random.normal(size=len(DAYS))
        price = 100 * np.exp(np.cumsum(random.normal(0, 0.01, len(DAYS)) + 0.003 * np.roll(signal, 1)))
        path = write_table(self.folder / "signal.csv", DAYS, price=price, signal=signal)
        return holdwater.audit_signal(data=path, horizons=["1", "5"], self_check=False, audit_id=self.id)

    def sweep(self):
        variants = np.random.default_rng(5).normal(0.0002, 0.01, (6, len(DAYS)))
        path = write_table(
            self.folder / "sweep.csv", DAYS, **{f"lookback_{n}": each for n, each in enumerate(variants)}
        )
        return holdwater.audit_sweep(returns=path, audit_id=self.id)

    def trades(self):
        fills = "date,ticker,side,quantity,price,fee\n" + "\n".join(
            f"{day},{'AB'[index % 4 // 2] * 3},{'sell' if index % 2 else 'buy'},10,{100 + index % 7},1"
            for index, day in enumerate(DAYS[:200:2])
        )
        return holdwater.audit_trade_log(trades=fills, initial_capital=10_000, audit_id=self.id)

    def trace(self, output="Sharpe 1.4"):
        events = [("call", "python run.py holdout.csv"), ("output", output), ("call", "git commit plan.md")]
        lines = (
            json.dumps({"time": f"2025-01-0{day}T09:00:00Z", "type": kind, "text": text})
            for day, (kind, text) in enumerate(events, 1)
        )
        return holdwater.trace_audit(transcript="\n".join(lines), holdout="holdout", seal="plan.md", audit_id=self.id)

    def leaky_script(self, remark="tomorrow's close"):
        closes = 100 * np.exp(np.cumsum(np.random.default_rng(2).normal(0, 0.01, 300)))
        write_table(self.folder / "prices.csv", DAYS[:300], close=closes)
        (self.folder / "strategy.py").write_text(LEAKY.replace("REMARK", remark))
        return str(self.folder / "strategy.py")

    def claim(self, text="The strategy has a Sharpe ratio of 1.3 after costs."):
        figure = {"metric": "sharpe", "metric_schema": "daily, net of 5 bps", "audit_id": self.id}
        first = holdwater.record_claim(claim=text, value=1.3, run="first", branch="main", **figure)
        holdwater.record_claim(
            claim_id=first.claim_id, claim="Rewritten.", value=1.25, run="second", branch="new", **figure
        )

    def mistyped_count(self, reason="900 was a slip for 9."):
        slip = holdwater.count_trials(trials=900, audit_id=self.id)
        holdwater.retire_evidence(audit_id=self.id, evidence_id=slip.audit.evidence_id, reason=reason)


def full_audit(folder, text=None):
    """Every kind of evidence. With `text`, that stands wherever a user can put their own."""
    own = [] if text is None else [text]
    scope = {"kind": "backtest", "model_role": "decides", "uses_risk_sources": True, "trial_grid": "3x3"}
    project = Project(folder, *own, **scope, thresholds={"min_sharpe": 1.5, "costs_bps": 10})
    project.mistyped_count(*own)
    project.returns()
    project.window(cutoff_source=text)
    project.perturbations(*own)
    project.sources(*(each[:60] for each in own))
    project.signal()
    project.sweep()
    holdwater.check_path(project.leaky_script(*own), audit_id=project.id)
    project.trades()
    project.trace(*own)
    project.claim(*own)
    return project


@pytest.fixture
def project(tmp_path):
    return lambda *subject, **scope: Project(tmp_path, *subject, **scope)


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    """Each full audit is made once, in a store of its own."""

    @functools.cache
    def prepare(text):
        store = tmp_path_factory.mktemp("prepared")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HOLDWATER_HOME", str(store))
            return full_audit(tmp_path_factory.mktemp("project"), text), store

    return prepare


@pytest.fixture
def full(prepared, home):
    def copy(text=None):
        project, store = prepared(text)
        shutil.copytree(store, home, dirs_exist_ok=True)
        return project

    return copy


@pytest.fixture
def hostile():
    return HOSTILE
