"""Fair markets in every shape of data, and what it means when they give no answer."""

import numpy as np
import pandas as pd
import pytest

import holdwater
from holdwater.servers.code.probe import fair_market

SCOPE = {"trials": 1, "model_role": "none", "uses_risk_sources": False, "run_code": True}
CLIPPED = """
    ret = df.close.pct_change()
    net = (np.sign(ret.rolling(5).sum()).shift(1) * ret).clip(lower=-0.01)
    print(net.sum())
"""
HONEST = CLIPPED.replace(".clip(lower=-0.01)", "")


def test_a_script_that_fails_on_fair_markets_does_not_pass(probe, bars):
    """Every cut leaves the first bars as they are, and no fair market does."""
    guard = "    assert abs(df.close.iloc[1] / FIRST - 1) < 1e-6\n"
    first = bars.close.iloc[1]
    result = probe(CLIPPED + guard.replace("FIRST", str(first)))
    assert (result.verdict, result.cause) == ("inconclusive", "breaks_on_altered_data")
    assert "fair markets" in result.summary and "AssertionError at main.py:6" in result.summary


@pytest.mark.parametrize("markets", [0, 1, 3])
def test_too_few_markets_in_the_time_are_no_pass(probe, monkeypatch, markets):
    def few(self, *arguments):
        return runs(self, *arguments[:2], min(arguments[2], markets))

    runs = fair_market.FairMarket._runs
    monkeypatch.setattr(fair_market.FairMarket, "_runs", few)
    result = probe(HONEST)
    assert (result.verdict, result.cause) == ("inconclusive", "time_out")
    assert f"{markets} fair market" in result.summary and "timeout_seconds to 400" in result.next_steps[0]


@pytest.mark.parametrize(("t", "cause"), [(3.0, "cap_reached"), (0.0, None)])
def test_a_hint_of_profit_counts_though_the_script_hardly_trades_there(probe, monkeypatch, t, cause):
    def rarely(self, earned, years, active):
        add(self, earned, years, 1)

    add = fair_market.Pool.add
    monkeypatch.setattr(fair_market.Pool, "add", rarely)
    monkeypatch.setattr(fair_market.Pool, "t", t)
    result = probe(HONEST)
    assert result.cause == cause
    assert any("hardly trades" in each for each in result.not_covered) == (cause is None)


BRACKETS = """
    import numpy as np, pandas as pd
    LOAD
    earned = []
    for at in range(2, len(close)):
        gain = 0.0
        if close[at - 1] > close[at - 2]:
            target, stop = first[at] * 1.005, first[at] * 0.995
            leave = RULE
            gain = leave / first[at] - 1
        earned.append(gain)
    print(sum(earned))
"""
RULES = {
    "leak_proven": "target if high[at] >= target else stop if low[at] <= stop else close[at]",
    "no_leak_found": "stop if low[at] <= stop else close[at]",
}


@pytest.mark.parametrize("verdict", RULES)
def test_a_file_for_each_field(probe, project, panel, verdict):
    for name in ("open", "high", "low", "close"):
        panel.pivot(columns="ticker", values=name).to_csv(project / f"{name}.csv")
    load = "first, high, low, close = (pd.read_csv(f'{f}.csv').B.tolist() for f in ('open', 'high', 'low', 'close'))"
    result = probe(BRACKETS.replace("LOAD", load).replace("RULE", RULES[verdict]), load=False)
    assert result.verdict == verdict and result.noise_t is not None, result.summary


@pytest.mark.parametrize("verdict", RULES)
def test_daily_bars_beside_hourly_ones(probe, project, days, bars_over, verdict):
    hours = pd.DatetimeIndex([day + pd.Timedelta(hours=hour) for day in days for hour in (10, 12, 14)], name="date")
    hourly = bars_over(3, hours).drop(columns="volume")
    daily = hourly.groupby(hours.normalize()).agg({"open": "first", "high": "max", "low": "min", "close": "last"})
    hourly[60:].to_csv(project / "hourly.csv")
    daily.to_csv(project / "daily.csv")
    # It enters at the first hour's open, and leaves by the daily bar.
    load = (
        "first = pd.read_csv('hourly.csv').open[::3].tolist()\n"
        "    high, low, close = (pd.read_csv('daily.csv')[f][20:].tolist() for f in ('high', 'low', 'close'))"
    )
    result = probe(BRACKETS.replace("LOAD", load).replace("RULE", RULES[verdict]), load=False)
    assert result.verdict == verdict and result.noise_t is not None, result.summary


@pytest.mark.parametrize(("stop", "verdict"), [("", "no_leak_found"), (".clip(lower=-0.01)", "leak_proven")])
def test_ready_made_returns_with_a_true_edge(probe, project, bars, stop, verdict):
    random = np.random.default_rng(5)
    score = np.convolve(random.standard_normal(len(bars) + 9), np.ones(10), "valid")
    excess = 0.001 * np.append(0, score[:-1]) + random.normal(0, 0.01, len(bars))
    bars.assign(lag_score=np.append(0, score[:-1]), excess=excess).to_csv(project / "prices.csv")
    result = probe(f"net = (np.sign(df.lag_score) * df.excess){stop}\nprint(net.sum())")
    assert result.verdict == verdict and result.noise_t is not None, result.summary


def test_a_profit_that_nothing_tested_cannot_pass_an_audit(project):
    """A ready-made spread that reverts: fair markets leave it as it is, and there are no prices to recompute from."""
    random, spread = np.random.default_rng(1), np.zeros(len(dates := pd.bdate_range("2015", periods=1500, name="date")))
    for at in range(1, len(dates)):
        spread[at] = 0.96 * spread[at - 1] + random.normal(0, 0.01)
    closes = 100 * np.cumprod(1 + random.normal(0, 0.01, len(dates)))
    pd.DataFrame({"close": closes, "spread": spread}, dates).to_csv(project / "prices.csv")
    (project / "main.py").write_text(
        "import numpy as np, pandas as pd\ndf = pd.read_csv('prices.csv', index_col=0, parse_dates=True)\n"
        "net = (-np.sign(df.spread).shift(1) * df.spread.diff()).dropna()\nprint(net.mean())\n"
    )
    verdict = holdwater.audit_backtest(project / "main.py", turnover=0.2, costs_bps=1, **SCOPE)
    assert {each.name: each.status for each in verdict.checks}["probe"] == "passed"
    assert verdict.verdict == "inconclusive" and "accounting" in verdict.stated
    assert "could not be tested on fair markets" in next(
        each.reason for each in verdict.checks if each.name == "returns"
    )
