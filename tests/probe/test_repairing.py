"""In an audit, the analyser's edit for a proven leak is run."""

import json
import sys

import numpy as np
import pytest

import holdwater
from holdwater.servers.code.probe import repairing
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.fixes import fix_for

LOAD = 'import numpy as np, pandas as pd\ndf = pd.read_csv("prices.csv", index_col="date", parse_dates=True)\n'
PRODUCT = "net = position * df.close.pct_change()\nprint(net.mean())\n"
SAME_BAR = "position = np.sign(df.close.diff(5))\n" + PRODUCT


@pytest.fixture
def audit_id(project):
    return holdwater.start_audit(subject="momentum", project_dir=project, kind="backtest").audit_id


def sharpe(position, bars):
    net = (position * bars.close.pct_change()).dropna()
    return pytest.approx(net.mean() / net.std() * 252**0.5, rel=0.03, abs=0.01)


def offered(audit_id):
    audit = Audit.open(audit_id)
    evidence = [entry.evidence for check in ("code", "probe") for entry in audit.standing(check)]
    return fix_for(evidence[-1].probe.findings[0], evidence)


def test_the_edit_is_run_and_both_figures_are_given(probe, project, bars, audit_id):
    result = probe(SAME_BAR, audit_id=audit_id)
    repair, position = result.repair, np.sign(bars.close.diff(5))
    assert (result.status, result.audit.verdict) == ("failed", "red_flags")
    assert (repair.line, repair.replacement) == (4, "net = position.shift(1) * df.close.pct_change()")
    assert (repair.leak_is_gone, repair.further_leak) == (True, None)
    assert (repair.sharpe_as_written, repair.sharpe_repaired) == (
        sharpe(position, bars),
        sharpe(position.shift(), bars),
    )
    assert (project / "main.py").read_text().endswith(SAME_BAR)
    assert offered(audit_id) == repair


def test_two_leaks_in_a_notebook_are_mended_together(project, bars, audit_id):
    cells = [
        "%matplotlib inline\n" + LOAD,
        "# the rule\nposition = np.sign(df.close.shift(-1) - df.close)\n" + PRODUCT,
    ]
    notebook = {"cells": [{"cell_type": "code", "source": each} for each in cells]}
    (project / "main.ipynb").write_text(json.dumps(notebook))
    repair = holdwater.probe_backtest(project / "main.ipynb", python=sys.executable, audit_id=audit_id).repair
    assert (repair.cell, repair.line, repair.end_line, repair.leak_is_gone) == (1, 2, 3, True)
    assert repair.sharpe_repaired == sharpe(np.sign(bars.close.diff()).shift(), bars)


def test_no_repaired_figure_is_given_while_another_leak_remains(probe, audit_id):
    source = (
        "trend = df.close > df.close.rolling(41, center=True).mean()\n"
        "rising = pd.Series(np.gradient(df.close), df.index) > 0\n"
        "position = (trend * 1.0 + rising * 0.01).shift(1)\n"
    )
    repair = probe(source + PRODUCT, audit_id=audit_id).repair
    assert (repair.line, repair.further_leak) == (3, "main.py:4")
    assert (repair.leak_is_gone, repair.sharpe_repaired) == (False, None)


def test_an_edit_that_crashes_is_not_offered(probe, project, audit_id):
    source = SAME_BAR + "assert net.count() == len(df) - 5\n"
    (project / "main.py").write_text(LOAD + source)
    assert holdwater.check_path(project / "main.py", audit_id=audit_id).findings[0].fix
    result = probe(source, audit_id=audit_id)
    assert (result.status, result.repair, offered(audit_id)) == ("failed", None, None)


@pytest.mark.parametrize("obstacle", ["time", "crash"])
def test_the_proof_stands_if_the_edit_cannot_be_tried(probe, audit_id, monkeypatch, obstacle):
    calls = []
    monkeypatch.setattr(repairing, "examine", lambda *_, **__: calls.append(1) or 1 / 0)
    if obstacle == "time":
        monkeypatch.setattr(repairing, "SPARE_SECONDS", 200)
    result = probe(SAME_BAR, audit_id=audit_id)
    assert (result.verdict, result.repair, len(calls)) == ("leak_proven", None, obstacle == "crash")
