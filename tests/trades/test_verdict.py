"""What keeps a trade log from passing, alone and inside an audit."""

import numpy as np
import pandas as pd
import pytest

import holdwater
from holdwater import audit_trade_log
from holdwater.shared.errors import InputError


def codes(result):
    return {flag.code for flag in result.flags}


def test_a_complete_honest_log_passes_with_its_own_equity_curve(market, complete):
    result = audit_trade_log(**complete)
    assert (result.verdict, result.status, result.marked_daily) == ("no_red_flags", "passed", True)
    assert result.total_pnl == pytest.approx(market["equity"].iloc[-1] - 100_000)
    assert result.sharpe == pytest.approx(market["returns"].mean() / market["returns"].std() * 252**0.5)


@pytest.mark.parametrize(
    ("argument", "code"),
    [
        ("prices", "no_prices"),
        ("initial_capital", "capital_unknown"),
        ("benchmark", "no_benchmark"),
        ("trials", "trials_unknown"),
    ],
)
def test_nothing_that_is_left_out_passes(argument, code, complete):
    result = audit_trade_log(**complete | {argument: None})
    assert result.verdict == "some_red_flags" and code in codes(result)


@pytest.mark.parametrize(
    ("keep", "code"),
    [
        (lambda p: p["ticker"] != "BBB", "missing_prices"),
        (lambda p: p["date"].dt.day_of_week == 4, "stale_prices"),
        (lambda p: p["date"] < "2022-06-01", "stale_prices"),
        (lambda p: (p["ticker"] != "BBB") | (p["date"].dt.strftime("%Y-%m") != "2020-03"), "stale_prices"),
        (lambda p: (p["ticker"] != "BBB") | (p["date"] > "2019-06-01"), "before_first_price"),
    ],
)
def test_prices_that_leave_days_out_do_not_pass(keep, code, market, complete):
    result = audit_trade_log(**complete | {"prices": market["prices"][keep(market["prices"])]})
    assert code in codes(result) and not result.marked_daily
    assert (result.n_obs, result.periods_per_year) == (1000, 252)


def test_prices_that_fit_no_ticker_are_refused(market, complete):
    for prices in (market["prices"].assign(ticker=market["prices"]["ticker"] + "X"), market["equity"].rename("close")):
        with pytest.raises(InputError, match=r"^prices: "):
            audit_trade_log(**complete | {"prices": prices})


def test_a_log_without_fees_is_charged_the_default(market, complete):
    free = audit_trade_log(**complete | {"trades": market["fills"].assign(fee=1e-6)})
    assert (free.costs.basis, free.costs.costs_bps) == ("default", 10)
    assert audit_trade_log(**complete).costs.basis == "already_net"
    assert audit_trade_log(**complete, costs_bps=500).verdict == "major_red_flags"


@pytest.mark.parametrize(("change", "flagged"), [(-0.03, True), (-0.0105, False), (0.015, False), (0.03, True)])
def test_a_purchase_outside_the_days_range(change, flagged, market, complete):
    fills = market["fills"].copy()
    row = fills.index[fills["quantity"] > 0][5]
    fills.loc[row, "price"] *= 1 + change
    result = audit_trade_log(**complete | {"trades": fills})
    assert [fill.row for fill in result.suspect_fills] == [row + 1] * flagged
    assert ("fills_outside_prices" in codes(result)) == flagged


def test_closes_alone_catch_a_wrong_scale_and_a_closed_market(market, complete):
    fills = market["fills"].copy()
    fills.loc[10, "price"] /= 2
    fills.loc[20, "date"] += pd.offsets.Week(weekday=5)
    result = audit_trade_log(**complete | {"trades": fills, "prices": market["prices"].drop(columns=["high", "low"])})
    assert [(fill.row, fill.problem) for fill in result.suspect_fills] == [(11, "far_from_close"), (21, "no_session")]


def test_buying_every_low_and_selling_every_high(market, complete):
    fills = market["fills"].assign(
        price=market["fills"]["price"] * np.where(market["fills"]["quantity"] > 0, 0.99, 1.01)
    )
    assert "perfect_fills" in codes(audit_trade_log(**complete | {"trades": fills}))


def trips(rows):
    return pd.DataFrame(rows, columns=["ticker", "entry_date", "exit_date", "entry_price", "exit_price"]).assign(qty=1)


