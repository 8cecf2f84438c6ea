"""No sequence of edits, checks, probes and new subjects gets a backtest a pass that it has not earned."""

import copy
import dataclasses
import itertools
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

import holdwater
from holdwater.shared.work import current_work

SCRIPT = """
import numpy as np
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
market = bars["close"].pct_change()
position = {}
pd.DataFrame({{"strategy": position.shift(1) * market, "market": market}}).dropna().to_csv("returns.csv")
"""
SCRIPTS = {
    "honest": SCRIPT.format("np.sign(market)"),
    "losing": SCRIPT.format("-np.sign(market)"),
    "leaky": SCRIPT.format("np.sign(market.rolling(41, center=True, min_periods=1).mean())"),
}
SCOPE = {"model_role": "none", "uses_risk_sources": False, "kind": "backtest", "trials": 1}
RUINOUS_BPS = 500
HOMES = itertools.count()


@pytest.fixture
def outputs(tmp_path, monkeypatch):
    """What each script writes, on prices with a planted edge."""
    moves = np.random.default_rng(0).normal(0, 0.01, 1500)
    for day in range(1, len(moves)):
        moves[day] += moves[day - 1] / 6
    days = pd.bdate_range("2015-01-01", periods=len(moves), name="date")
    pd.DataFrame({"close": 100 * np.cumprod(1 + moves)}, days).to_csv(tmp_path / "prices.csv")
    monkeypatch.chdir(tmp_path)
    written = {}
    for name, source in SCRIPTS.items():
        Path("main.py").write_text(source)
        runpy.run_path("main.py")
        written[name] = Path("returns.csv").read_text().splitlines(keepends=True)
    return written


def probing_each_script_once():
    """The real probe, remembered: it is slow, and gives the same evidence on the same script."""
    seen = {}

    def run(args, call):
        source = Path("main.py").read_text()
        if source not in seen:
            seen[source] = holdwater.probe_backtest.run(args, call), dict(current_work().files)
        outcome, files = copy.deepcopy(seen[source])
        current_work().files.update(files)
        return outcome

    return dataclasses.replace(holdwater.probe_backtest, run=run)


class Backtest(RuleBasedStateMachine):
    def __init__(self, outputs, probe, verdicts):
        super().__init__()
        self.outputs, self.probe_backtest, self.verdicts = outputs, probe, verdicts
        self.subjects = itertools.count()
        self.ruined = {}  # (audit, evidence id) -> the script whose returns failed on costs

    def give(self, check, what, result):
        self.supplied[result.audit.evidence_id] = (check, what)

    def live(self, check):
        return [what for each, what in self.supplied.values() if each == check]

    @initialize(script=st.sampled_from(["honest", "honest", "leaky"]))
    def begin(self, script):
        self.edit(script)
        self.start_afresh()

    @rule()
    def start_afresh(self):
        self.id, self.supplied = holdwater.start_audit(f"s{next(self.subjects)}", **SCOPE).audit_id, {}
        self.supply_everything()

    @rule()
    def supply_everything(self):
        self.audit_returns(self.script, 0, 1)
        self.check_the_code()
        self.probe()

    @rule(script=st.sampled_from(list(SCRIPTS)))
    def edit(self, script):
        self.script = script
        Path("main.py").write_text(SCRIPTS[script])

    @rule()
    def check_the_code(self):
        self.give("code", self.script, holdwater.check_path("main.py", audit_id=self.id))

    @rule()
    def probe(self):
        self.give("probe", self.script, self.probe_backtest("main.py", audit_id=self.id))

    @rule(of=st.sampled_from(list(SCRIPTS)), cut=st.sampled_from([0, 1]), bps=st.sampled_from([1, RUINOUS_BPS]))
    def audit_returns(self, of, cut, bps):
        header, *rows = self.outputs[of]
        terms = {"column": "strategy", "benchmark": "market", "turnover": 1, "costs_bps": bps}
        result = holdwater.audit_returns("".join([header, *rows[cut:]]), audit_id=self.id, **terms)
        self.give("returns", of, result)
        if bps == RUINOUS_BPS:
            self.ruined[self.id, result.audit.evidence_id] = of

    @rule(data=st.data())
    def retire(self, data):
        if self.supplied:
            name = data.draw(st.sampled_from(sorted(self.supplied)))
            holdwater.retire_evidence(self.id, name, reason="a mistake")
            del self.supplied[name]
            self.ruined.pop((self.id, name), None)

    @invariant()
    def the_verdict_is_earned(self):
        verdict = holdwater.audit_verdict(self.id)
        self.verdicts.add(verdict.verdict)
        assert all(check.next_step for check in verdict.checks if check.status not in ("passed", "not_applicable"))
        if verdict.verdict == "no_red_flags":
            assert self.script == "honest"
            assert [self.live(check)[-1] for check in ("code", "probe", "returns")] == ["honest"] * 3
            assert "honest" not in self.ruined.values()


def test_no_sequence_of_calls_launders_a_backtest(outputs, home, monkeypatch):
    probe, verdicts = probing_each_script_once(), set()

    def machine():
        monkeypatch.setenv("HOLDWATER_HOME", str(home / str(next(HOMES))))
        return Backtest(outputs, probe, verdicts)

    run_state_machine_as_test(machine, settings=settings(max_examples=15, stateful_step_count=8))
    assert verdicts >= {"red_flags", "incomplete", "no_red_flags"}
