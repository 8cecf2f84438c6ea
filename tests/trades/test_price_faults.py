"""What the price file shows about a log: splits, dead prices, and the worst price within a bar."""

import numpy as np
import pandas as pd
import pytest

from holdwater import audit_trade_log

DAYS = pd.bdate_range("2024-01-01", periods=30)


def codes(result):
    return {flag.code for flag in result.flags}


def fills(*rows):
    return pd.DataFrame(
        [(DAYS[day], "A", *rest) for day, *rest in rows], columns=["date", "ticker", "quantity", "price"]
    )


def split_prices(ratio, stated):
    """In today's shares the price climbs from 50 by 0.10 a day. The split comes on day 10."""
    today, after = 50 + 0.1 * np.arange(30), np.arange(30) >= 10
    raw, event = today * np.where(after, 1, ratio), np.arange(30) == 10
    columns = {
        "ratio": {"close": raw, "split_ratio": np.where(event, ratio, 1)},
        "text": {"close": raw, "split": np.where(event, f"{ratio * 10:g}:10", "")},
        "price factor": {"close": raw, "split_factor": np.where(event, 1 / ratio, 1)},
        "adjusted close": {"close": raw, "adj_close": today * 0.98},
        "yfinance": {"Close": today, "Stock Splits": np.where(event, ratio, 0)},
    }
    return pd.DataFrame({"date": DAYS, **columns[stated]})


@pytest.mark.parametrize("stated", ["ratio", "text", "price factor", "adjusted close", "yfinance"])
@pytest.mark.parametrize("ratio", [4, 1.5, 0.1])
@pytest.mark.parametrize("fills_adjusted", [False, True])
def test_a_split_is_applied_once(stated, ratio, fills_adjusted):
    bought = (0, 120, 50) if fills_adjusted else (0, 120 / ratio, 50 * ratio)
    result = audit_trade_log(fills(bought, (20, -120, 52)), prices=split_prices(ratio, stated), initial_capital=9000)
    assert (result.total_pnl, result.n_open_positions, result.fills_outside_prices) == (pytest.approx(240), 0, 0)
    assert result.max_drawdown > -0.01


def test_a_short_does_not_earn_a_split():
    trip = {"side": "short", "quantity": 10, "entry_date": DAYS[0], "entry_price": 200, "exit_date": DAYS[20]}
    trips = pd.DataFrame([trip | {"exit_price": 52, "pnl": 1480}])
    assert audit_trade_log(trips, prices=split_prices(4, "ratio"), initial_capital=9000).total_pnl == -80


def test_a_crash_is_not_a_split():
    prices = split_prices(2, "ratio").assign(split_ratio=1, adj_close=lambda frame: frame["close"])
    assert audit_trade_log(fills((0, 10, 100), (20, -10, 52)), prices=prices).total_pnl == -480


@pytest.mark.parametrize(
    ("frozen", "volume", "dead"),
    [(6, "zero", True), (2, "zero", False), (15, "absent", True), (6, "absent", False), (15, "copied", True),
     (15, "live", False)],
)  # fmt: skip
def test_a_price_that_is_only_carried_forward(frozen, volume, dead):
    still = (np.arange(30) > 5) & (np.arange(30) <= 5 + frozen)
    prices = pd.DataFrame({"date": DAYS, "close": np.where(still, 50.5, 50 + 0.1 * np.arange(30))})
    if volume != "absent":
        traded = 100 + np.arange(30)
        prices["volume"] = np.where(still, {"zero": 0, "copied": 105, "live": traded}[volume], traded)
    result = audit_trade_log(fills((0, 10, 50), (29, -10, 52.9)), prices=prices, initial_capital=900)
    assert ("dead_prices" in codes(result), result.marked_daily) == (dead, not dead)
    if dead:
        sold = audit_trade_log(fills((0, 10, 50), (5 + frozen, -10, 50.5)), prices=prices)
        assert [fill.problem for fill in sold.suspect_fills] == ["dead_price"]
        assert (
            audit_trade_log(fills((0, 10, 50)).assign(side="buy"), prices=prices[: 6 + frozen]).unrealised_pnl is None
        )


