import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import holdwater
from holdwater import InputError
from holdwater.servers.time.sweep.judge import Sweep, judge_sweep
from holdwater.shared.schemas.trials import stated_counts
from holdwater.shared.toolkit.render import to_json

DATES = pd.bdate_range("2015-01-01", periods=1260, name="date")


def sweep(width=20, correlation=0.0, seed=0):
    rng = np.random.default_rng(seed)
    own, common = rng.standard_normal((1260, width)), rng.standard_normal((1260, 1))
    values = 0.01 * ((1 - correlation) ** 0.5 * own + correlation**0.5 * common)
    return pd.DataFrame(values, DATES, [f"v{number}" for number in range(width)])


def planted(sharpe, **arguments):
    frame = sweep(**arguments)
    frame["v3"] += 0.01 * sharpe / 252**0.5 - frame["v3"].mean()
    return frame


LISTED = {"benchmark": sweep(seed=99)["v0"], "search": "fixed"}


def test_noise_has_no_edge():
    result = holdwater.audit_sweep(sweep())
    assert (result.verdict, result.status, result.survivors) == ("no_edge", "failed", [])
    assert result.p_value > 0.05
    assert result.effective_trials == pytest.approx(20, rel=0.05)
    assert (result.reading.rows_used, result.n_variants) == (1260, 20)


def test_an_undated_table_gets_the_same_p_value_and_says_what_it_assumed():
    undated = holdwater.audit_sweep(sweep().to_csv(index=False))
    assert undated.p_value == pytest.approx(holdwater.audit_sweep(sweep()).p_value)
    assert any("as if daily" in caveat for caveat in undated.caveats)


def test_a_planted_edge_survives():
    result = holdwater.audit_sweep(planted(2), trials=20, **LISTED)
    assert (result.verdict, result.status, result.best, result.edge_window) == ("survives", "passed", "v3", None)
    assert [each.name for each in result.survivors] == ["v3"]
    assert result.pbo < 0.1 < 0.95 < result.deflated_sharpe
    assert sum(window.profit_share for window in result.windows) == pytest.approx(1)


def test_the_verdict_is_about_the_selected_variant():
    result = holdwater.audit_sweep(planted(2), selected="V7")
    assert (result.verdict, result.best, result.selected) == ("no_edge", "v3", "v7")
    assert result.p_value < 0.05 < result.selected_p_value
    with pytest.raises(InputError, match=r"^selected"):
        holdwater.audit_sweep(planted(2), selected="v77")


@pytest.mark.parametrize("first", [0, 330])
def test_an_edge_in_one_window_is_named(first):
    frame = sweep()
    frame.iloc[first : first + 210, 3] += 0.008
    result = holdwater.audit_sweep(frame)
    named = DATES.get_loc(result.edge_window.start), DATES.get_loc(result.edge_window.end)
    assert (result.best, named) == ("v3", pytest.approx((first, first + 209), abs=40))
    assert result.edge_window.start in result.summary


@pytest.mark.parametrize("leverage", [1, 2])
def test_market_exposure_does_not_survive(leverage):
    market = planted(2, seed=8)["v3"]
    frame = (0.3 * sweep()).add(leverage * market, axis=0)
    for benchmark in (None, 0 * market):
        blind = holdwater.audit_sweep(frame, benchmark=benchmark, search="fixed")
        assert (blind.verdict, blind.status, blind.survivors) == ("not_testable", "inconclusive", [])
        assert blind.next_steps[0].startswith("Pass benchmark")
    result = holdwater.audit_sweep(frame.assign(index_return=market), benchmark="index_return")
    assert (result.verdict, result.n_variants) == ("no_edge", 20)


def test_a_benchmark_that_fell_gives_noise_no_edge():
    fell = {"benchmark": planted(-2, seed=50)["v3"], "resamples": 200}
    verdicts = [holdwater.audit_sweep(0.3 * sweep(seed=seed), **fell).verdict for seed in range(12)]
    assert verdicts.count("no_edge") >= 10


def test_a_folder_of_files_with_several_columns(tmp_path):
    frame = planted(2, width=4)
    for name in frame:
        pd.DataFrame({"strategy": frame[name], "spx": LISTED["benchmark"]}).to_csv(tmp_path / f"{name}.csv")
    with pytest.raises(InputError, match="Set column"):
        holdwater.audit_sweep(tmp_path)
    for choice in ({}, {"column": "strategy"}):
        result = holdwater.audit_sweep(tmp_path, benchmark="spx", **choice)
        assert (result.verdict, result.best, result.benchmark_reading.column) == ("survives", "v3", "spx")


def test_trials_beyond_the_table_are_charged():
    frame = planted(1.7)
    best = holdwater.audit_sweep(frame, **LISTED)
    assert (best.verdict, best.best_case) == ("survives", True)
    last, beyond = (holdwater.audit_sweep(frame, trials=best.fails_at_trials - step, **LISTED) for step in (1, 0))
    assert (last.verdict, beyond.verdict) == ("survives", "no_edge")
    assert best.p_value < last.p_value <= 0.05 < beyond.p_value


