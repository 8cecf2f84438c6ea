"""MetaTrader 4's tester report and account statement. Headers are translated, so rows are known by their shape."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from holdwater.shared.tables.document import Document
from holdwater.shared.tables.exports.metatrader import summary_cell, summary_totals, tested_period
from holdwater.shared.tables.grid import Grid
from holdwater.shared.tables.json_tables import json_table
from holdwater.shared.tables.names import key
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.trade_log import TradeLog
from holdwater.shared.tables.trip_tables import round_trips_from

_OPENS = ("buy", "sell", "swap open")
_CLOSES = ("close", "t/p", "s/l", "close at stop", "close by", "swap close")
_STATEMENT = ("side", "size", "symbol", "entry price", "", "", "exit time", "exit price")

Row = tuple[int, list[str]]
Trip = dict[str, Any]


def trades_in(document: Document) -> TradeLog | None:
    for grid in document.grids.values():
        if grid.cells.width < 10:
            continue
        for line in grid.lines(0, 40, 20):
            names = [key(name) for name in line]
            if names[6:8] != ["sl", "tp"]:
                continue
            width, rows = max(n for n, name in enumerate(names, 1) if name), list(_numbered(grid))
            if width == 10:
                return _tester(document, rows)
            # A statement names both of its prices alike. MetaTrader 5's has the symbol before the type.
            if width in (13, 14) and names[5] == names[9] and any(cells[2] in _OPENS for _, cells in rows):
                return _statement(document, rows, width)
    return None


def _numbered(grid: Grid) -> Iterator[Row]:
    for row, line in zip(grid.rows.tolist(), grid.lines(), strict=True):
        if line[0].isdecimal() and re.search(r"\d\d", line[1]):
            yield row, [*line[:2], line[2].lower(), *line[3:]]


def _tester(document: Document, rows: list[Row]) -> TradeLog:
    """One row an event. After a partial close, the remainder opens again under a new number at its old price."""
    symbol = (summary_cell(document, ("symbol", "символ", "交易品种")) or "").partition(" ")[0]
    trips: list[Trip] = []
    held: dict[str, Trip] = {}
    last: Trip = {}
    for row, (_, time, kind, order, size, price, _, _, profit, balance, *_) in rows:
        if kind in _OPENS:
            rest = last.get("exit time") == time and last["entry price"] == price and last["size"] != last["opened"]
            side = last.get("side") if kind == "swap open" else kind
            trip = {"row": row, "symbol": symbol, "side": side, "size": size, "opened": size, "entry price": price}
            held[order] = trip | {"entry time": last["entry time"] if rest else time}
        elif kind in _CLOSES:
            if order not in held:
                cause = f"row {row} closes order {order[:20]}, which the report does not open"
                raise document.source.error(cause, "Give the whole report.")
            closing = {"row": row, "size": size, "exit time": time, "exit price": price}
            last = held.pop(order) | closing | {"profit": profit, "balance": balance}
            trips.append(last)
    table = _table(document, [*trips, *held.values()], "MetaTrader 4 tester report")
    capital = table.numbers("balance", missing=True) - table.numbers("profit", missing=True) if trips else [np.nan]
    start, end = tested_period(document)
    facts: dict[str, Any] = {
        "initial_capital": float(capital[0]) if capital[0] > 0 else None,
        "start": start,
        "end": end,
    }
    return round_trips_from(table, fees=np.zeros(len(table)), totals=summary_totals(document, len(trips)), **facts)


def _statement(document: Document, rows: list[Row], width: int) -> TradeLog:
    """One row a trade, with its profit before commission, taxes and swap. An open one has no closing time."""
    trips: list[Trip] = []
    payments: list[Trip] = []
    for row, cells in rows:
        if cells[2] in ("buy", "sell"):
            costs = {f"cost {n}": cell for n, cell in enumerate(cells[10 : width - 1])}
            fields = {name: cell for name, cell in zip(_STATEMENT, cells[2:], strict=False) if name}
            trips.append({"row": row, "entry time": cells[1], **fields, **costs, "profit": cells[width - 1]})
        elif cells[2] == "balance":
            payments.append({"row": row, "time": cells[1], "amount": next(filter(None, reversed(cells)))})
    table = _table(document, trips, "MetaTrader 4 statement")
    fees = -np.nansum([table.numbers(name, missing=True) for name in table.columns if name.startswith("cost")], axis=0)
    table = table.with_columns(profit=table.numbers("profit", missing=True) - fees)
    capital, deposits = 0.0, []
    if payments:
        cash, first = _table(document, payments, table.format), table.times("entry time").local.min()
        times, amounts = cash.times("time"), cash.numbers("amount")
        capital = float(amounts[times.local <= first].sum())
        deposits = [(times.dates[n], float(amounts[n])) for n in np.flatnonzero(times.local > first)]
        table.notes.append(f"Balance operations are not profit: {cash.places(np.arange(len(cash)))}.")
    facts: dict[str, Any] = {"initial_capital": capital if capital > 0 else None, "deposits": deposits}
    return round_trips_from(table, fees=fees, totals=summary_totals(document, len(trips)), **facts)


def _table(document: Document, trips: list[Trip], format: str) -> Table:
    if not trips:
        raise document.source.error("the report has no trades", "There is nothing to audit.")
    table = json_table([{"exit time": "", "exit price": ""} | trip for trip in trips], document.source, format)
    table.rows, table.row_word = np.array([trip["row"] for trip in trips], dtype=np.int32), "row"
    return table
