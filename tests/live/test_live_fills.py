import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import holdwater
from holdwater.servers.time.live.matching import match
from holdwater.servers.time.live.plans import Bars, Plan
from holdwater.shared.running.data.columns import DAY
from holdwater.shared.session import journal

SCRIPT = """
import sys
import pandas as pd

close = pd.read_csv("prices.csv", index_col="date", parse_dates=True)["close"]
position = (close.pct_change(int(sys.argv[1])) > 0).astype(float).shift(1)
strategy = position * close.pct_change()
print(strategy.mean() / strategy.std())
"""


def test_the_gap_is_split_as_by_hand():
    prices = np.array([100.0, 100, 102, 110, 111, 100, 104, 105, 106, 107, 108, 109, 120])
    weights = np.array([0.5, 1, 1, 0, 0, 1, 1, 1, 1, 1, 1, 1])
    # Planned: buy 5 and 5 at 100, sell 10 at 110, and with that profit buy 11 at 100.
    # Done: the first, the second a day late, half the third, and a stray sale.
    fills = pl.DataFrame(
        {
            "time": DAY * np.array([0, 2, 3, 10]),
            "ticker": "X",
            "units": [5.0, 5, -5, -3],
            "price": [100.0, 102.5, 109.8, 108],
            "fee": 1.0,
        }
    )
    bars = Bars("X", DAY * np.arange(13), prices, prices, prices, prices, 0)
    done = match([Plan.at(bars, False, weights)], fills, 11, 1000).execution
    assert (done.expected, done.matched, done.missed, done.extra) == (4, 3, 1, 1)
    live, planned = 5 * 20 + 5 * 17.5 - 5 * 10.2 - 3 * 12 - 4, 100 + 220
    parts = {"missed": -220, "extra": -36, "sizing": 50, "timing": -10, "slippage": -3.5, "fees": -4}
    assert done.gap.model_dump() == pytest.approx({"total": live - planned, **parts})


def test_fills_are_matched_with_the_frozen_code(tmp_path):
    shocks = np.random.default_rng(3).normal(0, 0.01, 701)
    days = pd.bdate_range("2020-01-01", periods=700, name="date")
    close = pd.Series(100 * np.exp(np.cumsum(shocks[1:] + 0.3 * shocks[:-1])), days, name="close")
    close[:600].to_csv(tmp_path / "prices.csv")
    (tmp_path / "bt.py").write_text(SCRIPT)
    signal = (close.pct_change(3) > 0).astype(float)
    audit = holdwater.start_audit("trend", tmp_path, trials=1).audit_id
    holdwater.probe_backtest(tmp_path / "bt.py", python=sys.executable, args=["3"], audit_id=audit)
    returns = (signal.shift(1) * close.pct_change()).dropna()
    holdwater.audit_returns(returns[:599], turnover=signal.diff().abs().mean(), costs_bps=2, audit_id=audit)
    holdwater.audit_verdict(audit)

    shares = (signal * 10_000 / close.where((signal.diff() != 0) | (days == days[600])).ffill())[600:699]
    traded = shares.diff().fillna(shares).loc[lambda each: each != 0]

    def orders(slip_bps):
        rows = {"side": np.where(traded > 0, "buy", "sell"), "quantity": traded.abs(), "status": "filled"}
        rows["price"] = close[traded.index] * (1 + np.sign(traded) * slip_bps / 1e4)
        filled = pd.DataFrame(rows).assign(ticker="SPY", fee=1.0)
        return pd.concat([filled, filled[-2:].assign(status="cancelled", price=None)]).reset_index()

    early = holdwater.audit_live(trades=orders(3), audit_id=audit)
    assert (early.verdict, early.execution) == ("too_early", None)
    assert "before the first fill" in early.summary

    close.to_csv(tmp_path / "prices.csv")
    result = holdwater.audit_live(trades=orders(3), initial_capital=10_000, audit_id=audit)
    assert result.orders.model_dump() == {"placed": len(traded) + 2, "filled": len(traded), "cancelled": 2}
    assert (result.execution.matched, result.differences) == (len(traded), [])
    assert result.slippage_bps == pytest.approx(3)
    gap = result.execution.gap
    assert (gap.fees, gap.slippage) == pytest.approx((-len(traded), -3e-4 * (traded.abs() * close).sum()))
    assert result.n_obs > 80
    assert result.verdict != "diverged"

    assert "missed" in holdwater.audit_live(returns[599:], orders(3)[::2], audit).summary
    alone = holdwater.audit_live(returns[599:], audit_id=audit)
    assert (alone.status, alone.audit.check_status) == ("inconclusive", "inconclusive")
    assert holdwater.audit_live(returns[599:], orders(3), audit).audit.check_status == "passed"

    dear = holdwater.audit_live(returns[599:], orders(result.break_even_bps + 5), audit)
    assert (dear.verdict, dear.audit.verdict, dear.audit.trials) == ("diverged", "red_flags", 1)
    assert dear.execution.capital == pytest.approx(10_000, rel=0.1)  # The account does not compound.
    assert not journal.attempts(str(tmp_path))

    none = holdwater.audit_live(trades=orders(0)[-2:], audit_id=audit)
    assert (none.orders.cancelled, none.audit.check_status) == (2, "failed")


def test_the_ledger_passes_over_a_cancelled_order(tmp_path):
    audit = holdwater.start_audit("s", tmp_path).audit_id
    fills = "side,price,expected_price,status\nbuy,100.1,100,filled\nbuy,,100,cancelled\n"
    claim = holdwater.record_claim(audit, claim="c", metric="sharpe", value=1, metric_schema="s", live_fills=fills)
    assert (claim.observations[0].live.fills, claim.observations[0].live.slippage_bps) == (1, pytest.approx(10))
