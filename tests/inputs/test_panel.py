import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import holdwater


def panel(seed=0, edge=0.0, days=300, assets=20, persistence=0.9):
    rng = np.random.default_rng(seed)
    signal = lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], rng.standard_normal((days, assets)), axis=0)
    returns = rng.standard_normal((days, assets)) + rng.standard_normal((days, 1))
    returns[1:] += edge * signal[:-1]
    index = pd.MultiIndex.from_product(
        [pd.bdate_range("2021-01-04", periods=days), [f"S{number}" for number in range(assets)]],
        names=["date", "ticker"],
    )
    prices = 100 * np.cumprod(1 + returns / 100, axis=0)
    return pd.DataFrame({"close": prices.ravel(), "signal": signal.ravel()}, index).reset_index()


def test_coefficients_agree_with_pandas_on_ties_gaps_and_shuffled_rows():
    rows = panel(edge=0.1, days=600).round({"signal": 0}).sample(frac=0.9, random_state=0)
    result = holdwater.audit_signal(rows, horizons=[5], self_check=False)
    prices, signal = (rows.pivot(index="date", columns="ticker", values=name) for name in ("close", "signal"))
    forward = prices.shift(-5) / prices - 1
    for name, method in (("ic", "pearson"), ("rank_ic", "spearman")):
        daily = signal[:-5].corrwith(forward[:-5], axis=1, method=method)
        assert getattr(result.ic[0], name) == pytest.approx(daily.mean())
        assert getattr(result.ic[0], f"{name}ir") == pytest.approx(daily.mean() / daily.std())
        by_year = daily.groupby(daily.index.year.astype(str)).mean().to_dict()
        assert {each.period: getattr(each, name) for each in result.ic_by_period} == pytest.approx(by_year)


def test_noise_seldom_passes_and_the_errors_match_the_spread_between_panels():
    results = [holdwater.audit_signal(panel(seed, persistence=0.98), self_check=False) for seed in range(60)]
    assert sum(each.status == "passed" for each in results) <= 6
    monthly = [each.ic[2] for each in results]
    spread = np.std([each.rank_ic for each in monthly])
    assert np.mean([each.rank_ic_error for each in monthly]) == pytest.approx(spread, rel=0.3)


def test_an_edge_survives_in_an_audit_and_its_report(audit_id, check, tmp_path):
    result = holdwater.audit_signal(panel(edge=0.1).set_index(["date", "ticker"]), audit_id=audit_id)
    assert (result.n_assets, result.self_check.passed, check("signal")) == (20, True, "passed")
    assert "beat the rest" in result.summary
    holdwater.audit_report(audit_id, str(tmp_path / "report.html"))
    assert "Rank IC" in (tmp_path / "report.html").read_text()


def test_the_same_days_return_is_no_edge():
    rows = panel()
    rows["signal"] = rows.groupby("ticker").close.pct_change()
    assert holdwater.audit_signal(rows).verdict == "no_edge"


def test_a_signal_that_ranks_nothing_is_untestable():
    rows = panel()
    rows["signal"] = rows.groupby("date").signal.transform("first")
    assert holdwater.audit_signal(rows).status == "inconclusive"


def test_two_values_for_one_cell_are_refused():
    rows = panel()
    with pytest.raises(holdwater.InputError, match="one row for each time and asset"):
        holdwater.audit_signal(pd.concat([rows, rows[:1].assign(close=1.0)]))
