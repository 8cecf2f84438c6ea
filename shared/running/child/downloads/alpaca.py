"""alpaca-py. It builds its own bars and frames from what `_get_marketdata` returns."""

from __future__ import annotations

import datetime
import functools
from typing import Any

from . import markets
from .bars import OHLCV, Bars, Interval, stamps_of, typical_price
from .feed import Feed, Series
from .markets import DAY
from .patching import Patch, arguments, wrap

KEYS = dict(zip("ohlcv", OHLCV), n="trade_count", vw="vwap")


class Alpaca:
    def __init__(self, feed: Feed) -> None:
        self.feed = feed

    def patches(self) -> list[tuple[str, Patch]]:
        stand_ins = {
            "__init__": self._construct,
            "_get_marketdata": self._market_data,
            "_request": self.feed.guard("alpaca-py", "alpaca"),
        }
        return [
            ("alpaca.common.rest", functools.partial(wrap, path=f"RESTClient.{name}", around=around))
            for name, around in stand_ins.items()
        ]

    def _construct(self, original: Any, *args: Any, **options: Any) -> None:
        given = arguments(original, *args, **options)
        if not self.feed.live and not given.get("oauth_token"):
            given.update({name: given[name] or "none" for name in ("api_key", "secret_key")})
        original(**given)

    def _market_data(self, original: Any, *args: Any, **options: Any) -> Any:
        given = arguments(original, *args, **options)
        path, asked = given["path"], dict(given["params"])
        if not path.endswith("/bars") or not path.startswith(("/stocks", "/crypto")):
            return original(*args, **options)
        real = functools.cache(lambda: original(*args, **options))
        left, is_reversed = int(asked.get("limit") or 0) or None, _word(asked.get("sort")) == "desc"
        found = {}
        for symbol in sorted(asked["symbols"].split(",")):  # The limit is a total, taken in this order.
            asset = markets.pair(symbol) if path.startswith("/crypto") else markets.listed(symbol)
            variant = "_".join(_word(asked[name]) for name in ("feed", "adjustment") if name in asked)
            series = Series(symbol, Interval.parse(str(asked["timeframe"])), "alpaca", asset, variant)
            start, end = self._range(series, asked)
            page = {"first": None if is_reversed else left, "last": left if is_reversed else None}
            if self.feed.is_live(series):
                read = functools.partial(_bars, series)
                rows = self.feed.record(series, real().get(symbol, []), read, start, end, **page)
            else:
                rows = _rows(series, self.feed.serve(series, start, end, first=page["first"], last=page["last"]))
                rows = rows[::-1] if is_reversed else rows
            if rows:
                found[symbol] = rows
            if left is not None and (left := left - len(rows)) <= 0:
                break
        return found

    def _range(self, series: Series, asked: dict[str, Any]) -> tuple[float, float | None]:
        """Both ends count. With no start, it is today's."""
        market = series.asset.market
        today = market.midnight(int(market.local(self.feed.now) // DAY))
        scale = float if series.interval.is_intraday else market.local
        start, end = (float(stamps_of([asked[name]])[0]) if name in asked else None for name in ("start", "end"))
        return scale(today if start is None else start), None if end is None else scale(end) + 0.5


def _word(choice: Any) -> str:
    return str(getattr(choice, "value", choice))


def _bars(series: Series, rows: list[dict[str, Any]]) -> Bars:
    import numpy as np

    stamps = stamps_of([row["t"] for row in rows])
    if not series.interval.is_intraday:
        stamps = np.array([series.asset.market.local(stamp) // DAY * DAY for stamp in stamps.tolist()], dtype="int64")
    return Bars(stamps, {name: [row.get(key) for row in rows] for key, name in KEYS.items()})


def _rows(series: Series, bars: Bars) -> list[dict[str, Any]]:
    if not len(bars.stamps):
        return []
    derived = {"trade_count": bars.columns["volume"] // 100 + 1, "vwap": typical_price(bars)}
    rows = []
    for stamp, *numbers in Bars(bars.stamps, {**derived, **bars.columns}).rows(list(KEYS.values())):
        instant = stamp if series.interval.is_intraday else series.asset.market.midnight(stamp // DAY)
        moment = datetime.datetime.fromtimestamp(instant, datetime.timezone.utc)
        rows.append({"t": moment.strftime("%Y-%m-%dT%H:%M:%SZ"), **dict(zip(KEYS, numbers))})
    return rows
