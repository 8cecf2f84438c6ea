"""Interactive Brokers: Flex statements in XML or CSV, and the Trades section of an activity statement."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from holdwater.shared.i18n import say
from holdwater.shared.tables.document import Document
from holdwater.shared.tables.exports.known import amount
from holdwater.shared.tables.fill_amounts import Priced, held_to_amounts
from holdwater.shared.tables.grid import Grid
from holdwater.shared.tables.json_tables import json_table
from holdwater.shared.tables.meaning import Floats
from holdwater.shared.tables.names import key
from holdwater.shared.tables.source import Source
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.trade_fields import prices_in, sizes_by_symbol, tickers_in
from holdwater.shared.tables.trade_log import (
    TradeLog,
    carry_in,
    fill_rows,
    leave_out,
    one_currency,
    trade_log,
    without_cancelled,
)

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

_FLEX = "Interactive Brokers Flex"
_CANCELLED = re.compile(r"TradeCancel|\(Ca\.\)|(^|;)Ca(;|$)")


def is_flex_xml(document: Document) -> bool:
    return document.xml is not None and str(document.xml.tag).startswith("Flex")


def flex_table(root: Element, source: Source) -> Table:
    trades = list(root.iter("Trade"))
    if not trades:
        raise source.error("the statement has no Trade elements", "Add the Trades section to the Flex query.")
    table = json_table([dict(trade.attrib) for trade in trades], source, _FLEX)
    table.row_word = "trade"
    return table


def is_flex(table: Table) -> bool:
    return {"tradeprice", "ibcommission"} <= set(map(key, table.columns))


def read_flex(table: Table) -> TradeLog:
    table = replace(table, format=_FLEX)
    if level := table.find("levelOfDetail"):
        levels = np.array([text or "EXECUTION" for text in table.texts(level)])
        finest = "EXECUTION" if "EXECUTION" in levels else "ORDER"
        table = leave_out(table, levels != finest, say("a summary of other rows"))
    if category := table.pick_optional(None, ["assetCategory", "assetClass"]):
        table = leave_out(
            table, np.array([text == "CASH" for text in table.texts(category)]), say("a currency conversion")
        )
    marks = [name for name in map(table.find, ("transactionType", "buySell", "notes", "notes/codes")) if name]
    table = _without_cancelled(table, marks, table.pick(None, ["tradePrice"]))
    rate, currency = _optional(table, "fxRateToBase", np.nan), None
    column = table.pick_optional(None, ["currency", "currencyPrimary"])
    currencies = [text or "none" for text in table.texts(column)] if column else []
    if len(set(currencies)) > 1 and not np.isnan(rate).any():
        table.notes.append("Amounts are in the account's base currency, at each trade's own rate.")
    else:
        table, currency = one_currency(table, currencies) if currencies else (table, None)
        rate = np.ones(len(table))

    quantity = table.numbers(table.pick(None, ["quantity"]))
    price = prices_in(table, table.pick(None, ["tradePrice"]), zero=True)
    tickers = tickers_in(table, table.pick(None, ["symbol"]))
    multiplier = _multipliers(table, tickers, quantity, price)
    time = table.pick(None, [("dateTime",), ("tradeDate",)])
    if time != table.find("dateTime") and (clock := table.find("tradeTime")):
        joined = pl.concat_str(time, clock, separator=";", ignore_nulls=True).str.strip_chars_end(";")
        table = replace(table, frame=table.frame.with_columns(joined.alias(time)), clocks={})
    effects = table.texts(effect) if (effect := table.find("openCloseIndicator")) else [None] * len(table)
    fills = fill_rows(
        table,
        table.times(time),
        quantity,
        price,
        ticker=tickers,
        multiplier=multiplier * rate,
        fee=-(_optional(table, "ibCommission", 0) + _optional(table, "taxes", 0)) * rate,
        pnl=_realised(table, "fifoPnlRealized") * rate,
        closes=[effect == "C" for effect in effects],
        basis=_unit_cost(_optional(table, "cost" if table.find("cost") else "costBasis", np.nan), quantity, multiplier),
    )
    return carry_in(trade_log(table, fills.filter(pl.col("quantity") != 0), "fills", {}, currency=currency))


def activity_grid(document: Document) -> Grid | None:
    """The grid of a statement whose rows begin with their section and the word Header or Data."""
    for grid in document.grids.values():
        if grid.cells.width > 8 and any(line[1] == "Header" for line in grid.lines(0, 3, 2)):
            return grid
    return None


def read_activity(grid: Grid, source: Source) -> TradeLog:
    names: list[str] = []
    records, rows, capital = [], [], None
    for row, line in zip(grid.rows, grid.lines(), strict=True):
        if line[:2] == ["Trades", "Header"]:
            names = line
        elif line[:2] == ["Trades", "Data"]:
            records.append({name: cell for name, cell in zip(names, line, strict=False) if name})
            rows.append(row)
        elif line[:3] == ["Change in NAV", "Data", "Starting Value"]:
            capital = amount(line[3])
    if not any(records):
        raise source.error("the statement has no Trades section", "Export one that includes trades.")
    table = json_table(records, source, "Interactive Brokers activity statement")
    table.rows, table.row_word = np.array(rows, dtype=np.int32), "row"
    source.settings.setdefault("decimal", "point")

    def column(name: str) -> str:
        return table.pick(None, [name])

    # Order and ClosedLot rows repeat the profit of the Trade rows. Short statements have Order rows only.
    levels = np.array(table.texts(column("DataDiscriminator")))
    table = leave_out(table, levels != ("Trade" if "Trade" in levels else "Order"), say("a repeat of other rows"))
    forex = np.array([text == "Forex" for text in table.texts(column("Asset Category"))])
    table = leave_out(table, forex, say("a currency conversion"))
    table, currency = one_currency(table, [text or "none" for text in table.texts(column("Currency"))])
    table = _without_cancelled(table, [column("Code")], column("T. Price"))

    quantity, price = table.numbers(column("Quantity")), prices_in(table, column("T. Price"), zero=True)
    tickers = tickers_in(table, column("Symbol"))
    value = np.fmax(np.abs(_optional(table, "Proceeds", np.nan)), np.abs(_optional(table, "Notional Value", np.nan)))
    priced = (quantity * price != 0) & (value > 0)
    sizes = {tickers[n]: float(f"{value[n] / abs(quantity[n] * price[n]):.3g}") for n in np.flatnonzero(priced)}
    usual = [100.0 if "Options" in (text or "") else 1.0 for text in table.texts(column("Asset Category"))]
    multiplier = np.array([sizes.get(ticker, size) for ticker, size in zip(tickers, usual, strict=True)])
    codes = [set((text or "").split(";")) for text in table.texts(column("Code"))]
    fills = fill_rows(
        table,
        table.times(column("Date/Time")),
        quantity,
        price,
        ticker=tickers,
        multiplier=multiplier,
        fee=-_optional(table, "Comm/Fee", 0),
        pnl=_realised(table, "Realized P/L"),
        closes=["C" in each and "O" not in each for each in codes],
        basis=_unit_cost(_optional(table, "Basis", np.nan), quantity, multiplier),
    )
    fills = fills.filter(pl.col("quantity") != 0)
    return carry_in(trade_log(table, fills, "fills", {}, currency=currency, initial_capital=capital or None))


def _without_cancelled(table: Table, marks: list[str], price: str) -> Table:
    """A cancellation is booked as the opposite trade, and names the one that it undoes if the query asks for that."""
    cancels = np.zeros(len(table), dtype=bool)
    for column in marks:
        cancels |= table.mapped(column, lambda text: _CANCELLED.search(text) is not None)
    if not cancels.any():
        return table
    if (
        (own := table.find("tradeID"))
        and (other := table.find("origTradeID"))
        and not table.blank(other)[cancels].any()
    ):
        ids = [None if cancel else name for name, cancel in zip(table.texts(own), cancels, strict=True)]
        return without_cancelled(table, cancels, ids, table.texts(other))
    symbols, sizes = table.texts(table.pick(None, ["symbol"])), table.numbers(table.pick(None, ["quantity"]))
    trades, undone = (list(zip(symbols, way * sizes, table.numbers(price), strict=True)) for way in (1, -1))
    return without_cancelled(table, cancels, trades, undone)


def _multipliers(table: Table, tickers: list[str], quantity: Floats, price: Floats) -> Floats:
    """As stated, if the proceeds bear that out. A bond's do not: its price is in percent."""
    stated = _optional(table, "multiplier", 1) if table.find("multiplier") else None
    if column := table.find("proceeds"):
        proceeds = np.where(quantity != 0, _optional(table, column, np.nan), np.nan)
        fills = Priced(tickers, np.where(quantity != 0, quantity, 1), price, np.zeros(len(table)), stated)
        found = held_to_amounts(table, column, proceeds, fills, False) if stated is not None else None
        found = found or held_to_amounts(table, column, proceeds, replace(fills, multiplier=None), True)
        if found and found.multiplier is not None:
            return found.multiplier
    return sizes_by_symbol(table, tickers, quantity) if stated is None else stated


def _realised(table: Table, name: str) -> Floats:
    """Statements that do not work out profit write zero. That is true only of an exercised option."""
    stated = _optional(table, name, np.nan)
    codes = table.pick_optional(None, [("code",), ("notes",), ("notes/codes",)])
    exercised = table.mapped(codes, lambda text: bool({"A", "Ex"} & set(text.split(";")))) if codes else False
    return np.where(np.logical_or(stated != 0, exercised), stated, np.nan)


def _optional(table: Table, name: str, default: float) -> Floats:
    column = table.find(name)
    values = table.numbers(column, missing=True) if column else np.full(len(table), np.nan)
    return np.where(np.isnan(values), default, values)


def _unit_cost(cost: Floats, quantity: Floats, multiplier: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.abs(cost / (quantity * multiplier))
