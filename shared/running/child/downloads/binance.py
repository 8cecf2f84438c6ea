"""python-binance, plain and asynchronous. Its own code pages through the answers to single requests."""

from __future__ import annotations

import datetime
import functools
import sys
from typing import Any

from . import markets
from .bars import OHLCV, Bars, Interval, of_lists, typical_price
from .feed import Feed, Series
from .markets import DAY
from .patching import Patch, answer, then, wrap

OPENED = 1502928000000  # 2017-08-17, the day of Binance's first candle.
FLOWS = ("quote_volume", "trades", "taker_volume", "taker_quote_volume")
ITEMS = {**dict(enumerate(OHLCV, 1)), **dict(enumerate(FLOWS, 7))}
KLINES = {
    "klines": "", "uiKlines": "", "continuousKlines": "continuous", "markPriceKlines": "mark",
    "indexPriceKlines": "index",
}  # fmt: skip


class Binance:
    def __init__(self, feed: Feed) -> None:
        self.feed = feed

    def patches(self) -> list[tuple[str, Patch]]:
        return [
            ("binance.helpers", functools.partial(wrap, path="date_to_milliseconds", around=self._date)),
            ("binance.client", functools.partial(wrap, path="Client._request", around=self._request)),
            ("binance.client", functools.partial(wrap, path="AsyncClient._request", around=self._request)),
            ("binance.async_client", functools.partial(wrap, path="AsyncClient._request", around=self._request)),
        ]

    def _date(self, original: Any, date_str: str) -> Any:
        """Words such as "1 year ago UTC" count from the fixed clock."""
        if self.feed.live:
            return original(date_str)
        now = datetime.datetime.fromtimestamp(int(self.feed.now), datetime.timezone.utc).replace(tzinfo=None)
        moment = sys.modules["dateparser"].parse(date_str, settings={"TIMEZONE": "UTC", "RELATIVE_BASE": now})
        return original(moment.isoformat() if moment else date_str)

    def _request(self, original: Any, client: Any, method: str, uri: str, *args: Any, **options: Any) -> Any:
        real = functools.partial(original, client, method, uri, *args, **options)
        endpoint, asked = uri.rpartition("/")[2], dict(options.get("data") or {})
        is_first_candle = asked.get("startTime") == 0 and asked.get("limit") == 1
        if endpoint in KLINES and not is_first_candle:
            return self._klines(original, real, uri, asked)
        if self.feed.live:
            return real()
        if endpoint in KLINES:
            return answer(original, [[OPENED]])
        if endpoint not in ("ping", "time"):
            self.feed.refuse_call("python-binance", "binance")
        return answer(original, {"serverTime": int(self.feed.clock.now * 1000)} if endpoint == "time" else {})

    def _klines(self, original: Any, real: Any, uri: str, asked: dict[str, Any]) -> Any:
        symbol, interval = asked.get("symbol") or asked["pair"], Interval.parse(asked["interval"])
        market = "futures" if "/fapi/" in uri else "coin_futures" if "/dapi/" in uri else ""
        variant = "_".join(filter(None, [market, KLINES[uri.rpartition("/")[2]]]))
        series = Series(symbol, interval, "binance", markets.pair(symbol), variant)
        since, until = asked.get("startTime"), asked.get("endTime")
        start, end = None if since is None else int(since) / 1000, int(until) / 1000 + 0.0005 if until else None
        page = {"last" if start is None else "first": min(int(asked.get("limit") or 500), 1500 if market else 1000)}
        if self.feed.is_live(series):
            read = functools.partial(of_lists, ITEMS)
            return then(real(), lambda rows: self.feed.record(series, rows, read, start, end, **page))
        bars = self.feed.serve(series, start, end, first=page.get("first"), last=page.get("last"))
        return answer(original, _rows(bars, interval) if len(bars.stamps) else [])


def _rows(bars: Bars, interval: Interval) -> list[list[Any]]:
    import numpy as np

    opening, high, low, close, volume = (bars.columns[name] for name in OHLCV)
    bought = volume * (0.5 + 0.2 * (close - opening) / np.where(high > low, high - low, np.inf))
    flows = volume * typical_price(bars), volume // 100 + 1, bought, bought * typical_price(bars)
    ends = bars.stamps + interval.seconds
    if interval.unit == "mo":
        months = bars.stamps.astype("datetime64[s]").astype("datetime64[M]") + interval.size
        ends = months.astype("datetime64[D]").astype("int64") * DAY
    rows = Bars(bars.stamps, {**dict(zip(FLOWS, flows)), **bars.columns}).rows([*OHLCV, *FLOWS])
    return [
        [stamp * 1000, *map(_text, candle), end * 1000 - 1, _text(quote), int(trades), _text(base), _text(paid), "0"]
        for (stamp, *candle, quote, trades, base, paid), end in zip(rows, ends.tolist())
    ]


def _text(number: float) -> str:
    """With Binance's eight decimals, unless that would round it."""
    text = f"{number:.8f}"
    return text if float(text) == number else repr(number)
