"""Each declared layout, as the platform writes it and as a spreadsheet saves it again. Profits are worked by hand."""

import csv
import io
import re

import pytest

from holdwater import audit_trade_log
from holdwater.shared.errors import InputError

NINJA = (
    "Trade number,Instrument,Account,Market pos.,Qty,Entry price,Exit price,Entry time,Exit time,Profit,"
    "Cum. net profit,Commission,MAE,\n"
    "1,NQ 06-24,Sim,Long,2,18000.00,18010.25,4/2/2024 9:31:00 AM,4/2/2024 1:00:00 PM,{},{},$8.00,$5.00,\n"
    "2,NQ 06-24,Sim,Short,1,18100.00,18150.00,4/3/2024 9:31:00 AM,4/3/2024 1:00:00 PM,{},{},$4.00,$5.00,\n"
)
EXPORTS = {
    "ninja money": (NINJA.format("$402.00", "$402.00", '"($1,004.00)"', "($602.00)"), -602),
    "ninja points": (NINJA.format("20.50", "20.50", "-50.00", "-29.50"), -602),
    "ninja ticks": (NINJA.format("82", "82", "-200", "-118"), -602),
    "ninja percent": (NINJA.format("0.06%", "0.06%", "-0.28%", "-0.22%"), -602),
    "ninja executions": (
        "Instrument,Action,Quantity,Price,Time,ID,E/X,Position,Order ID,Name,Commission,Rate,Account,\n"
        "CL MAY24,Sell,2,80.50,4/2/2024 9:31:00 AM,a1,Entry,2 S,o1,Entry,$4.00,1,Sim,\n"
        "CL MAY24,Buy,2,80.25,4/2/2024 9:45:00 AM,a2,Exit,-,o2,Close,$4.00,1,Sim,\n",
        492,
    ),
    "tradovate performance": (
        "symbol,_priceFormat,_priceFormatType,_tickSize,buyFillId,sellFillId,qty,buyPrice,sellPrice,pnl,"
        "boughtTimestamp,soldTimestamp,duration\n"
        "MNQM4,-2,0,0.25,11,12,2,18000.00,18010.00,$40.00,04/02/2024 09:31:00,04/02/2024 09:35:00,4min\n"
        "MNQM4,-2,0,0.25,14,13,1,18056.25,18050.00,$(12.50),04/03/2024 10:05:00,04/03/2024 10:00:00,5min\n",
        27.5,
    ),
    "tradovate orders": (
        "orderId,Account,Order ID,B/S,Contract,Product,Product Description,avgPrice,filledQty,Fill Time,Status,"
        "_tickSize,Timestamp,Date,Quantity,Type,Limit Price,Filled Qty,Avg Fill Price,Notional Value,Currency\n"
        "1,D,1, Buy,MESM4,MES,Micro,5200.25,1,04/02/2024 09:31:00, Filled,0.25,04/02/2024 09:31:00,4/2/24,1, Market,,1,"
        '5200.25,"26,001.25",USD\n'
        "2,D,2, Sell,MESM4,MES,Micro,,,, Canceled,0.25,04/02/2024 09:32:00,4/2/24,1, Limit,5300.00,,,,USD\n"
        "3,D,3, Sell,MESM4,MES,Micro,5210.25,1,04/02/2024 09:41:00, Filled,0.25,04/02/2024 09:41:00,4/2/24,1, Market,,"
        '1,5210.25,"26,051.25",USD\n',
        50,
    ),
    "bybit closed": (
        "Contracts,Closing Direction,Qty,Entry Price,Exit Price,Closed P&L,Exit Type,Trade Time(UTC+0)\n"
        "SOLUSDT,BUY,10,150.5,140.5,98.4,Trade,2024-03-05 10:00:00\n"
        "SOLUSDT,SELL,10,150.5,145.5,-51.63,Trade,2024-03-01 10:00:00\n",
        46.77,
    ),
    "bybit closed without a side": (
        "Market,Order Quantity,Entry Price,Exit Price,Opening Fee,Closing Fee,Trade Type,Realized P&L,Trade time\n"
        "SOLUSDT,10,150.5,140.5,0.8,0.8,Trade,98.4,10:00 2024-03-05\n"
        "SOLUSDT,10,150.5,145.5,0.83,0.8,Trade,-51.63,10:00 2024-03-01\n",
        46.77,
    ),
    "bybit fills": (
        "Contracts,Direction,Filled Qty,Filled Price,Order Price,Filled Type,Trading Fee Rate,Fees Paid,"
        "Transaction Time(UTC+0)\nETHUSDT,SELL,2,3100.5,3100,Trade,0.00055,3.41,2024-03-02 10:00:00\n"
        "ETHUSDT,BUY,2,3050.5,0,Funding,0.0001,0.61,2024-03-02 00:00:00\n"
        "ETHUSDT,BUY,2,3000.5,3001,Trade,0.00055,3.3,2024-03-01 10:00:00\n",
        193.29,
    ),
    "schwab": (
        "Date,Action,Symbol,Description,Quantity,Price,Fees & Comm,Amount\n"
        '06/12/2024,Sell,NNN,N CORP,100,$12.50,$0.05,"$1,249.95"\n'
        "06/10/2024,Stock Split,NNN,N CORP,90,$12.00,,\n"
        "06/10/2024 as of 06/07/2024,Expired,XX 06/07/2024 40.00 P,PUT,3,,,\n"
        "06/05/2024,Qualified Dividend,NNN,N CORP,,,,$4.00\n06/04/2024,MoneyLink Transfer,,Tfr,,,,$500.00\n"
        "06/03/2024,Sell to Open,XX 06/07/2024 40.00 P,PUT,3,$0.50,$1.98,$148.02\n"
        '06/03/2024,Buy,NNN,N CORP,10,$110.00,,"-$1,100.00"\nTransactions Total,,,,,,,$801.97\n',
        297.97,
    ),
    "schwab gains": (
        "Symbol,Name,Closed Date,Opened Date,Quantity,Proceeds Per Share,Cost Per Share,Proceeds,Cost Basis (CB),"
        "Gain/Loss ($),Gain/Loss (%)\nNNN,N CORP,06/12/2024,06/03/2024,10,$12.50,$11.00,$125.00,$110.00,$15.00,13.6%\n",
        15,
    ),
    "joinquant futures": (
        "日期,委托时间,品种,标的,交易类型,下单类型,成交数量,成交价,成交额,平仓盈亏,手续费,状态\n"
        "2023-03-01,09:31:00,期货,IF2303(IF2303.CCFX),开空,市价单,1手,4100.2,1230060,0,28.5,全部成交\n"
        "2023-03-02,09:31:00,期货,IF2303(IF2303.CCFX),开空,市价单,0手,-,0,0,0,已撤单\n"
        "2023-03-03,09:31:00,期货,IF2303(IF2303.CCFX),平空,市价单,1手,4090.2,1227060,3000,28.5,全部成交\n",
        2943,
    ),
    "nautilus positions": (
        "position_id,instrument_id,entry,side,quantity,peak_qty,ts_opened,ts_closed,avg_px_open,avg_px_close,"
        "commissions,realized_return,realized_pnl\n"
        "P-1,EUR/USD.SIM,SELL,FLAT,0,100000,2024-03-04 10:00:00+00:00,2024-03-05 10:00:00+00:00,1.0850,1.0700,"
        "['4.31 USD'],0.0138,1_495.69 USD\n"
        "P-2,EUR/USD.SIM,BUY,LONG,100000,100000,2024-03-06 10:00:00+00:00,,1.0710,,['2.14 USD'],0.0,-2.14 USD\n",
        1495.69,
    ),
    "nautilus fills": (
        "client_order_id,instrument_id,order_side,order_type,last_qty,last_px,currency,commission,ts_event,ts_init\n"
        "O-1,ETHUSDT.BINANCE,BUY,MARKET,2.0,2000.5,USDT,4.00 USDT,2024-03-04 10:00:00+00:00,2024-03-04 10:00:00+00:00\n"
        "O-2,ETHUSDT.BINANCE,SELL,MARKET,2.0,2050.5,USDT,4.10 USDT,2024-03-05 10:00:00+00:00,"
        "2024-03-05 10:00:00+00:00\n",
        91.9,
    ),
    "binance": (
        "Time,Pair,Side,Price,Executed,Amount,Fee\n26-02-03 10:00:00,SOLUSD1,SELL,110.5,2SOL,221USD1,0.22USD1\n"
        "26-02-01 10:00:00,SOLUSD1,BUY,100.5,2SOL,201USD1,0.002SOL\n",
        19.579,
    ),
    "binance futures": (
        "Date(UTC),Symbol,Side,Price,Quantity,Amount,Fee,Fee Coin,Realized Profit,Quote Asset\n"
        "2024-02-03 10:00:00,SOLUSDT,BUY,100.5,2,201,0.1,USDT,20,USDT\n"
        "2024-02-01 10:00:00,SOLUSDT,SELL,110.5,2,221,0.11,USDT,0,USDT\n",
        19.79,
    ),
}


