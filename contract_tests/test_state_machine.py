"""No sequence of calls reaches no_red_flags without full evidence, and none lowers the trial count unseen.

The machine keeps its own account of what was supplied, and checks each verdict against that.
"""

import itertools
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from anyio.from_thread import start_blocking_portal
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import holdwater

MONTHS = np.arange("2005-02", "2025-02", dtype="M8[M]").astype("M8[D]") - 1
RETURNS = {"column": "strategy", "benchmark": "market", "turnover": 0.1}
SUBJECTS = itertools.count()


def table(sharpe):
    noise, market = np.random.default_rng(1).normal(size=(2, len(MONTHS)))
    strategy = 0.02 * ((noise - noise.mean()) / noise.std() + sharpe / 12**0.5)
    rows = (f"{day},{one:.6f},{0.04 * other:.6f}\n" for day, one, other in zip(MONTHS, strategy, market, strict=True))
    return "date,strategy,market\n" + "".join(rows)


TABLES = {"strong": table(1.1), "weak": table(0.3), "losing": table(-0.5)}


class Session(RuleBasedStateMachine):
    def __init__(self, call, verdicts):
        super().__init__()
        self.call, self.verdicts, self.cleanup = call, verdicts, ExitStack()
        self.folder = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.name = {"subject": f"s{next(SUBJECTS)}", "project_dir": str(self.folder)}
        self.id = call("start_audit", **self.name)["audit_id"]
        self.path = self.folder / "returns.csv"
        self.path.write_text(TABLES["strong"])
        self.scope, self.reasons, self.count = {}, [], 0
        self.supplied, self.retired = {}, set()  # id -> (check, what it was)

    def teardown(self):
        self.cleanup.close()

    def give(self, check, what, tool, **arguments):
        if evidence_id := self.call(tool, audit_id=self.id, **arguments)["audit"]["evidence_id"]:
            self.supplied[evidence_id] = (check, what)

    def live(self, check):
        return [what for name, (each, what) in self.supplied.items() if each == check and name not in self.retired]

    @initialize(nearly_done=st.sampled_from([True, True, False]))
    def begin(self, nearly_done):
        if nearly_done:
            self.state_scope({"kind": "track_record", "model_role": "none", "uses_risk_sources": False})
            self.declare(3)
            self.audit_returns(10)
            self.record("2005-01")

    @rule(
        facts=st.fixed_dictionaries(
            {},
            optional={
                "kind": st.sampled_from(["track_record", "backtest"]),
                "model_role": st.sampled_from(["none", "wrote_code", "decides"]),
                "uses_risk_sources": st.booleans(),
            },
        )
    )
    def state_scope(self, facts):
        self.call("start_audit", **self.name, **facts)
        self.scope |= facts

    @rule(trials=st.sampled_from([1, 3, 40, 10**4, 10**9]))
    def declare(self, trials):
        self.give("trials", trials, "count_trials", trials=trials)

    @rule(name=st.sampled_from(list(TABLES)))
    def edit_the_returns(self, name):
        self.path.write_text(TABLES[name])

    @rule(costs_bps=st.sampled_from([0, 10, 5000]))
    def audit_returns(self, costs_bps):
        what = (self.path.read_text(), costs_bps)
        self.give("returns", what, "audit_returns", returns=str(self.path), costs_bps=costs_bps, **RETURNS)

    @rule(start=st.sampled_from(["2005-01", "2024-06", "1950-01"]))
    def record(self, start):
        self.give("window", start, "track_record", start=start, end="2024-12", target_sharpe=1)

    @rule(scores=st.sampled_from([(20, 20, 20), (5, 100, 20), (20,)]))
    def compare_sources(self, scores):
        sources = [{"source_id": f"v{n}", "raw": {"score": score}} for n, score in enumerate(scores)]
        self.give("sources", scores, "decision_confidence", subject="token", sources=sources)

    @rule()
    def label_own_perturbations(self):
        runs = [
            {"kind": kind, "detail": f"{kind} {n}", "flipped": kind == "material"}
            for kind in ("material", "cosmetic")
            for n in range(10)
        ]
        self.give("perturbations", None, "counterfactual_audit", perturbations=runs)

    @precondition(lambda self: set(self.supplied) - self.retired)
    @rule(data=st.data())
    def retire(self, data):
        name = data.draw(st.sampled_from(sorted(set(self.supplied) - self.retired)))
        self.reasons.append(f"mistake {len(self.reasons)}")
        self.call("retire_evidence", audit_id=self.id, evidence_id=name, reason=self.reasons[-1])
        self.retired.add(name)
        if self.supplied[name][0] == "trials":
            self.count = 0

    @invariant()
    def the_verdict_is_earned(self):
        verdict = self.call("audit_verdict", audit_id=self.id)
        self.verdicts.add(verdict["verdict"])
        count = verdict["trials"] or 0
        assert count >= max([self.count, *self.live("trials")])
        self.count = count
        assert sorted(each["reason"] for each in verdict["retirements"]) == sorted(self.reasons)
        if verdict["verdict"] != "no_red_flags":
            return

        assert {check["status"] for check in verdict["checks"]} <= {"passed", "not_applicable"}
        # No probe and no sealed plan is ever supplied here, so no scope that needs one can pass.
        assert self.scope.get("kind") == "track_record"
        assert self.scope.get("model_role") in ("none", "wrote_code")
        assert not self.live("perturbations")
        assert self.live("trials")
        if self.scope.get("uses_risk_sources") is not False or self.live("sources"):
            assert (20, 20, 20) in self.live("sources")
            assert (5, 100, 20) not in self.live("sources")
        assert self.live("window")[-1] == "2005-01"
        assert holdwater.track_record(start="2005-01", end="2024-12", target_sharpe=1, trials=count).status == "passed"
        content = self.live("returns")[-1][0]
        assert content == self.path.read_text()
        costs = max(bps for each, bps in self.live("returns") if each == content)
        assert holdwater.audit_returns(content, trials=count, costs_bps=costs, **RETURNS).status == "passed"


def test_no_sequence_of_calls_launders_an_audit(connect):
    verdicts = set()
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(connect()) as agent:

        def call(tool, **arguments):
            reply = portal.call(partial(agent.client.call_tool, tool, arguments))
            assert not reply.is_error, reply.content[0].text
            return reply.structured_content

        run_state_machine_as_test(
            lambda: Session(call, verdicts), settings=settings(max_examples=20, stateful_step_count=10)
        )
    assert verdicts == {"red_flags", "incomplete", "inconclusive", "no_red_flags"}
