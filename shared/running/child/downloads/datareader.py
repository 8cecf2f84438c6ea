"""pandas-datareader: FRED, and the share prices of Yahoo and Stooq that versions before 0.11 had."""

from __future__ import annotations

import datetime
import functools
import inspect
import io
import re
import sys
from typing import Any

from . import markets
from .bars import DAILY, OHLCV, Bars, Interval, stamps_of, whole
from .feed import Feed, Series
from .markets import Asset
from .patching import Patch, wrap

# FRED's series by their names: how often they come, what they are like, and their level.
FRED = {
    r"DGS.*|DTB.*|DFF|DFII.*|EFFR|SOFR|T\d+Y.*|BAML.*|DAAA|DBAA": ("1d", "yield", 2.5),
    r"DEX.*|DTWEX.*": ("1d", "currency", 1.2),
    r"DCOIL.*|DHHNGSP|GOLD.*": ("1d", "commodity", 65),
    r"FEDFUNDS|GS\d+|TB\dMS|UNRATE|AAA|BAA": ("1mo", "yield", 3.5),
    r"ICSA|CCSA|WALCL|WM2NS|NFCI|STLFSI.*|MORTGAGE.*": ("1wk", "statistic", 100),
    r"GDP.*": ("3mo", "statistic", 21000),
    r".*": ("1mo", "statistic", 250),
}
COLUMNS = {
    "yahoo": ("High", "Low", "Open", "Close", "Volume", "Adj Close"),
    "stooq": ("Open", "High", "Low", "Close", "Volume"),
}
INTERVALS = {"d": "1d", "w": "1wk", "wk": "1wk", "m": "1mo", "mo": "1mo", "q": "3mo"}


