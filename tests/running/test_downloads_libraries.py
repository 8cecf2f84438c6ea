"""ccxt, python-binance, alpaca-py, pandas-datareader, akshare and tushare, each through the real library."""

import textwrap
from pathlib import Path

import pytest

# Answers every request inside the process, so the library's own code makes what the stand-in is compared with.
SERVICE = """
import io, json, requests
def send(adapter, request, **_):
    response, body = requests.Response(), reply(request)
    response.status_code, response.encoding, response.request = 200, "utf-8", request
    response.raw = io.BytesIO((body if isinstance(body, str) else json.dumps(body)).encode())
    return response
requests.adapters.HTTPAdapter.send = send
def shown(frame):
    return [frame.to_csv(), [str(each) for each in frame.dtypes], [type(each).__name__ for each in frame.iloc[0]]]
KLINES = [
    [1704153600000 + day * 86400000, "10.50000000", "12.00000000", "9.25000000", f"11.0000000{day}", "7.00000000",
     1704239999999 + day * 86400000, "80.00000000", 5, "3.00000000", "33.00000000", "0"] for day in range(3)
]
EASTMONEY = [f"2024-01-0{day},10.5,11.{day},12.1,9.25,700,8000.5,1.5,2.5,0.25,0.75" for day in (2, 3, 4)]
"""
CASES = {
    "ccxt": """
        import ccxt
        reply = lambda request: KLINES
        exchange = ccxt.binance()
        exchange.set_markets([{"id": "BTCUSDT", "symbol": "BTC/USDT", "base": "BTC", "quote": "USDT", "spot": True}])
        out = exchange.fetchOHLCV("BTC/USDT", "1d", 1704153600000, 3)
    """,
    "python-binance": """
        from binance.client import Client
        reply = lambda request: KLINES if "klines" in request.url else {}
        out = Client("SECRET", "SECRET").get_historical_klines("BTCUSDT", "1d", "2 Jan 2024", "4 Jan 2024")
    """,
    "alpaca-py": """
        from alpaca.data import StockBarsRequest, StockHistoricalDataClient, TimeFrame
        bar = {"o": 10.5, "h": 12, "l": 9.25, "c": 11, "v": 700, "n": 5, "vw": 10.75}
        bars = [{"t": stamp, **bar} for stamp in ("2024-03-08T05:00:00Z", "2024-03-11T04:00:00Z")]
        reply = lambda request: {"bars": {"A": bars, "B": bars[1:]}, "next_page_token": None}
        request = StockBarsRequest(symbol_or_symbols=["B", "A"], timeframe=TimeFrame.Day, start="2024-03-08T00:00")
        out = shown(StockHistoricalDataClient("SECRET", "SECRET").get_stock_bars(request).df)
    """,
    "pandas-datareader": """
        import pandas_datareader.data as web
        reply = lambda request: "date,X\\n2023-12-29,3.9\\n2024-01-01,\\n2024-01-02,4.5\\n2024-01-03,4.25\\n"
        out = shown(web.DataReader(["DGS10", "UNRATE"], "fred", "2024-01-01", "2024-01-02"))
    """,
    "akshare": """
        import akshare as ak
        minutes = [row[:10] + " 09:35" + row[10:] for row in EASTMONEY]
        def reply(request):
            rows = minutes if "klt=5" in request.url else EASTMONEY
            width = 11 if "f61" in request.url else 8
            return {"data": {"klines": [",".join(row.split(",")[:width]) for row in rows]}}
        dates = {"start_date": "20240102", "end_date": "20240104"}
        out = [
            shown(ak.stock_zh_a_hist("600519", adjust="qfq", **dates)), shown(ak.fund_etf_hist_em("510300", **dates)),
            shown(ak.stock_hk_hist("00700", **dates)), shown(ak.stock_us_hist("105.MSFT", **dates)),
            shown(ak.stock_zh_index_daily_em("sh000300", **dates)),
            shown(ak.stock_zh_a_hist_min_em("600519", "2024-01-02 09:30:00", "2024-01-04 15:00:00")),
        ]
    """,
    "tushare": """
        import tushare as ts
        def reply(request):
            fields = "ts_code trade_date open high low close pre_close change pct_chg vol amount".split()
            items = [["600519.SH", f"2024010{day}", 10.5, 12.5, 9.25, 11.5, 10.1, 1.4, 9.9, 7.5, 80.5] for day in "43"]
            if "adj_factor" in request.url:
                fields, items = [*fields[:2], "adj_factor"], [[*items[0][:2], 2.0], [*items[1][:2], 1.0]]
            return {"code": 0, "data": {"fields": fields, "items": items}}
        pro, asked = ts.pro_api("SECRET"), {"ts_code": "600519.SH", "start_date": "20240103", "end_date": "20240104"}
        out = [shown(pro.daily(**asked)), shown(ts.pro_bar(api=pro, adj="qfq", **asked))]
    """,
}


