"""Binance's order history, with fills nested under each order."""

import re
from dataclasses import replace

import numpy as np

from holdwater.shared.tables.document import Document
from holdwater.shared.tables.exports.layouts import BINANCE
from holdwater.shared.tables.fill_tables import fills_from
from holdwater.shared.tables.grid import Grid
from holdwater.shared.tables.json_tables import json_table
from holdwater.shared.tables.names import key
from holdwater.shared.tables.source import Source
from holdwater.shared.tables.trade_log import TradeLog

_DATE = re.compile(r"(date|time)utc\d*")


def order_history_grid(document: Document) -> Grid | None:
    for grid in document.grids.values():
        header = {key(name) for line in grid.lines(0, 1, 20) for name in line}
        if {"dateutc", "pair", "avgtradingprice"} <= header:
            return grid
    return None


def read_order_history(grid: Grid, source: Source) -> TradeLog:
    header, *lines = grid.lines()
    order: dict[str, str] = {}
    names: list[str] = []
    fills: dict[int, dict[str, str | None]] = {}
    order_row = 0
    for row, line in zip(grid.rows[1:], lines, strict=True):
        if line[0]:
            # An order stands for its fills until a row of them follows.
            order, order_row = dict(zip(map(key, header), line, strict=True)), int(row)
            cells, price = order, order["avgtradingprice"]
        elif _DATE.fullmatch(key(line[1])):
            names = [key(name) for name in line]
            continue
        elif any(line):
            cells = dict(zip(names, line, strict=False))
            price = cells.get("tradingprice", "")
            fills.pop(order_row, None)
        else:
            continue
        fills[int(row)] = {
            "Date(UTC)": cells.get("dateutc"),
            "Pair": order.get("pair"),
            "Side": order.get("side") or order.get("type"),
            "Price": price,
            "Executed": cells.get("filled"),
            "Fee": cells.get("fee"),
        }
    table = json_table(list(fills.values()), source, "Binance order history")
    table.rows, table.row_word = np.array(list(fills), dtype=np.int32), "row"
    return fills_from(table, replace(BINANCE, name=table.format))
