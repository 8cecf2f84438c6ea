"""Nothing can be laundered, and an honest user is never stuck."""

import numpy as np
import pytest

import holdwater
from holdwater.shared.schemas.evidence import Holdout, ProbeFacts, Span
from holdwater.shared.series import Series
from holdwater.shared.session.agreement import disagreement


def test_asking_again_on_the_same_data_does_not_replace_a_failure(bench):
    bench.returns("failed")
    bench.returns("passed")
    assert bench.status("returns") == "failed"
    assert "retire_evidence" in bench.audit.check("returns").next_step


def test_a_detour_through_other_data_does_not_help(bench):
    bench.returns("failed", seed=0)
    bench.returns("passed", seed=1)
    assert bench.status("returns") == "passed"
    bench.returns("passed", seed=0)
    assert bench.status("returns") == "failed"


def test_saving_the_same_data_again_does_not_help(bench):
    bench.returns("failed", files=[bench.file("r.csv", "1")])
    bench.returns("passed", files=[bench.file("r.csv", "1\n")])
    assert bench.status("returns") == "failed"


def test_looser_settings_replace_nothing_but_more_evidence_does(bench):
    bench.returns("inconclusive", bar={"costs_bps": 10})
    bench.returns("passed", bar={"costs_bps": 1})
    assert bench.status("returns") == "inconclusive"
    bench.returns("passed", bar={"costs_bps": 10})
    assert bench.status("returns") == "passed"


def test_a_crash_is_inconclusive_and_hides_no_failure(bench):
    bench.returns("passed")
    bench.supply("returns", "inconclusive", crashed=True, basis="")
    assert bench.status("returns") == "inconclusive"
    bench.returns("failed", seed=1)
    bench.supply("returns", "inconclusive", crashed=True, basis="")
    assert bench.status("returns") == "failed"
    bench.returns("passed", seed=2)
    assert bench.status("returns") == "passed"


def test_checking_another_file_does_not_clear_a_leak_but_repairing_it_does(bench):
    bench.code("a.py", "b.py", findings=[bench.finding("a.py")])
    bench.code("b.py")
    assert bench.status("code") == "failed"
    bench.file("a.py", "repaired")
    assert bench.status("code") == "stale"
    bench.code("a.py", "b.py")
    assert bench.status("code") == "passed"
    assert [item.standing for item in bench.verdict().history if item.type == "evidence"][-1] == "replaced"


def test_a_deleted_file_does_not_leave_the_user_stuck(bench):
    bench.code("old.py", findings=[bench.finding("old.py")])
    (bench.folder / "old.py").unlink()
    bench.code("new.py")
    assert bench.status("code") == "passed"


def test_a_retired_failure_is_inconclusive_until_new_evidence_passes(bench):
    failure = bench.returns("failed")
    bench.returns("passed")
    bench.retire(failure, "costs were typed in percent")
    assert bench.status("returns") == "inconclusive"
    bench.returns("passed")
    assert bench.status("returns") == "passed"
    assert bench.verdict().retirements[0].reason == "costs were typed in percent"


def test_a_boundary_reopens_the_audit_and_keeps_the_trials(bench):
    bench.everything()
    for seed in range(1, 7):
        bench.returns(seed=seed)
    bench.retire(before="now", reason="prices were not adjusted")
    verdict = bench.verdict()
    assert (verdict.owed, verdict.trials) == (["returns", "code", "probe"], 7)


def test_the_analyser_must_have_read_what_the_probe_ran(bench):
    bench.code("main.py")
    bench.probe("main.py", "helper.py")
    assert bench.status("code") == "inconclusive"
    assert "helper.py" in bench.audit.check("code").reason
    bench.code("helper.py")
    assert bench.status("code") == "passed"


@pytest.mark.parametrize(
    ("tested", "status"), [({}, "passed"), ({"line": 9, "end_line": 9}, "failed"), ({"rule": "LA03"}, "failed")]
)
def test_a_passed_probe_lowers_only_the_finding_that_it_tested(bench, tested, status):
    bench.code("main.py", findings=[bench.finding("main.py")])
    bench.probe("main.py", refuted=[bench.finding("main.py").model_copy(update=tested)])
    assert bench.status("code") == status


def test_a_pass_alone_lowers_nothing(bench):
    bench.code("main.py", findings=[bench.finding("main.py")])
    bench.probe("main.py")
    assert bench.status("code") == "failed"


def test_a_proof_confirms_a_medium_finding(bench):
    bench.code("main.py", findings=[bench.finding("main.py", severity="medium")])
    assert bench.status("code") == "inconclusive"
    bench.probe("main.py", findings=[bench.finding("main.py")])
    assert bench.status("code") == "failed"


def test_an_ignored_finding_is_listed_and_waits_for_the_probe(bench):
    bench.code("main.py", ignored=[bench.finding("main.py")])
    assert bench.status("code") == "inconclusive"
    bench.probe("main.py", refuted=[bench.finding("main.py")])
    assert bench.status("code") == "passed"
    assert bench.verdict().ignored == ["LA01 at main.py:3: m"]


def test_returns_that_the_code_does_not_produce_are_inconclusive(bench):
    bench.returns(seed=1)
    bench.probe("main.py", series=bench.series(0))
    assert bench.status("returns") == "inconclusive"


