import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.stattools import coint

from holdwater.shared.running.child.downloads import markets
from holdwater.shared.running.child.downloads.bars import Interval
from holdwater.shared.running.child.downloads.generator import generate

CANDLE = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}


def prices(symbol, interval="1d", start="2005", end="2025"):
    start, end = pd.Timestamp(start).timestamp(), pd.Timestamp(end).timestamp()
    bars = generate(markets.listed(symbol), Interval.parse(interval), start, end, 2e9)
    return pd.DataFrame(bars.columns, bars.dates())


def test_new_york_closes_on_its_published_holidays():
    closed = pd.bdate_range("2022-01-01", "2022-12-31").difference(prices("A").index).strftime("%m-%d")
    assert list(closed) == ["01-17", "02-21", "04-15", "05-30", "06-20", "07-04", "09-05", "11-24", "12-26"]
    fridays = ["2008-03-21", "2011-04-22", "2014-04-18", "2019-04-19", "2024-03-29"]
    assert not prices("A").index.isin(pd.to_datetime(fridays)).any()


@pytest.mark.parametrize("symbol", ["AAPL", "BTC-USD", "600519.SS", "TCS.NS"])
@pytest.mark.parametrize("interval", ["1m", "5m", "1h"])
def test_faster_bars_add_up_to_the_daily_ones(symbol, interval):
    fast = prices(symbol, interval, "2024-03-04", "2024-03-16")
    daily = prices(symbol).loc["2024-03-04":"2024-03-15"]
    assert fast.groupby(fast.index.normalize()).agg(CANDLE).to_numpy().tolist() == daily.to_numpy().tolist()
    assert (fast.high > fast[["open", "close"]].max(axis=1)).all()
    assert (fast.low < fast[["open", "close"]].min(axis=1)).all()
    assert fast.iloc[:, :4].stack().is_unique


def test_slower_bars_and_overlapping_ranges_agree():
    daily = prices("KO")
    assert prices("KO", "1mo").equals(daily.resample("MS").agg(CANDLE))
    assert prices("KO", start="2011-02-03", end="2012").equals(daily.loc["2011-02-03":"2011"])


def test_sessions_follow_the_exchanges_clock():
    bars = prices("A", "30m", "2024-03-08", "2024-03-12")
    assert [str(each) for each in bars.index[::13]] == ["2024-03-08 14:30:00", "2024-03-11 13:30:00"]


@pytest.mark.parametrize(
    ("symbol", "low", "high"), [("^VIX", 8, 85), ("^TNX", 0.3, 9), ("EURUSD=X", 0.8, 1.7), ("JPY=X", 70, 170)]
)
def test_levels_are_sane(symbol, low, high):
    assert prices(symbol).close.between(low, high).all()


def test_shares_correlate_cointegrate_and_cluster():
    closes = pd.DataFrame({name: prices(name).close for name in ("KO", "PEP", "XOM", "CVX", "V", "MA")})
    returns = np.log(closes).diff()
    assert returns.std().between(0.01, 0.025).all()
    assert returns.corr().min().min() > 0.3
    assert all(returns[name].abs().autocorr() > 0.04 for name in returns)
    recent = closes.loc["2020":"2022"]
    assert all(coint(recent.iloc[:, at], recent.iloc[:, at + 1])[1] < 0.05 for at in (0, 2, 4))
