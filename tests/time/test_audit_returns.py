import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import holdwater
from holdwater import InputError
from holdwater.servers.time.returns.judge import Terms, judge_returns
from holdwater.shared.schemas.trials import TrialsInForce, stated_counts
from holdwater.shared.tables import Returns
from holdwater.shared.toolkit.render import to_json, to_markdown

FULL = {"column": "strategy", "benchmark": "market", "turnover": 0.05, "costs_bps": 10, "trials": 10}


@pytest.fixture
def audit(dated, with_sharpe):
    """Audit a series with everything supplied, except what is overridden."""

    def run(values, market=None, **arguments):
        market = with_sharpe(0.4, len(values), seed=99) if market is None else market
        return holdwater.audit_returns(dated(strategy=values, market=market), **FULL | arguments)

    return run


def codes(result):
    return [flag.code for flag in result.flags]


def count(trials):
    return TrialsInForce.of(stated_counts(trials, search="fixed"))


def test_a_strong_strategy_with_full_evidence_passes(audit, with_sharpe):
    result = audit(with_sharpe(2))
    assert (result.verdict, result.status, result.flags) == ("no_red_flags", "passed", [])
    assert (result.sharpe, result.n_obs, result.periods_per_year) == (pytest.approx(2), 1260, 252)
    assert result.reasons
    assert result.score > 90


@pytest.mark.parametrize(
    ("left_out", "code", "part"),
    [
        ("trials", "trials_unknown", "deflated_sharpe"),
        ("turnover", "costs_not_assessed", "costs"),
        ("benchmark", "no_benchmark", None),
    ],
)
def test_what_is_absent_cannot_pass_and_earns_nothing(audit, with_sharpe, left_out, code, part):
    result = audit(with_sharpe(2), **{left_out: None})
    assert (result.verdict, result.status, codes(result)) == ("some_red_flags", "inconclusive", [code])
    assert result.score <= 79
    assert result.next_steps
    assert part is None or getattr(result.score_parts, part) == 0


def test_undated_or_irregular_returns_cannot_pass(with_sharpe):
    values, market = with_sharpe(2), with_sharpe(0.4, seed=99)
    undated = holdwater.audit_returns(values, freq="daily", benchmark=market, returns_are_net=True, trials=1)
    assert codes(undated) == ["undated"]
    frame = pd.DataFrame({"strategy": values, "market": market}, pd.bdate_range("2015-01-01", periods=1260))
    assert "irregular_dates" in codes(holdwater.audit_returns(frame.drop(frame.index[300:500]), **FULL))


def test_an_unknown_count_gives_the_best_case_and_its_limits(audit, with_sharpe):
    values = with_sharpe(1.6)
    best = audit(values, trials=None)
    assert (best.trials, best.best_case) == (None, True)
    assert "best case" in best.summary
    assert f"{best.fails_at_trials:,} trials" in best.summary
    counts = (best.passes_up_to_trials, best.passes_up_to_trials + 1, best.fails_at_trials - 1, best.fails_at_trials)
    statuses = [audit(values, trials=trials, search="fixed").status for trials in counts]
    assert statuses == ["passed", "inconclusive", "inconclusive", "failed"]


@pytest.mark.parametrize(
    ("sharpe", "arguments", "code", "cap"),
    [
        (-0.1, {}, "mean_not_positive", 40),
        (0.8, {"trials": 1000}, "below_luck", 40),
        (2, {"turnover": 2}, "costs_erase_edge", 40),
        (5.5, {}, "impossible_sharpe", 20),
    ],
)
def test_major_flags(audit, with_sharpe, sharpe, arguments, code, cap):
    result = audit(with_sharpe(sharpe), **arguments)
    assert (result.verdict, result.status, codes(result)[0]) == ("major_red_flags", "failed", code)
    assert result.score <= cap


def test_implausible_results_are_capped_at_20(audit, with_sharpe):
    assert (codes(high := audit(with_sharpe(3.5))), high.score) == (["implausible_sharpe"], 20)
    seller = np.random.default_rng(0).choice([0.004, -0.012], 2000, p=[0.8, 0.2])
    assert (codes(often := audit(seller)), often.score) == (["implausible_hit_rate"], 20)


