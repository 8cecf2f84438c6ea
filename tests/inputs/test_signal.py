import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import holdwater
from holdwater.servers.inputs import significance
from holdwater.servers.inputs.market import firings
from holdwater.servers.inputs.market.exposure import Steps
from holdwater.servers.inputs.market.horizons import HOUR, Clock, Horizon, Windows
from holdwater.servers.inputs.market.rows import Market


def windows_of(times, horizon):
    stamps = pd.DatetimeIndex(times).as_unit("us").asi8
    market = Market(stamps, np.arange(1.0, len(stamps) + 1), None, None)
    return Windows.of(market, Clock.of(stamps), Horizon.parse(horizon, "horizon"), "horizon")


def test_an_edge_survives_and_noise_does_not(market):
    edge, noise = (holdwater.audit_signal(market(edge=size), horizons=["1h", "6h"]) for size in (0.6, 0))
    assert (edge.verdict, edge.status, edge.best_cell[:2]) == ("survives", "passed", "1h")
    assert (noise.verdict, noise.status) == ("no_edge", "failed")
    assert edge.self_check.passed and noise.self_check.passed
    assert [leak.strength for leak in noise.self_check.planted] == [0.1, 0.2, 0.4, 0.6, 0.8, 0.95]
    assert noise.self_check.planted[-1].p_value <= 0.05


def test_the_stages_agree_with_pandas_and_scipy(market):
    frame = market(seed=3)
    result = holdwater.audit_signal(frame, horizons=[12, 36], self_check=False)
    frame["side"] = np.sign(frame.signal) * (frame.signal.abs() >= 1.5)
    fired = frame[frame.side != 0]
    episode = ((fired.index.to_series().diff() > 3) | (fired.side.diff() != 0)).cumsum()
    assert result.n_episodes == episode.nunique()
    expected = []
    for bars in (12, 36):
        forward = frame.price.shift(-bars) / frame.price - 1
        for side in (1, -1):
            excess = (forward - forward.mean())[frame.side == side].dropna()
            expected.append([stats.ttest_1samp(each, 0).pvalue for each in (excess, excess.groupby(episode).mean())])
    naive, by_episode = np.transpose(expected)
    assert [cell.naive_p for cell in result.cells] == pytest.approx(naive)
    assert [cell.episode_p for cell in result.cells] == pytest.approx(by_episode)
    assert [cell.bh_p for cell in result.cells] == pytest.approx(stats.false_discovery_control(by_episode))
    assert [cell.bonferroni_p for cell in result.cells] == pytest.approx(np.minimum(4 * by_episode, 1))
    fewest = min(cell.n_episodes for cell in result.cells)
    assert result.detectable_d == pytest.approx((stats.norm.isf(0.05 / 8) + stats.norm.ppf(0.8)) / fewest**0.5)


def test_persistent_noise_fools_the_episode_tests_but_not_the_verdict(market):
    frames = (market(seed, persistence=0.98, from_prices=True) for seed in range(60))
    results = [holdwater.audit_signal(frame, self_check=False) for frame in frames]
    assert sum(result.verdict == "survives" for result in results) <= 6
    assert sum(result.n_bh_survivors > 0 for result in results) >= 15


@pytest.mark.parametrize("correlation", [0, 0.5, 0.95])
def test_the_largest_z_agrees_with_scipy(correlation):
    matrix = np.full((3, 3), float(correlation)) + (1 - correlation) * np.eye(3)
    inside = stats.multivariate_normal(cov=matrix, seed=0).cdf([2.2] * 3, lower_limit=[-2.2] * 3)
    assert significance.largest_z_p(2.2, matrix) == pytest.approx(1 - inside, rel=0.03)


def test_a_few_calm_rows_of_a_skewed_market_are_no_edge():
    returns = np.where(np.arange(400) % 50 == 0, -0.049, 0.001)
    position = (np.arange(400) % 20 == 5).astype(float)
    gains, error = Steps.of(np.cumprod(np.r_[1, 1 + returns]), less_drift=True).earned(position)
    assert gains.sum() / np.sqrt(gains @ gains) > 4 > 1 > gains.sum() / error


def test_neither_sign_nor_order_nor_seed_changes_the_p_value(market):
    frame = market(seed=5)
    p_value = holdwater.audit_signal(frame).p_value
    assert holdwater.audit_signal(frame.assign(signal=-frame.signal)).p_value == pytest.approx(p_value)
    assert holdwater.audit_signal(frame.sample(frac=1, random_state=0), seed=9).p_value == p_value


def test_a_day_from_friday_ends_on_monday():
    windows = windows_of(pd.bdate_range("2024-01-01", periods=40), "1d")
    assert windows.exits[:6].tolist() == [1, 2, 3, 4, 5, 6]
    assert windows.complete[:-1].all()
    assert windows_of(pd.bdate_range("2024-01-01", periods=40), "1w").exits[:2].tolist() == [5, 6]


def test_summer_time_does_not_add_a_day():
    closes = pd.date_range("2024-03-01 16:00", periods=30, freq="D", tz="America/New_York")
    assert (windows_of(closes, "2d").exits[:-2] == np.arange(2, 30)).all()