@pytest.mark.parametrize(
    ("ticker", "before", "after"),
    [
        ("ARM", "2023-09-13", "2023-09-14"),
        ("SNOW", "2016-01-04", "2020-09-16"),
        ("CEG", "2010-01-04", "2022-02-02"),
        ("meta", "2021-08-02", "2022-06-09"),
    ],
)
def test_reused_symbols(ticker, before, after):
    for day, kinds in ((before, ["reused_symbol"]), (after, [])):
        result = audit_trade_log(trips([(ticker, day, day, 10, 11)]))
        assert [hint.kind for hint in result.survivorship] == kinds


def test_a_universe_that_no_name_leaves():
    names = [f"T{n}" for n in range(12)]
    log = trips([(name, f"{year}-02-03", f"{year}-11-03", 10, 11) for name in names for year in (2014, 2020)])
    prices = pd.DataFrame(10.0, pd.bdate_range("2014-01-01", "2020-12-31"), names)
    assert "no_name_leaves" in codes(audit_trade_log(log)) & codes(audit_trade_log(log, prices=prices))
    assert "no_name_leaves" not in codes(audit_trade_log(log[:-1]))
    assert "no_name_leaves" not in codes(audit_trade_log(log, prices=prices.assign(GONE=prices["T0"][:"2017"])))
    stated = audit_trade_log(log, fixed_universe=True)
    assert "no_name_leaves" not in codes(stated) and any("stated to be fixed" in line for line in stated.caveats)


@pytest.mark.parametrize(("best", "flagged"), [(13, False), (16, True)])
def test_concentration_by_ticker(best, flagged):
    exits = {"A": best, "B": 11, "C": 11, "D": 11, "E": 11}
    result = audit_trade_log(trips([(name, "2024-01-02", "2024-01-03", 10, price) for name, price in exits.items()]))
    assert result.top_ticker_share == pytest.approx((best - 10) / (best - 6))
    assert ("one_ticker" in codes(result)) == flagged


def test_a_stated_profit_that_prices_do_not_explain():
    log = trips([("A", "2024-01-02", "2024-01-03", 100, price) for price in (90, 110, 95, 104, 99)])
    honest = log["exit_price"] - 100
    assert "profit_unexplained" not in codes(audit_trade_log(log.assign(side="long", pnl=honest - 0.2)))
    assert "profit_unexplained" in codes(audit_trade_log(log.assign(side="long", pnl=honest + 3)))


def test_ruin_fails_and_open_positions_alone_do_not():
    assert audit_trade_log(trips([("A", "2024-01-02", "2024-01-03", 100, 40)]), initial_capital=50).status == "failed"
    unclosed = audit_trade_log("date,side,qty,price\n2024-01-02,buy,1,10\n2024-12-02,buy,1,11\n")
    assert unclosed.status == "inconclusive" and unclosed.unrealised_pnl is None


@pytest.fixture
def audit_id(tmp_path):
    return holdwater.start_audit("run", str(tmp_path), trials=1).audit_id


def status(audit_id):
    return next(check.status for check in holdwater.audit_verdict(audit_id).checks if check.name == "trades")


def test_trades_and_returns_must_agree(audit_id, market, complete):
    holdwater.audit_returns(market["returns"] + 0.0005, audit_id=audit_id)
    result = audit_trade_log(**complete, audit_id=audit_id)
    assert (result.agrees_with_returns, result.status, status(audit_id)) == (False, "inconclusive", "inconclusive")
    holdwater.audit_returns(market["returns"], audit_id=audit_id)
    assert status(audit_id) == "passed"
    assert audit_trade_log(**complete, audit_id=audit_id).agrees_with_returns


def test_a_failure_survives_dropping_the_prices_or_changing_the_capital(audit_id, complete):
    assert audit_trade_log(**complete, costs_bps=500, audit_id=audit_id).status == "failed"
    for change in ({"prices": None}, {"initial_capital": 200_000}):
        assert audit_trade_log(**complete | change, audit_id=audit_id).status != "failed"
        assert status(audit_id) == "failed"


def test_adding_prices_replaces_an_inconclusive_result(audit_id, complete):
    audit_trade_log(**complete | {"prices": None}, audit_id=audit_id)
    assert status(audit_id) == "inconclusive"
    audit_trade_log(**complete, audit_id=audit_id)
    assert status(audit_id) == "passed"