def test_a_losing_third_is_named(audit, with_sharpe):
    result = audit(np.concatenate([with_sharpe(4, 420), with_sharpe(4, 420, 1), with_sharpe(-0.2, 420, 2)]))
    assert codes(result) == ["losing_third"]
    assert result.thirds[2].label in result.reasons[0]
    assert sum(year.n_obs for year in result.years) == 1260


@pytest.mark.parametrize("digits", [5, 17])
def test_a_levered_index_has_no_alpha(audit, with_sharpe, digits):
    market = with_sharpe(2)
    result = audit(np.round(2 * market, digits), market, returns_are_net=True)
    assert codes(result) == ["weak_alpha"]
    assert result.benchmark.beta == pytest.approx(2, abs=1e-3)


def test_alpha_and_net_returns_must_clear_the_search_too(audit, with_sharpe):
    market = with_sharpe(2.4, seed=5)
    exposed = market + 0.5 * with_sharpe(1.2)  # Alpha t is about 2.7, which the best of 100 often reaches.
    assert audit(exposed, market, trials=1, turnover=0).verdict == "no_red_flags"
    assert codes(audit(exposed, market, trials=100, turnover=0)) == ["weak_alpha"]
    assert "weak_after_costs" in codes(audit(with_sharpe(2), turnover=1))


def test_a_constant_or_partial_benchmark_does_not_count(audit, with_sharpe, dated):
    assert codes(audit(with_sharpe(2), np.zeros(1260))) == ["alpha_undefined"]
    assert codes(audit(with_sharpe(2), benchmark=dated(market=with_sharpe(0, 600, 3)), trials=1)) == [
        "benchmark_too_short"
    ]


def test_costs_by_hand(audit):
    # A mean of 10 bps at half the capital traded each day breaks even at 20 bps.
    result = audit(np.tile([0.011, -0.009], 200), turnover=0.5, costs_bps=None)
    assert (result.costs.basis, result.costs.costs_bps) == ("default", 10)
    assert result.costs.break_even_bps == pytest.approx(20)
    assert result.costs.net_sharpe == pytest.approx(result.sharpe / 2)
    assert {point.costs_bps: point.annual_mean for point in result.costs.grid}[50] == pytest.approx(-0.0015 * 252)


def test_net_returns_are_not_charged_twice(audit, with_sharpe):
    result = audit(with_sharpe(2), turnover=2, returns_are_net=True)
    assert (result.verdict, result.costs.basis, result.costs.costs_bps) == ("no_red_flags", "already_net", None)


def test_free_trading_is_not_an_assessment_when_it_matters(audit, with_sharpe):
    assert codes(audit(with_sharpe(2), turnover=2, costs_bps=0)) == ["zero_costs"]
    assert codes(audit(with_sharpe(2), turnover=0.01, costs_bps=0)) == []


def test_turnover_from_positions_counts_the_entry_and_every_asset(dated, with_sharpe):
    flips = np.tile([1.0, -1.0], 20)
    data = dated(strategy=with_sharpe(1, 40), position=flips)
    assert holdwater.audit_returns(data, positions="position").costs.turnover == pytest.approx((1 + 39 * 2) / 40)
    both = holdwater.audit_returns(data, positions=dated(a=flips, b=np.full(40, 0.5)), turnover="1%")
    assert both.costs.turnover == pytest.approx((1.5 + 39 * 2) / 40)


def test_turnover_with_holes_is_refused(dated, with_sharpe):
    traded = np.where(np.arange(40) == 7, np.nan, 0.1)
    with pytest.raises(InputError, match=r"^turnover.*2015-01-12"):
        holdwater.audit_returns(dated(strategy=with_sharpe(1, 40), traded=traded), turnover="traded")


def test_intraday_returns_and_turnover_are_judged_by_day():
    hours = pd.date_range("2024-01-01", periods=24 * 60, freq="h")
    values = pd.Series(np.random.default_rng(0).normal(0, 0.002, len(hours)), hours, name="returns")
    days = (1 + values).resample("D").prod() - 1
    result = holdwater.audit_returns(values, turnover=0.01)
    assert (result.n_obs, result.costs.turnover) == (60, pytest.approx(0.24))
    assert result.sharpe == pytest.approx(days.mean() / days.std() * result.periods_per_year**0.5)