def saved(text, separator=",", cell=lambda text: text):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerows([map(cell, row) for row in csv.reader(io.StringIO(text))])
    return stream.getvalue()


def with_decimal_comma(cell):
    is_number = re.fullmatch(r"[-($\[']*[\d,_]+\.\d+[ A-Z%)'\]1]*", cell)
    return cell.translate(str.maketrans(".,", ",.")) if is_number else cell


@pytest.mark.parametrize("name", EXPORTS)
@pytest.mark.parametrize(
    "variant",
    [
        lambda text: text,
        lambda text: saved(text, "\t").encode("utf-16"),
        lambda text: saved(text, ";", with_decimal_comma),
        lambda text: f"Account history\nExported by me\n\n{text}".encode("utf-8-sig"),
    ],
    ids=["own", "utf16", "european", "titled"],
)
def test_each_export_gives_its_profit(name, variant):
    text, profit = EXPORTS[name]
    result = audit_trade_log(variant(text))
    assert result.total_pnl == pytest.approx(profit)
    assert result.reconciled is not False


def test_a_platforms_order_of_dates_yields_to_the_files_own():
    text = EXPORTS["tradovate performance"][0]
    assert audit_trade_log(text).reading.start.startswith("2024-04-02")
    again = text.replace("04/02/", "02/04/").replace("04/03/", "23/04/")
    assert audit_trade_log(again).reading.end.startswith("2024-04-23")


