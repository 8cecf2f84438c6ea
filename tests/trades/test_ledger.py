"""Profit from fills and round trips, against hand arithmetic and against backtesting.py."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdwater import audit_trade_log
from holdwater.servers.time.trades.ledger import _match_lots, keep_ledger
from holdwater.servers.time.trades.marking import bars_by_ticker, mark
from holdwater.shared.errors import InputError
from holdwater.shared.tables import read_prices, read_trades


def fills(*rows):
    """Each row is "day of January 2024, ticker, side, quantity, price, fee"."""
    return "date,ticker,side,quantity,price,fee\n" + "".join(f"2024-01-{row}\n" for row in rows)


def daily(trades, prices=None):
    log = read_trades(trades, "trades")
    prices = None if prices is None else read_prices(prices, "prices")
    return mark(log, keep_ledger(log), bars_by_ticker(log.fills["ticker"].unique().to_list(), prices))


@pytest.mark.parametrize(
    ("rows", "pnl", "closed", "still_open"),
    [
        (["02,A,buy,10,100,1", "03,A,sell,10,110,1"], 98, 1, 0),
        (["02,A,sell short,10,100,0", "03,A,buy to cover,10,90,0"], 100, 1, 0),
        # First in, first out: 10 x 30 + 5 x 10, with 1 + 1 + 3 in fees.
        (["02,A,buy,10,100,1", "03,A,buy,10,120,2", "04,A,sell,15,130,3"], 345, 1, 1),
        # A reversal: the sale closes 10 and opens a short of 20.
        (["02,A,buy,10,100,0", "03,A,sell,30,105,0", "04,A,buy,20,101,0"], 130, 2, 0),
        # One order filled in two parts is one trade.
        (["02,A,buy,10,100,0", "03,A,sell,4,101,0", "03,A,sell,6,102,0"], 16, 1, 0),
        (["02,A,buy,0.1,100,0", "02,A,buy,0.2,100,0", "03,A,sell,0.3,110,0"], 3, 1, 0),
        (["02,A,BOT,1,100,-1", "02,b,B,1,50,-1", "03,B,SLD,-1,45,-1"], -7, 1, 1),
        (["03,A,Exit long,10,110,0.1%", "02,A,Entry long,10,100,0.1%"], 97.9, 1, 0),
        (["02,A,buy,10,100,1", "03,A,dividend,10,1,0"], 0, 0, 1),
    ],
)
def test_realised_profit(rows, pnl, closed, still_open):
    result = audit_trade_log(fills(*rows))
    assert (result.total_pnl, result.n_trades, result.n_open_positions) == (pytest.approx(pnl), closed, still_open)


@pytest.mark.parametrize(
    "text",
    [
        "time,symbol,qty,price\n2024-01-02,A,-10,100\n2024-01-03,A,10,90\n",
        "date,side,action,shares,price\n2024-01-02,short,open,10,100\n2024-01-03,short,close,10,90\n",
        "date,type,action,size,price,multiplier\n2024-01-02,limit,sell,1,100,10\n2024-01-03,market,buy,1,90,10\n",
        "date,side,qty,price,status\n2024-01-02,sell,10,100,filled\n2024-01-02,buy,5,1,canceled\n2024-01-03,buy,10,90,filled\n",
        "entry_date,exit_date,side,qty,entry_price,exit_price\n2024-01-02,2024-01-03,short,10,100,90\n",
        "entry_date,exit_date,qty,entry_price,exit_price,pnl\n2024-01-02,2024-01-03,10,100,90,100\n",
        "entry_date,exit_date,qty,entry_price,exit_price,pnl,fee\n2024-01-02,2024-01-03,10,100,111,110,10\n",
        "entry_date,exit_date,qty,entry_price,exit_price,Profit (%)\n2024-01-02,2024-01-03,10,100,110,9.9\n",
        "entry_date,exit_date,qty,entry_price,exit_price,pnl\n2024-01-02,2024-01-03,10,100,110,0.1\n",
        "entry_date,exit_date,qty,entry_price,exit_price\n02/01/2024,13/01/2024,10,100,110\n03/01/2024,,5,100,\n",
    ],
)
def test_other_ways_to_write_a_profit_of_100(text):
    result = audit_trade_log(text)
    assert (result.total_pnl, result.n_trades) == (100, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (fills("02,A,buy,1,100,0", "03,A,maybe,1,100,0"), 'row 3, column "side"'),
        (fills("02,A,buy,-1,100,0"), "row 2.* negative on a purchase"),
        (fills("02,A,buy,1,0,0"), "row 2.* not a positive price"),
        (fills("02,A,buy,1,100,0", "03,,sell,1,100,0"), "row 3.* no value"),
        (fills("02,A,buy,1e200,1e200,0", "03,A,sell,1,1,0"), "row 2.* too large"),
        ("date,qty,price\n2024-01-02,1,100\n2024-01-03,1,101\n", "purchase or a sale"),
        ("date,qty,price\n2024-01-02,1,1\n9999-12-31,-1,1\n2024-01-03,1,1\n", "row 3 is dated 9999"),
        ("date,side,price\n2024-01-02,buy,100\n", "quantity"),
        ("date,qty,price,currency\n2024-01-02,1,100,USD\n2024-01-03,-1,101,EUR\n", "several currencies.*#EUR"),
        ("entry_date,exit_date,qty,entry_price,exit_price\n2024-01-05,2024-01-03,1,1,1\n", "closed before"),
    ],
)
def test_bad_logs_are_refused(text, message):
    with pytest.raises(InputError, match=f"^trades: .*{message}"):
        audit_trade_log(text)


def test_prices_reveal_the_drawdown_inside_a_trade():
    log = fills("02,A,buy,10,100,1", "05,A,sell,10,105,1")
    prices = "date,close\n2024-01-02,101\n2024-01-03,60\n2024-01-04,90\n2024-01-05,104\n2024-01-08,200\n"
    assert daily(log).pnl.tolist() == [0, 0, 0, 48]
    assert daily(log, prices).pnl.tolist() == [9, -410, 300, 149]
    assert daily(log, prices).traded.tolist() == [1000, 0, 0, 1050]
    assert audit_trade_log(log, prices=prices, initial_capital=1000).max_drawdown == pytest.approx(599 / 1009 - 1)


def test_an_open_short_is_marked_to_the_last_price():
    result = audit_trade_log(
        fills("02,A,sell,10,100,1"), prices="date,A\n2024-01-02,100\n2024-01-03,90\n2024-01-04,120\n"
    )
    assert (result.total_pnl, result.unrealised_pnl, result.end) == (0, -201, "2024-01-04")


def test_fills_at_adjusted_prices_are_marked_to_those():
    prices = "date,High,Low,Close,Adj Close\n2024-01-02,202,198,200,100\n2024-01-03,222,218,220,110\n"
    result = audit_trade_log(fills("02,A,buy,1,100,0"), prices=prices)
    assert (result.unrealised_pnl, result.fills_outside_prices) == (10, 0)


@settings(max_examples=20)
@given(
    st.lists(
        st.tuples(st.integers(1, 20), st.sampled_from("AB"), st.integers(-9, 9).filter(bool), st.integers(90, 110)),
        min_size=1,
        max_size=15,
    )
)
def test_profit_is_cash_plus_holdings(rows):
    log = fills(
        *(f"{day:02},{name},{'buy' if size > 0 else 'sell'},{abs(size)},{price},0.5" for day, name, size, price in rows)
    )
    prices = "date,A,B\n" + "".join(f"2024-01-{day:02},{80 + day},{120 - day}\n" for day in range(1, 26))
    expected = sum(size * ({"A": 105, "B": 95}[name] - price) - 0.5 for _, name, size, price in rows)
    result = audit_trade_log(log, prices=prices)
    assert result.total_pnl + result.unrealised_pnl == pytest.approx(expected)
    assert daily(log, prices).pnl.sum() == pytest.approx(expected)


def test_the_equity_curve_of_backtesting_py_is_rebuilt_from_its_trades():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from backtesting import Backtest, Strategy
        from backtesting.test import GOOG

        class Alternate(Strategy):
            def init(self):
                pass

            def next(self):
                if len(self.data) % 15 == 0:
                    (self.buy if len(self.data) % 30 else self.sell)(size=20)

        prices = GOOG[:295]
        stats = Backtest(prices, Alternate, commission=0.002, exclusive_orders=True, finalize_trades=True).run()
    trades = stats["_trades"]
    result = audit_trade_log(trades.to_csv(), prices=prices, initial_capital=10_000)
    assert (result.total_pnl, result.n_trades) == (pytest.approx(trades["PnL"].sum()), len(trades))
    assert (result.fills_outside_prices, result.reading.format) == (0, "backtesting.py trades")
    # The two differ within a trade only by how its commission is split between its ends.
    marked = daily(trades, prices)
    theirs = stats["_equity_curve"]["Equity"][marked.days.astype("M8[ns]")]
    np.testing.assert_allclose(10_000 + marked.pnl.cumsum(), theirs, atol=2)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("AB"), st.sampled_from([-2, -1, 1, 2]), st.integers(90, 110)), min_size=1))
def test_pairs_matched_at_once_agree_with_lots_matched_in_turn(rows):
    frame = pd.DataFrame(rows, columns=["ticker", "quantity", "price"])
    frame = frame.assign(date=pd.date_range("2024-01-01", periods=len(rows)), fee=0.5)
    log = read_trades(frame.assign(side=["buy" if each > 0 else "sell" for each in frame["quantity"]]), "trades")
    ledger, (figures, open_lots, _, round_trips) = keep_ledger(log), _match_lots(log.fills, log)
    assert (
        pytest.approx(figures[:4]) == ledger.fills.select("realised", "gross", "adjustment", "ends_trade").to_numpy().T
    )
    assert (ledger.open_lots, ledger.round_trips) == (open_lots, round_trips)
