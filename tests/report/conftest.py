"""Audits to report on, made with the real tools."""

import contextlib
import functools
import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import holdwater
from holdwater.shared.session import store
from holdwater.shared.session.database import store_path

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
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


EXAMPLE = Path(__file__).parents[2] / "examples" / "sp500"
NO_MODEL = {"model_role": "none", "uses_risk_sources": False}
RECORD = {"kind": "track_record", **NO_MODEL}


def example(folder, **arguments):
    """The leaky example, after it has written its returns."""
    from arch.data import sp500

    sp500.load().to_csv(folder / "sp500.csv")
    script = shutil.copyfile(EXAMPLE / "leaky.py", folder / "strategy.py")
    with contextlib.chdir(folder):
        runpy.run_path(str(script))
        columns = {"column": "strategy", "benchmark": "market", "turnover": "turnover"}
        return holdwater.audit_backtest("strategy.py", "returns.csv", **columns, **arguments).audit_id


def a_proven_leak(folder):
    return example(folder, run_code=True, python=sys.executable, trials=1, **NO_MODEL)


def a_static_finding(folder):
    return example(folder, trials=1, **NO_MODEL)


def an_incomplete_audit(folder):
    shutil.copyfile(EXAMPLE / "repaired.py", folder / "strategy.py")
    return holdwater.audit_backtest(folder / "strategy.py").audit_id


def a_script_that_crashes(folder):
    shutil.copyfile(EXAMPLE / "repaired.py", folder / "strategy.py")
    return holdwater.audit_backtest(folder / "strategy.py", run_code=True, trials=1, **NO_MODEL).audit_id


def a_failed_search(folder):
    project = Project(folder, "Lookback sweep", **RECORD, trials=200)
    project.sweep()
    return project.id


def a_pass(folder):
    project = Project(folder, **RECORD, trials=1)
    project.returns()
    holdwater.track_record(start="2019-01", end="2025-06", target_sharpe=1.3, audit_id=project.id)
    return holdwater.audit_verdict(project.id).audit_id


def a_stale_audit(folder):
    audit_id = a_pass(folder)
    rows = (folder / "returns.csv").read_text().splitlines()
    (folder / "returns.csv").write_text("\n".join(rows[:-1]))
    return audit_id


def an_adaptive_search(folder):
    audit_id = a_pass(folder)
    holdwater.count_trials(trials=7, audit_id=audit_id)
    return audit_id


def a_diverged_record(folder):
    audit_id = a_pass(folder)
    losses = np.random.default_rng(1).normal(-0.006, 0.007, 63)
    days = np.busday_offset(DAYS[-1], np.arange(1, 64))
    holdwater.audit_live(write_table(folder / "paper.csv", days, returns=losses), audit_id=audit_id)
    return audit_id


def a_released_audit(folder):
    shutil.copyfile(Path(__file__).parents[1] / "session" / "stores" / "format_1.sqlite3", store_path())
    return store.list_audits()[0].audit_id


SITUATIONS = {
    "leak": a_proven_leak,
    "finding": a_static_finding,
    "incomplete": an_incomplete_audit,
    "crash": a_script_that_crashes,
    "search": a_failed_search,
    "adaptive": an_adaptive_search,
    "stale": a_stale_audit,
    "pass": a_pass,
    "diverged": a_diverged_record,
    "released": a_released_audit,
}


@pytest.fixture
def situation(tmp_path):
    """The id and the folder of an audit that has come to this."""

    def make(name):
        (folder := tmp_path / "Bob's $5 idea").mkdir()
        return SITUATIONS[name](folder), folder

    return make


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("no chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def tab(browser):
    """A page that may raise no dialog and break no policy."""
    page, complaints = browser.new_page(viewport={"width": 1120, "height": 900}), []
    page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: complaints.append(message.text))
    yield page
    page.close()
    assert not [each for each in complaints if "status of 422" not in each]


@pytest.fixture
def address(tab):
    with subprocess.Popen(
        [sys.executable, "-m", "holdwater", "web", "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            link = re.search(r"(http://127\.0\.0\.1:\d+)\S+", server.stdout.readline())
            tab.goto(link[0])
            yield link[1]
        finally:
            server.terminate()