@pytest.mark.parametrize("library", CASES)
def test_a_replay_gives_what_the_library_gave_and_holds_no_key(download, library):
    source = SERVICE + textwrap.dedent(CASES[library])
    live = download(source, live=True)
    assert {(each["origin"], each["rows"] > 0) for each in live.series.values()} == {("live", True)}
    stored = {name: each["path"] for name, each in live.series.items()}
    assert not any("SECRET" in Path(path).read_text() + path for path in stored.values())
    replayed = download(source.replace("reply(request)\n", "1 / 0\n"), stored)
    assert replayed.out == live.out
    assert {each["origin"] for each in replayed.series.values()} == {"stored"}


def test_ccxt_pages_end_and_honour_each_exchanges_limit(download):
    run = download("""
        import asyncio, contextlib, ccxt, ccxt.async_support
        exchange = ccxt.binance({"enableRateLimit": True})
        assert "ETH/USDT" in exchange.load_markets()
        since, pages = exchange.parse8601("2024-04-01T00:00:00Z"), []
        while page := exchange.fetch_ohlcv("ETH/USDT", "1h", since, 5000):
            pages.append(page)
            since = page[-1][0] + 1
        async def later():
            async with ccxt.async_support.okx() as okx:
                await okx.load_markets()
                return await okx.fetch_ohlcv("ETH/USDT", "1h")
        latest = asyncio.run(later())
        paged = exchange.fetch_ohlcv("ETH/USDT", "1h", pages[0][0][0], params={"paginate": True})
        assert paged == pages[0] + pages[1] and latest == paged[-100:]
        out = [*map(len, pages), exchange.iso8601(latest[-1][0]), len(ccxt.kraken().fetch_ohlcv("BTC/USD", "1h", 0))]
        with contextlib.suppress(Exception):
            exchange.fetch_ticker("ETH/USDT")
    """)
    assert run.out == [1000, 80 * 24 + 22 - 1000, "2024-06-20T21:00:00.000Z", 720]
    assert run.refused == ["ccxt's fetch_ticker"]


def test_binance_counts_from_the_fixed_clock_and_gives_text(download):
    run = download("""
        import asyncio, contextlib, binance
        client = binance.Client()
        rows = client.get_historical_klines("BTCUSDT", client.KLINE_INTERVAL_1HOUR, "100 days ago UTC")
        async def later():
            other = await binance.AsyncClient.create()
            found = await other.get_klines(symbol="BTCUSDT", interval="1h")
            await other.close_connection()
            return found
        assert asyncio.run(later()) == rows[-500:]
        month = client.futures_klines(symbol="BTCUSDT", interval="1M", startTime=1706745600000, limit=1)[0]
        out = [len(rows), "".join(type(each).__name__[0] for each in rows[0]), (month[6] + 1 - month[0]) / 864e5]
        with contextlib.suppress(Exception):
            client.get_all_tickers()
    """)
    assert run.out == [2401, "isssssisisss", 29]
    assert run.refused == ["python-binance's get_all_tickers"]