def test_a_paired_trade_that_was_sold_first_is_a_short():
    prices = "date,close\n2024-04-02,100\n2024-04-03,150\n2024-04-04,90\n"
    text = "ticker,qty,buy_date,buy_price,sell_date,sell_price\nA,1,2024-04-04,90,2024-04-02,100\n"
    result = audit_trade_log(text, prices=prices, initial_capital=100)
    assert (result.total_pnl, result.max_drawdown) == (10, -0.5)


def test_closed_profit_without_entry_times_cannot_pass():
    assert any("no entry times" in reason for reason in audit_trade_log(EXPORTS["bybit closed"][0]).reasons)


def test_a_future_of_unknown_size_is_refused():
    with pytest.raises(InputError, match=r"what a point of .FDAX 06-24"):
        audit_trade_log(EXPORTS["ninja executions"][0].replace("CL MAY24", "FDAX 06-24"))


def test_a_gross_profit_cannot_hide_a_gap_in_the_notional():
    assert audit_trade_log(EXPORTS["joinquant futures"][0].replace(",3000,", ",3,")).reconciled is False


def test_inverse_contracts_are_refused():
    with pytest.raises(InputError, match="inverse contract"):
        audit_trade_log(EXPORTS["bybit fills"][0].replace("ETHUSDT", "ETHUSD"))


def html(*tables):
    def row(line):
        return "<tr>" + "".join(f"<td>{cell}</td>" for cell in line.split("|")) + "</tr>"

    return "<html><body>" + "".join(f"<table>{''.join(map(row, lines))}</table>" for lines in tables) + "</body></html>"


@pytest.mark.parametrize(
    ("header", "total", "encoding"),
    [
        ("#|Time|Type|Order|Size|Price|S / L|T / P|Profit|Balance", "Total net profit", "utf-8"),
        ("№|Время|Тип|Ордер|Объём|Цена|S / L|T / P|Прибыль|Баланс", "Чистая прибыль", "utf-8"),
        ("№|Время|Тип|Ордер|Объём|Цена|S / L|T / P|Прибыль|Баланс", "Чистая прибыль", "cp1251"),
    ],
)
def test_metatrader_4_tester_with_a_pending_order_and_a_partial_close(header, total, encoding):
    events = [
        "1|2024.01.16 09:00|buy limit|1|0.20|1.2000|0|0||",
        "2|2024.01.16 10:00|buy|1|0.20|1.2000|0|0||",
        "3|2024.01.16 11:00|modify|1|0.20|1.2000|1.19|0||",
        "4|2024.01.17 10:00|close|1|0.10|1.2050|0|0|50.00|1050.00",
        "5|2024.01.17 10:00|buy|2|0.10|1.2000|0|0||",
        "6|2024.01.18 10:00|s/l|2|0.10|1.1900|0|0|-100.30|949.70",
        "7|2024.01.18 11:00|sell stop|3|0.10|1.1800|0|0||",
        "8|2024.01.18 12:00|delete|3|0.10|1.1800|0|0||",
    ]
    report = html(["Symbol|GBPUSD (Pound)", f"{total}|-50.30"], [header, *events])
    result = audit_trade_log(report.encode(encoding))
    assert (result.total_pnl, result.n_trades, result.initial_capital, result.reconciled) == (-50.3, 2, 1000, True)


def test_metatrader_4_statement():
    header = "Ticket|Open Time|Type|Size|Item|Price|S / L|T / P|Close Time|Price|Commission|Taxes|Swap|Profit"
    lines = [
        "Closed Transactions:",
        header,
        "10|2024.01.02 09:00:00|balance|Deposit||||||||||5 000.00",
        "11|2024.01.03 09:00:00|sell|1.00|eurusd|1.10000|0|0|2024.01.04 09:00:00|1.08900|-7.00|0.00|-1.50|1 100.00",
        "12|2024.01.03 09:00:00|buy limit|1.00|eurusd|1.00000|0|0|2024.01.04 09:00:00|1.09000|cancelled",
        "13|2024.01.05 09:00:00|buy|1.00|usdjpy|145.000|0|0|2024.01.08 09:00:00|144.000|-7.00|0.00|2.00|-694.44",
        "14|2024.01.09 09:00:00|balance|Deposit||||||||||900.00",
        "Closed P/L:|392.06",
        "Open Trades:",
        header.replace("Close Time", ""),
        "15|2024.01.10 09:00:00|buy|1.00|eurusd|1.09000|0|0||1.09500|-7.00|0.00|0.00|500.00",
    ]
    result = audit_trade_log(html(lines))
    assert (result.total_pnl, result.n_trades, result.n_open_positions) == (392.06, 2, 1)
    assert (result.initial_capital, result.reconciled) == (5000, True)
