import numpy as np
import pandas as pd
import pytest

import holdwater
from holdwater.servers.time.live.betting import ranks
from holdwater.servers.time.live.monitor import ALARM, Monitor
from holdwater.shared.session.audit import Audit
from holdwater.shared.work import Work, working

DAYS = pd.bdate_range("2018-01-01", periods=1600)
SCOPE = {"kind": "track_record", "model_role": "none", "uses_risk_sources": False, "trials": 1}


def draw(seed, size, mean=0.001):
    """With exactly this mean, and a deviation of 1%."""
    noise = np.random.default_rng(seed).standard_t(5, size)
    return mean + 0.01 * (noise - noise.mean()) / noise.std()


def live(values, start=1260):
    return pd.Series(values, DAYS[start : start + len(values)], name="return")


BACKTEST = live(draw(0, 1260), 0)
LOST_30 = live(draw(1, 63, 0.7 ** (1 / 63) - 1))


@pytest.fixture
def audit(tmp_path):
    (tmp_path / "bt.py").write_text("WINDOW = 20\n")
    done = holdwater.audit_backtest(tmp_path / "bt.py", BACKTEST, returns_are_net=True, **SCOPE)
    return done.audit_id


def test_a_quarter_that_lost_30_percent_fails_the_audit_even_when_appended(audit, tmp_path):
    before = holdwater.audit_verdict(audit)
    result = holdwater.audit_live(pd.concat([BACKTEST, LOST_30]), audit_id=audit)
    assert (result.verdict, result.n_obs, result.audit.verdict) == ("diverged", 63, "red_flags")
    assert result.live_return == pytest.approx((1 + LOST_30).prod() - 1)
    after = holdwater.audit_verdict(audit)
    assert after.trials == before.trials == 1
    assert [each for each in after.checks if each.name != "live"] == before.checks
    for lang, words in (("en", "Live drawdown"), ("zh", "与回测不符")):
        holdwater.audit_report(audit, path=tmp_path / "r.html", lang=lang)
        assert words in (tmp_path / "r.html").read_text()


def test_a_faithful_record_is_too_early_and_then_consistent(audit, tmp_path):
    rows, path = live(draw(2, 252)), tmp_path / "paper.csv"
    for size, verdict in ((1, "too_early"), (10, "too_early"), (252, "consistent")):
        rows[:size].rename_axis("date").to_csv(path)
        assert Audit.open(audit).check("live").status != "stale"
        result = holdwater.audit_live(path, audit_id=audit)
        assert (result.verdict, result.n_obs) == (verdict, size)
    assert result.audit.check_status == "passed"
    # A year's log return: mean 252 (0.001 - 0.01² / 2), deviation 0.01 √(252 (1 + 252 / 1260)).
    band = np.log1p([result.return_band.low, result.return_band.high])
    assert band == pytest.approx(0.2394 + np.array([-1.645, 1.645]) * 0.1739, abs=0.04)
    assert result.stop_drawdown < result.drawdown_band.low < result.drawdown_band.median < 0
    assert result.years_to_confirm == pytest.approx((2 / (0.1 * 252**0.5)) ** 2 - 1, abs=0.3)


def test_a_divergence_is_not_shed(audit):
    holdwater.audit_live(LOST_30, audit_id=audit)
    assert holdwater.audit_live(live(draw(2, 200), 1323), audit_id=audit).verdict == "diverged"
    assert holdwater.audit_live(live(draw(2, 263)), audit_id=audit).audit.check_status == "failed"
    for again in (pd.concat([BACKTEST, LOST_30]), BACKTEST[5:]):
        holdwater.audit_returns(again, returns_are_net=True, audit_id=audit)
        assert Audit.open(audit).check("live").status == "failed"


def test_a_change_starts_a_new_record_after_the_rows_that_were_seen(audit, tmp_path):
    holdwater.audit_live(LOST_30, audit_id=audit)
    (tmp_path / "bt.py").write_text("WINDOW = 50\n")
    with pytest.raises(holdwater.InputError, match=r"frozen at its verdict, and bt\.py has changed"):
        holdwater.audit_live(LOST_30, audit_id=audit)
    again = holdwater.audit_backtest(tmp_path / "bt.py", live(draw(5, 1260), 0), returns_are_net=True, audit_id=audit)
    assert any("earlier version diverged" in each for each in again.caveats)
    result = holdwater.audit_live(live(draw(2, 263)), audit_id=audit)
    assert (result.record, result.n_obs, result.start) == (2, 200, str(DAYS[1323].date()))
    assert result.audit.check_status == result.status != "failed"


