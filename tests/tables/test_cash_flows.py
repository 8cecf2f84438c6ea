"""Accounts whose true returns are known, with money paid in and out in each way that files record it."""

import numpy as np
import pandas as pd
import pytest

from holdwater.shared.tables import read_returns

DAYS = pd.bdate_range("2023-01-02", periods=120)
TRUE = np.random.default_rng(1).normal(0, 0.005, 119)
FLOWS = np.zeros(120)
FLOWS[[20, 50, 80, 100]] = 2000, 3000, -4000, 30_000
EQUITY = np.full(120, 10_000.0)
for n in range(1, 120):
    EQUITY[n] = EQUITY[n - 1] * (1 + TRUE[n - 1]) + FLOWS[n]
PROFIT = np.diff(EQUITY, prepend=10_000) - FLOWS


@pytest.mark.parametrize(
    "columns",
    [
        {"deposit": FLOWS},
        {"Deposits": np.maximum(FLOWS, 0), "Withdrawals": np.maximum(-FLOWS, 0)},
        {"Deposits/Withdrawals": np.where(FLOWS == 0, np.nan, FLOWS)},
        {"cash_flow": -FLOWS},
        {"net_deposits": 10_000 + FLOWS.cumsum()},
        {"contribution": np.roll(FLOWS, -1)},
        {"pnl": PROFIT},
        {"cum_pnl": PROFIT.cumsum()},
        {"deposit": FLOWS, "return": pd.Series(EQUITY).pct_change()},
    ],
    ids=lambda columns: "+".join(columns),
)
def test_payments_are_not_profit(columns):
    found = read_returns(pd.DataFrame({"date": DAYS, "equity": EQUITY, **columns}).to_csv(index=False), "returns")
    assert found.values == pytest.approx(TRUE)
    assert any("35,000.00 was paid in and 4,000.00 out" in note for note in found.reading.notes)


def test_the_cash_of_trades_is_not_a_payment():
    equity = 10_000 * np.cumprod(np.append(1, 1 + TRUE))
    assert read_returns(
        pd.DataFrame({"date": DAYS, "equity": equity, "cash_flow": FLOWS}), "returns"
    ).values == pytest.approx(TRUE)


def test_alpacas_history():
    reply = {
        "timestamp": [int(day.timestamp()) for day in DAYS.insert(0, pd.Timestamp("2022-12-30"))],
        "equity": [0, *EQUITY.tolist()],
        "profit_loss": [0, *np.diff(EQUITY, prepend=10_000).tolist()],
        "profit_loss_pct": [0.0] * 121,
        "cashflow": {"CSD": [0, *np.maximum(FLOWS, 0)], "CSW": [0, *np.minimum(FLOWS, 0)], "DIV": [1.0] * 121},
    }
    assert read_returns(reply, "returns").values == pytest.approx(TRUE)


def test_dated_transfers_beside_the_history():
    days = DAYS.strftime("%Y-%m-%d")
    reply = {
        "history": [{"date": day, "equity": value} for day, value in zip(days, EQUITY, strict=True)],
        "transfers": [
            {"date": days[n], "amount": abs(FLOWS[n]), "type": "deposit" if FLOWS[n] > 0 else "withdrawal"}
            for n in np.flatnonzero(FLOWS)
        ],
    }
    assert read_returns(reply, "returns").values == pytest.approx(TRUE)


@pytest.mark.parametrize("step", [1, 7])
def test_a_loss_on_a_large_deposit_is_not_charged_to_the_small_account_before_it(step):
    times = [1704326400000 + n * step * 86_400_000 for n in range(4)]
    window = {
        "accountValueHistory": list(map(list, zip(times, ["1000", "1010", "98000", "98980"], strict=True))),
        "pnlHistory": list(map(list, zip(times, ["0", "10", "-1990", "-1010"], strict=True))),
    }
    assert read_returns([["allTime", window]], "returns").values == pytest.approx([0.01, -0.02, 0.01])


def test_joinquants_returns_are_cumulative_percent():
    text = "时间,基准收益,策略收益,当日盈利\n2022-01-04 16:00:00,0.5,1,10\n2022-01-05 16:00:00,0.1,-1.02,0\n"
    assert read_returns(text.encode("gbk"), "returns").values == pytest.approx([0.01, -0.02])
