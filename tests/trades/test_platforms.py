"""Small imitations of each platform's export, with profits worked out by hand."""

import io
import json
import zipfile

import openpyxl
import pytest

from holdwater import audit_trade_log
from holdwater.shared.errors import InputError
from holdwater.shared.tables import read_returns


def codes(result):
    return {flag.code for flag in result.flags}


TRADINGVIEW_HEADERS = [
    "Trade #,Type,Signal,Date/Time,Price USD,Contracts,Profit USD,Profit %,Cum. Profit USD",
    "Trade #,Type,Signal,Date/Time,Price USD,Position size (qty),Net P&L USD,Net P&L %,Cumulative P&L USD",
    "Trade #,Type,Signal,Date and time,Price USDT,Size (qty),Net P&L USD,Net P&L %,Cumulative P&L USD",
    "Trade number,Type,Signal,Date and time,Price USDT,Size (qty),Net PnL USD,Net PnL %,Cumulative PnL USD",
]
TRADINGVIEW_ROWS = """
1,Exit long,x,2024-01-03 10:00,110,2,19.5,9.75,19.5
1,Entry long,go,2024-01-02 10:00,100,2,19.5,9.75,19.5
2,Exit short,x,2024-01-05 10:00,115,2,-10.5,-4.77,9
2,Entry short,go,2024-01-03 10:00,110,2,-10.5,-4.77,9
"""
OPEN_TRADES = [
    "3,Exit Long,Open,,,,,,\n3,Entry Long,go,2024-01-08 10:00,120,,,,\n",
    "3,Exit long,Open,2024-01-09 10:00,170,2,100,41,109\n3,Entry long,go,2024-01-08 10:00,120,2,100,41,109\n",
    "3,Exit long,Open,Open,—,2,100,41,109\n3,Entry long,go,2024-01-08 10:00,120,2,100,41,109\n",
]


@pytest.mark.parametrize("header", TRADINGVIEW_HEADERS)
@pytest.mark.parametrize("still_open", OPEN_TRADES)
def test_tradingview_counts_each_closed_trade_once(header, still_open):
    result = audit_trade_log(header + TRADINGVIEW_ROWS + still_open)
    assert (result.total_pnl, result.n_trades, result.n_open_positions, result.currency) == (9, 2, 1, "USD")


def test_a_futures_point_value_is_inferred_from_the_stated_profit():
    rows = "\n1,Exit long,x,2024-01-04 10:00,4810,1,500,0.2,500\n1,Entry long,go,2024-01-02 10:00,4800,1,500,0.2,500\n"
    prices = "date,close\n2024-01-02,4800\n2024-01-03,4700\n2024-01-04,4810\n"
    result = audit_trade_log(TRADINGVIEW_HEADERS[0] + rows, prices=prices, initial_capital=50_000)
    assert result.max_drawdown == pytest.approx(-100 * 50 / 50_000)


def freqtrade(*names):
    common = {"pair": "ETH/USDT", "amount": 2, "fee_open": 0.001, "fee_close": 0.001, "is_open": False, "orders": []}
    common |= {"open_date": "2024-01-02 10:00:00+00:00", "close_date": "2024-01-03 10:00:00+00:00", "open_rate": 100}
    trades = [
        common | {"close_rate": 110, "is_short": False, "profit_abs": 19.58},
        common | {"close_rate": 95, "is_short": True, "profit_abs": 9.61},
    ]
    period = {"backtest_start": "2024-01-01 00:00:00", "backtest_end": "2024-01-10 00:00:00"}
    result = {"trades": trades, "starting_balance": 1000, "stake_currency": "USDT", **period}
    return json.dumps({"strategy": dict.fromkeys(names, result)})


def test_freqtrade_plain_and_zipped():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in (("r_config.json", "{}"), ("r.json", freqtrade("S")), ("r_S.json", "{}"), ("r_S.py", "")):
            archive.writestr(name, content)
    for data in (freqtrade("S"), stream.getvalue(), "#T\n" + freqtrade("S", "T")):
        result = audit_trade_log(data)
        assert (result.total_pnl, result.gross_pnl, result.n_trades) == (29.19, 30, 2)
        assert (result.initial_capital, result.n_obs, result.periods_per_year) == (1000, 10, 365)
    with pytest.raises(InputError, match="several strategies"):
        audit_trade_log(freqtrade("S", "T"))


