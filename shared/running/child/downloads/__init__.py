"""Stands in for market-data libraries at their own calls, so that a script runs with no network and no key.

A series is one symbol at one interval. It is served from a stored CSV file, or else generated.
"""

from __future__ import annotations

import datetime
import functools
import math
from collections.abc import Callable
from typing import Any, NoReturn

from .akshare import Akshare
from .alpaca import Alpaca
from .binance import Binance
from .ccxt import Ccxt
from .datareader import DataReader
from .feed import Feed
from .markets import DAY, EPOCH
from .patching import Patch, wrap
from .tushare import Tushare
from .yahoo import Yahoo

LONG_WAIT = 30  # Seconds. A pause as long as this waits for a new bar, not for a rate limit.


class Downloads:
    def __init__(self, refuse: Callable[[str], NoReturn], caller: Callable[[], tuple[str, int] | None]) -> None:
        self.feed = Feed(refuse, caller)

    def patches(self) -> list[tuple[str, Patch]]:
        found: list[tuple[str, Patch]] = [
            ("time", functools.partial(wrap, path="sleep", around=self._sleep)),
            ("asyncio", functools.partial(wrap, path="sleep", around=self._sleep)),
        ]
        stand_ins = Yahoo, Ccxt, Binance, Alpaca, DataReader, Akshare, Tushare
        return found + [patch for kind in stand_ins for patch in kind(self.feed).patches()]

    def begin(self, now: float, stored: dict[str, str], live: bool) -> None:
        """At the start of a run. This also sets the clock that code rewritten by `FixClock` reads."""
        self.feed.begin(now, stored, live)
        self.feed.clock.install()

    def seal(self, start: str | None) -> None:
        """Hide the rows from this ISO date on."""
        self.feed.seal = (datetime.date.fromisoformat(start) - EPOCH).days * DAY if start else math.inf

    def finish(self, folder: str) -> list[dict[str, Any]]:
        """Write each series that was served to `folder`, and describe it.

        `asked` holds the ranges that the script asked for, and `uncovered` those of them in which a stored series has
        no row, both as pairs of epoch seconds.
        """
        return self.feed.finish(folder)

    def _sleep(self, original: Any, delay: float, *args: Any, **options: Any) -> Any:
        feed = self.feed
        is_skipped = bool(feed.served) and not feed.live and delay > 0 and feed.caller() is not None
        if is_skipped and delay >= LONG_WAIT:
            feed.clock.now += delay
        return original(0 if is_skipped else delay, *args, **options)
