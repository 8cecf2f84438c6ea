"""What akshare and tushare share: bars dated by their end, and columns that follow from the prices."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

from . import markets
from .bars import Bars, stamps_of, typical_price, whole
from .feed import Feed, Series
from .markets import DAY, Asset

LOT = 100
SHARES = 4e10  # In issue, for a turnover of about one per cent a day.
# How a source spells a date, where it is not a `datetime.date`.
DASHED, PLAIN, MINUTE = "%Y-%m-%d", "%Y%m%d", "%Y-%m-%d %H:%M:%S"


def asset(symbol: str, is_index: bool = False) -> Asset:
    """600519, sh600519 or 600519.SH."""
    digits, place = re.sub(r"\D", "", symbol), re.sub(r"[^A-Z]", "", symbol.upper())
    place = place or ("SH" if digits[:1] in ("5", "6") or (is_index and digits[:1] == "0") else "SZ")
    name = f"{digits}.{place}"
    if is_index or (place, digits[:3]) in (("SH", "000"), ("SZ", "399")):
        return Asset(name, markets.SHANGHAI, "index", markets.KNOWN["index"].get(name, 3000))
    return Asset(name, markets.SHANGHAI, "share", 20)


def download(
    feed: Feed, series: Series, dates: tuple[Any, Any], layout: dict[str, str], spelling: str, real: Callable[[], Any]
) -> Any:
    """The rows between two dates, both of which count. `layout` gives the name under which each title is stored."""
    import pandas as pd

    series = series._replace(is_stamped_at_end=True)
    start, end = _stamp(series, dates[0]), _stamp(series, dates[1], is_end=True)
    if series.interval.is_intraday:  # These sources keep a few weeks of them.
        start = max(start or 0, min(end or feed.now, feed.now) - 120 * DAY)
    if feed.is_live(series):
        return feed.record(series, real(), functools.partial(_bars, series, layout), start, end)
    bars = feed.serve(series, start, end, shape=functools.partial(_stamped_at_end, series))
    if not len(bars.stamps):
        return pd.DataFrame(columns=list(layout))
    moments = bars.dates()
    if series.interval.is_intraday:
        moments = moments.tz_localize("UTC").tz_convert(series.asset.market.zone)
    columns = {**_derived(bars), **bars.columns, "symbol": series.symbol}
    columns.update(date=moments.strftime(spelling) if spelling else moments.date, volume=whole(columns["volume"]))
    return pd.DataFrame({title: columns[name] for title, name in layout.items()}, copy=True)


def trading_days(start: Any, end: Any) -> Any:
    import pandas as pd

    first, last = (int(stamp // DAY) for stamp in stamps_of([start, end]))
    return pd.to_datetime(markets.SHANGHAI.days(first, last), unit="D")


def _stamp(series: Series, date: Any, is_end: bool = False) -> float | None:
    if not date:
        return None
    stamp = float(stamps_of([str(date)])[0])
    if is_end:
        stamp += 0.5 if stamp % DAY else DAY - 0.5
    return stamp - (series.asset.market.local(stamp) - stamp) if series.interval.is_intraday else stamp


def _stamped_at_end(series: Series, bars: Bars) -> Bars:
    interval = series.interval
    if interval.is_intraday:
        return Bars(bars.stamps + interval.seconds, bars.columns)
    if interval.unit == "d" or not len(bars.stamps):
        return bars
    firsts = bars.stamps // DAY
    nexts = firsts + 7
    if interval.unit == "mo":
        nexts = (firsts.astype("datetime64[D]").astype("datetime64[M]") + 1).astype("datetime64[D]").astype("int64")
    days = series.asset.market.days(int(firsts[0]), int(nexts[-1]))
    return Bars(days[days.searchsorted(nexts) - 1] * DAY, bars.columns)


def _derived(bars: Bars) -> dict[str, Any]:
    """Worked out when served, so that they follow a changed price. The first row changes from its own open."""
    import numpy as np

    close, volume = bars.columns["close"], bars.columns["volume"]
    before = np.append(bars.columns["open"][:1], close[:-1])
    amount = volume * LOT * typical_price(bars)
    return {
        "pre_close": before,
        "change": close - before,
        "pct_chg": 100 * (close / before - 1),
        "amplitude": 100 * (bars.columns["high"] - bars.columns["low"]) / before,
        "amount": amount,
        "amount_in_thousands": amount / 1000,
        "average": typical_price(bars),
        "turnover_pct": 100 * volume * LOT / SHARES,
        "turnover": volume * LOT / SHARES,
        "outstanding": np.full(len(close), SHARES / LOT),
    }


def _bars(series: Series, layout: dict[str, str], frame: Any) -> Bars:
    import pandas as pd

    named = {name: frame[title] for title, name in layout.items() if title in frame and name != "symbol"}
    moments = pd.DatetimeIndex(pd.to_datetime(named.pop("date").astype(str)))
    moments = moments.tz_localize(series.asset.market.zone) if series.interval.is_intraday else moments
    return Bars(stamps_of(moments), {name: column.to_numpy(dtype=float) for name, column in named.items()})
