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
    with pytest.raises(holdwater.InputError, match="retire_evidence"):
        holdwater.audit_live(live(draw(2, 263)), audit_id=audit)
    for again in (pd.concat([BACKTEST, LOST_30]), BACKTEST[5:], 0.99 * BACKTEST):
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
    assert doubled > 0.8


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


def test_rows_are_corrected_once_the_entry_that_holds_them_is_retired(audit):
    first = holdwater.audit_live(LOST_30, audit_id=audit).audit.evidence_id
    second = holdwater.audit_live(LOST_30, audit_id=audit).audit.evidence_id
    holdwater.retire_evidence(audit, evidence_id=second, reason="Another account's file.")
    result = holdwater.audit_live(live(draw(2, 252)), audit_id=audit)
    assert (result.verdict, f"{first} still stands" in result.summary) == ("diverged", True)
    holdwater.retire_evidence(audit, evidence_id=first, reason="Another account's file.")
    result = holdwater.audit_live(audit_id=audit)
    assert (result.verdict, result.audit.check_status) == ("consistent", "passed")


def test_a_new_subject_on_a_script_that_diverged_owes_a_live_record(audit, tmp_path):
    holdwater.audit_live(LOST_30, audit_id=audit)
    (tmp_path / "bt.py").write_text("WINDOW = 21\n")
    given = {"returns_are_net": True, "benchmark": live(draw(8, 1260, 0), 0), "subject": "v2", **SCOPE}
    again = holdwater.audit_backtest(tmp_path / "bt.py", live(draw(5, 1260, 0.0012), 0), **given)
    assert "diverged in live trading" in Audit.open(again.audit_id).check("returns").reason


def test_auditing_the_grown_data_does_not_use_up_the_record(audit, tmp_path):
    (tmp_path / "bt.py").write_text("WINDOW = 20  # days\n")
    holdwater.audit_backtest(tmp_path / "bt.py", pd.concat([BACKTEST, LOST_30[:40]]), audit_id=audit)
    assert holdwater.audit_live(LOST_30, audit_id=audit).n_obs == 63


def test_an_equity_curve_may_come_in_pieces_and_row_by_row(audit):
    equity = (1e5 * (1 + live(draw(2, 31), 1259)).cumprod()).rename("equity")
    for piece in (
        equity[:10],
        equity[10:20],
        equity[20:21],
        equity[21:22],
        equity[22:],
        equity.drop(equity.index[5:9]),
    ):
        result = holdwater.audit_live(piece, audit_id=audit)
        assert result.live_return == pytest.approx(piece.iloc[-1] / equity.iloc[0] - 1)
        assert "no rows between" not in result.summary


YEAR = live(draw(2, 252))


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (YEAR.drop(YEAR.index[100:105]), "no rows between"),
        (YEAR.drop(YEAR.index[::7]), "lacks 35 days"),
        (YEAR.where(np.arange(252) < 150, 0), "held nothing"),
        (0.001 + YEAR / 10, "swing less"),
        ((1e5 * (1 + YEAR.where(np.arange(252) != 99, 0.3)).cumprod()).rename("equity"), "far more"),
    ],
)
def test_a_record_that_is_not_all_there_or_not_alike_is_not_consistent(audit, rows, words):
    result = holdwater.audit_live(rows, audit_id=audit)
    assert (result.verdict, words in result.summary) == ("too_early", True)


def test_holidays_and_weekend_rows_are_no_fault(audit):
    rows = YEAR.drop(YEAR.index[10::28])
    assert holdwater.audit_live(rows, audit_id=audit).verdict == "consistent"
    result = holdwater.audit_live(rows.asfreq("D", fill_value=0.0), audit_id=audit)
    held = YEAR.where(YEAR.index.isin(rows.index), 0)
    assert (result.verdict, result.n_obs) == ("consistent", 252)
    assert result.live_sharpe == pytest.approx(held.mean() / held.std() * 252**0.5, rel=0.03)


def test_interest_on_idle_cash_changes_no_verdict(tmp_path):
    is_in = np.arange(1512) // 10 % 2
    rows, e_values = live(draw(4, 1512, 0.002) * is_in, 0), []
    for name, interest in (("none", 0.0), ("some", 0.04 / 252)):
        audit = holdwater.audit_backtest(returns=rows[:1260], project_dir=str(tmp_path), subject=name, **SCOPE).audit_id
        e_values.append(holdwater.audit_live((rows + interest * (1 - is_in))[1260:], audit_id=audit).e_value)
    assert e_values[0] == e_values[1]


def test_errors_name_what_can_be_given(audit, tmp_path):
    pd.DataFrame({"paper": YEAR, "real": YEAR[::-1].values}).rename_axis("date").to_csv(tmp_path / "two.csv")
    with pytest.raises(holdwater.InputError, match="csv#paper"):
        holdwater.audit_live(tmp_path / "two.csv", audit_id=audit)
    with pytest.raises(holdwater.InputError, match="has not come yet"):
        holdwater.audit_live(YEAR.shift(365 * 100, "D"), audit_id=audit)
    result = holdwater.audit_live(YEAR, "date,ticker,side,quantity,price\n", audit)
    assert (result.orders.placed, result.n_obs) == (0, 252)


def test_merged_copies_lose_no_live_row(audit, tmp_path, monkeypatch):
    holdwater.export_audit(audit, tmp_path / "a.json")
    holdwater.audit_live(live(draw(1, 60, -0.002)), audit_id=audit)
    with monkeypatch.context() as patch:
        patch.setenv("HOLDWATER_HOME", str(tmp_path / "other home"))
        holdwater.import_audit(tmp_path / "a.json", tmp_path)
        assert holdwater.audit_live(live(draw(2, 200), 1320), audit_id=audit).verdict == "consistent"
        holdwater.export_audit(audit, tmp_path / "a.json")
    holdwater.import_audit(tmp_path / "a.json", tmp_path)
    assert Audit.open(audit).check("live").status == "inconclusive"
    assert holdwater.audit_live(audit_id=audit).n_obs == 260
    assert "Two copies" not in Audit.open(audit).check("live").reason
