"""A table with one round trip a row, as backtesting.py, vectorbt and freqtrade write them."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdwater.shared.tables import trade_fields as fields
from holdwater.shared.tables.meaning import Floats
from holdwater.shared.tables.names import key
from holdwater.shared.tables.table import Likely, Table
from holdwater.shared.tables.times import Times
from holdwater.shared.tables.trade_log import TradeLog, fill_rows, trade_log
from holdwater.shared.text import quote

_PNL: Likely = [
    ("net pnl", "net p&l", "pnl net", "net profit", "profit abs", "pnlcomm"),
    ("pnl", "p&l", "profit", "profit loss", "realized pnl", "realised pnl", "gross pnl"),
]
_ENTRY, _EXIT = ("entry", "open"), ("exit", "close")


@dataclass(frozen=True)
class Leg:
    """One end of each round trip."""

    table: Table
    times: Times
    price: Floats
    fee: Floats | float = 0.0


def holds_round_trips(table: Table) -> bool:
    """Open and close prices alone may just describe the day of a fill."""
    priced = _price_column(table, _ENTRY) and _price_column(table, _EXIT)
    return bool(priced and (table.pick_optional(None, _time_names(_EXIT)) or table.find("exit price")))


def round_trips_from(table: Table, fees: Floats | None = None, **facts: Any) -> TradeLog:
    """With `fees`, the caller knows the platform: they are each trip's, and its stated profit is net."""
    used = {
        "entry": table.pick(None, _time_names(_ENTRY)),
        "exit": table.pick(None, _time_names(_EXIT)),
        "entry price": _price_column(table, _ENTRY),
        "exit price": _price_column(table, _EXIT),
        "quantity": table.pick(None, fields.QUANTITY),
        "ticker": table.pick_optional(None, fields.TICKER),
        "side": fields.side_column(table, ("side", "direction", "type", "position", "trade type")),
        "pnl": table.pick_optional(None, _PNL),
    }
    columns = {role: name for role, name in used.items() if name}
    entry_times, exit_times = _both_times(table, columns["entry"], columns["exit"])
    entry_price = fields.prices_in(table, columns["entry price"])
    exit_price = fields.prices_in(table, columns["exit price"], zero=True, missing=True)
    closed = ~np.isnat(exit_times.local) & ~_marked_open(table)
    if (unpriced := closed & np.isnan(exit_price)).any():
        raise table.error(int(unpriced.argmax()), columns["exit price"], "has no value", "Fill it in.")
    quantity = fields.signed_quantities(table, columns["quantity"], used["side"])
    if not used["side"] and (short := table.find("is_short")):
        quantity = np.where(table.booleans(short, missing=True), -np.abs(quantity), quantity)

    size = table.pick_optional(None, fields.MULTIPLIER)
    multiplier = fields.prices_in(table, size) if size else np.ones(len(table))
    pnl = table.numbers(columns["pnl"], missing=True) if "pnl" in columns else np.full(len(table), np.nan)
    gross = quantity * (exit_price - entry_price) * multiplier
    if fees is None and "pnl" in columns and _is_a_rate(pnl, gross, quantity * entry_price * multiplier):
        table.notes.append(f"{quote(columns.pop('pnl'), 40)} holds rates of return, so profit comes from the prices.")
        pnl = np.full(len(table), np.nan)
    if fees is None:
        if names := fields.fee_columns(table):
            columns["fee"] = " + ".join(names)
        fees = fields.fees_in(table, names, quantity * entry_price * multiplier)
        if np.nansum(np.abs(pnl - gross)) < np.nansum(np.abs(pnl + fees - gross)):
            pnl = pnl - fees
            table.notes.append("The stated profit is before fees, so they were deducted.")
    if not (used["side"] or (quantity < 0).any()):
        quantity = _sides_from_profit(table, quantity, gross, pnl + fees)

    exit_fee = np.where(closed, fees / 2, 0)
    fills = legs_as_fills(
        Leg(table, entry_times, entry_price, fees - exit_fee),
        Leg(table, exit_times, exit_price, exit_fee),
        quantity,
        closed,
        pnl,
        ticker=fields.tickers_in(table, used["ticker"]),
        multiplier=multiplier if size or "pnl" not in columns else np.nan,
    )
    return trade_log(replace(table, format=_platform(table)), fills, "round trips", columns, **facts)


