import itertools
from typing import get_args

import pytest

import holdwater
from holdwater.shared.schemas.base import State
from holdwater.shared.session import freshness, states


def required(bench):
    return {check.name for check in bench.audit.checks if check.required}


@pytest.mark.parametrize(
    ("scope", "beyond_trials_and_returns"),
    [
        ({}, "code probe window perturbations tool_log sources"),
        ({"kind": "backtest", "model_role": "none", "uses_risk_sources": False}, "code probe"),
        ({"kind": "backtest", "model_role": "wrote_code", "uses_risk_sources": True}, "code probe sources"),
        (
            {"kind": "backtest", "model_role": "decides", "uses_risk_sources": False, "uses_tools": False},
            "code probe window perturbations",
        ),
        ({"kind": "track_record", "model_role": "none", "uses_risk_sources": False}, "window"),
        ({"model_role": "none", "uses_risk_sources": False}, "code probe window"),
    ],
)
def test_scope_decides_what_is_required(make_bench, scope, beyond_trials_and_returns):
    assert required(make_bench(**scope)) == {"trials", "returns", *beyond_trials_and_returns.split()}


def test_not_applicable_names_the_fact_and_who_stated_it(bench):
    check = bench.audit.check("sources")
    assert check.status == "not_applicable"
    assert "uses_risk_sources is false, stated by a Python caller" in check.reason


def test_an_audit_walks_through_its_states_and_back(make_bench):
    bench = make_bench(kind="backtest", model_role="none", uses_risk_sources=False)
    assert bench.audit.state == "scoping"
    assert bench.start(trials=3).state == "gathering"
    assert (bench.verdict().verdict, bench.audit.state) == ("incomplete", "gathering")
    bench.everything()
    assert bench.audit.state == "ready"
    verdict = bench.verdict()
    assert (verdict.verdict, verdict.state) == ("no_red_flags", "concluded")
    assert any("predicts no profit" in caveat for caveat in verdict.caveats)

    bench.file("main.py", "edited")
    verdict = bench.verdict()
    assert (verdict.verdict, verdict.state, verdict.owed) == ("incomplete", "gathering", ["code", "probe"])
    assert any("main.py has changed" in step for step in verdict.next_steps)


@pytest.mark.parametrize("facts", list(itertools.product([False, True], repeat=3)))
def test_the_state_does_not_depend_on_where_the_table_is_entered(facts):
    conditions = dict(zip(("scoped", "complete", "issued"), facts, strict=True))
    assert len({states.settle(**conditions, start=start) for start in get_args(State)}) == 1


def test_a_failure_wins_and_what_is_missing_is_still_listed(bench):
    bench.returns("failed")
    verdict = bench.verdict()
    assert (verdict.verdict, verdict.owed) == ("red_flags", ["code", "probe"])


def test_an_optional_check_counts_once_supplied(bench):
    bench.everything()
    bench.supply("signal", "inconclusive")
    assert bench.verdict().verdict == "inconclusive"


def test_starting_again_resumes_and_a_new_subject_sees_the_old(bench, make_bench):
    again = holdwater.start_audit(" DEMO ", str(bench.folder))
    assert (again.audit_id, again.resumed, again.trials) == (bench.id, True, 5)
    other = make_bench("second").start()
    assert [(each.subject, each.trials) for each in other.earlier_audits] == [("demo", 5)]


def test_code_that_calls_a_model_overrules_the_stated_scope(bench):
    bench.code("main.py", calls_llm="main.py:4")
    assert {"window", "perturbations"} <= required(bench)
    assert "main.py:4" in bench.audit.check("window").reason


def test_narrowing_the_scope_keeps_failures(make_bench):
    bench = make_bench(model_role="decides")
    bench.supply("perturbations", "failed")
    bench.start(model_role="none")
    verdict = bench.verdict()
    assert verdict.verdict == "red_flags"
    assert "from decides to none" in verdict.scope_changes[0]


def test_a_new_method_version_makes_evidence_stale(bench, monkeypatch):
    bench.returns("failed")
    monkeypatch.setitem(freshness.METHOD_VERSIONS, "returns_tool", 2)
    assert bench.status("returns") == "stale"
    bench.returns("passed")
    assert bench.status("returns") == "passed"


def test_a_growing_file_stays_fresh_only_while_its_start_is_unchanged(bench):
    ref = bench.file("log.jsonl", "one\n").model_copy(update={"grows": True})
    bench.supply("trace", "passed", files=[ref])
    bench.file("log.jsonl", "one\ntwo\n")
    assert bench.status("trace") == "passed"
    bench.file("log.jsonl", "two\ntwo\n")
    assert bench.status("trace") == "stale"


def test_thresholds_show_when_moved_or_missed(make_bench):
    bench = make_bench(thresholds={"min_sharpe": 1.5})
    assert bench.verdict().thresholds[0].moves == []
    bench.start(thresholds={"min_sharpe": 0.5})
    verdict = bench.verdict()
    assert (verdict.thresholds[0].registered, verdict.thresholds[0].value) == (1.5, 0.5)
    assert "moved from 1.5 to 0.5" in verdict.thresholds[0].moves[0]
    assert any("min_sharpe" in caveat for caveat in verdict.caveats)


def test_a_threshold_that_nothing_was_held_against_is_named(make_bench):
    bench = make_bench(thresholds={"costs_bps": 50, "min_sharp": 5})
    bench.returns(costs_bps=10)
    verdict = bench.verdict()
    assert "was called with 10" in verdict.thresholds[0].moves[0]
    assert "No evidence was held against these thresholds: min_sharp." in verdict.caveats