def test_trades_must_agree_with_the_returns(bench):
    bench.supply("trades", "passed", series=bench.series(0))
    bench.returns(seed=0)
    assert bench.status("trades") == "passed"
    bench.returns(seed=1)
    assert bench.status("trades") == "inconclusive"


@pytest.mark.parametrize(
    ("start", "end", "status"), [("2020-01", "2020-10", "passed"), ("2020-01", "2030-10", "inconclusive")]
)
def test_the_window_must_be_that_of_the_returns(bench, start, end, status):
    bench.returns()
    holdout = Holdout(months=99, target_sharpe=1, t_threshold=2)
    bench.supply("window", "passed", span=Span(start=start, end=end), holdout=holdout)
    assert bench.status("window") == status


def test_series_agree_through_rounding_slicing_logs_and_compounding(bench):
    daily = bench.series(days=366)
    months = daily.dates.astype("M8[M]")
    monthly = np.array([np.prod(1 + daily.values[months == month]) - 1 for month in np.unique(months)])
    month_ends = (np.unique(months) + 1).astype("M8[D]") - 1
    assert disagreement(Series(daily.values.round(5), daily.dates), daily) is None
    assert disagreement(Series(daily.values[200:], daily.dates[200:]), daily) is None
    assert disagreement(Series(daily.values[1:]), daily) is None
    assert disagreement(daily, Series(np.log1p(daily.values), daily.dates)) is None
    assert disagreement(Series(monthly, month_ends), daily) is None


def test_series_that_were_improved_or_shifted_do_not_agree(bench):
    daily = bench.series()
    assert "higher" in disagreement(Series(daily.values + 0.0002, daily.dates), daily)
    assert "differ" in disagreement(Series(daily.values, daily.dates + 1), daily)
    assert "periods" in disagreement(Series(daily.values, daily.dates + 999), daily)
    losses = daily.values < np.quantile(daily.values, 0.02)
    assert disagreement(Series(daily.values[~losses], daily.dates[~losses]), daily)


def test_a_backtest_cannot_skip_the_cutoff_by_posing_as_a_live_record(make_bench):
    bench = make_bench(kind="backtest", model_role="decides", trials=1)
    dates = {"start": "2005-01", "end": "2024-12", "target_sharpe": 1, "audit_id": bench.id}
    assert holdwater.track_record(**dates).audit.check_status == "inconclusive"
    assert holdwater.knowledge_window(cutoff="2010-01", **dates).audit.check_status == "passed"


def returns_table(values, digits=10):
    days = np.busday_offset("2018-01-01", np.arange(len(values)))
    return "date,return\n" + "".join(f"{day},{value:.{digits}f}\n" for day, value in zip(days, values, strict=True))


@pytest.mark.parametrize(("digits", "rows"), [(6, 600), (4, 600), (10, 601)])
def test_rounding_or_extending_the_returns_does_not_shed_their_costs(bench, digits, rows):
    values = np.random.default_rng(0).normal(0.002, 0.01, 601)
    terms = {"turnover": 0.5, "audit_id": bench.id}
    assert holdwater.audit_returns(returns_table(values[:600]), costs_bps=150, **terms).status == "failed"
    again = holdwater.audit_returns(returns_table(values[:rows], digits), costs_bps=1, **terms)
    assert (again.status, again.audit.check_status) == ("inconclusive", "failed")


def test_more_data_under_the_same_test_may_overturn_a_failure(bench):
    bench.returns("failed", days=300, bar={"cost": 1.0})
    bench.returns("passed", days=600, bar={"cost": 0.97})
    assert bench.status("returns") == "passed"


def test_a_profit_made_only_in_the_months_that_the_model_had_read_does_not_pass_the_window(make_bench):
    bench = make_bench(trials=1)
    values = np.tile([0.01, -0.01], 1000) + np.where(np.arange(2000) < 1560, 0.002, -0.0005)
    dates = {"cutoff": "2023-12", "start": "2018-01", "end": "2025-08", "target_sharpe": 2}
    assert holdwater.knowledge_window(**dates, audit_id=bench.id).audit.check_status == "passed"
    holdwater.audit_returns(returns_table(values), audit_id=bench.id)
    assert bench.status("window") == "inconclusive"
    assert "unseen months alone" in bench.audit.check("window").reason


@pytest.mark.parametrize(("model_role", "status"), [("decides", "passed"), ("none", "inconclusive")])
def test_only_a_models_input_function_is_excused_from_reproducing_the_returns(make_bench, model_role, status):
    bench = make_bench(model_role=model_role, trials=1)
    bench.returns()
    bench.supply("probe", "inconclusive", about=[bench.file("calls_the_model.py").path])
    bench.supply("probe", "passed", about=[bench.file("agent.py").path], probe=ProbeFacts(ran=[], whole_script=False))
    assert (bench.status("probe"), bench.status("returns")) == ("passed", status)


def test_one_call_takes_up_the_audit_just_started_and_shows_the_others(bench):
    bench.start(trials=5000)
    first = holdwater.audit_backtest(bench.file("a.py", "x = 1").path, trials=1)
    assert (first.audit_id, first.trials) == (bench.id, 5000)
    second = holdwater.audit_backtest(bench.file("b.py", "x = 2").path, trials=1)
    assert (second.trials, second.earlier_audits[0].trials) == (1, 5000)
