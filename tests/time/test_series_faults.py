"""Series that are not what they are given as, each beside its honest twin."""

import numpy as np
import pandas as pd
import pytest
from pandas.tseries.holiday import USFederalHolidayCalendar
from scipy.signal import lfilter

import holdwater
from holdwater import InputError
from holdwater.shared.stats.overlap import overlap, shift

DATES = pd.bdate_range("2015-01-01", periods=1260, name="date")


@pytest.fixture
def frame(with_sharpe):
    return pd.DataFrame({"strategy": with_sharpe(1.8), "market": with_sharpe(1.5, seed=1)}, DATES)


def audit(frame, **changes):
    terms = {"column": "strategy", "benchmark": "market", "returns_are_net": True, "trials": 1}
    return holdwater.audit_returns(frame, **terms | changes)


def codes(result):
    return [flag.code for flag in result.flags]


@pytest.mark.parametrize("by", [1, -1, 2])
def test_a_benchmark_out_of_step_blocks_a_pass(frame, with_sharpe, by):
    frame["strategy"] = frame["market"] + 0.3 * with_sharpe(0, seed=2)
    assert codes(audit(frame)) == ["weak_alpha"]
    frame["market"] = frame["market"].shift(by).fillna(0)
    assert codes(audit(frame)) == ["benchmark_out_of_step"]
    assert holdwater.audit_sweep(frame, benchmark="market").status == "inconclusive"


@pytest.mark.parametrize("name", ["market", "benchmark_period_return"])
@pytest.mark.parametrize("sharpe", [1.5, -0.5])
def test_a_cumulative_benchmark_is_read_as_one(frame, with_sharpe, name, sharpe):
    market = with_sharpe(sharpe, seed=1)
    own = 0.8 * market + 0.3 * frame["strategy"]
    result = audit(pd.DataFrame({"strategy": own, name: np.cumprod(1 + market) - 1}), benchmark=name)
    assert result.benchmark.beta == pytest.approx(np.polyfit(market, own, 1)[0])
    assert result.other_readings["benchmark"].kind == "cumulative"


def test_a_benchmark_of_rolling_returns_blocks_a_pass(frame):
    frame["market"] = frame["market"].rolling(20, min_periods=1).sum()
    assert codes(audit(frame)) == ["benchmark_not_returns"]


@pytest.mark.parametrize("span", [2, 5, 21])
def test_overlapping_returns_block_a_pass(frame, span):
    frame["strategy"] = (1 + frame["strategy"]).rolling(span).apply(np.prod, raw=True) - 1
    result = audit(frame.dropna(), units="decimal")
    assert f"about {span} periods" in result.flags[codes(result).index("overlapping_returns")].reason


def test_noise_shows_neither_overlap_nor_a_shift():
    for rng in map(np.random.default_rng, range(60)):
        n = rng.choice([40, 250, 1500])
        own, market = lfilter([1], [1, -rng.choice([0, 0.3, 0.6])], rng.standard_t(3, (2, n)))
        assert (overlap(own), shift(own + rng.choice([0, 1]) * market, market)) == (None, None)


@pytest.mark.parametrize("lost", [1, 12, 40])
def test_sessions_that_the_returns_lack_block_a_pass(frame, lost):
    kept = frame.drop(frame["strategy"].nsmallest(lost).index)[["strategy"]]
    result = audit(kept, benchmark=frame["market"])
    assert f"has {lost} session" in result.flags[codes(result).index("sessions_missing")].reason
    assert holdwater.audit_sweep(kept, benchmark=frame["market"]).status == "inconclusive"


def test_holidays_weekends_and_missing_levels_are_no_lost_sessions(frame):
    holidays = USFederalHolidayCalendar().holidays(DATES[0], DATES[-1])
    open_days = frame[~frame.index.isin(holidays)][["strategy"]]
    every_day = pd.Series(np.random.default_rng(3).normal(0, 0.01, 1800), pd.date_range("2014-12-30", periods=1800))
    assert codes(audit(open_days, benchmark=every_day)) == []
    worst = open_days["strategy"].nsmallest(12).index
    assert "sessions_missing" in codes(audit(open_days.drop(worst), benchmark=every_day))
    curve = (100 * (1 + frame[["strategy"]]).cumprod()).drop(worst)
    assert codes(audit(curve, benchmark=frame["market"])) == []


@pytest.mark.parametrize("form", [lambda net: net, lambda net: 1e6 * np.cumprod(1 + net), lambda net: 100 * net])
def test_a_column_that_its_neighbour_shows_to_be_gross(frame, form):
    net = frame["strategy"] - np.random.default_rng(2).uniform(0, 0.002, len(frame))
    result = audit(frame.assign(account=form(net)))
    assert codes(result) == ["gross_declared_net"]
    assert f"Sharpe ratio of {(net.mean() / net.std() * 252**0.5):.1f}" in result.flags[0].reason[:-1] + "0"


def test_a_net_column_beside_its_gross_its_curve_and_its_excess_passes(frame):
    own = frame["strategy"]
    assert codes(audit(frame.assign(gross=own + 3e-4, nav=np.cumprod(1 + own).round(5), excess=own - 1e-4))) == []


def test_units_are_asked_for_only_where_the_verdict_turns_on_them(frame):
    calm = frame.assign(strategy=6 * frame["strategy"])  # 0.06% a day, in percent.
    traded = {"returns_are_net": False, "turnover": 0.5}
    with pytest.raises(InputError, match=r"^units.*percent or decimal"):
        audit(calm, **traded)
    assert [audit(calm, units=units, **traded).status for units in ("percent", "decimal")] == ["failed", "passed"]
    assert audit(calm).status == "passed"
    assert audit(5 * frame, **traded).status == "passed"  # As wild as its market.


def test_hiding_what_showed_a_fault_does_not_clear_it_and_mending_it_does(frame, open_audit):
    terms = {"audit_id": open_audit(trials=2, search="fixed")}
    cut = frame.drop(frame["strategy"].nsmallest(5).index)
    audit(cut, benchmark=frame["market"], **terms)
    hidden = audit(cut, **terms)
    assert (hidden.status, hidden.audit.check_status) == ("passed", "inconclusive")
    assert audit(frame, **terms).audit.check_status == "passed"

    audit(frame.assign(after_fees=frame["strategy"] - 5e-5), **terms)
    assert audit(frame, **terms).audit.check_status == "inconclusive"
    assert audit(frame, returns_are_net=False, turnover=0.05, **terms).audit.check_status == "passed"
