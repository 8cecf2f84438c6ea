"""A table together with what its origin says about it, and the helpers that exports share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from holdwater.shared.i18n import say
from holdwater.shared.tables.cadence import trading_days
from holdwater.shared.tables.meaning import Floats, Stated
from holdwater.shared.tables.reading import InputKind, Units
from holdwater.shared.tables.source import Source
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.times import Stamps, parse_date


@dataclass(frozen=True)
class Known:
    """What the caller states always wins over these."""

    table: Table
    column: str | None = None
    # The column to take when the data is given as a benchmark.
    market: str | None = None
    kind: InputKind | None = None
    units: Units | None = None
    # Values that stand for a missing one.
    missing: tuple[float, ...] = ()
    # What this kind of export cannot show. It keeps the series from counting as regular.
    blind_spot: str | None = None

    def presets(self, stated: Stated, column: str) -> Stated:
        kind = self.kind if self.column in (None, column) or column == self.market else None
        return replace(stated, units=stated.get("units") or self.units, input_kind=stated.get("input_kind") or kind)


def dig(value: Any, *path: str) -> Any:
    """A nested field in any letter case, or None. Platforms change the case between versions."""
    for name in path:
        if not isinstance(value, Mapping):
            return None
        value = next((item for each, item in value.items() if str(each).lower() == name.lower()), None)
    return value


def amount(value: Any) -> float | None:
    """A figure from a report's summary, such as 100000 or "$10.89". None if there is none."""
    found = (
        re.search(r"\d[\d,]*(\.\d+)?(e[-+]?\d{1,2})?", str(value)[:40])
        if isinstance(value, str | int | float)
        else None
    )
    return float(found[0].replace(",", "")) if found else None


def signed_amount(value: Any) -> float | None:
    """Also with spaces between the thousands, as MetaTrader writes them."""
    size = amount(re.sub(r"\s", "", value) if isinstance(value, str) else value)
    return size if size is None or not re.match(r"\D*[-(]", str(value)) else -size


def day(value: Any, source: Source) -> np.datetime64 | None:
    return np.datetime64(parse_date(value, source.argument)) if value else None


def closed_trade_equity(
    trades: Table,
    days: Stamps,
    profits: Floats,
    capital: float | None,
    period: tuple[np.datetime64 | None, np.datetime64 | None],
    all_week: bool = False,
) -> Known:
    """An account's balance on every day, for an export that knows profit only when a trade closes."""
    if not capital or not len(days):
        raise trades.source.error("it has no starting balance or no closed trade", "Give it to audit_trade_log.")
    bounds = [days.min(), days.max(), *(each for each in period if each is not None)]
    calendar = trading_days(min(bounds), max(bounds), days, all_week)
    balance = capital + np.bincount(np.searchsorted(calendar, days), profits, len(calendar)).cumsum()
    eve = calendar[0] - 1 if all_week else np.busday_offset(calendar[0] - 1, 0, "backward")
    frame = pl.DataFrame({"date": np.append(eve, calendar), "balance": np.append(capital, balance)})
    table = Table.of(trades.source, trades.format, frame, "day")
    table.notes += trades.notes
    blind_spot = say(
        "Profit appears only when a trade closes, so drawdowns are hidden: use audit_trade_log with prices."
    )
    return Known(table, "balance", kind="equity", blind_spot=blind_spot)
