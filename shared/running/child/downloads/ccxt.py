"""ccxt, plain and asynchronous. Each exchange class has a `fetch_ohlcv` of its own."""

from __future__ import annotations

import functools
from typing import Any

from . import markets
from .bars import OHLCV, Interval, of_lists
from .feed import Feed, Series
from .patching import Patch, answer, arguments, then, wrap

# Candles in a page when no limit is given. On other exchanges it is their largest page.
DEFAULT_PAGES = {"binance": 500, "okx": 100, "bybit": 200, "bitget": 100, "bitfinex": 100, "mexc": 500}
LISTED = "BTC ETH BNB SOL XRP ADA DOGE LTC DOT LINK AVAX TRX BCH XLM ATOM UNI ETC NEAR FIL AAVE ALGO MATIC SHIB TON"
TICK_SIZE = 4  # ccxt's name for a precision that is a step, not a count of digits.


class Ccxt:
    def __init__(self, feed: Feed) -> None:
        self.feed = feed

    def patches(self) -> list[tuple[str, Patch]]:
        return [("ccxt.base.exchange", self._base)]

    def _base(self, module: Any) -> None:
        base = getattr(module, "BaseExchange", module.Exchange)
        wrap(base, "__init__", self._construct)
        for name, scale in (("seconds", 1), ("milliseconds", 1000)):
            setattr(base, name, staticmethod(functools.partial(self._clock, getattr(base, name), scale)))

    def _clock(self, original: Any, scale: int) -> Any:
        return original() if self.feed.live else int(self.feed.clock.now) * scale

    def _construct(self, original: Any, exchange: Any, *args: Any, **options: Any) -> None:
        """The constructor copies each method to its camel-case name, so they are replaced before it runs."""
        kind = next(each for each in type(exchange).__mro__ if each.__module__.startswith("ccxt."))
        stand_ins: dict[str, Any] = {
            "fetch_ohlcv": self._candles,
            "fetch_markets": functools.partial(self._offline, self._markets),
            "fetch_currencies": functools.partial(self._offline, lambda _: {}),
            "fetch_time": functools.partial(self._offline, lambda each: each.milliseconds()),
            "throttle": functools.partial(self._offline, lambda _: None),
            "fetch": self.feed.guard("ccxt", "ccxt"),
        }
        for name, around in stand_ins.items():
            if hasattr(kind, name) and not hasattr(getattr(kind, name), "stood_in"):
                wrap(kind, name, around)
                getattr(kind, name).stood_in = True
        original(exchange, *args, **options)

    def _offline(self, invent: Any, original: Any, exchange: Any, *args: Any, **options: Any) -> Any:
        return original(exchange, *args, **options) if self.feed.live else answer(original, invent(exchange))

    def _markets(self, exchange: Any) -> list[dict[str, Any]]:
        step = 1e-8 if exchange.precisionMode == TICK_SIZE else 8
        kinds = [(quote, None) for quote in ("USDT", "USD", "USDC", "EUR", "BTC")] + [("USDT", "USDT")]
        return [
            {
                "id": base + quote, "symbol": f"{base}/{quote}" + (f":{settle}" if settle else ""),
                "base": base, "quote": quote, "baseId": base, "quoteId": quote, "settle": settle,
                "type": "swap" if settle else "spot", "spot": not settle, "swap": bool(settle),
                "contract": bool(settle), "linear": bool(settle) or None, "contractSize": 1 if settle else None,
                "active": True, "precision": {"amount": step, "price": step}, "info": {},
            }
            for base in LISTED.split() for quote, settle in kinds if base != quote
        ]  # fmt: skip

    def _candles(self, original: Any, exchange: Any, *args: Any, **options: Any) -> Any:
        given = arguments(original, exchange, *args, **options)
        symbol, since, params = given["symbol"], given["since"], given["params"] or {}
        if params.get("paginate"):  # It comes back here for each page.
            return original(exchange, *args, **options)
        interval, kind = Interval.parse(given["timeframe"]), exchange.options.get("defaultType")
        variant = filter(None, [exchange.id, kind != "spot" and kind, params.get("price")])
        series = Series(symbol, interval, "ccxt", markets.pair(symbol), "_".join(variant))
        features = (getattr(exchange, "features", None) or {}).get("spot") or {}
        largest = (features.get("fetchOHLCV") or {}).get("limit") or 1000
        since, until = params.get("startTime", since), params.get("until", params.get("endTime"))
        usual = next((size for name, size in DEFAULT_PAGES.items() if exchange.id.startswith(name)), largest)
        size = min(int(given["limit"] or (largest if since is not None and until else usual)), largest)
        start, end = None if since is None else int(since) / 1000, int(until) / 1000 + 0.0005 if until else None
        if exchange.id == "kraken" and start is not None:  # It keeps one page of history.
            start = max(start, self.feed.now - largest * interval.seconds + 1)
        page = {"last" if start is None else "first": size}
        if self.feed.is_live(series):
            read = functools.partial(of_lists, dict(enumerate(OHLCV, 1)))
            result = original(exchange, *args, **options)
            return then(result, lambda rows: self.feed.record(series, rows, read, start, end, **page))
        bars = self.feed.serve(series, start, end, first=page.get("first"), last=page.get("last"))
        if exchange.markets is None and not self.feed.live:
            exchange.set_markets(self._markets(exchange))
        return answer(original, [[stamp * 1000, *prices] for stamp, *prices in bars.rows()])