class DataReader:
    def __init__(self, feed: Feed) -> None:
        self.feed = feed

    def patches(self) -> list[tuple[str, Patch]]:
        stand_ins = [
            ("base", "_BaseReader.__init__", self._construct),
            ("base", "_BaseReader._get_response", self.feed.guard("pandas-datareader", "pandas_datareader")),
            ("fred", "FredReader._read_url_as_StringIO", self._fred),
            ("stooq", "StooqDailyReader._read_one_data", self._stooq),
            ("yahoo.daily", "YahooDailyReader._read_one_data", self._yahoo),
        ]
        return [
            *(
                (f"pandas_datareader.{module}", functools.partial(wrap, path=path, around=around))
                for module, path, around in stand_ins
            ),
            ("pandas_datareader.data", self._keep_shares),
            ("pandas_datareader", self._keep_shares),
        ]

    def _default_dates(self, start: Any, end: Any) -> tuple[Any, Any]:
        today = datetime.date.fromtimestamp(self.feed.now)
        return start or today - datetime.timedelta(365 * 5), end or today

    def _construct(self, original: Any, *args: Any, **options: Any) -> None:
        call = inspect.signature(original).bind(*args, **options)
        if not self.feed.live:
            given = call.arguments
            given["start"], given["end"] = self._default_dates(given.get("start"), given.get("end"))
        original(*call.args, **call.kwargs)

    def _fred(self, original: Any, reader: Any, url: str, *args: Any, **options: Any) -> Any:
        import pandas as pd

        name = url.rpartition("id=")[2]
        interval, kind, level = next(FRED[pattern] for pattern in FRED if re.fullmatch(pattern, name.upper()))
        series = Series(name, Interval.parse(interval), "fred", Asset(name, markets.NEW_YORK, kind, level))
        if any(name in levels for levels in markets.KNOWN.values()):
            series = Series(name, DAILY, "fred", markets.listed(name))
        start, end = _range(reader.start, reader.end)
        if self.feed.is_live(series):
            lines = original(reader, url, *args, **options).read().splitlines(keepends=True)
            return io.StringIO("".join(lines[:1] + self.feed.record(series, lines[1:], _observations, start, end)))
        bars = self.feed.serve(series, start, end, shape=lambda all: Bars(all.stamps, {"value": all.columns["close"]}))
        table = pd.DataFrame({name: whole(bars.columns["value"])}, bars.dates().rename("observation_date"))
        return io.StringIO(table.to_csv())

    def _stooq(self, original: Any, reader: Any, url: str, params: dict[str, Any]) -> Any:
        real = functools.partial(original, reader, url, params)
        return self._prices("stooq", params["s"], params["i"], reader.start, reader.end, real)

    def _yahoo(self, original: Any, reader: Any, url: str, params: dict[str, Any]) -> Any:
        real = functools.partial(original, reader, url, params)
        frame = self._prices("yahoo", params["symbol"], params["interval"][1:], reader.start, reader.end, real)
        if self.feed.live:
            return frame
        module = sys.modules["pandas_datareader.yahoo.daily"]
        if reader.ret_index:
            frame["Ret_Index"] = module._calc_return_index(frame["Adj Close"])
        return module._adjust_prices(frame) if reader.adjust_price else frame

    def _prices(self, source: str, symbol: str, interval: str, since: Any, until: Any, real: Any) -> Any:
        import pandas as pd

        symbol = symbol.upper().removesuffix(".US")
        series = Series(symbol, Interval.parse(INTERVALS[interval]), source, markets.listed(symbol))
        start, end = _range(since, until)
        if self.feed.is_live(series):
            return self.feed.record(series, real(), _bars, start, end)
        bars = self.feed.serve(series, start, end)
        columns = {"adj_close": bars.columns["close"], **bars.columns, "volume": whole(bars.columns["volume"])}
        frame = pd.DataFrame({title: columns[_name(title)] for title in COLUMNS[source]}, bars.dates().rename("Date"))
        return frame[::-1] if source == "stooq" else frame

    def _keep_shares(self, module: Any) -> None:
        """Version 0.11 dropped them, and many scripts still ask for them."""
        if "pandas_datareader.stooq" in sys.modules:
            return

        def read(original: Any, name: Any, data_source: Any = None, *args: Any, **options: Any) -> Any:
            if data_source in COLUMNS and not self.feed.live:
                return self._shares(data_source, name, *args, **options)
            return original(name, data_source, *args, **options)

        wrap(module, "DataReader", read)
        if not self.feed.live:
            vars(module).update({f"get_data_{source}": functools.partial(self._shares, source) for source in COLUMNS})

    def _shares(self, source: str, symbols: Any, start: Any = None, end: Any = None, *_: Any, **options: Any) -> Any:
        import pandas as pd

        dates = sys.modules["pandas_datareader._utils"]._sanitize_dates(*self._default_dates(start, end))
        one = functools.partial(self._prices, source, interval=options.get("interval", "d"), real=None)
        if isinstance(symbols, str):
            return one(symbols, since=dates[0], until=dates[1])
        frames = {symbol: one(symbol, since=dates[0], until=dates[1]) for symbol in symbols}
        wide = pd.concat(frames, axis=1, names=["Symbols", "Attributes"], sort=False).swaplevel(axis=1)
        wide = wide[[(title, symbol) for title in COLUMNS[source] for symbol in frames]]
        return wide.sort_index(ascending=source != "stooq")


def _range(start: Any, end: Any) -> tuple[float, float]:
    """Both days count."""
    since, until = (each.tz_localize(None).normalize().timestamp() for each in (start, end))
    return since, until + 1


def _name(title: str) -> str:
    return title.lower().replace(" ", "_")


def _bars(frame: Any) -> Bars:
    columns = {_name(title): frame[title] for title in frame if _name(title) in (*OHLCV, "adj_close")}
    return Bars(stamps_of(frame.index), {"volume": 0 * frame["Close"], **columns})


def _observations(lines: list[str]) -> Bars:
    dates, values = zip(*(line.strip().split(",") for line in lines))
    return Bars(stamps_of(list(dates)), {"value": [float("nan" if each in ("", ".") else each) for each in values]})
