"""Prices by ticker: one series, a column per ticker, or a row per date and ticker, with or without OHLC."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say
from holdwater.shared.schemas.evidence import FileRole
from holdwater.shared.tables.cadence import day_starts, infer
from holdwater.shared.tables.choice import selected_column, value_columns
from holdwater.shared.tables.document import open_document
from holdwater.shared.tables.matrix import files_of
from holdwater.shared.tables.meaning import Floats, Stated
from holdwater.shared.tables.names import bare, key, listed
from holdwater.shared.tables.pivot import NAME_COLUMNS, name_column
from holdwater.shared.tables.reading import Reading
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.timeline import Timeline, timeline_of
from holdwater.shared.tables.times import Stamps, Times, show_time
from holdwater.shared.text import counted, quote
from holdwater.shared.work import checkpoint

# Fills happen at unadjusted prices, and so do the highs and lows beside them.
_CLOSES = (
    "close",
    "closelast",
    "closeprice",
    "price",
    "last",
    "pxlast",
    "settle",
    "收盘",
    "收盘价",
    "c",
    "adjclose",
    "adjustedclose",
)
_FIELDS = {
    "open": ("open", "o", "开盘"),
    "high": ("high", "h", "最高"),
    "low": ("low", "l", "最低"),
    "adjusted_close": ("adjclose", "adjustedclose"),
    "volume": ("volume", "vol", "成交量"),
    "split": ("splitratio", "stocksplits", "splitfactor", "splitcoefficient", "split", "splits"),
}

Columns = dict[str, str]


@dataclass(frozen=True)
class Bars:
    """One ticker's prices, oldest first. `times` are local. Open, high and low may hold NaN; the close never does."""

    times: Stamps
    close: Floats
    open: Floats | None = None
    high: Floats | None = None
    low: Floats | None = None
    adjusted_close: Floats | None = None
    volume: Floats | None = None
    # New shares for one old, on the first day of the new ones. Other days hold 0, 1 or NaN.
    split: Floats | None = None

    @cached_property
    def dates(self) -> Stamps:
        return self.times.astype("M8[D]")

    def adjusted(self) -> Bars:
        """Every price scaled as the adjusted close is, if there is one."""
        if self.adjusted_close is None or not (self.adjusted_close > 0).all():
            return self
        factor = self.adjusted_close / self.close
        open, high, low = (None if each is None else each * factor for each in (self.open, self.high, self.low))
        return Bars(self.times, self.adjusted_close, open, high, low, volume=self.volume)

    def daily(self) -> Bars:
        starts = day_starts(self.dates)
        if len(starts) == len(self.times):
            return self
        ends = np.append(starts[1:], len(self.times)) - 1
        return Bars(
            self.dates[starts].astype("M8[us]"),
            self.close[ends],
            None if self.open is None else self.open[starts],
            None if self.high is None else np.fmax.reduceat(self.high, starts),
            None if self.low is None else np.fmin.reduceat(self.low, starts),
            None if self.adjusted_close is None else self.adjusted_close[ends],
            None if self.volume is None else np.add.reduceat(np.nan_to_num(self.volume), starts),
            None if self.split is None else self.split[starts],
        )


@dataclass(frozen=True)
class Prices:
    """A series that names no ticker has the key ""."""

    bars: dict[str, Bars]
    reading: Reading

    def get(self, ticker: str) -> Bars | None:
        """By the exact ticker, or else in any case and punctuation (BRK.B, BRK-B). The unnamed series fits any."""
        return self.bars.get(ticker) or self._by_key.get(key(ticker)) or self.bars.get("")

    @cached_property
    def _by_key(self) -> dict[str, Bars]:
        return {key(ticker): bars for ticker, bars in self.bars.items()}


def read_prices(data: Any, argument: str, *, date_order: str | None = None, role: FileRole = "context") -> Prices:
    """Also from a folder or list of files named after their tickers, or a dict of frames by ticker."""
    frames = isinstance(data, Mapping) and data and all(hasattr(each, "columns") for each in data.values())
    parts = dict(data) if frames else files_of(data, argument)
    if not parts:
        return _from_table(open_document(data, argument, role).table(date_order, ("prices", "price")))
    bars: dict[str, Bars] = {}
    readings: list[Reading] = []
    for name, part in parts.items():
        checkpoint(len(readings), len(parts), "Reading prices")
        try:
            prices = _from_table(open_document(part, argument, role).table(date_order))
        except InputError as error:
            raise InputError(argument, f"in {quote(name)}, {error.cause}", error.repair) from None
        bars |= {ticker or str(name): each for ticker, each in prices.bars.items()}
        readings.append(prices.reading)
    totals = {name: sum(getattr(each, name) for each in readings) for name in ("rows_used", "rows_dropped")}
    whole = {"source": counted(len(parts), "table"), **totals, **_extent(bars)}
    return Prices(bars, readings[0].model_copy(update=whole))


