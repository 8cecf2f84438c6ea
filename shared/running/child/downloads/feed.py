"""Serves each series from its stored file, from the library itself or from the generator, and notes what it served."""

from __future__ import annotations

import hashlib
import importlib.util
import itertools
import math
import os
import re
import shutil
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from ..clock import Clock
from . import bars as files
from .bars import Bars, Interval
from .markets import DAY, Asset

CLOSURE = 11 * DAY  # The longest that an exchange shuts for a holiday.


class Series(NamedTuple):
    symbol: str
    interval: Interval
    library: str
    asset: Asset
    variant: str = ""  # What else makes the real prices differ: the exchange, or the adjustment.
    is_stamped_at_end: bool = False

    @property
    def name(self) -> str:
        symbol = re.sub(r"[^\w.^=-]", "_", self.symbol.replace("/", "-"))
        if len(symbol) > 60:
            symbol = symbol[:50] + hashlib.sha256(self.symbol.encode()).hexdigest()[:10]
        return ".".join(filter(None, [symbol, str(self.interval), self.library, re.sub(r"\W", "_", self.variant)]))


class Served:
    def __init__(self, series: Series, origin: str) -> None:
        self.series, self.origin = series, origin
        self.parts: list[Bars] = []
        self.asked: list[tuple[float, float]] = []
        self.lines: dict[tuple[str, int], None] = {}


