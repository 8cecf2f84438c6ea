"""The rows of a broker's history that are not fills: cash, cancellations, expiries, splits and transfers."""

import re
from collections import defaultdict

import numpy as np
import polars as pl

from holdwater.shared.i18n import say
from holdwater.shared.tables import trade_fields as fields
from holdwater.shared.tables.names import key
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.trade_log import DUST, TradeLog, leave_out, without_cancelled, without_unfilled

_UNFILLED = re.compile("cancell?ed|rejected|expired|invalid|new|pending|submitted|working|denied|已撤单?|全部撤单|废单")
_CASH = re.compile(
    r"deposit|withdraw|transfer|div|interest|balance|^holds?$|journal|wire|fee|tax|capgain|coupon|funding|rebate|cash"
    r"|分红|红利|股息|利息|银行|转账"
)
# The first pattern that fits an action says what kind of row it is.
_KINDS = {
    "cancel": "^cancel|cancell?ed$",
    "expiry": "expir|assign|exercis",
    "reverse split": "reversesplit",
    "split": "split",
}


def kind_of(action: str) -> str:
    word = key(action)
    if kind := next((kind for kind, pattern in _KINDS.items() if re.search(pattern, word)), None):
        return kind
    return "trade" if fields.side_of(action) else "cash" if _CASH.search(word) else "other"


def only_filled(table: Table, quantity: str | None) -> Table:
    if status := table.find("status") or table.find("状态"):
        unfilled = table.mapped(status, lambda text: bool(_UNFILLED.fullmatch(key(text))))
        # An order that was cancelled in part still counts, if the quantity read is the filled one.
        if quantity and re.search("(?i)fill|exec|成交", quantity):
            unfilled &= table.blank(quantity) | table.mapped(quantity, lambda text: not re.search("[1-9]", text))
        table = without_unfilled(table, unfilled)
    return table


def only_trades(table: Table, side: str | None, quantity: str, price: str, ticker: str | None) -> Table:
    """Keeps fills, expiries and splits."""
    table = only_filled(table, quantity)
    if side is None:
        return leave_out(table, table.blank(quantity) & table.blank(price), say("not a trade"))

    if table.mapped(side, lambda text: kind_of(text) == "trade").all():
        return table
    kinds = table.mapped(side, kind_of)
    names = table.texts(ticker) if ticker else [None] * len(table)
    unpriced, unsized = (table.mapped(each, lambda text: not re.search("[1-9]", text)) for each in (price, quantity))
    other = (kinds == "cash") | ((kinds != "trade") & unsized) | ((kinds == "other") & unpriced)
    moves_shares = table.mapped(side, lambda text: bool(re.search("transfer|journal", key(text))))
    moved = other & ~unsized & (unpriced | moves_shares) & np.array([bool(name) for name in names])
    if (moved := moved & ((kinds == "other") | moves_shares)).any():
        table.omissions.append(
            say("Holdings came or went without a trade ({moved}).", moved=table.places(np.flatnonzero(moved)))
        )
    table, kinds = leave_out(table, other, say("not a trade")), kinds[~other]
    if not (cancels := kinds == "cancel").any():
        return table
    ways = table.mapped(side, lambda text: fields.side_of(re.sub("(?i)cancel(l?ed)?", "", text)))
    sizes = [(text or "").lstrip("-") for text in table.texts(quantity)]
    trades = list(zip(np.array(names)[~other], ways, sizes, table.texts(price), strict=True))
    return without_cancelled(table, cancels, trades, trades)


def settle_events(log: TradeLog) -> TradeLog:
    """Turns each expiry into a closing fill at zero, and restates what a split came after. Reads the column `kind`."""
    fills = log.fills
    quantity, price = fills["quantity"].to_numpy(writable=True).copy(), fills["price"].to_numpy(writable=True).copy()
    kinds, times, tickers = fills["kind"].to_list(), fills["time"].to_numpy(), fills["ticker"].to_list()
    earlier: dict[str, list[int]] = defaultdict(list)
    held: dict[str, float] = defaultdict(float)
    for row, (kind, ticker) in enumerate(zip(kinds, tickers, strict=True)):
        if kind == "expiry":
            quantity[row] = -np.sign(held[ticker]) * min(abs(quantity[row]), abs(held[ticker]))
        elif kind != "trade":
            # A split lists the shares added. A reverse split lists the new ones, after the old ones under any name.
            change, quantity[row] = quantity[row], 0
            after = change if kind == "reverse split" else held[ticker] + change
            if abs(held[ticker]) > DUST and (ratio := after / held[ticker]) > 0:
                quantity[earlier[ticker]] *= ratio
                price[earlier[ticker]] /= ratio
                held[ticker] = after
                log.splits.setdefault(ticker, []).append((times[row].astype("M8[D]"), ratio))
        held[ticker] += quantity[row]
        earlier[ticker].append(row)
    restated = fills.with_columns(quantity=pl.Series(quantity), price=pl.Series(price))
    log.fills = restated.filter(pl.col("quantity") != 0).drop("kind")
    return log