def spiked(low=99.0, high=101.0):
    prices = pd.DataFrame({"date": DAYS[:5], "open": 100.5, "high": 101.0, "low": 99.0, "close": 100.0})
    prices.loc[2, ["low", "high"]] = low, high
    return prices


@pytest.mark.parametrize(
    ("log", "prices", "ruined"),
    [
        ([(0, 50, 100), (4, -50, 100)], spiked(low=79), True),
        ([(0, -50, 100), (4, 50, 100)], spiked(high=121), True),
        ([(0, 50, 100), (2, -50, 100)], spiked(low=79), True),  # Sold at the close, after the low.
        ([(2, 50, 100.5), (4, -50, 100)], spiked(low=79), True),  # Bought at the open, before it.
        ([(0, 50, 100), (2, -50, 95)], spiked(low=79), False),  # Stopped out on the way down.
        ([(2, 50, 100), (4, -50, 100)], spiked(low=79), False),
        ([(0, -50, 100), (4, 50, 100)], spiked(low=79), False),
    ],
)
def test_a_liquidation_within_a_bar(log, prices, ruined):
    result = audit_trade_log(fills(*log), prices=prices, initial_capital=1000)
    assert ("account_ruined" in codes(result)) == ruined
    assert not ruined or (result.verdict, result.end) == ("major_red_flags", "2024-01-03")


def test_the_worst_drawdown_is_at_the_low():
    result = audit_trade_log(fills((0, 50, 100), (4, -50, 100)), prices=spiked(low=90), initial_capital=1000)
    assert result.worst_drawdown == pytest.approx(-0.5)


def test_intraday_bars_show_a_liquidation_within_a_days_trade():
    times = pd.date_range("2024-01-02 10:00", periods=6, freq="h")
    prices = pd.DataFrame({"time": times, "high": 101, "low": [99, 99, 70, 99, 99, 99], "close": 100})
    for entry, ruined in ((0, True), (3, False)):
        log = pd.DataFrame({"time": times[[entry, 5]], "quantity": [50, -50], "price": [100, 100.5]})
        assert ("account_ruined" in codes(audit_trade_log(log, prices=prices, initial_capital=1000))) == ruined


def test_lows_that_may_not_have_come_together_block_a_pass_without_failing():
    log = pd.concat([fills((0, 30, 100), (4, -30, 100)).assign(ticker=name) for name in "AB"])
    prices = pd.concat([spiked(low=80).assign(ticker=name) for name in "AB"])
    found = codes(audit_trade_log(log, prices=prices, initial_capital=1000))
    assert "account_endangered" in found and "account_ruined" not in found


@pytest.mark.parametrize(("ticker", "flagged"), [("META", False), ("TT", False), ("DELL", True), ("DOW", True)])
def test_a_renamed_company_is_not_a_reused_symbol(ticker, flagged):
    log = pd.DataFrame(
        {"date": ["2012-08-01", "2021-08-02"], "ticker": ticker, "quantity": [1, -1], "price": [21, 350]}
    )
    assert bool(audit_trade_log(log).survivorship) == flagged


@pytest.mark.parametrize("ratio", [4, 2, 1.5, 0.1])
def test_a_split_that_nothing_states_cannot_pass(ratio):
    prices = split_prices(ratio, "ratio")

    def raised(log, prices):
        return "unstated_split" in codes(audit_trade_log(log, prices=prices, initial_capital=1e6))

    held, later = fills((0, -100, 50 * ratio), (20, 100, 52)), fills((10, -100, 51), (20, 100, 52))
    assert raised(held, prices[["date", "close"]])
    assert not raised(later, prices[["date", "close"]])
    assert not raised(held, prices.assign(split_ratio=1))  # The move is stated to be real.