def legs_as_fills(
    entry: Leg, exit: Leg, quantity: Floats, closed: NDArray[np.bool_], pnl: Floats, **shared: Any
) -> pl.DataFrame:
    """Two fills for each closed trip and one for each open trip, in a book of their own."""
    if (early := closed & (exit.times.utc < entry.times.utc)).any():
        cause = f"{exit.table.place(int(early.argmax()))}: the trade is closed before it is opened"
        raise exit.table.source.error(cause, "Check its dates, and whether day and month are swapped.")
    if not quantity.all():
        cause = f"{entry.table.place(int((quantity == 0).argmax()))}: the quantity is zero"
        raise entry.table.source.error(cause, "Remove that trade, or give its size.")
    book = np.arange(len(quantity))
    opens = fill_rows(entry.table, entry.times, quantity, entry.price, book=book, fee=entry.fee, **shared)
    closes = fill_rows(exit.table, exit.times, -quantity, exit.price, book=book, fee=exit.fee, pnl=pnl, **shared)
    # At one instant, earlier trips close before later ones open.
    both = pl.concat([opens, closes.filter(closed)]).with_columns(opened=pl.col("utc").first().over("book"))
    return both.sort("opened", "book", maintain_order=True).drop("opened")


def _time_names(ends: tuple[str, ...]) -> Likely:
    kinds = ("datetime", "date", "time", "timestamp", "index", "dt", "ts")
    return [tuple(name for end in ends for name in (f"{end} {kind}", f"{kind} {end}")) for kind in kinds]


def _price_column(table: Table, ends: tuple[str, ...]) -> str | None:
    forms = ("{} price", "avg {} price", "price {}", "{} rate", "{} px")
    return table.pick_optional(None, [(form.format(end),) for end, form in product(ends, forms)])


def _both_times(table: Table, entry: str, exit: str) -> tuple[Times, Times]:
    """Both columns use one order of day and month, so either may settle it."""
    both = pl.concat([table.frame[entry].cast(pl.String), table.frame[exit].cast(pl.String)])
    if table.frame[entry].dtype == pl.String and entry not in table.clocks:
        stacked = replace(table, frame=pl.DataFrame({f"{entry} or {exit}": both}), rows=np.tile(table.rows, 2))
        order = stacked.times(stacked.columns[0], missing=True).order
        table = replace(table, date_order=order)
    return table.times(entry), table.times(exit, missing=True)


def _marked_open(table: Table) -> NDArray[np.bool_]:
    if column := table.find("is_open"):
        return table.booleans(column, missing=True)
    if column := table.find("status"):
        return np.array([key(text or "") == "open" for text in table.texts(column)])
    return np.zeros(len(table), dtype=bool)


def _is_a_rate(stated: Floats, gross: Floats, value: Floats) -> bool:
    """Whether a profit column is far nearer to each trip's return, in decimals or percent, than to its money."""
    rate = np.abs(gross / np.where(value == 0, np.nan, value))
    money, decimal, percent = (np.nansum(np.abs(np.abs(stated) - each)) for each in (np.abs(gross), rate, 100 * rate))
    return bool(min(decimal, percent) < 0.2 * min(money, np.nansum(np.abs(stated))))


def _sides_from_profit(table: Table, quantity: Floats, gross: Floats, stated: Floats) -> Floats:
    """Without a side, a trip that made just what a long would have lost was a short."""
    short = (gross != 0) & (np.abs(stated + gross) < 0.2 * np.abs(gross))
    if short.any():
        table.notes.append("There is no side column: shorts were told from longs by the sign of their profit.")
    return np.where(short, -quantity, quantity)


def _platform(table: Table) -> str:
    keys = set(map(key, table.columns))
    if {"entrybar", "exitbar", "returnpct"} <= keys:
        return "backtesting.py trades"
    return "vectorbt trades" if {"avgentryprice", "entryfees"} <= keys else table.format