class Feed:
    def __init__(self, refuse: Callable[[str], NoReturn], caller: Callable[[], tuple[str, int] | None]) -> None:
        self.refuse, self.caller = refuse, caller
        self.seal = math.inf  # No row from this moment on reaches the script.
        self.begin(0, {}, False)

    def begin(self, now: float, stored: dict[str, str], live: bool) -> None:
        self.now, self.stored, self.live, self.clock = now, stored, live, Clock(now)
        self.served: dict[str, Served] = {}
        self.invented: set[str] = set()  # What was made up and is no series, such as a trading calendar.
        self.unread: set[str] = set()  # Real downloads that could be neither recorded nor sealed.
        self._loaded: dict[str, Bars] = {}

    def is_live(self, series: Series) -> bool:
        return self.live and series.name not in self.stored

    def serve(
        self,
        series: Series,
        start: float | None = None,
        end: float | None = None,
        *,
        first: int | None = None,
        last: int | None = None,
        shape: Callable[[Bars], Bars] | None = None,
    ) -> Bars:
        """The bars stamped from `start` and before `end`, or only the `first` or `last` so many of them.

        `shape` turns generated candles into the rows that this source would give.
        """
        if importlib.util.find_spec("numpy") is None:
            self.refuse(f"{series.library}'s prices, which cannot be stood in for without numpy")
        from . import generator

        if series.interval.unit == "s" and series.name not in self.stored:
            self.refuse(f"{series.library}'s bars of less than a minute")
        start, end = self._bounds(series, start, end)
        if series.name in self.stored:
            if series.name not in self._loaded:
                self._loaded[series.name] = files.read(self.stored[series.name])
            bars = self._loaded[series.name].between(start, end)
        else:
            since, until = max(start, generator.first_day(series.asset) * DAY), end
            reach = ((first or last or 0) + 1) * series.interval.seconds
            if not series.asset.market.weekends:
                reach = reach * (10 if series.interval.is_intraday else 2) + CLOSURE
            since, until = max(since, end - reach) if last else since, min(end, since + reach) if first else end
            bars = generator.generate(series.asset, series.interval, since, until, self.now)
            bars = shape(bars).between(start, end) if shape else bars
        bars = bars.take(slice(-last, None) if last else slice(first))
        bars, end = bars.take(self._is_shown(series, bars)), min(end, self.seal)
        self._note(series, "stored" if series.name in self.stored else "generated", bars, start, end, first, last)
        return bars

    def record(
        self,
        series: Series,
        result: Any,
        read: Callable[[Any], Bars],
        start: float | None = None,
        end: float | None = None,
        *,
        first: int | None = None,
        last: int | None = None,
    ) -> Any:
        """Note the frame or list that the library really gave, and hand it on less its sealed rows.

        `read` gives its rows in their own order.
        """
        try:
            rows = read(result) if len(result) else Bars.of([], {})
        except Exception:  # The script's own download must not fail for our sake.
            self.unread.add(series.name)
            return result
        self._note(series, "live", Bars.of(*rows), *self._bounds(series, start, end), first, last)
        shown = self._is_shown(series, rows)
        if shown.all():
            return result
        return list(itertools.compress(result, shown)) if isinstance(result, list) else result[shown]

    def _is_shown(self, series: Series, bars: Bars) -> Any:
        """A bar that is still open when the seal begins holds sealed prices."""
        if series.interval.seconds <= DAY or series.is_stamped_at_end:
            return bars.stamps < self.seal
        return bars.stamps + series.interval.seconds <= self.seal

    def _bounds(self, series: Series, start: float | None, end: float | None) -> tuple[float, float]:
        present = (self.now if series.interval.is_intraday else series.asset.market.local(self.now)) + 0.5
        return -1e10 if start is None else start, present if end is None else min(end, present)

    def _note(
        self, series: Series, origin: str, bars: Bars, start: float, end: float, first: int | None, last: int | None
    ) -> None:
        if first and len(bars.stamps) >= first:
            end = int(bars.stamps[-1]) + 1
        if last and len(bars.stamps) >= last:
            start = int(bars.stamps[0])
        served = self.served.setdefault(series.name, Served(series, origin))
        served.parts.append(bars)
        served.asked.append((start, end))
        if line := self.caller():
            served.lines[line] = None
        self.clock.hold()

    def guard(self, library: str, package: str) -> Callable[..., Any]:
        """What to put around a library's own request function."""

        def request(original: Any, *args: Any, **options: Any) -> Any:
            return original(*args, **options) if self.live else self.refuse_call(library, package)

        return request

    def refuse_call(self, library: str, package: str) -> NoReturn:
        """Refuse a request that `package` is making, by the name of the function that the script called."""
        name, frame = "request", sys._getframe().f_back
        while frame is not None:
            if str(frame.f_globals.get("__name__")).partition(".")[0] == package:
                name = name if frame.f_code.co_name.startswith(("_", "<", "wrapper")) else frame.f_code.co_name
            frame = frame.f_back
        self.refuse(f"{library}'s {name}")

    def finish(self, folder: str) -> list[dict[str, Any]]:
        return [self._save(self.served[name], os.path.join(folder, f"{name}.csv")) for name in sorted(self.served)]

    def _save(self, served: Served, path: str) -> dict[str, Any]:
        series, bars = served.series, Bars.joined(served.parts)
        whole, asked = self._loaded.get(series.name), _spans(served.asked, series.interval.seconds)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if whole is None or len(whole.stamps) != len(bars.stamps):
            files.write(path, bars, series.interval.is_intraday)
        elif os.path.realpath(path) != os.path.realpath(self.stored[series.name]):
            shutil.copyfile(self.stored[series.name], path)
        return {
            "name": series.name,
            "library": series.library,
            "origin": served.origin,
            "path": path,
            "lines": list(served.lines),
            "rows": len(bars.stamps),
            "asked": asked,
            "uncovered": [] if whole is None else _uncovered(series, bars, asked),
        }


def _spans(asked: list[tuple[float, float]], step: int) -> list[tuple[float, float]]:
    """The same ranges, with those that touch made one."""
    spans: list[tuple[float, float]] = []
    for start, end in sorted(each for each in asked if each[0] < each[1]):
        if spans and start <= spans[-1][1] + step:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def _uncovered(series: Series, bars: Bars, asked: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """The stretches that were asked for and have no row, where a holiday cannot be the reason."""
    import numpy as np

    step, market = series.interval.seconds, series.asset.market
    gaps = []
    for start, end in asked:
        edges = np.concatenate([[start - step], bars.between(start, end).stamps, [end]])
        for at in np.flatnonzero(np.diff(edges) > step + (0 if market.weekends else DAY)):
            since, until = float(edges[at] + step), float(edges[at + 1])
            missed = len(market.days(int(-(-since // DAY)), int(until // DAY) - 1))
            if market.weekends or missed > (1 if market.holidays == "nyse" else 6) or (len(edges) == 2 and missed):
                gaps.append((since, until))
    return gaps
