"""yfinance. `download`, `Tickers` and vectorbt all go through `Ticker.history`, and then shape its frames."""

from __future__ import annotations

import contextlib
import datetime
import functools
import importlib
import inspect
import numbers
import re
import sys
from typing import Any

from . import markets
from .bars import OHLCV, Bars, Interval, stamps_of, whole
from .feed import Feed, Series
from .markets import DAY
from .patching import Patch, arguments, wrap

# How many days back Yahoo keeps bars of so many minutes or fewer.
HISTORY = {1: 30, 30: 60, 60: 730, 90: 60}
INTERVALS = {"1m", "2m", "5m", "15m", "30m", "60m", "90m", "1h", "4h", "1d", "5d", "1wk", "1mo", "3mo"}
ACTIONS = {"Dividends": "dividends", "Stock Splits": "stock_splits", "Capital Gains": "capital_gains"}
PERIOD_UNITS = {"d": "days", "wk": "weeks", "mo": "months", "y": "years"}


class Yahoo:
    def __init__(self, feed: Feed) -> None:
        self.feed = feed

    def patches(self) -> list[tuple[str, Patch]]:
        requests = [f"{owner}.{verb}" for owner in ("YfData", "TickerData") for verb in ("get", "post")]
        guard = self.feed.guard("yfinance", "yfinance")
        return [
            ("yfinance.base", functools.partial(wrap, path="TickerBase.history", around=self._history)),
            ("yfinance.multi", functools.partial(wrap, path="download", around=self._download)),
            ("yfinance", _keep_pdr_override),
            *(("yfinance.data", functools.partial(wrap, path=path, around=guard)) for path in requests),
        ]

    def _download(self, original: Any, *args: Any, **options: Any) -> Any:
        call = inspect.signature(original).bind(*args, **options)
        if not self.feed.live:  # So that the line that asked is known, and the tickers come in one order.
            call.arguments.update(threads=False, progress=False)
        return original(*call.args, **call.kwargs)

    def _history(self, original: Any, ticker: Any, *args: Any, **options: Any) -> Any:
        scraper = getattr(sys.modules.get("yfinance.scrapers.history"), "PriceHistory", None)
        given = arguments(scraper.history if scraper else original, ticker, *args, **options)
        if given["interval"].lower() not in INTERVALS:
            raise ValueError(f"Yahoo has no interval {given['interval']!r}")
        interval, asset = Interval.parse(given["interval"].lower()), markets.listed(ticker.ticker)
        series = Series(ticker.ticker, interval, "yfinance", asset)
        is_adjusted = given["auto_adjust"] or given["back_adjust"]
        if not is_adjusted and (self.feed.live or series._replace(variant="raw").name in self.feed.stored):
            series = series._replace(variant="raw")
        start, end = self._range(series, given)
        if self.feed.is_live(series):
            frame = original(ticker, *args, **options)
            return self.feed.record(series, frame, functools.partial(_bars, interval), start, end)
        return self._frame(series, self.feed.serve(series, start, end), given)

    def _range(self, series: Series, given: dict[str, Any]) -> tuple[float | None, float]:
        """The stamps asked for. Version 0.2.62 changed how a period and dates combine."""
        import pandas as pd

        market, interval = series.asset.market, series.interval
        now = pd.Timestamp(self.feed.now + 1, unit="s", tz="UTC").tz_convert(market.zone).tz_localize(None)
        start, end = (_local(given[name], market.zone) for name in ("start", "end"))
        period = str(given["period"] or "").lower()
        if not period or " " in period:  # The default of later versions is a sentence.
            period = "" if start is not None else "1mo" if _version() >= (0, 2, 62) else "max"
        elif _version() < (0, 2, 62) and (start is not None or period != "max"):
            period, end = ("", end) if start is not None else (period, None)
        elif period != "max" and start is not None and end is not None:
            raise ValueError("Setting period, start and end is nonsense. Set maximum 2 of them.")
        length = re.fullmatch(r"(\d+)(d|wk|mo|y)", period)
        if length and length[2] == "d" and start is None and end is None:  # These are trading days.
            today = int((market.local(self.feed.now) - market.sessions[0][0] * 60) // DAY)
            days = market.days(today - 2 * int(length[1]) - 14, today)
            start = pd.Timestamp(max(0, int(days[-int(length[1])])) * DAY, unit="s")
        elif length:
            offset = pd.DateOffset(**{PERIOD_UNITS[length[2]]: int(length[1])})
            start, end = ((now if end is None else end) - offset, end) if start is None else (start, start + offset)
        elif period == "ytd":
            start = pd.Timestamp(now.year, 1, 1)
        elif period not in ("", "max"):
            raise ValueError(f"Yahoo has no period {period!r}")
        since, until = None if start is None else start.timestamp(), (now if end is None else end).timestamp()
        if not interval.is_intraday:
            return since if since is None else since // DAY * DAY, until
        kept = next((days for minutes, days in HISTORY.items() if interval.seconds <= minutes * 60), 730) * DAY
        until = min(until, now.timestamp())
        since = until - kept if since is None else max(since, until - 2 * kept)
        return since - (market.local(since) - since), until - (market.local(until) - until)

    def _frame(self, series: Series, bars: Bars, given: dict[str, Any]) -> Any:
        import numpy as np
        import pandas as pd

        if not len(bars.stamps):
            return sys.modules["yfinance.utils"].empty_df()
        columns = {name.title(): bars.columns[name] for name in OHLCV[:4]}
        if not given["auto_adjust"] and not given["back_adjust"]:
            columns["Adj Close"] = bars.columns.get("adj_close", bars.columns["close"])
        if given["rounding"]:
            columns = {
                name: column.round(4 if series.asset.kind == "currency" else 2) for name, column in columns.items()
            }
        columns["Volume"] = whole(np.nan_to_num(bars.columns["volume"]))
        for title, name in ACTIONS.items():
            if given["actions"] and (name in bars.columns or title != "Capital Gains"):
                columns[title] = bars.columns.get(name, 0.0)
        zone = series.asset.market.zone
        if series.interval.is_intraday:
            index = bars.dates().tz_localize("UTC").tz_convert(zone).rename("Datetime")
        else:
            index = bars.dates().tz_localize(zone, ambiguous=True, nonexistent="shift_forward").rename("Date")
        return pd.DataFrame(columns, index=index, copy=True)


def _version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", sys.modules["yfinance"].__version__)[:3]))


def _local(value: Any, zone: str) -> Any:
    """A `start` or an `end`, on the exchange's clock."""
    import pandas as pd

    if not value:
        return None
    if isinstance(value, str):
        value = datetime.datetime.strptime(value, "%Y-%m-%d")  # As strict as yfinance is.
    moment = pd.Timestamp(value, unit="s", tz="UTC") if isinstance(value, numbers.Real) else pd.Timestamp(value)
    return moment if moment.tz is None else moment.tz_convert(zone).tz_localize(None)


def _bars(interval: Interval, frame: Any) -> Bars:
    names = {**{name.title(): name for name in OHLCV}, "Adj Close": "adj_close", **ACTIONS}
    index = frame.index if interval.is_intraday else frame.index.tz_localize(None).normalize()
    return Bars(stamps_of(index), {name: frame[title] for title, name in names.items() if title in frame})


def _keep_pdr_override(module: Any) -> None:
    """Later versions dropped it, and many scripts still call it."""

    def pdr_override() -> None:
        def download(*args: Any, **options: Any) -> Any:
            then = {"auto_adjust": False, "multi_level_index": False}
            known = inspect.signature(module.download).parameters
            args = tuple(each for each in args if not (isinstance(each, str) and each == "yahoo"))
            options.pop("data_source", None)
            return module.download(*args, **{**{name: then[name] for name in then if name in known}, **options})

        with contextlib.suppress(ImportError):
            vars(importlib.import_module("pandas_datareader.data")).update(get_data_yahoo=download, DataReader=download)

    if not hasattr(module, "pdr_override"):
        module.pdr_override = pdr_override