def test_a_window_that_ends_in_a_hole_is_left_out():
    hours = np.array([0, 1, 2, 3, 4, 30, 31, 32, 33, 34])
    windows = windows_of(pd.to_datetime(hours * HOUR, unit="us"), "2h")
    assert np.flatnonzero(windows.complete).tolist() == [0, 1, 2, 5, 6, 7]
    # Stakes on rows 0 and 1 are each held for two rows.
    assert windows.exposure(np.array([1.0, 2, 0, 0, 0, 0, 0, 0, 0, 0])).tolist() == [1, 3, 2, 0, 0, 0, 0, 0, 0]


def test_episodes_end_on_a_gap_a_change_of_side_or_a_hole():
    sides = np.array([1, 0, 0, 1, 0, 0, 0, 1, -1, -1], dtype=np.int8)
    assert firings.episodes(sides, 2).tolist() == [0, 0, 1, 2, 2]
    assert firings.episodes(sides, 2, np.r_[np.arange(9), 99], 10).tolist() == [0, 0, 1, 2, 3]


def test_standardising_reads_only_the_past(market):
    signal = 1e6 + market(rows=200).signal
    signal[[0, 50]] = np.nan
    past = signal.expanding(firings.WARM_UP_ROWS)
    expected = (signal - past.mean()) / past.std()
    np.testing.assert_allclose(firings.standardised(signal.to_numpy()), expected, atol=1e-6)


def test_bounded_one_sided_and_boolean_signals(market):
    frame = market(edge=0.6)
    options = {"horizons": [12], "self_check": False}
    both = holdwater.audit_signal(frame, **options)
    bounded = frame.assign(signal=50 + 50 * np.tanh(frame.signal))
    low, high = 50 + 50 * np.tanh([-1.5, 1.5])
    assert holdwater.audit_signal(bounded, low=low, high=high, **options).p_value == both.p_value
    assert "z-score" in holdwater.audit_signal(bounded, **options).firing_rule
    one_sided = holdwater.audit_signal(frame, high=1.5, **options)
    assert [cell.side for cell in one_sided.cells] == ["high"]
    assert holdwater.audit_signal(frame.assign(signal=frame.signal >= 1.5), **options).p_value == one_sided.p_value


def test_daily_and_undated_rows_default_to_bars(market):
    frame = market(rows=800, step="B")
    for data in (frame, frame.drop(columns="timestamp")):
        assert {cell.horizon for cell in holdwater.audit_signal(data).cells} == {"1 bar", "5 bars", "20 bars"}


def test_thin_cells_are_listed_and_nothing_testable_is_inconclusive(market):
    some = holdwater.audit_signal(market(), horizons=["1h", "52w"])
    assert [cell.excluded_because for cell in some.cells[2:]] == ["the horizon is longer than the data"] * 2
    none = holdwater.audit_signal(market(), threshold=9)
    assert (none.verdict, none.status, none.p_value) == ("inconclusive", "inconclusive", None)


def test_data_too_short_to_show_a_leak_cannot_convict(market):
    result = holdwater.audit_signal(market(rows=60, persistence=0), horizons=[40], threshold=0.5, gap=0, min_episodes=2)
    assert (result.self_check.leak_detected_at, result.status) == (None, "inconclusive")


def test_an_edge_that_lasts_one_row_is_named(market):
    frame = market(persistence=0)
    frame["signal"] = frame.price.pct_change().shift(-1) * 1000
    result = holdwater.audit_signal(frame, horizons=[1])
    assert result.p_value < 1e-9 < 0.05 < result.delayed_p_value
    assert any("one row late" in caveat for caveat in result.caveats)


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda frame: frame.head(10), {}, "too few rows"),
        (lambda frame: frame.assign(signal=1.0), {}, "is constant"),
        (lambda frame: frame.assign(price=5.0), {}, "is constant"),
        (lambda frame: frame.assign(price=frame.price - 100), {}, "not a positive price"),
        (lambda frame: pd.concat([frame, frame]), {}, "one row for each time"),
        (lambda frame: frame.drop(columns="timestamp"), {"horizons": ["6h"]}, "needs a time column"),
        (lambda frame: frame, {"horizons": ["soon"]}, "not a horizon"),
        (lambda frame: frame, {"horizons": ["10s"]}, "shorter than a row"),
        (lambda frame: frame, {"signal_field": "nope"}, "no column"),
        (lambda frame: frame, {"low": 70, "high": 30}, "not under high"),
    ],
)
def test_bad_input_gets_a_clear_message(market, change, arguments, message):
    with pytest.raises(holdwater.InputError, match=message):
        holdwater.audit_signal(change(market(rows=200)), **arguments)


def test_other_settings_cannot_replace_a_failure_but_new_data_does(market, audit_id, check, tmp_path):
    path = tmp_path / "rows.json"

    def audit(frame, **settings):
        path.write_text(json.dumps(frame.astype({"timestamp": str}).to_dict("records")))
        return holdwater.audit_signal(str(path), audit_id=audit_id, **settings).verdict

    assert audit(market(edge=0.6), horizons=[900]) == "no_edge"
    assert audit(market(edge=0.6), horizons=[12], seed=1) == "survives"
    assert check("signal") == "failed"
    assert audit(market(seed=1, edge=0.6), horizons=[12]) == "survives"
    assert check("signal") == "passed"
