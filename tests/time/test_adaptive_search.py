"""A search that builds on its own results, through the tools."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import holdwater

DATES = pd.bdate_range("2015-01-01", periods=1260, name="date")
MARKET = pd.Series(np.random.default_rng(99).normal(0, 0.01, 1260), DATES, name="return")
NET = {"benchmark": MARKET, "returns_are_net": True}


def climb(tries, size=1.0, first=None, seed=0):
    rng = np.random.default_rng(seed)
    held = rng.normal(0, 0.01, 1260) if first is None else first
    log = [held]
    for _ in range(tries - 1):
        log.append(held + size * rng.normal(0, 0.01, 1260))
        held = max(held, log[-1], key=lambda each: each.mean() / each.std())
    frame = pd.DataFrame(np.array(log).T, DATES, [f"try_{number + 1}" for number in range(tries)])
    return 0.01 * frame / frame.std()


def winner(frame):
    return frame[frame.mean().idxmax()].rename("return")


@pytest.fixture
def strong(with_sharpe):
    """t is about 4.9: beyond a fixed list of 50, and short of their best combination, 6.2."""
    return pd.Series(with_sharpe(2.2), DATES, name="return")


def test_an_unstated_search_is_adaptive_and_is_told_the_ways_on(strong):
    fixed = holdwater.audit_returns(strong, trials=50, search="fixed", **NET)
    unstated = holdwater.audit_returns(strong, trials=50, **NET)
    assert (fixed.status, unstated.status) == ("passed", "inconclusive")
    assert unstated.deflated_sharpe == fixed.deflated_sharpe
    assert all(way in unstated.next_steps[0] for way in ('search="fixed"', "audit_sweep", "holdout"))
    assert any("for a fixed list" in caveat for caveat in unstated.caveats)


@pytest.mark.parametrize(
    ("said", "status"),
    [
        ({"trial_grid": "5x10"}, "passed"),
        ({"trial_grid": "5x10", "trials": 50}, "passed"),
        ({"trial_grid": "5x10", "trials": 60}, "inconclusive"),
        ({"trial_grid": "5x10", "search": "adaptive"}, "inconclusive"),
        ({"trials": 5, "search": "adaptive"}, "passed"),
    ],
)
def test_a_grid_is_fixed_and_a_short_search_costs_little(strong, said, status):
    assert holdwater.audit_returns(strong, **said, **NET).status == status


def test_saying_how_it_went_rejudges_the_audit(strong, open_audit, check_of):
    audit_id = open_audit(trials=50)
    fresh = holdwater.audit_returns(strong, audit_id=audit_id, **NET)
    held = check_of(audit_id, "returns")
    assert (held.status, held.reason, held.next_step) == ("inconclusive", fresh.flags[0].reason, fresh.next_steps[0])
    holdwater.count_trials(search="fixed", audit_id=audit_id)
    assert check_of(audit_id, "returns").status == "passed"
    admitted = holdwater.count_trials(search="adaptive", audit_id=audit_id).audit.evidence_id
    holdwater.count_trials(search="fixed", audit_id=audit_id)
    assert check_of(audit_id, "returns").status == "inconclusive"
    holdwater.retire_evidence(audit_id, admitted, reason="the wrong word")
    assert check_of(audit_id, "returns").status == "passed"


def test_the_one_call_takes_it_too(strong, tmp_path):
    strong.to_csv(path := tmp_path / "returns.csv")
    for search, status in ((None, "inconclusive"), ("fixed", "passed")):
        verdict = holdwater.audit_backtest(returns=str(path), trials=50, search=search, **NET)
        assert next(check.status for check in verdict.checks if check.name == "returns") == status


def test_a_climb_overrides_a_stated_list_under_any_subject(open_audit, check_of, tmp_path):
    frame, audit_id = climb(80), open_audit(trials=80, search="fixed")
    assert holdwater.audit_returns(winner(frame), audit_id=audit_id, **NET).status == "passed"
    result = holdwater.audit_sweep(frame, benchmark=MARKET, audit_id=audit_id)
    assert (result.status, result.search.basis, result.survivors) == ("inconclusive", "observed", [])
    assert result.p_value < 0.05
    assert [check_of(audit_id, name).status for name in ("returns", "sweep")] == ["inconclusive"] * 2
    other = holdwater.start_audit("again", str(tmp_path), trials=80, search="fixed").audit_id
    assert holdwater.audit_returns(winner(frame), audit_id=other, **NET).status == "inconclusive"


def test_numbered_tries_are_read_in_order_however_they_were_sorted():
    frame = climb(40)
    as_run, by_name = (holdwater.audit_sweep(each, benchmark=MARKET) for each in (frame, frame.sort_index(axis=1)))
    assert as_run.course.climbed
    assert by_name.course == as_run.course


def test_the_tries_returns_lift_a_real_edge_that_the_count_alone_cannot(strong, open_audit, check_of):
    frame, audit_id = climb(60, 0.05, strong.to_numpy()), open_audit(trials=60)
    assert holdwater.audit_returns(winner(frame), audit_id=audit_id, **NET).status == "inconclusive"
    result = holdwater.audit_sweep(frame, benchmark=MARKET, audit_id=audit_id)
    assert (result.verdict, result.course.last_holding_water) == ("survives", frame.mean().idxmax())
    assert [check_of(audit_id, name).status for name in ("returns", "sweep")] == ["passed"] * 2
    holdwater.count_trials(600, audit_id=audit_id)
    assert [check_of(audit_id, name).status for name in ("returns", "sweep")] == ["inconclusive"] * 2


@pytest.mark.parametrize("benchmark", [None, MARKET.iloc[::-1].set_axis(DATES)])
def test_a_replay_vouches_only_against_the_same_benchmark(strong, open_audit, check_of, benchmark):
    frame, audit_id = climb(60, 0.05, strong.to_numpy()), open_audit(trials=60)
    holdwater.audit_returns(winner(frame), audit_id=audit_id, **NET)
    holdwater.audit_sweep(frame, benchmark=benchmark, audit_id=audit_id)
    assert check_of(audit_id, "returns").status == "inconclusive"


def test_the_last_try_that_holds_water_is_named_when_the_winner_does_not(with_sharpe):
    result = holdwater.audit_sweep(climb(150, first=with_sharpe(1.2, seed=7)), benchmark=MARKET)
    assert result.status == "inconclusive"
    assert 1 <= result.course.last_holding_water_try < 60
    assert f"number {result.course.last_holding_water_try} " in result.summary


def test_tries_that_changed_nothing_are_listed():
    frame = climb(12)
    frame["try_5"], frame["try_9"] = frame["try_4"], 2 * frame["try_1"]
    assert holdwater.audit_sweep(frame, benchmark=MARKET).course.changed_nothing == ["try_5", "try_9"]


@pytest.mark.parametrize(("others", "is_plateau"), [(0.2, False), (1.8, True)])
def test_the_winners_neighbours_in_a_grid(with_sharpe, others, is_plateau):
    names = [f"ma_{fast}_{slow}" for fast in (5, 10, 20) for slow in (50, 100, 200)]
    columns = {name: with_sharpe(2 if name == "ma_5_100" else others, seed=n) for n, name in enumerate(names)}
    near = holdwater.audit_sweep(pd.DataFrame(columns, DATES)).neighbours
    assert (near.names, near.nearly_as_good) == (["ma_5_50", "ma_5_200", "ma_10_100"], is_plateau)
    assert near.median_sharpe == pytest.approx(others)


def test_the_paired_test_is_jobson_korkie_with_memmels_correction(with_sharpe):
    first = with_sharpe(1.5)
    second = 0.9 * first + 0.44 * with_sharpe(-0.8, seed=1)
    other = holdwater.audit_sweep(pd.DataFrame({"a": first, "twin": 2 * first, "b": second}, DATES)).runner_up
    (one, two), rho = (each.mean() / each.std() for each in (first, second)), np.corrcoef(first, second)[0, 1]
    z = (one - two) / ((2 - 2 * rho + (one**2 + two**2 - 2 * one * two * rho**2) / 2) / 1260) ** 0.5
    assert (other.name, other.t_stat) == ("b", pytest.approx(z, rel=0.08))
    assert other.p_value == pytest.approx(2 * stats.norm.sf(other.t_stat))