def test_quantconnect_orders():
    def order(number, quantity, price, status=3):
        symbol, filled = {"value": "AAA"}, f"2024-01-0{number + 1}T21:00:00Z"
        fields = {"id": number, "symbol": symbol, "time": "2024-01-01T21:00:00Z", "lastFillTime": filled}
        return fields | {"quantity": quantity, "price": price, "value": quantity * price, "status": status}

    orders = [order(1, 10, 100), order(2, -10, 90), order(3, 99, 0, status=5), order(4, 5, 95)]
    result = audit_trade_log(
        {
            "orders": {str(each["id"]): each for each in orders},
            "statistics": {"Start Equity": "10000", "Total Fees": "$3.00"},
            "totalPerformance": {"closedTrades": [{"orderIds": [1, 2], "totalFees": 2}]},
        }
    )
    assert (result.gross_pnl, result.total_pnl, result.total_fees) == (-100, -102, 3)
    assert (result.n_trades, result.n_open_positions, result.initial_capital, result.start) == (1, 1, 1e4, "2024-01-02")


METATRADER = [
    ["Period:", "H1 (2024.01.01 - 2024.01.31)"],
    ["Total Net Profit:", "999 999.00"],
    ["Deals"],
    [
        "Time",
        "Deal",
        "Symbol",
        "Type",
        "Direction",
        "Volume",
        "Price",
        "Order",
        "Commission",
        "Swap",
        "Profit",
        "Balance",
    ],
    ["2024.01.01 00:00:00", "1", "", "balance", "", "", "", "", "0.00", "0.00", "10 000.00", "10 000.00"],
    ["2024.01.02 10:00:00", "2", "EURUSD", "buy", "in", "1", "1.10000", "2", "-3.00", "0.00", "0.00", "9 997.00"],
    ["2024.01.02 11:00:00", "3", "EURUSD", "sell", "in", "1", "1.10100", "3", "-3.00", "0.00", "0.00", "9 994.00"],
    [
        "2024.01.03 10:00:00",
        "4",
        "EURUSD",
        "sell",
        "out",
        "1",
        "1.12000",
        "4",
        "-3.00",
        "-5.00",
        "2 000.00",
        "11 986.00",
    ],
    ["2024.01.04 10:00:00", "5", "EURUSD", "buy", "out", "1", "1.10600", "5", "-3.00", "0.00", "-500.00", "11 483.00"],
    ["", "", "", "", "", "", "", "", "-12.00", "-5.00", "1 500.00", "11 483.00"],
]


def metatrader_html():
    rows = "".join("<tr>" + "".join(f"<td><b>{cell}</b></td>" for cell in row) + "</tr>" for row in METATRADER)
    return f"<!DOCTYPE html><html><body><table>{rows}</table></body></html>".encode("utf-16")


def metatrader_xlsx():
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in METATRADER:
        book.active.append(row)
    book.save(stream)
    return stream.getvalue()


@pytest.mark.parametrize("report", [metatrader_html, metatrader_xlsx])
def test_metatrader_hedged_deals_and_a_deposit(report):
    result = audit_trade_log(report())
    assert (result.total_pnl, result.n_trades, result.initial_capital, result.end) == (1483, 2, 10_000, "2024-01-31")
    assert any("worth 100000" in line for line in result.caveats)
    assert (1 + read_returns(report(), "returns").values).prod() == pytest.approx(1.1483)


def test_interactive_brokers_activity_counts_each_profit_once():
    text = """Statement,Header,Field Name,Field Value
Statement,Data,Title,Activity Statement
Trades,Header,DataDiscriminator,Asset Category,Currency,Symbol,Date/Time,Quantity,T. Price,Proceeds,\
Comm/Fee,Basis,Realized P/L,Code
Trades,Data,Order,Stocks,USD,OLD,"2024-01-05, 10:00:00","-1,000",12,12000,-1,-10000,1999,C
Trades,Data,Trade,Stocks,USD,OLD,"2024-01-05, 10:00:00","-1,000",12,12000,-1,-10000,1999,C
Trades,Data,ClosedLot,Stocks,USD,OLD,2020-01-02,"1,000",10,,,10000,1999,LT
Trades,SubTotal,,Stocks,USD,OLD,,"-1,000",,12000,-1,-10000,1999,
Trades,Data,Trade,Equity and Index Options,USD,X 19JAN24 5 C,"2024-01-02, 10:00:00",-1,2,200,-1,-199,0,O
Trades,Data,Trade,Equity and Index Options,USD,X 19JAN24 5 C,"2024-01-19, 16:20:00",1,0,0,0,199,199,C;Ep
Trades,Data,Trade,Forex,EUR,EUR.USD,"2024-01-03, 10:00:00",500,1.1,-550,-2,,,
"""
    result = audit_trade_log(text)
    assert (result.total_pnl, result.n_trades, result.n_fills, result.n_open_positions) == (2198, 2, 3, 0)
    assert "log_incomplete" in codes(result)