def test_overlapping_returns_lose_their_false_significance(audit):
    draws = lfilter(np.ones(20), [1], np.random.default_rng(3).standard_normal(1280))[20:] * 0.002
    result = audit(draws - draws.mean() + 2 * draws.std() / 252**0.5, trials=1)
    assert result.sharpe == pytest.approx(2, abs=0.01)
    assert result.effective_n_obs < 100
    assert "low_t" in codes(result)


def test_the_risk_free_rate_is_annual(audit, with_sharpe):
    assert audit(with_sharpe(2), risk_free_rate=0.04).sharpe == pytest.approx(2 - 0.04 / (0.01 * 252**0.5), abs=0.006)


@pytest.mark.parametrize("sharpe", [-3, 9])
def test_under_30_observations_is_inconclusive_whatever_they_show(audit, with_sharpe, sharpe):
    result = audit(with_sharpe(sharpe, 29))
    assert (result.status, codes(result), result.score) == ("inconclusive", ["too_short"], 0)
    assert (result.deflated_sharpe, result.deflation, result.by_trials) == (None, None, [])


def test_a_variance_below_zero_skill_cannot_pass_or_help_in_an_audit(audit, with_sharpe, open_audit):
    assert codes(audit(with_sharpe(2), trials_sr_variance=0.01)) == ["variance_below_zero_skill"]
    lucky = {"trials": 1000, "trials_sr_variance": 0.001}
    assert audit(with_sharpe(1), **lucky).status == "inconclusive"
    assert audit(with_sharpe(1), **lucky, audit_id=open_audit()).status == "failed"


def test_the_published_deflated_sharpe_through_the_whole_audit():
    # Bailey and López de Prado (2014). Alternating signs leave no autocorrelation to shrink the sample for.
    from scipy.stats import norm

    half = np.random.default_rng(0).permutation(norm.ppf(0.5 + (np.arange(625) + 0.5) / 1250))
    scores = np.column_stack([half, -half]).ravel()
    values = 0.01 * (scores / scores.std(ddof=1) + 2.5 / 250**0.5)
    result = holdwater.audit_returns(values, freq=250, trials=88, trials_sr_variance=0.5)
    assert result.deflated_sharpe == pytest.approx(0.9505, abs=1e-4)


@pytest.mark.parametrize("turnover", [-0.1, float("nan"), "inf", True, 1e300])
def test_bad_turnover_is_refused(audit, with_sharpe, turnover):
    with pytest.raises(InputError, match=r"^turnover"):
        audit(with_sharpe(1, 40), turnover=turnover)


def test_a_raised_count_rejudges_the_audit(audit, with_sharpe, open_audit, check_of):
    audit_id = open_audit()
    first = audit(with_sharpe(1.6), trials=None, audit_id=audit_id)
    statuses = [check_of(audit_id, "returns").status]
    for trials in (first.passes_up_to_trials, first.passes_up_to_trials + 1, first.fails_at_trials):
        holdwater.count_trials(trials, search="fixed", audit_id=audit_id)
        statuses.append(check_of(audit_id, "returns").status)
    assert statuses == ["inconclusive", "passed", "inconclusive", "failed"]


def test_supplying_what_was_missing_replaces_the_earlier_call(audit, with_sharpe, open_audit):
    audit_id = open_audit()
    audit(with_sharpe(2), benchmark=None, turnover=None, audit_id=audit_id)
    assert audit(with_sharpe(2), audit_id=audit_id).audit.check_status == "passed"


def test_lower_costs_replace_nothing_even_by_way_of_none(audit, with_sharpe, open_audit):
    audit_id = open_audit()
    assert audit(with_sharpe(2), turnover=1, audit_id=audit_id).status == "inconclusive"
    audit(with_sharpe(2), turnover=None, audit_id=audit_id)
    cheaper = audit(with_sharpe(2), turnover=0.01, audit_id=audit_id)
    assert (cheaper.status, cheaper.audit.check_status) == ("passed", "inconclusive")


