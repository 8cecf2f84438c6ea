"""Binance's trade history, old and new, and its order history with fills nested under each order."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from holdwater.shared.tables.document import Document
from holdwater.shared.tables.grid import Grid
from holdwater.shared.tables.json_tables import json_table
from holdwater.shared.tables.meaning import Floats
from holdwater.shared.tables.names import key, listed
from holdwater.shared.tables.source import Source
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.trade_fields import prices_in, signed_quantities, tickers_in
from holdwater.shared.tables.trade_log import TradeLog, carry_in, fill_rows, leave_out, one_currency, trade_log

_QUOTES = "FDUSD|USDT|USDC|BUSD|TUSD|DAI|BTC|ETH|BNB|EUR|GBP|TRY|BRL|AUD|JPY|USD"
_PAIR = re.compile(rf"(.+?)[/_-]?({_QUOTES})")
_DATE = re.compile(r"(date|time)utc\d*")


def order_history_grid(document: Document) -> Grid | None:
    for grid in document.grids.values():
        header = {key(name) for line in grid.lines(0, 1, 20) for name in line}
        if {"dateutc", "pair", "avgtradingprice"} <= header:
            return grid
    return None


def is_trade_history(table: Table) -> bool:
    keys = set(map(key, table.columns))
    coins = "feecoin" in keys or "executed" in keys
    return coins and any(map(_DATE.fullmatch, keys)) and {"price", "fee"} <= keys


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
    return _read(table)


def read_trade_history(table: Table) -> TradeLog:
    return _read(replace(table, format="Binance trade history"))


def _read(table: Table) -> TradeLog:
    table.source.settings.setdefault("decimal", "point")
    time = next(name for name in table.columns if _DATE.fullmatch(key(name)))
    pair, side = table.pick(None, ["pair", "market", "symbol"]), table.pick(None, [("side",), ("type",)])
    size, fee = table.pick(None, [("executed",), ("quantity",), ("amount",)]), table.pick(None, ["fee"])
    table, currency = one_currency(table, [_assets(name)[1] for name in tickers_in(table, pair)])
    table, _ = _without_coins(table, size, pair)
    table = leave_out(table, table.numbers(size) == 0, "never filled")
    table, coins = _without_coins(table, fee, pair)
    if column := table.find("fee coin"):
        coins = [text or "" for text in table.texts(column)]

    tickers, price = tickers_in(table, pair), prices_in(table, table.pick(None, ["price"]))
    quantity = signed_quantities(table, size, side)
    fees, unvalued = _fees_in_quote(np.abs(np.nan_to_num(table.numbers(fee, missing=True))), coins, tickers, price)
    # A spot account cannot sell short: what it sells beyond its purchases was bought before the log begins.
    is_spot = table.find("realized profit") is None
    fills = fill_rows(
        table,
        table.times(time),
        quantity,
        price,
        ticker=tickers,
        fee=fees,
        closes=is_spot & (quantity < 0),
        basis=np.nan,
    )
    omissions = [f"Fees paid in {listed(unvalued)} have no price here, and are not deducted."] if unvalued else []
    return carry_in(trade_log(table, fills, "fills", {}, currency=currency, all_week=True, omissions=omissions))


def _assets(pair: str) -> tuple[str, str]:
    found = _PAIR.fullmatch(pair)
    return (found[1], found[2]) if found else (pair, "unknown")


def _without_coins(table: Table, column: str, pair: str) -> tuple[Table, list[str]]:
    """Splits cells such as 0.18SOL. The pair's own coin is tried first, since 1INCH begins with a digit."""
    numbers, coins = [], []
    for text, ticker in zip(table.texts(column), tickers_in(table, pair), strict=True):
        found = re.fullmatch(rf"(.*?\d) ?({re.escape(_assets(ticker)[0])}|[A-Z]{{2,10}})", text or "")
        numbers.append(found[1] if found else text)
        coins.append(found[2] if found else "")
    return replace(table, frame=table.frame.with_columns(pl.Series(column, numbers, dtype=pl.String))), coins


def _fees_in_quote(fees: Floats, coins: list[str], tickers: list[str], price: Floats) -> tuple[Floats, list[str]]:
    """Fees in the quote currency, and the coins of those that cannot be valued."""
    valued, unvalued = fees.copy(), set()
    for index, (coin, ticker) in enumerate(zip(coins, tickers, strict=True)):
        base, quote = _assets(ticker)
        if coin == base:
            valued[index] *= price[index]
        elif coin not in (quote, "") and fees[index]:
            valued[index] = 0
            unvalued.add(coin)
    return valued, sorted(unvalued)
