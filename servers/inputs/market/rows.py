"""Reading a table of times, prices and a signal into arrays, oldest first."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from holdwater.servers.inputs.arrays import Floats, Ints
from holdwater.shared import tables
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say
from holdwater.shared.schemas.base import Data, EvidenceArgs
from holdwater.shared.schemas.evidence import FileRole, fingerprint
from holdwater.shared.tables import DateOrder, Reading
from holdwater.shared.text import counted, quote

if TYPE_CHECKING:
    from holdwater.shared.tables import Table

FEWEST_ROWS = 30
MOST_REPEATED_SHARE = 0.1
PRICE_NAMES = [("price",), ("adj close", "adjusted close"), ("close",), ("last", "mid", "px", "mark price")]
SIGNAL_NAMES = [("signal",), ("z", "zscore", "score", "factor", "indicator")]


class MarketArgs(EvidenceArgs):
    data: Data = Field(description="Path or content: time, price, signal.")
    time_field: str | None = None
    price_field: str | None = None
    signal_field: str | None = None
    threshold: float | None = Field(default=None, gt=0, description="Fires at |signal| >= this. Default 1.5.")
    low: float | None = Field(default=None, description="Or fires at <= low, >= high.")
    high: float | None = None
    standardize: bool | None = Field(default=None, description="Z-score on past rows.")
    date_order: DateOrder | None = None


@dataclass(frozen=True)
class Market:
    """`times` are microseconds, or None if the rows have none. `signal` is NaN where it is blank."""

    times: Ints | None
    prices: Floats
    signal: Floats | None
    reading: Reading
    origin: str = "inline"

    def __len__(self) -> int:
        return len(self.prices)

    @property
    def fingerprint(self) -> str:
        signal = b"" if self.signal is None else np.nan_to_num(self.signal).tobytes()
        return fingerprint(self.prices.tobytes(), signal)


def origin_of(table: Table) -> str:
    return str(table.path or "inline")


def read_market(args: MarketArgs, *, role: FileRole = "subject", needs_signal: bool = True) -> Market:
    table = tables.read_table(args.data, "data", role=role, date_order=args.date_order)
    return market_of(table, args, needs_signal=needs_signal)


def read_prices(table: Table, column: str) -> Floats:
    prices = table.numbers(column, missing=True)
    if (bad := prices <= 0).any():
        repair = "Returns need positive prices: check price_field, or remove such rows."
        raise table.error(int(bad.argmax()), column, "is not a positive price", repair)
    return prices


def market_of(table: Table, args: MarketArgs, *, needs_signal: bool = True) -> Market:
    columns = market_columns(table, args, needs_signal)
    prices = read_prices(table, columns["price"])
    kept = np.flatnonzero(~np.isnan(prices))
    dropped = (
        [say("{rows} had no price.", rows=counted(len(table) - len(kept), "row"))] if len(kept) < len(table) else []
    )
    times, facts = None, {}
    if "time" in columns and len(kept):
        stamps = table.times(columns["time"]).utc
        facts["newest_first"] = bool(stamps[0] > stamps[-1])
        kept = kept[::-1] if facts["newest_first"] else kept
        kept = kept[np.argsort(stamps[kept], kind="stable")]
        is_last = np.append(stamps[kept][1:] > stamps[kept][:-1], True)
        if repeats := int((~is_last).sum()):
            if repeats > MOST_REPEATED_SHARE * len(kept):
                repair = "Give one asset, with one row for each time. audit_signal takes several with asset_field."
                raise table.error(int(kept[~is_last][0]), columns["time"], f"and {repeats - 1:,} more repeat", repair)
            dropped.append(say("{rows} repeated a time; the last of each was kept.", rows=counted(repeats, "row")))
        kept = kept[is_last]
        times = stamps[kept].astype(np.int64)
    if len(kept) < FEWEST_ROWS:
        cause = f"too few rows: {len(kept)} have a price, and at least {FEWEST_ROWS} are needed"
        raise InputError("data", cause, "Give a longer history.")
    if prices[kept].min() == prices[kept].max():
        raise InputError("price_field", f"the price {quote(columns['price'])} is constant", "Name the price column.")

    notes = [] if times is not None else ["There is no time column, so rows were taken as bars, oldest first."]
    span = {} if times is None else {"start": show_time(times[0]), "end": show_time(times[-1])}
    reading = table.reading(columns, len(kept), notes, dropped=dropped, **facts, **span)
    signal = read_signal(table, columns["signal"])[kept] if "signal" in columns else None
    return Market(times, prices[kept], signal, reading, origin_of(table))


def show_time(microseconds: int) -> str:
    return str(np.datetime64(int(microseconds), "us").astype("M8[s]")).replace("T", " ").removesuffix(" 00:00:00")


def market_columns(table: Table, args: MarketArgs, needs_signal: bool) -> dict[str, str]:
    time = table.find_time_column(args.time_field, "time_field")
    price = table.pick_optional(args.price_field, PRICE_NAMES, "price_field")
    if price is None:
        priced = [name for name in table.numeric_columns() if "price" in name.lower()]
        price = priced[0] if len(priced) == 1 else table.pick(None, PRICE_NAMES, "price_field")
    signal = table.pick_optional(args.signal_field, SIGNAL_NAMES, "signal_field") or _only_other(table, price)
    if signal is None and needs_signal:
        signal = table.pick(None, SIGNAL_NAMES, "signal_field")
    return {role: name for role, name in {"time": time, "price": price, "signal": signal}.items() if name is not None}


def _only_other(table: Table, price: str) -> str | None:
    """The one numeric column besides the price, counting copies of it once."""
    others = [name for name in table.numeric_columns() if name != price]
    is_one = others and all(table.frame[name].equals(table.frame[others[0]]) for name in others[1:])
    return others[0] if is_one and others[0].lower() not in ("volume", "open", "high", "low", "id") else None


def read_signal(table: Table, column: str) -> Floats:
    first = next(iter(table.frame[column].drop_nulls()), "")
    if str(first).strip().lower() in ("true", "false"):
        return np.where(table.blank(column), np.nan, table.booleans(column, missing=True))
    return table.numbers(column, missing=True)