def test_an_unrelated_benchmark_does_not_replace_the_true_one(audit, with_sharpe, open_audit):
    audit_id, market = open_audit(), with_sharpe(2)
    audit(2 * market, market, audit_id=audit_id)
    shopped = audit(2 * market, audit_id=audit_id)
    assert (shopped.status, shopped.audit.check_status) == ("passed", "inconclusive")


@settings(max_examples=40)
@given(st.floats(-0.5, 3.5), st.floats(0, 1), st.floats(0, 1.5), st.integers(1, 30), st.integers(0, 99))
def test_bands_give_what_a_fresh_call_would(sharpe, turnover, beta, power, seed):
    rng = np.random.default_rng(seed)
    market = rng.normal(0.0008, 0.01, 600)
    values = rng.normal(0.01 * sharpe / 252**0.5, 0.01, 600) + beta * market
    returns = Returns.of(values, np.busday_offset("2015-01-01", np.arange(600)))
    terms = Terms(benchmark=market, turnover=turnover)
    bands = judge_returns(returns, count(None), terms).evidence.bands
    edges = [band.up_to + step for band in bands[:-1] for step in (0, 1)]
    for trials in (1, 2**power, *edges):
        band = next(band for band in bands if band.up_to is None or trials <= band.up_to)
        fresh = judge_returns(returns, count(trials), terms)
        assert (band.verdict, band.reason) == (fresh.evidence.verdict, fresh.evidence.reason)
        assert (band.status == "passed") <= (fresh.result.deflated_sharpe >= 0.95)


EXTREMES = st.sampled_from([0.0, 0.01, -0.01, -1.0, 1e9, 1e-300, 1e-12])


@pytest.mark.filterwarnings("error")
@settings(max_examples=150)
@given(st.lists(EXTREMES, min_size=1, max_size=4), st.lists(EXTREMES, min_size=1, max_size=3), st.integers(1, 70))
def test_degenerate_series_give_a_finite_reply_and_never_pass(pattern, market, n):
    returns = Returns.of(np.resize(pattern, n), freq="daily")
    result = judge_returns(returns, count(3), Terms(benchmark=np.resize(market, n), turnover=0.1)).result
    assert result.status != "passed"
    json.dumps(to_json(result), allow_nan=False)
    assert "nan" not in to_markdown("audit_returns", result).split()


def test_good_and_bad_spells_raise_the_bar(audit, with_sharpe):
    """An AR(1) at 0.95 with 4% of the variance makes the mean's variance 0.96 + 0.04 * 39 = 2.5 times the plain one.
    So a plain t of 3.6 is truly 2.3, short of the 2.57 that ten trials need.
    """
    passed = {"steady": 0, "in spells": 0}
    for rng in map(np.random.default_rng, range(20)):
        white, spells = rng.standard_normal(1260), lfilter([0.0975**0.5], [1, -0.95], rng.standard_normal(1260))
        for name, noise in zip(passed, (white, 0.96**0.5 * white + 0.2 * spells), strict=True):
            values = 0.01 * ((noise - noise.mean()) / noise.std() + 3.6 / 1260**0.5)
            result = judge_returns(Returns.of(values, None, "daily"), count(10), Terms(returns_are_net=True)).result
            passed[name] += not {"wandering_mean", "not_clear_of_luck"} & set(codes(result))
    assert passed["steady"] >= 14
    assert passed["in spells"] <= 5


def test_a_monthly_hit_rate_that_the_sharpe_ratio_explains_is_plausible(dated):
    def raised(values):
        result = holdwater.audit_returns(dated(freq="ME", strategy=values), trials=1)
        return "implausible_hit_rate" in codes(result)

    rng = np.random.default_rng(0)
    assert not raised(0.02 * (rng.standard_normal(240) + 2 / 12**0.5))  # Normal months win 72% at a Sharpe ratio of 2.
    assert raised(rng.choice([0.01, -0.03], 240, p=[0.85, 0.15]))  # At its ratio of 1 they would win 61%.
