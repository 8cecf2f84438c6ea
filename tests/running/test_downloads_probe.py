"""From each library's call to a proof, with no network and no key."""

import sys
from pathlib import Path

import pytest

import holdwater

CLOSES = {
    "ccxt": """import ccxt
rows = pd.DataFrame(ccxt.binance().fetch_ohlcv("BTC/USDT", "4h", limit=900))
close = rows.set_index(pd.to_datetime(rows[0], unit="ms"))[4]""",
    "python-binance": """from binance.client import Client
close = pd.DataFrame(Client().get_historical_klines("ETHUSDT", "1d", "3 years ago UTC"))[4].astype(float)""",
    "alpaca-py": """from alpaca.data import StockBarsRequest, StockHistoricalDataClient, TimeFrame
request = StockBarsRequest(symbol_or_symbols=["KO", "PEP"], timeframe=TimeFrame.Day, start="2021-01-01T00:00")
close = StockHistoricalDataClient().get_stock_bars(request).df["close"].unstack(0)""",
    "pandas-datareader": """import pandas_datareader.data as web
close = web.DataReader("SP500", "fred")["SP500"]""",
    "akshare": """import akshare as ak
close = ak.stock_zh_a_hist("600519", start_date="20200101", adjust="qfq").set_index("日期")["收盘"]""",
    "tushare": """import tushare as ts
ts.set_token("none")
close = ts.pro_bar("600519.SH", adj="qfq", start_date="20200101").set_index("trade_date").sort_index()["close"]""",
    "yfinance": """import yfinance as yf
close = yf.download(["SPY", "TLT"], period="5y")["Close"]""",
}
RULE = """
trend = close > close.rolling(11, center=CENTRED).mean()
print((trend.astype(float).shift(1) * close.pct_change()).mean())
"""


@pytest.mark.parametrize("library", CLOSES)
def test_a_leak_is_proven_at_its_line_and_its_repair_passes(library, tmp_path):
    source, script = f"import pandas as pd\n{CLOSES[library]}{RULE}", tmp_path / "bt.py"
    script.write_text(source.replace("CENTRED", "True"), encoding="utf-8")
    leaky = holdwater.probe_backtest(script, python=sys.executable)
    assert (leaky.verdict, leaky.downloads) == ("leak_proven", "generated"), leaky.summary
    assert "center=" in source.splitlines()[leaky.findings[0].line - 1]
    script.write_text(source.replace("CENTRED", "False"), encoding="utf-8")
    repaired = holdwater.probe_backtest(script, python=sys.executable)
    assert (repaired.verdict, repaired.sharpe_as_written) == ("no_leak_found", None), repaired.summary


def test_the_readmes_example():
    result = holdwater.probe_backtest(Path(__file__).parents[2] / "examples/downloads/dips.py", python=sys.executable)
    assert (result.verdict, result.findings[0].line) == ("leak_proven", 6)