def test_it_needs_a_verdict_and_rows_after_the_backtest(audit, tmp_path):
    with pytest.raises(holdwater.InputError, match="in view"):
        holdwater.audit_live(BACKTEST, audit_id=audit)
    with pytest.raises(holdwater.InputError, match="need dates"):
        holdwater.audit_live([0.01, -0.02, 0.003], audit_id=audit)
    other = holdwater.start_audit("other", tmp_path).audit_id
    holdwater.audit_returns(BACKTEST, audit_id=other)
    with pytest.raises(holdwater.InputError, match="Call audit_verdict first"):
        holdwater.audit_live(LOST_30, audit_id=other)


def test_returns_alone_need_no_leave_to_run_code(audit):
    with working(Work(may_run_code=False)):
        assert holdwater.audit_live(LOST_30, audit_id=audit).verdict == "diverged"
        with pytest.raises(holdwater.InputError, match="may not run code"):
            holdwater.audit_live(trades="fills.csv", audit_id=audit)


def test_monthly_results_are_held_against_months_of_the_backtest(audit):
    months = pd.Series([0.05, -0.03, 0.06, 0.01, -0.02, 0.07, 0.02], pd.date_range("2022-11-30", periods=7, freq="ME"))
    result = holdwater.audit_live(months, audit_id=audit)
    assert (result.verdict, result.n_obs) == ("consistent", 7)


def test_one_ruinous_day_trips_the_stop(audit):
    result = holdwater.audit_live(live([0.001, -0.45, 0.002]), audit_id=audit)
    assert (result.verdict, result.diverged_on) == ("diverged", str(DAYS[1261].date()))


def test_ranks_count_ties_and_earlier_live_rows():
    low, high = ranks(np.array([1.0, 2, 3, 2, 0]), 2)
    assert (low.tolist(), high.tolist()) == ([1 / 4, 0], [3 / 4, 1 / 5])


def test_daily_looks_keep_the_error_rate_and_see_a_doubled_risk():
    random, alarms = np.random.default_rng(7), []
    for _ in range(60):
        moves = 0.007 * random.standard_t(4, 1512)
        monitor = Monitor(0.001 + moves[:1260], 252, 252, paths=200)
        alarms.append([monitor.watch(0.001 + scale * moves[1260:]).alarm is not None for scale in (1, 2)])
    faithful, doubled = np.mean(alarms, axis=0)
    assert faithful <= 0.05
    assert doubled > 0.9


def test_a_later_look_keeps_what_an_earlier_one_saw():
    short, long = (Monitor(BACKTEST.values, 252, size).watch(draw(3, 600, -0.002)[:size]) for size in (250, 600))
    assert short.alarm == long.alarm
    assert short.e_values == pytest.approx(long.e_values[:250])
    assert long.e_values.max() > ALARM


def test_a_threshold_applies_to_a_claim_on_its_metric(tmp_path):
    audit = holdwater.start_audit("s", tmp_path, thresholds={"min_sharpe": 1, "max_drawdown": 0.2}).audit_id

    def claim(metric, value):
        return holdwater.record_claim(audit, claim="c", metric=metric, value=value, metric_schema="live").claim_status

    assert [claim("Sharpe ratio", 1.2), claim("Sharpe ratio", 0.6)] == ["hypothesis", "limited"]
    assert [claim("max drawdown", -0.1), claim("drawdown", -0.3), claim("sortino", 0.1)] == [
        "hypothesis",
        "limited",
        "hypothesis",
    ]
    assert [(each.observed, each.met) for each in holdwater.audit_verdict(audit).thresholds] == [
        (0.6, False),
        (-0.3, False),
    ]


def test_a_record_with_a_month_left_out_is_not_consistent(audit):
    rows = live(draw(2, 252))
    result = holdwater.audit_live(rows.drop(rows.index[100:120]), audit_id=audit)
    assert (result.verdict, "no rows between" in result.summary) == ("too_early", True)
    assert holdwater.audit_live(rows[100:120], audit_id=audit).audit.check_status == "passed"


def test_a_flat_year_has_to_be_made_up_before_the_edge_is_confirmed(audit):
    # With a t of 1.59 a year, 1.59 x / √(1 + x) = 2 at x = 2.28.
    result = holdwater.audit_live(live(draw(2, 252, 0.0)), audit_id=audit)
    assert result.years_to_confirm == pytest.approx(2.28, rel=0.15)