def test_alpaca_needs_no_key_and_limits_the_total(download):
    run = download("""
        from datetime import datetime
        from alpaca.data import *
        asked = {"start": datetime(2024, 1, 2), "end": datetime(2024, 1, 5), "timeframe": TimeFrame.Day}
        request = StockBarsRequest(symbol_or_symbols=["MSFT", "AAPL"], limit=4, **asked)
        shares = StockHistoricalDataClient(None, None).get_stock_bars(request).df
        request = CryptoBarsRequest(symbol_or_symbols="BTC/USD", **{**asked, "timeframe": TimeFrame.Hour})
        coins = CryptoHistoricalDataClient().get_crypto_bars(request).df
        out = [[f"{symbol} {stamp:%d %H}" for symbol, stamp in shares.index], len(coins)]
    """)
    assert run.out == [["AAPL 02 05", "AAPL 03 05", "AAPL 04 05", "MSFT 02 05"], 73]


def test_datareader_serves_fred_and_the_shares_that_it_dropped(download):
    run = download("""
        import contextlib, pandas_datareader as pdr
        from pandas_datareader import data
        yahoo = data.DataReader(["KO", "PEP"], "yahoo", "2024-01-02", "2024-01-04")
        stooq, rate = pdr.get_data_stooq("KO", "2024-01-02", "2024-01-04"), pdr.get_data_fred("DGS10")
        assert stooq["Close"].tolist()[::-1] == yahoo["Adj Close"]["KO"].tolist()
        out = [str(rate.index[at])[:10] for at in (0, -1)], len(pdr.DataReader("CPIAUCSL", "fred", 2020, 2021))
        with contextlib.suppress(Exception):
            pdr.DataReader("F-F_Research_Data_Factors", "famafrench")
    """)
    assert run.out == [["2019-06-24", "2024-06-20"], 13]
    assert run.refused == ["pandas-datareader's DataReader"]


def test_chinese_bars_are_dated_by_their_end(download):
    run = download("""
        import contextlib, akshare as ak, tushare as ts
        dates = {"start_date": "20240304", "end_date": "20240317"}
        daily, weekly = (ak.stock_zh_a_hist("600519", period, **dates) for period in ("daily", "weekly"))
        minutes = ak.stock_zh_a_hist_min_em("600519", "2024-03-04 09:00:00", "2024-03-04 15:00:00", "60")
        assert weekly["收盘"].tolist() == daily["收盘"].tolist()[4::5] and minutes["收盘"][3] == daily["收盘"][0]
        assert (daily["涨跌幅"] - 100 * daily["收盘"].pct_change()).abs().max() < 1e-9
        assert ak.stock_zh_a_daily("sh600519", **dates).close.tolist() == daily["收盘"].tolist()
        ts.set_token("SECRET")
        pro, adjusted = ts.pro_api(), ts.pro_bar("600519.SH", adj="qfq", **dates)
        assert adjusted.close.tolist()[::-1] == daily["收盘"].round(2).tolist()
        assert pro.trade_cal(is_open="1", **dates).cal_date.tolist() == adjusted.trade_date.tolist()
        assert ts.get_k_data("600519", "2024-03-04", "2024-03-17").close.tolist() == daily["收盘"].tolist()
        both = pro.daily(ts_code="600519.SH,000001.SZ", fields="trade_date,close", **dates)
        out = [*map(str, weekly["日期"]), *minutes["时间"].str[11:16], list(both), len(both)]
        with contextlib.suppress(Exception):
            pro.stock_basic()
    """)
    assert run.out == ["2024-03-08", "2024-03-15", "10:30", "11:30", "14:00", "15:00", ["trade_date", "close"], 20]
    assert run.refused == ["tushare's stock_basic"]
