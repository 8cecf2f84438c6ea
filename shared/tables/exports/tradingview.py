"""TradingView's list of trades: two rows a trade, with the same profit on both, under four sets of column names."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from holdwater.shared.i18n import say
from holdwater.shared.tables.names import key
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.trade_fields import prices_in
from holdwater.shared.tables.trade_log import TradeLog, trade_log
from holdwater.shared.tables.trip_profits import stated_totals
from holdwater.shared.tables.trip_tables import Leg, legs_as_fills

# Each pattern is matched against a column's key. Money columns end in their currency.
_COLUMNS = {
    "trade": "trade|tradenumber|tradeno",
    "type": "type",
    "date": "datetime|dateandtime",
    "price": "price[a-z]*",
    "quantity": "contracts|quantity|(position)?sizeqty",
    "pnl": "(profit|(net)?pn?l)(?!pct)(?P<currency>[a-z]*)",
}


def columns_of(table: Table) -> dict[str, str] | None:
    """The columns by role, if this is a TradingView list."""
    found = {}
    for role, pattern in _COLUMNS.items():
        if (name := next((name for name in table.columns if re.fullmatch(pattern, key(name))), None)) is None:
            return None
        found[role] = name
    is_list = table.frame[found["type"]].cast(pl.String).str.contains("(?i)entry|exit").any()
    return found if is_list else None


def read_trades(table: Table, columns: dict[str, str]) -> TradeLog:
    table = replace(table, format="TradingView list of trades")
    entry_rows, exit_rows = _pair_rows(table, columns)
    entries, exits = table.take(entry_rows), table.take(exit_rows)
    # An open trade has an exit row too: blank in old exports, priced at the last bar in new ones.
    closed = ~exits.blank(columns["pnl"]) & (entry_rows != exit_rows)
    for column in filter(None, (table.find("signal"), columns["date"])):
        closed &= np.array([key(text or "") != "open" for text in exits.texts(column)])
    exits = table.take(np.where(closed, exit_rows, entry_rows))
    order = table.take(np.append(entry_rows, exit_rows[closed])).times(columns["date"]).order
    entries.date_order = exits.date_order = order

    size = entries.numbers(columns["quantity"], missing=True)
    sized = ~np.isnan(size) | closed
    omissions = [] if sized.all() else [say("An open trade has no size in this export, so it is left out.")]
    entries, exits, closed = entries.take(sized), exits.take(sized), closed[sized]
    short = np.array(["short" in key(text or "") for text in entries.texts(columns["type"])], dtype=bool)
    fills = legs_as_fills(
        Leg(entries, entries.times(columns["date"]), prices_in(entries, columns["price"])),
        Leg(exits, exits.times(columns["date"]), prices_in(exits, columns["price"])),
        np.abs(entries.numbers(columns["quantity"])) * np.where(short, -1, 1),
        closed,
        exits.numbers(columns["pnl"], missing=True),
        multiplier=np.nan,
    )
    table.notes.append("TradingView names no ticker and no time zone.")
    money = re.fullmatch(_COLUMNS["pnl"], key(columns["pnl"]))
    currency = money["currency"].upper() or None if money else None
    table.omissions += omissions
    done, totals = exits.take(closed), []
    if closed.any():
        profits = [done.numbers(columns["pnl"])]
        orders = [np.arange(len(done)), np.argsort(done.times(columns["date"]).utc, kind="stable")]
        totals = list(stated_totals(done, None, profits, [""] * len(done), orders))
    log = trade_log(table, fills, "round trips", columns, currency=currency, totals=totals)
    log.unsized_open_trades = int((~sized).sum())
    log.reading.newest_first = bool(entry_rows[0] > entry_rows[-1])
    return log


def _pair_rows(table: Table, columns: dict[str, str]) -> tuple[np.ndarray, np.ndarray]:
    """Positions of each trade's entry and exit, by trade number. A trade with no exit row has its entry twice."""
    entries: dict[float, int] = {}
    exits: dict[float, int] = {}
    for index, (number, kind) in enumerate(
        zip(table.numbers(columns["trade"]), table.texts(columns["type"]), strict=True)
    ):
        found = re.match("entry|exit|margin", key(kind or ""))
        if found is None:
            raise table.error(index, columns["type"], "is neither an entry nor an exit", "Export the list again.")
        if (entries if found[0] == "entry" else exits).setdefault(number, index) != index:
            raise table.error(index, columns["trade"], "is a duplicate trade number", "Give one export at a time.")
    for number in exits.keys() - entries.keys():
        raise table.error(exits[number], columns["trade"], "has an exit but no entry", "Export the whole list.")
    numbers = sorted(entries)
    return np.array([entries[n] for n in numbers]), np.array([exits.get(n, entries[n]) for n in numbers])
