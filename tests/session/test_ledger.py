import json

import pytest

import holdwater
from holdwater.servers.audit.export import export_audit, export_ledger
from holdwater.servers.audit.ledger.claims import claims_of

SHARPE = {"metric": "sharpe", "metric_schema": "daily, net"}


def claim(bench, value=1.2, script="main.py", **more):
    arguments = SHARPE | {"run": "first", "script": bench.file(script).path} | more
    return holdwater.record_claim(bench.id, "It has an edge", value=value, **arguments)


def rerun(bench, value=1.25, script="second.py", run="second", **more):
    return claim(bench, value, script, run=run, claim_id="c1", **more)


def status(bench):
    return claims_of(bench.audit)[0].claim_status


def test_proven_needs_an_independent_run_and_a_passed_audit(bench):
    entry = bench.returns()
    assert claim(bench, evidence_ids=[entry]).claim_status == "hypothesis"
    assert rerun(bench, script="main.py", run="same code").claim_status == "hypothesis"
    assert rerun(bench).claim_status == "reproduced"
    bench.code("main.py")
    bench.probe("main.py")
    assert status(bench) == "proven"


def test_a_claim_that_cites_nothing_is_not_proven_by_the_audit(bench):
    bench.everything()
    claim(bench)
    assert rerun(bench).claim_status == "reproduced"


def test_a_failed_test_refutes_cited_or_not(bench):
    claim(bench)
    bench.code("main.py", findings=[bench.finding("main.py")])
    assert status(bench) == "refuted"


def test_a_different_figure_contradicts_whatever_it_is_called(bench):
    claim(bench)
    assert rerun(bench, 0.4, relation="confirms").claim_status == "contradicted"
    bench.file("second.py", "edited afterwards")
    assert status(bench) == "contradicted"


def test_figures_under_another_schema_are_never_compared(bench):
    claim(bench)
    for value in (1.2, 0.1):
        result = rerun(bench, value, metric_schema="monthly, gross")
        assert (result.claim_status, result.observations[-1].effect) == ("hypothesis", "not_compared")


def test_retiring_evidence_reopens_the_claim_and_bars_citing_it(bench):
    entry = bench.everything()
    claim(bench, evidence_ids=[entry])
    rerun(bench)
    assert bench.retire(entry).reopened_claims == ["c1"]
    assert status(bench) == "hypothesis"
    with pytest.raises(holdwater.InputError, match="context only"):
        rerun(bench, evidence_ids=[entry])


def test_every_experiment_is_a_trial_also_when_retired(bench):
    for run in range(8):
        claim(bench, run=f"run {run}")
    assert bench.retire(before="now").trials == 8


@pytest.mark.parametrize(("assumed", "expected"), [(10, "limited"), (20, "hypothesis")])
def test_live_fills_are_held_against_the_assumed_costs(bench, assumed, expected):
    # By hand: 20 bps on 1,000 bought and 10 bps on 3,000 sold is 12.5; fees of 2 on 4,000 are 5.
    fills = "side,price,expected_price,quantity,fee\nbuy,100.2,100,10,0.5\nsell,99.9,100,30,1.5\n"
    claim(bench, evidence_ids=[bench.returns(costs_bps=assumed)])
    result = holdwater.record_claim(bench.id, claim_id="c1", live_fills=fills)
    live = result.observations[-1].live
    assert (live.slippage_bps, live.fees_bps) == (pytest.approx(12.5), pytest.approx(5))
    assert result.claim_status == expected


def test_status_cannot_be_asserted(bench):
    with pytest.raises(holdwater.InputError, match="status: unknown argument"):
        claim(bench, status="proven")


def test_exports_hold_the_claims_and_keep_text_inert(bench):
    holdwater.record_claim(bench.id, "<img src=x> [a](b)\n# heading", value=1, **SHARPE)
    for export in (export_audit, export_ledger):
        assert json.loads(export(bench.audit, "json"))["claims"][0]["claim_status"] == "hypothesis"
        text = export(bench.audit, "markdown")
        assert "\\<img src=x> \\[a\\](b) # heading" in text
        assert text.rstrip().endswith("flag correct code.")


def test_one_run_is_one_trial_but_two_values_of_a_metric_are_two(make_bench):
    bench = make_bench(trials=1)
    claim(bench)
    assert claim(bench, metric="turnover").trials == 1
    assert claim(bench, 1.9).trials == 2


def test_a_figure_that_the_audit_measured_cannot_be_claimed_past_it(bench):
    table = "".join(f"{day},{value}\n" for day, value in zip(bench.series().dates, bench.series().values, strict=True))
    measured = holdwater.audit_returns(f"date,return\n{table}", audit_id=bench.id).audit.evidence_id
    with pytest.raises(holdwater.InputError, match="not 99"):
        claim(bench, 99, metric="Annualised Sharpe ratio", evidence_ids=[measured])