def test_interactive_brokers_flex_converts_to_the_base_currency():
    def trade(symbol, currency, rate, day, quantity, price, realised):
        return (
            f'<Trade symbol="{symbol}" currency="{currency}" fxRateToBase="{rate}" assetCategory="STK" multiplier="1" '
            f'tradeDate="202401{day}" tradeTime="093000" quantity="{quantity}" tradePrice="{price}" ibCommission="-1" '
            f'fifoPnlRealized="{realised}" openCloseIndicator="{"C" if realised else "O"}"/>'
        )

    trades = [("A", "USD", 1, "02", 10, 10, 0), ("A", "USD", 1, "03", -10, 11, 8)]
    trades += [("B", "CAD", 0.5, "02", 10, 10, 0), ("B", "CAD", 0.5, "04", -10, 13, 28)]
    body = "".join(trade(*each) for each in trades) + '<CashTransaction amount="500"/>'
    result = audit_trade_log(f"<FlexQueryResponse><Trades>{body}</Trades></FlexQueryResponse>")
    assert (result.total_pnl, result.n_trades, result.reading.start) == (22, 2, "2024-01-02 09:30:00")


@pytest.mark.parametrize(
    "text",
    [
        "Date(UTC);Market;Type;Price;Amount;Total;Fee;Fee Coin\n"
        "2024-01-03 10:00:00;1INCHUSDT;SELL;3;10;30;0.03;USDT\n2024-01-02 10:00:00;1INCHUSDT;BUY;2;10;20;0.01;1INCH\n",
        "Date(UTC),Pair,Side,Price,Executed,Amount,Fee\n"
        "2024-01-03 10:00:00,1INCHUSDT,SELL,3,101INCH,30USDT,0.03USDT\n"
        "2024-01-02 10:00:00,1INCHUSDT,BUY,2,101INCH,20USDT,0.011INCH\n",
        "Date(UTC);Pair;Type;Order Price;Order Amount;AvgTrading Price;Filled;Total;status\n"
        "2024-01-04 10:00:00;SOLUSDT;BUY;1;10;0;0;0;Canceled\n"
        "2024-01-03 10:00:00;SOLUSDT;SELL;0;10;3;10;30;Filled\n;Date(UTC);Trading Price;Filled;Total;Fee;;;\n"
        ";2024-01-03 10:00:00;3.5;5;17.5;0.02USDT;;;\n;2024-01-03 10:00:00;2.5;5;12.5;0.01USDT;;;\n"
        "2024-01-02 10:00:00;SOLUSDT;BUY;0;10;2;10;20;Filled\n;Date(UTC);Trading Price;Filled;Total;Fee;;;\n"
        ";2024-01-02 10:00:00;2;10;20;0.01SOL;;;\n",
    ],
)
def test_binance_fees_in_either_coin(text):
    result = audit_trade_log(text)
    assert (result.total_pnl, result.n_trades, result.currency) == (9.95, 1, "USDT")


def test_binance_spot_sales_of_earlier_holdings_have_no_known_profit():
    text = (
        "Date(UTC),Pair,Side,Price,Executed,Amount,Fee\n2024-01-02 10:00:00,SOLUSDT,SELL,3,10SOL,30USDT,0.001BNB\n"
        "2024-01-03 10:00:00,SOLUSDT,BUY,2,10SOL,20USDT,0.001BNB\n"
    )
    result = audit_trade_log(text, prices="date,close\n2024-01-02,3\n2024-01-03,2\n")
    assert (result.total_pnl, result.n_trades, result.n_open_positions) == (0, 0, 1)
    assert any("BNB" in reason for reason in result.reasons)


def test_vectorbt_trades_and_orders():
    trades = (
        ",Exit Trade Id,Column,Size,Entry Timestamp,Avg Entry Price,Entry Fees,Exit Timestamp,Avg Exit Price,Exit Fees,"
        "PnL,Return,Direction,Status,Position Id\n"
        "0,0,AAA,2.0,2024-01-02,100.0,0.2,2024-01-04,90.0,0.18,19.62,0.0981,Short,Closed,0\n"
        "1,1,AAA,1.0,2024-01-05,95.0,0.1,2024-01-09,99.0,0.0,3.9,0.041,Long,Open,1\n"
    )
    orders = (
        ",Order Id,Column,Timestamp,Size,Price,Fees,Side\n0,0,AAA,2024-01-02,2.0,100.0,0.2,Sell\n"
        "1,1,AAA,2024-01-04,2.0,90.0,0.18,Buy\n2,2,AAA,2024-01-05,1.0,95.0,0.1,Buy\n"
    )
    for text in (trades, orders):
        result = audit_trade_log(text)
        assert (result.total_pnl, result.total_fees, result.n_trades, result.n_open_positions) == (19.62, 0.48, 1, 1)
