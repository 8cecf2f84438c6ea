import numpy as np
import pandas as pd
import pytest

import holdwater
from holdwater.servers.inputs.gates.nulls import by_shifting


@pytest.fixture
def frame(market):
    return market(seed=2)


def candidates(frame):
    """Each firing as a contrarian trade, with the PnL of 30 minutes at leverage 2 less 0.24%."""
    side = -np.sign(frame.signal)
    pnl = side * (frame.price.shift(-6) / frame.price - 1) * 200 - 0.24
    trades = pd.DataFrame({"ts": frame.timestamp, "side": np.where(side > 0, "long", "short"), "pnl": pnl})
    return trades[frame.signal.abs() >= 1.5].dropna()


def test_an_oracle_is_selective_and_the_means_are_the_trades_own(frame):
    trades = candidates(frame)
    worst = trades.nsmallest(80, "pnl")
    result = holdwater.audit_gate(frame, worst.assign(pnl=99))
    assert (result.verdict, result.status) == ("selective", "passed")
    assert result.gate_mean == pytest.approx(worst.pnl.mean())
    assert result.random_mean == pytest.approx(trades.pnl.mean())
    assert result.allowed_mean == pytest.approx(trades.drop(worst.index).pnl.mean())
    assert holdwater.audit_gate(frame, trades.nlargest(80, "pnl")).verdict == "not_selective"


def test_shifting_agrees_with_rolling_by_hand():
    rng = np.random.default_rng(0)
    blocks, gains = (rng.random(41) < 0.3).astype(float), rng.standard_normal(41)
    totals = np.array([np.roll(blocks, shift) @ gains for shift in range(41)])
    assert by_shifting(blocks, gains) == (totals <= totals[0]).mean()
    assert by_shifting(blocks, np.full(41, 0.1)) == 1


def test_random_vetoes_in_runs_fool_independent_draws_but_not_the_verdict(market):
    results = []
    for seed in range(60):
        frame = market(seed, rows=1500)
        trades = candidates(frame)
        runs = np.random.default_rng(seed).random(len(trades) // 20 + 1) < 0.4
        results.append(holdwater.audit_gate(frame, trades[np.repeat(runs, 20)[: len(trades)]], horizon="3h"))
    assert sum(result.verdict == "selective" for result in results) <= 5
    assert sum(result.naive_percentile < 5 for result in results if result.cause == "tested") >= 9


def test_field_names_and_side_spellings_are_mapped(frame):
    worst = candidates(frame).nsmallest(80, "pnl")
    expected = holdwater.audit_gate(frame, worst).gate_mean
    for long, short in (("BUY", "Sell"), (1, -1)):
        log = pd.DataFrame({"entry_time": worst.ts, "direction": worst.side.map({"long": long, "short": short})})
        assert holdwater.audit_gate(frame, log).gate_mean == expected
    odd = pd.DataFrame({"when": worst.ts, "way": worst.side.map({"long": "call", "short": "put"})})
    with pytest.raises(holdwater.InputError, match="long_words"):
        holdwater.audit_gate(frame, odd, side_field="way")
    mapped = holdwater.audit_gate(frame, odd, side_field="way", long_words=["call"], short_words=["put"])
    assert mapped.gate_mean == holdwater.audit_gate(frame, worst[["ts"]]).gate_mean == expected


def test_a_log_of_every_decision_needs_no_signal(frame):
    trades = candidates(frame)
    bad = trades.pnl < trades.pnl.quantile(0.25)
    for log in (trades.assign(approved=~bad), trades.assign(verdict=np.where(bad, "VETO", "pass"))):
        result = holdwater.audit_gate(frame.drop(columns="signal"), log)
        assert (result.verdict, result.n_candidates, result.n_blocks) == ("selective", len(trades), bad.sum())


def test_a_gate_that_logs_late_is_compared_with_picks_as_late(frame):
    trades = candidates(frame).iloc[::3]
    result = holdwater.audit_gate(frame, trades.assign(ts=trades.ts + pd.Timedelta("2s")))
    late = -np.sign(frame.signal) * (frame.price.shift(-7) / frame.price.shift(-1) - 1) * 200 - 0.24
    assert result.random_mean == pytest.approx(late[frame.signal.abs() >= 1.5].mean())


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (lambda trades: [], "never_trips"),
        (lambda trades: "ts,side\n", "never_trips"),
        (lambda trades: trades.assign(blocked=False), "never_trips"),
        (lambda trades: trades, "always_trips"),
        (lambda trades: trades.head(3), "too_few_trades"),
        (lambda trades: trades.assign(ts=trades.ts - pd.Timedelta("6D")), "poor_coverage"),
        (lambda trades: trades.assign(resolved=trades.pnl < -0.3), "poor_coverage"),
    ],
)
def test_a_gate_that_cannot_be_judged_is_named(frame, log, cause):
    result = holdwater.audit_gate(frame, log(candidates(frame)))
    assert (result.cause, result.verdict, result.status) == (cause, "inconclusive", "inconclusive")


def test_a_baseline_of_another_strategy_cannot_pass(frame):
    worst = candidates(frame).nsmallest(80, "pnl")
    mirrored = holdwater.audit_gate(frame, worst, side_rule="momentum")
    elsewhere = holdwater.audit_gate(frame, worst, threshold=2.4)
    assert (mirrored.cause, elsewhere.cause) == ("sides_disagree", "off_signal")
    assert mirrored.status == elsewhere.status == "inconclusive"


def test_leaving_winners_unresolved_does_not_help(frame):
    blocks = candidates(frame).iloc[::2]
    resolved = blocks.pnl < blocks.pnl.quantile(0.82)
    assert holdwater.audit_gate(frame, blocks[resolved]).verdict == "selective"
    assert holdwater.audit_gate(frame, blocks.assign(resolved=resolved)).verdict == "not_selective"


def test_another_horizon_cannot_replace_a_failure(frame, audit_id, check):
    worst = candidates(frame).nsmallest(80, "pnl")
    assert holdwater.audit_gate(frame, worst, horizon="24h", audit_id=audit_id).verdict == "not_selective"
    assert holdwater.audit_gate(frame, worst, audit_id=audit_id).verdict == "selective"
    assert check("gate") == "failed"


def test_a_list_of_blocks_needs_a_signal_unless_it_is_empty(frame):
    bare = frame.drop(columns="signal")
    assert holdwater.audit_gate(bare, []).cause == "never_trips"
    with pytest.raises(holdwater.InputError, match="data has no signal"):
        holdwater.audit_gate(bare, candidates(frame))


def test_the_blocks_are_also_set_against_all_rows(frame):
    worst = candidates(frame).nsmallest(80, "pnl")
    result = holdwater.audit_gate(frame, worst)
    lean, any_row = np.where(worst.side == "long", 1, -1).mean(), (frame.price.shift(-6) / frame.price - 1).mean()
    assert result.all_rows_mean == pytest.approx(lean * any_row * 200 - 0.24)
    assert result.all_rows_percentile < 1
    assert holdwater.audit_gate(frame, candidates(frame).nlargest(80, "pnl")).all_rows_percentile > 99
