"""A result stays with its returns, however they are cut and whatever subject they are filed under."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import holdwater
from holdwater.servers.audit.verdict import summarise
from holdwater.shared.schemas.evidence import ProbeFacts
from holdwater.shared.session import database, store

DAYS = pd.bdate_range("2015-01-01", periods=1500, name="date")
MARKET, OWN, BONDS = np.random.default_rng(4).normal(0, 0.01, (3, 1500))
EDGE = pd.DataFrame({"strategy": OWN - OWN.mean() + 0.0011, "market": MARKET}, DAYS)
LEVERED = pd.DataFrame({"market": MARKET - MARKET.mean() + 0.0009, "bonds": BONDS / 3}, DAYS)
LEVERED["strategy"] = 2 * LEVERED["market"] + (OWN - OWN.mean()) / 10
LEVERED["lagging"] = LEVERED["market"] - 0.0004

CUTS = {
    "first row": lambda table: table.iloc[1:],
    "last year": lambda table: table.iloc[:-250],
    "a row inside": lambda table: table.drop(table.index[700]),
    "levered": lambda table: table.assign(strategy=3 * table["strategy"]).iloc[1:],
    "relabelled": lambda table: table.iloc[1:].set_axis(DAYS[:-1]),
    "less a fee": lambda table: table.assign(strategy=table["strategy"] - 1e-4 * (MARKET > 0)),
    "weekly": lambda table: (1 + table).resample("W-FRI").prod() - 1,
}


def status(bench, table, **terms):
    terms = {"column": "strategy", "benchmark": "market"} | terms
    return holdwater.audit_returns(table, audit_id=bench.id, **terms).audit.check_status


@pytest.mark.parametrize("subject", ["demo", "another"])
@pytest.mark.parametrize("cut", CUTS)
def test_costs_are_not_shed_by_reshaping_the_returns(make_bench, cut, subject):
    assert status(make_bench(trials=1), EDGE, turnover=1, costs_bps=20) == "failed"
    assert status(make_bench(subject, trials=1), CUTS[cut](EDGE), returns_are_net=True) == "failed"


def test_an_unrelated_strategy_in_the_folder_keeps_its_own_result(make_bench):
    assert status(make_bench(trials=500), EDGE, turnover=1, costs_bps=20) == "failed"
    other = make_bench("other", trials=1)
    assert status(other, EDGE.assign(strategy=BONDS - BONDS.mean() + 0.0011), returns_are_net=True) == "passed"
    assert other.audit.trials.count == 1


def test_cutting_off_a_bad_stretch_does_not_replace_a_failure(bench):
    table = EDGE.assign(strategy=EDGE["strategy"] - 0.01 * (np.arange(1500) < 200))
    assert status(bench, table, returns_are_net=True) == "failed"
    assert status(bench, table.iloc[200:], returns_are_net=True) == "failed"


def test_a_mistake_that_was_retired_follows_nobody(make_bench):
    first, second = make_bench(trials=1), make_bench("second", trials=1)
    status(first, EDGE, turnover=1, costs_bps=200)
    assert status(second, EDGE, turnover=1, costs_bps=1) == "failed"
    assert first.id in second.audit.check("returns").next_step
    first.retire(first.audit.check("returns").evidence_id)
    assert second.status("returns") == "passed"


@pytest.mark.parametrize("subject", ["demo", "another"])
@pytest.mark.parametrize("benchmark", ["bonds", "lagging"])
def test_a_weaker_benchmark_replaces_nothing(make_bench, benchmark, subject):
    assert status(make_bench(trials=1), LEVERED.iloc[:-1], returns_are_net=True) == "inconclusive"
    assert status(make_bench(subject, trials=1), LEVERED, benchmark=benchmark, returns_are_net=True) == "inconclusive"


def test_more_data_against_the_same_benchmark_does_replace_a_doubt(bench):
    assert status(bench, EDGE.iloc[:750], turnover=0.1) == "inconclusive"
    assert status(bench, EDGE, turnover=0.1) == "passed"


def test_a_doubt_that_owed_nothing_to_costs_gives_way_to_a_call_with_the_real_ones(bench):
    assert status(bench, EDGE, benchmark=None, turnover=0.1) == "inconclusive"
    assert status(bench, EDGE, turnover=0.1, costs_bps=2) == "passed"


def test_a_negative_risk_free_rate_earns_no_credit():
    table = EDGE.assign(strategy=(OWN - OWN.mean()) / 20 - 1e-6)
    terms = {"column": "strategy", "benchmark": "market", "returns_are_net": True, "trials": 1}
    result = holdwater.audit_returns(table, risk_free_rate=-0.015, **terms)
    assert (result.sharpe > 1.5, result.verdict) == (True, "major_red_flags")


def test_a_sweep_does_not_shed_its_failure_with_a_row(bench):
    series = bench.series()
    bench.supply("sweep", "failed", series=series)
    bench.supply("sweep", "passed", series=type(series)(series.values[1:], series.dates[1:]))
    assert bench.status("sweep") == "failed"


def probe(bench, status, *data):
    script = bench.file("main.py")
    files = [script, *(bench.file(name).model_copy(update={"role": "context"}) for name in data)]
    facts = ProbeFacts(ran=[script.path])
    return bench.supply("probe", status, files=files, about=[script.path], probe=facts, series=bench.series())


@pytest.mark.parametrize(("data", "expected"), [("prices.csv", "passed"), ("signal.csv", "inconclusive")])
def test_a_leaks_returns_pass_unchanged_only_on_the_data_that_proved_it(bench, data, expected):
    probe(bench, "failed", "prices.csv")
    bench.file("main.py", "repaired")
    probe(bench, "passed", "prices.csv", data)
    bench.returns()
    assert bench.status("returns") == expected


def test_a_leaks_returns_do_not_become_a_live_record(bench, make_bench):
    proof = probe(bench, "failed", "prices.csv")
    live = make_bench("live", kind="track_record", trials=1)
    live.returns()
    assert live.status("returns") == "failed"
    assert f"{bench.id}/{proof}" in live.audit.check("returns").reason


def test_a_new_subject_does_not_shed_a_check_by_leaving_it_out(bench, make_bench):
    bench.returns()
    bench.supply("window", "failed")
    other = make_bench("other", trials=1)
    other.returns()
    assert other.status("returns") == "failed"
    other.supply("window", "passed", basis="other months")
    assert other.status("returns") == "passed"


@pytest.mark.parametrize("checked", [["b.py", "utils.py"], ["utils.py"], ["a.py", "b.py", "utils.py"]])
def test_a_shared_helper_passes_no_count_on(make_bench, checked):
    first, second = make_bench("a", trials=5000), make_bench("b", trials=1)
    for name, line in (("a.py", "import os, utils"), ("b.py", "from utils import sharpe")):
        first.file(name, f"{line}\n# {name * 20}\n")
    first.code("a.py", "utils.py")
    first.probe("a.py", "utils.py")
    second.code(*checked)
    second.probe("b.py", "utils.py")
    assert second.verdict().trials == 1


def test_a_read_only_view_has_the_count_that_is_inherited_today(make_bench):
    first, second = make_bench("first", trials=2), make_bench("second", trials=1)
    first.code("main.py")
    second.code("main.py")
    first.start(trials=900)
    events = len(second.audit.log.events)
    assert summarise(second.audit).trials == 900
    assert len(second.audit.log.events) == events


@pytest.mark.parametrize("damage", ["'firsu'", "CAST(x'66697273ff' AS TEXT)"])
def test_a_damaged_parent_blocks_a_pass_until_its_loss_is_owned(make_bench, damage):
    first = make_bench("first", trials=10**6)
    first.code("main.py")
    with closing(sqlite3.connect(database.store_path())) as connection, connection:
        connection.execute(f"UPDATE events SET body = replace(body, 'first', {damage})")
    second = make_bench("second", trials=1)
    second.code("main.py")
    check = second.audit.check("trials")
    assert (check.status, first.id in check.reason) == ("inconclusive", True)
    second.retire(check.evidence_id, "the backup is gone")
    assert (second.status("trials"), len(second.verdict().retirements)) == ("passed", 1)


def test_a_verdict_reads_each_audit_that_shares_a_file_once(make_bench, monkeypatch):
    benches = [make_bench(f"s{number}", trials=5) for number in range(12)]
    for bench in benches:
        bench.code("main.py")
    assert len({len(bench.audit.log.events) for bench in benches}) == 1
    loads, load = [], store.load
    monkeypatch.setattr(store, "load", lambda name, **terms: loads.append(name) or load(name, **terms))
    benches[-1].verdict()
    assert len(loads) == 12
