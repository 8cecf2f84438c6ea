"""Exports that hold returns or prices. The files are small imitations; expected values are worked out by hand."""

import json

import numpy as np
import pytest

from holdwater.shared.errors import InputError
from holdwater.shared.tables import read_return_matrix, read_returns

FRENCH = """This file was created by SOME_PROGRAM using the 202401 CRSP database.
A second line of notes, with a comma.

,Mkt-RF,SMB,RF
202301,    1.00,   -0.20,    0.30
202302,   -2.00,    0.10,    0.30
202303,    0.50,    0.15,    0.40
202304,    0.50,  -99.99,    0.40

 Annual Factors: January-December
,Mkt-RF,SMB,RF
  2023,   20.00,   -3.00,    5.00

Copyright 2024 Someone
"""
DAY_MS, NEW_YEAR_MS = 86_400_000, 1_704_067_200_000


def read(data, **options):
    return read_returns(data, "returns", **options)


def test_ken_french_is_in_percent_and_stops_at_the_second_table():
    found = read(FRENCH, column="SMB")
    assert found.values == pytest.approx([-0.002, 0.001, 0.0015])
    assert (found.frequency, found.reading.units, found.reading.end) == ("monthly", "percent", "2023-03-31")


def test_ken_french_as_a_benchmark_is_the_whole_market_return():
    returns = read("month,ret\n2023-01,0.01\n2023-02,0.02\n2023-03,-0.01\n")
    assert returns.benchmark(FRENCH).values == pytest.approx([0.013, -0.017, 0.009])


def test_investing_com_price_is_the_close():
    text = (
        '\ufeff"Date","Price","Open","High","Low","Vol.","Change %"\n'
        '"Jan 06, 2021","1,089.0","1,100.0","1,101.0","1,080.0","1.20K","-1.00%"\n'
        '"Jan 05, 2021","1,100.0","1,000.0","1,101.0","999.0","","10.00%"\n'
        '"Jan 04, 2021","1,000.0","990.0","1,001.0","980.0","2.05M","1.01%"\n'
    )
    found = read(text)
    assert found.values == pytest.approx([0.1, -0.01])
    assert (found.reading.format, found.reading.newest_first) == ("investing.com", True)


@pytest.mark.parametrize("ticker", ["AAPL", "NET", "LOW", "VOD.L"])
def test_yfinance_three_header_rows(ticker):
    text = "Price,Close,High,Volume\nTicker,AAA,AAA,AAA\nDate,,,\n2021-01-04,100,101,5\n2021-01-05,102,103,6\n"
    assert read(text.replace("AAA", ticker)).values == pytest.approx([0.02])


def test_backtesting_py_equity():
    text = (
        ",Equity,DrawdownPct,DrawdownDuration\n2021-01-04,100.0,0.0,\n2021-01-05,90.0,0.1,\n2021-01-06,99,0.01,2 days\n"
    )
    assert read(text).values == pytest.approx([-0.1, 0.1])


def portfolio(pnl, value):
    def points(values):
        return [[NEW_YEAR_MS + round(n * DAY_MS / 2) + 37, str(each)] for n, each in enumerate(values)]

    window = {"accountValueHistory": points(value), "pnlHistory": points(pnl), "vlm": "0"}
    return [["day", {"accountValueHistory": [], "pnlHistory": []}], ["perpMonth", window]]


def test_hyperliquid_deposits_are_not_profit():
    # Two readings a day. Day 2 earns 10 on 100 while 890 is paid in; day 3 loses 50 on 1,000.
    reply = portfolio([0, 0, 5, 10, 0, -40], [100, 100, 105, 1000, 990, 950])
    found = read(json.dumps(reply))
    assert found.values == pytest.approx([0.1, -0.05])
    assert str(found.dates[0]) == "2024-01-02"
    with pytest.raises(InputError, match="pnlHistory is empty"):
        read("#day\n" + json.dumps(reply))


def test_a_board_of_hyperliquid_wallets():
    board = {"a": portfolio([0, 0, 0, 1, 1, 3], [100] * 6), "b": portfolio([0, 0, 0, -1, 0, 1], [50] * 6)}
    matrix = read_return_matrix(board, "returns")
    assert matrix.names == ["a", "b"]
    np.testing.assert_allclose(matrix.values, [[0.01, -0.02], [0.02, 0.04]])


@pytest.mark.parametrize("old", [False, True])
def test_quantconnect_equity_is_cut_to_each_days_close(old):
    # Midnight in New York on Thursday 4 January 2024, then closes and midnights up to Monday.
    hours = [0, 16, 24, 40, 48, 72, 96, 112]
    levels = [100, 110, 110, 99, 99, 99, 99, 108.9]
    stamps = [1_704_344_400 + 3600 * hour for hour in hours]
    points = [{"x": t, "y": v} if old else [t, 1, 1, 1, v] for t, v in zip(stamps, levels, strict=True)]
    series = {"Series": {"Equity": {"Values": points}}} if old else {"series": {"Equity": {"values": points}}}
    found = read({"Charts" if old else "charts": {"Strategy Equity": series}})
    assert found.values == pytest.approx([0.1, -0.1, 0.1])
    assert found.dates.astype(str).tolist() == ["2024-01-04", "2024-01-05", "2024-01-08"]


def test_freqtrade_as_returns_says_that_drawdowns_are_hidden():
    trades = [{"close_date": f"2024-01-0{day} 10:00:00+00:00", "profit_abs": pnl} for day, pnl in ((1, 10), (3, -11))]
    found = read({"strategy": {"S": {"trades": trades, "starting_balance": 100}}})
    assert found.values == pytest.approx([0.1, 0, -0.1])
    assert not found.regular and "drawdowns are hidden" in found.reading.gaps[0]


def test_a_trade_log_is_sent_to_its_own_tool():
    with pytest.raises(InputError, match="audit_trade_log"):
        read("date,side,quantity,price\n2021-01-04,buy,1,100\n2021-01-05,sell,1,101\n")