def test_a_raised_count_rejudges_the_sweep_as_a_fresh_call_would(open_audit, check_of):
    audit_id = open_audit()
    limit = holdwater.audit_sweep(planted(1.7, correlation=0.7), audit_id=audit_id, **LISTED).fails_at_trials
    assert holdwater.audit_verdict(audit_id=audit_id).trials == 20
    statuses = [check_of(audit_id, "sweep").status]
    for trials in (limit - 1, limit):
        holdwater.count_trials(trials, audit_id=audit_id)
        statuses.append(check_of(audit_id, "sweep").status)
    assert statuses == ["inconclusive", "passed", "failed"]


def test_the_measured_discount_covers_only_the_variants_measured(open_audit):
    audit_id, frame = open_audit(trials=150), planted(2, width=100, correlation=0.5)
    measured = holdwater.audit_sweep(frame, audit_id=audit_id)
    assert 45 < measured.effective_trials < 65
    assert measured.dependence.kish_n_eff == pytest.approx(2, abs=0.15)
    audited = holdwater.audit_returns(frame["v3"], audit_id=audit_id)
    assert (audited.trials, audited.trials_charged) == (150, 50 + np.ceil(measured.effective_trials))


def test_a_noisy_benchmark_buys_no_discount():
    result = holdwater.audit_sweep(sweep(), benchmark=4 * sweep(seed=1)["v0"].clip(-0.02, 0.02))
    assert result.effective_trials > 19


def test_in_an_audit_the_default_is_the_variant_whose_returns_were_audited(open_audit):
    audit_id, frame = open_audit(trials=20), planted(2)
    holdwater.audit_returns(frame["v7"].iloc[5:].round(6), audit_id=audit_id)
    result = holdwater.audit_sweep(frame, audit_id=audit_id)
    assert (result.best, result.selected, result.verdict) == ("v3", "v7", "no_edge")


def test_the_best_is_the_highest_sharpe():
    for seed in range(3):
        frame = sweep(seed=seed, correlation=0.9)
        assert holdwater.audit_sweep(frame, resamples=200).best == (frame.mean() / frame.std()).idxmax()


def test_dropping_the_benchmark_or_reordering_replaces_no_failure(open_audit):
    audit_id, market = open_audit(trials=20), planted(2, seed=8)["v3"]
    frame = (0.3 * sweep()).add(market, axis=0)
    holdwater.audit_sweep(frame, benchmark=market, audit_id=audit_id)
    again = holdwater.audit_sweep(frame.iloc[:, ::-1], audit_id=audit_id)
    assert (again.status, again.audit.check_status) == ("inconclusive", "failed")


def test_nothing_testable_is_inconclusive():
    short = holdwater.audit_sweep(planted(9).iloc[:29])
    assert (short.verdict, short.status, short.p_value) == ("not_testable", "inconclusive", None)
    idle = planted(2).assign(v0=0.0)
    assert holdwater.audit_sweep(idle, selected="v0").status == "inconclusive"
    result = holdwater.audit_sweep(idle, **LISTED)
    assert (result.verdict, result.n_untestable) == ("survives", 1)


def test_a_board_of_hyperliquid_wallets_does_not_count_deposits_as_profit():
    def wallet(seed):
        pnl = np.cumsum(np.random.default_rng(seed).normal(0, 100, 41))
        times = 1_750_000_000_000 + 86_400_000 * np.arange(41)
        value = 10_000 + pnl + 1000 * np.arange(41)
        history = {
            name: [[int(time), f"{level:.2f}"] for time, level in zip(times, levels, strict=True)]
            for name, levels in (("accountValueHistory", value), ("pnlHistory", pnl))
        }
        return [["perpMonth", history | {"vlm": "0.0"}]]

    result = holdwater.audit_sweep({f"0x{seed}": wallet(seed) for seed in range(5)})
    assert (result.verdict, result.n_variants, result.n_obs) == ("no_edge", 5, 40)


PATTERNS = st.lists(st.sampled_from([0.0, 0.01, -0.01, 0.02, -1.0, 1e9, 1e-12]), min_size=1, max_size=5)


@pytest.mark.filterwarnings("error")
@settings(max_examples=60)
@given(st.lists(PATTERNS, min_size=1, max_size=4), st.none() | PATTERNS, st.integers(28, 45))
def test_degenerate_sweeps_give_a_finite_reply(patterns, market, n):
    given_sweep = Sweep(
        names=list("abcd")[: len(patterns)],
        values=np.column_stack([np.resize(pattern, n) for pattern in patterns]),
        periods_per_year=252,
        benchmark=None if market is None else np.resize(market, n),
    )
    result, evidence, _ = judge_sweep(given_sweep, lambda climbed: stated_counts(9), 200)
    json.dumps([to_json(result), evidence.model_dump()], allow_nan=False)
    assert result.n_survivors or result.verdict != "survives"