def _from_table(table: Table) -> Prices:
    table = _with_split_ratios(table)
    table.time_column()
    stated = Stated(table.source, own=False)
    by = name_column(table) or _lone_ticker_column(table)
    layout = _layout(table, selected_column(table, stated), by)
    if by is None:
        line = timeline_of(table)
        lines = dict.fromkeys(layout, line)
    else:
        if len(layout) > 1:
            raise stated.doubt("column", f"{listed(list(layout))} could each be the price", *list(layout)[:3])
        line = timeline_of(table, distinct=False)
        lines = _by_ticker(line, by)
        layout = dict.fromkeys(lines, next(iter(layout.values())))

    numbers = {}
    for name, role in {name: role for each in layout.values() for role, name in each.items()}.items():
        try:
            numbers[name] = table.numbers(name, missing=True)
        except InputError:
            if role != "volume":
                raise
            table.notes.append(f"{quote(name, 40)} was not used: some of its cells are not numbers.")
            numbers[name] = np.zeros(len(table))
    bars, used = {}, np.zeros(len(table), dtype=bool)
    for ticker, columns in layout.items():
        checkpoint()
        close = numbers[columns["close"]]
        priced = lines[ticker].take(~np.isnan(close[lines[ticker].index]))
        if (bad := close[priced.index] <= 0).any():
            first = priced.index[bad.argmax()]
            raise table.error(first, columns["close"], "is not a positive price", "Give prices, not returns.")
        if priced.times is not None and len(priced):
            bars[ticker] = Bars(
                priced.times.local, **{role: numbers[name][priced.index] for role, name in columns.items()}
            )
            used[priced.index] = True
    if not bars:
        raise table.source.error("it holds no prices", "Check that the export finished.")
    line = line.without(~used[line.index], say("has no price"))
    shown = {"date": line.column or ""} | ({"ticker": by} if by else {})
    shown |= next(iter(layout.values())) if by or len(layout) == 1 else {}
    notes = [*line.notes, *([f"It has {counted(len(bars), 'ticker')}."] if len(bars) > 1 else [])]
    return Prices(bars, table.reading(shown, len(line), notes, kind="prices", **(line.facts() | _extent(bars))))


def _with_split_ratios(table: Table) -> Table:
    """Splits written as 4:1, 4/1 or 4-for-1 become numbers."""
    for name in table.columns:
        if bare(name) in _FIELDS["split"] and table.frame[name].dtype == pl.String:
            parts = table.frame[name].str.extract_groups(r"^\s*([\d.]+)\s*(?::|/|-?for-?)\s*([\d.]+)").struct.unnest()
            new, old = (each.cast(pl.Float64, strict=False) for each in parts.iter_columns())
            table = table.with_columns(**{name: (new / old).cast(pl.String).fill_null(table.frame[name])})
    return table


def _extent(bars: dict[str, Bars]) -> dict[str, Any]:
    first, last = min(each.times[0] for each in bars.values()), max(each.times[-1] for each in bars.values())
    facts: dict[str, Any] = {"start": show_time(first), "end": show_time(last)}
    if len(longest := max((each.times for each in bars.values()), key=len)) > 1:
        cadence = infer(Times(longest, longest))
        facts |= {"frequency": cadence.frequency, "periods_per_year": cadence.periods_per_year}
    return facts


def _lone_ticker_column(table: Table) -> str | None:
    return table.pick_optional(None, NAME_COLUMNS[:1])


def _layout(table: Table, chosen: str | None, by: str | None) -> dict[str, Columns]:
    """For each ticker, which columns hold its close and its other fields."""
    numeric = [name for name in value_columns(table) if name != by]
    wanted = {*_CLOSES, *(name for names in _FIELDS.values() for name in names)}
    short = {bare(each) for each in numeric} >= {"o", "h", "l", "c"}
    groups: dict[str, dict[str, str]] = {}
    for name in numeric:
        # yfinance writes Close.AAPL or AAPL.Close; people write AAPL_close.
        splits = [(name, "")]
        splits += [(name[:n], name[n + 1 :]) for n, mark in enumerate(name) if mark in "._ "]
        splits += [(after, before) for before, after in splits[1:]]
        fields = [(bare(f), ticker) for f, ticker in splits if bare(f) in wanted and (short or len(bare(f)) > 1)]
        if fields:
            field, ticker = max(fields, key=lambda pair: len(pair[0]))
            groups.setdefault(ticker, {})[field] = name

    layout = {}
    for ticker, found in groups.items():
        if close := next((found[name] for name in _CLOSES if name in found), None):
            extras = {
                role: found[name]
                for role, names in _FIELDS.items()
                for name in names
                if found.get(name, close) != close
            }
            layout[ticker] = {"close": close} | extras
    if chosen:
        plain = {"close": chosen}
        return {ticker: each for ticker, each in layout.items() if each["close"] == chosen} or {"": plain}
    tickers_only = (
        len(groups.get("", ())) == 1 and not by and all(name.isupper() for name in numeric) and len(numeric) > 2
    )
    if layout and not tickers_only:
        return {"": layout[""]} if "" in layout else layout
    if not numeric:
        raise table.source.error(f"none of the columns {listed(table.columns)} holds numbers", "Give prices.")
    unnamed = len(numeric) == 1 and (by or not numeric[0].isupper())
    return {"" if unnamed else name: {"close": name} for name in numeric}


def _by_ticker(line: Timeline, by: str) -> dict[str, Timeline]:
    table = line.table
    tickers = pl.Series("ticker", table.texts(by), dtype=pl.String).gather(line.index)
    if tickers.has_nulls():
        raise table.error(
            line.index[tickers.is_null().arg_max() or 0], by, "has no value", "Name the ticker on every row."
        )
    lines = {}
    for ticker, places in tickers.to_frame().with_row_index().group_by("ticker", maintain_order=True).all().iter_rows():
        own = lines[ticker] = line.take(np.array(places))
        assert own.times is not None and line.column is not None
        if (repeats := np.flatnonzero(own.times.utc[1:] == own.times.utc[:-1])).size:
            cause = f"is a duplicate of the date in {table.place(own.index[repeats[0]])}, for {quote(ticker)}"
            raise table.error(own.index[repeats[0] + 1], line.column, cause, "Give one row per date and ticker.")
    return {ticker: replace(own, notes=[]) for ticker, own in lines.items()}
