"""yfinance, and what all the stand-ins share."""

from pathlib import Path

import pandas as pd
import pytest

from holdwater.shared.errors import StoreError
from holdwater.shared.running import recordings

STORED = """date,open,high,low,close,volume
2020-01-02,10.1234567890123,11.5,9.25,10.9876543210987,1000
2020-01-03,11,12,10,,2000
2020-01-07,0.000123456789012345,12,0.0001,11.1111111111111,3000
"""


def seconds(text):
    return pd.Timestamp(text).timestamp()


def test_the_script_gets_the_files_numbers_in_the_librarys_shape(download):
    source = """
        import yfinance as yf
        frame = yf.download(["msft", "AAPL"], start="2019-12-23", end="2020-01-03")
        out = [list(frame.columns[0]), frame.index.strftime("%m-%d").tolist(), frame["Close"]["AAPL"].tolist()]
    """
    run = download(source)
    assert run.out[:2] == [["Close", "AAPL"], ["12-23", "12-24", "12-26", "12-27", "12-30", "12-31", "01-02"]]
    assert list(run.series) == ["AAPL.1d.yfinance", "MSFT.1d.yfinance"]
    apple = run.series["AAPL.1d.yfinance"]
    assert (apple["origin"], apple["lines"], run.refused) == ("generated", [["script", 2]], [])
    assert pd.read_csv(apple["path"])["close"].tolist() == run.out[2]
    replayed = download(source, {name: each["path"] for name, each in run.series.items()})
    assert replayed.out == run.out
    assert [(each["origin"], each["uncovered"]) for each in replayed.series.values()] == [("stored", [])] * 2


def test_a_stored_series_is_served_exactly_and_says_what_it_lacks(download, tmp_path):
    (tmp_path / "a.csv").write_text(STORED)
    run = download(
        """
        import yfinance as yf
        frame = yf.Ticker("A").history(start="2020-01-01", end="2020-02-01")
        out = [str(frame.index[0]), frame["Open"].tolist(), frame["Close"].isna().tolist()]
        """,
        {"A.1d.yfinance": tmp_path / "a.csv"},
    )
    assert run.out == ["2020-01-02 00:00:00-05:00", [10.1234567890123, 11, 0.000123456789012345], [False, True, False]]
    assert run.series["A.1d.yfinance"]["uncovered"] == [[seconds("2020-01-08"), seconds("2020-02-01")]]


def test_ranges_count_from_the_fixed_clock(download):
    run = download("""
        import datetime, yfinance as yf
        history = yf.Ticker("SPY").history
        frames = [
            history(), history("5d"), history("ytd"), history("2y", "1wk"), history("1d", "1h"),
            history(start=datetime.date.today() - datetime.timedelta(10), end=datetime.datetime.now()),
            history(start="2024-01-01", period="1mo"), yf.Ticker("BTC-USD").history("5d"),
            yf.Ticker("TCS.NS").history("1d", "30m"),
        ]
        out = [[str(each.index[at])[5:16] for at in (0, -1)] for each in frames]
    """)
    assert run.out == [
        ["05-20 00:00", "06-20 00:00"],
        ["06-13 00:00", "06-20 00:00"],  # The 19th is a holiday.
        ["01-02 00:00", "06-20 00:00"],
        ["06-20 00:00", "06-17 00:00"],
        ["06-20 09:30", "06-20 15:30"],
        ["06-10 00:00", "06-20 00:00"],
        ["01-02 00:00", "01-31 00:00"],
        ["06-16 00:00", "06-20 00:00"],
        ["06-20 09:15", "06-20 15:15"],
    ]


def test_what_cannot_be_served_is_refused_by_name_even_if_swallowed(download):
    run = download("""
        import contextlib, yfinance as yf
        for name in ("info", "income_stmt", "news"):
            with contextlib.suppress(Exception):
                getattr(yf.Ticker("AAPL"), name)
    """)
    assert set(run.refused) == {"yfinance's info", "yfinance's income_stmt", "yfinance's news"}


def test_pauses_end_at_once_only_after_a_download(download):
    run = download("""
        import asyncio, time, yfinance as yf
        started = time.monotonic()
        time.sleep(0.05)
        out = time.monotonic() - started
        yf.download("A")
        time.sleep(1000)
        asyncio.run(asyncio.sleep(1000))
    """)
    assert run.out >= 0.05


def test_the_clock_is_fixed_in_every_spelling_and_keeps_its_types(download):
    run = download("""
        import dataclasses, datetime as dt, pickle, time, zoneinfo, numpy as np, pandas as pd
        from datetime import date, datetime
        from time import time as seconds

        @dataclasses.dataclass
        class Settings:
            end: datetime = dataclasses.field(default_factory=datetime.now)

        class Broker:
            def now(self):
                return "its own"

        moments = [
            datetime.now(), dt.datetime.utcnow(), datetime.today(), pd.Timestamp.now(), pd.Timestamp.today(),
            pd.to_datetime("today"), pd.Timestamp("now"), np.datetime64("now"), Settings().end,
            datetime.fromtimestamp(seconds()), time.strftime("%Y-%m-%d %H:%M"), datetime(*time.gmtime()[:6]),
            pd.date_range(end="now", periods=2)[-1], datetime.fromtimestamp(time.time_ns() / 1e9),
        ]
        tokyo = [datetime.now(zoneinfo.ZoneInfo("Asia/Tokyo")), pd.Timestamp("now", tz="Asia/Tokyo")]
        assert {str(each).replace("T", " ")[:16] for each in moments} == {"2024-06-20 21:00"}, moments
        assert {each.strftime("%d %H%z") for each in tokyo} == {"21 06+0900"}
        assert date.today() == date(2024, 6, 20) and str(np.datetime64("today")) == "2024-06-20"
        assert type(pickle.loads(pickle.dumps(moments[0]))) is datetime and type(moments[3]) is pd.Timestamp
        assert Broker().now() == "its own" and datetime(2020, 1, 1, 5).time() == dt.time(5)
        started, real = time.time(), time.monotonic()
        while time.time() - started < 0.3:
            time.sleep(0.1)
        out = time.monotonic() - real
    """)
    assert 0.3 <= run.out < 60


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    monkeypatch.setenv("HOLDWATER_HOME", str(tmp_path / "home"))

    def save(name, now, **changes):
        (tmp_path / f"{name}.csv").write_text(f"{STORED}{now}")
        served = {"name": name, "origin": "live", "rows": 3, "path": tmp_path / f"{name}.csv", "asked": [(10, 50)]}
        return recordings.save(tmp_path, now, [served | changes])

    return save


def test_a_recording_keeps_only_real_downloads_and_only_for_its_project(recorded, tmp_path):
    assert recorded("G", 1, origin="generated") is None
    recorded("A", 2), recorded("B", 3), recorded("A", 4), recorded("B", 5, rows=0)
    recording = recordings.load(tmp_path)
    assert recording.now == 4
    assert {name: Path(path).read_text()[-1] for name, path in recording.stored.items()} == {"A": "4", "B": "3"}
    assert recording.lacks({"name": "A", "uncovered": [(10, 20), (45, 70)]}) == [(45, 70)]
    assert recordings.load(tmp_path / "other") is None
    Path(recording.stored["B"]).unlink()
    with pytest.raises(StoreError, match="damaged"):
        recordings.load(tmp_path)
