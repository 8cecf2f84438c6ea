import math

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.signal import lfilter

from holdwater.servers.time.returns import shape
from holdwater.servers.time.returns.relative import against_benchmark
from holdwater.shared.schemas.trials import MAX_TRIALS
from holdwater.shared.stats.counts import first_count
from holdwater.shared.stats.serial import autocovariances, mean_test
from holdwater.shared.stats.sharpe import SharpeEstimate, expected_maximum, lo_t, selection_bar


def noise(n, seed=0):
    return np.random.default_rng(seed).standard_normal(n)


@pytest.mark.parametrize(
    ("skew", "kurtosis", "trials", "dsr"), [(-3, 10, 100, 0.9004), (-3, 10, 46, 0.9505), (0, 3, 88, 0.9505)]
)
def test_deflated_sharpe_matches_bailey_and_lopez_de_prado_2014(skew, kurtosis, trials, dsr):
    estimate = SharpeEstimate(2.5 / math.sqrt(250), 1250, skew, kurtosis)
    assert estimate.deflated(trials, 0.5 / 250) == pytest.approx(dsr, abs=5e-5)


@pytest.mark.parametrize(("per_year", "years"), [(252, 2.73), (52, 2.83), (12, 3.24)])
def test_minimum_track_record_matches_bailey_and_lopez_de_prado_2012(per_year, years):
    root = math.sqrt(per_year)
    assert SharpeEstimate(2 / root, 100).minimum_track_record(1 / root) / per_year == pytest.approx(years, abs=0.005)


def test_minimum_track_record_of_the_papers_hedge_fund_index():
    estimate = SharpeEstimate(2 / math.sqrt(12), 100, -0.72, 5.78)
    assert estimate.minimum_track_record(1 / math.sqrt(12)) == pytest.approx(59.895, abs=5e-4)
    assert estimate.minimum_track_record(1) == math.inf


def test_expected_maximum_is_near_the_tabulated_one():
    # Harter (1961), expected normal order statistics.
    assert [expected_maximum(n) for n in (1, 10, 100)] == pytest.approx([0, 1.539, 2.508], abs=0.04)


def test_selection_bar_holds_five_percent():
    assert [stats.norm.cdf(selection_bar(n)) ** n for n in (1, 10, 10**6)] == pytest.approx([0.95] * 3)


@pytest.mark.parametrize(("n", "lags"), [(2, 1), (12, 4), (40_000, 0), (30_721, 1024), (100_000, 1025)])
def test_autocovariances_match_statsmodels_at_any_length(n, lags):
    values = lfilter([1], [1, -0.9], noise(n))
    assert autocovariances(values, lags) == pytest.approx(sm.tsa.acovf(values, nlag=lags), abs=1e-10)


@pytest.mark.parametrize("taps", [[1], [1, 0.5], [1] * 20, [1, -0.5]])
def test_newey_west_matches_statsmodels(taps):
    values = lfilter(taps, [1], noise(1000)) + 0.1
    test = mean_test(values)
    fit = sm.OLS(values, np.ones(1000)).fit(cov_type="HAC", cov_kwds={"maxlags": test.lags, "use_correction": False})
    assert test.newey_west_t == pytest.approx(fit.tvalues[0], rel=1e-9)
    assert abs(test.t) <= min(abs(test.newey_west_t), abs(stats.ttest_1samp(values, 0).statistic)) + 1e-9


def test_lo_t_matches_the_delta_method_on_a_statsmodels_hac_matrix():
    values = lfilter([1, 0.4], [1], noise(800) ** 3) + 0.5
    test, mean, sd = mean_test(values), values.mean(), values.std()
    moments = np.column_stack([values - mean, (values - mean) ** 2 - sd**2])
    covariance = sm.stats.sandwich_covariance.S_hac_simple(moments, nlags=test.lags) / 800
    gradient = np.array([1 / sd, -mean / (2 * sd**3)])
    assert lo_t(values, test) == pytest.approx(mean / sd / math.sqrt(gradient @ covariance @ gradient / 800))


def test_moments_match_scipy():
    values = np.exp(noise(500))
    estimate = SharpeEstimate.of(values, mean_test(values))
    assert (estimate.skew, estimate.kurtosis) == pytest.approx((stats.skew(values), stats.kurtosis(values) + 3))


def test_the_bandwidth_widens_and_the_sample_shrinks_for_overlapping_returns():
    independent, overlapping = mean_test(noise(20_000)), mean_test(lfilter(np.ones(20), [1], noise(20_000)))
    assert independent.lags == 12  # 4 (n / 100)^(2/9)
    assert overlapping.lags >= 40
    assert independent.inflation == pytest.approx(1, abs=0.06)
    assert overlapping.inflation == pytest.approx(20, rel=0.25)


def test_effective_sample_size_of_an_ar1():
    assert mean_test(lfilter([1], [1, -0.3], noise(50_000))).inflation == pytest.approx(1.3 / 0.7, rel=0.06)
    assert mean_test(lfilter([1], [1, 0.3], noise(5000))).n_effective == 5000


def test_alpha_and_beta_match_statsmodels():
    market = 0.001 + 0.01 * noise(2000, 1)
    own = 0.0004 + 0.7 * market + 0.005 * lfilter([1, 0.3], [1], noise(2000, 2))
    fit = sm.OLS(own, sm.add_constant(market)).fit(cov_type="HAC", cov_kwds={"maxlags": 7})
    relative = against_benchmark(own, market, 252)
    assert (relative.alpha / 252, relative.beta) == pytest.approx(tuple(fit.params))
    assert 0.93 * fit.tvalues[0] < relative.alpha_t <= fit.tvalues[0]
    assert relative.information_ratio == pytest.approx((own - market).mean() / (own - market).std(ddof=1) * 252**0.5)


def test_drawdown_by_hand():
    # Wealth: 1, 1.1, 0.88, 0.99, 1.188, 1.0692.
    found = shape.drawdown(np.array([0.1, -0.2, 0.125, 0.2, -0.1]), None)
    assert (found.depth, found.current) == pytest.approx((-0.2, -0.1))
    assert (found.peak, found.trough, found.recovered, found.longest_periods) == ("row 1", "row 2", "row 4", 2)
    first = shape.drawdown(np.array([-0.5, 0.1]), None)
    assert (first.depth, first.peak, first.recovered) == (pytest.approx(-0.5), "start", None)
    assert shape.drawdown(np.array([0.1, 0.0]), None).depth == 0


def test_normal_returns_are_as_concentrated_as_a_normal():
    values = stats.norm.ppf((np.arange(10_000) + 0.5) / 10_000, loc=0.1)
    for row in shape.concentration(values, mean_test(values), 252):
        assert row.profit_share == pytest.approx(row.normal_share, rel=0.002)


@given(st.integers(1, MAX_TRIALS + 5))
def test_first_count_finds_any_threshold(threshold):
    assert first_count(lambda count: count >= threshold) == (threshold if threshold <= MAX_TRIALS else None)
