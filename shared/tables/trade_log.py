"""A trade log in one form, whichever platform wrote it and whether it listed fills or round trips."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdwater.shared.tables.meaning import Floats
from holdwater.shared.tables.names import listed
from holdwater.shared.tables.reading import Reading
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.times import Times, show_time
from holdwater.shared.text import counted

# Quantities that differ by less than this share of their size are equal: 0.1 + 0.2 closes 0.3.
DUST = 1e-9
_LONGEST_YEARS = 200


@dataclass
class TradeLog:
    """`fills` is oldest first, with these columns:

    time        local timestamp
    ticker      "" if the log names none
    book        fills net against each other only within one ticker and book; each round trip has its own
    quantity    positive for a purchase
    price       per unit; NaN for a carried position of unknown cost
    multiplier  money per unit and point; NaN where it has to be inferred from `pnl`
    fee         in money, positive for a cost
    pnl         what the platform says a closing fill realised; NaN if it does not say
    carried     a position held before the log begins, which is no real fill
    row         the user's number for the row
    """

    fills: pl.DataFrame
    reading: Reading
    row_word: str = "row"
    pnl_is_net: bool = True
    initial_capital: float | None = None
    currency: str | None = None
    # The period that the platform tested, which may be longer than the trades.
    start: np.datetime64 | None = None
    end: np.datetime64 | None = None
    all_week: bool = False
    deposits: list[tuple[np.datetime64, float]] = field(default_factory=list)
    # What the log leaves out, so that its profit cannot be complete.
    omissions: list[str] = field(default_factory=list)
    unsized_open_trades: int = 0


def fill_rows(table: Table, times: Times, quantity: Floats, price: Floats, **optional: Any) -> pl.DataFrame:
    """One fill per row of `table`. `optional` holds further columns of `TradeLog.fills`, as arrays or constants."""
    defaults = {"ticker": "", "book": 0, "multiplier": 1.0, "fee": 0.0, "pnl": np.nan, "carried": False}
    columns = {"time": times.local, "utc": times.utc, "quantity": quantity, "price": price, "row": table.rows}
    frame = pl.DataFrame(columns | defaults | optional)
    return frame.cast({"book": pl.Int64, "multiplier": pl.Float64, "fee": pl.Float64, "pnl": pl.Float64})


def trade_log(table: Table, fills: pl.DataFrame, kind: str, columns: dict[str, str], **facts: Any) -> TradeLog:
    """Puts fills in time order. Those at one instant keep the file's order, reversed if it is newest first."""
    if fills.is_empty():
        raise table.source.error(f"{table.source.label} holds no trades", "Give a log with at least one fill.")
    steps = np.diff(fills["utc"].to_numpy()).view(np.int64)
    newest_first = bool((steps <= 0).all() and steps.any()) and kind == "fills"
    fills = (fills.reverse() if newest_first else fills).sort("utc", maintain_order=True)
    times = fills["time"].to_numpy()
    if times.max() - times.min() > np.timedelta64(_LONGEST_YEARS * 365, "D"):
        odd = int(np.abs(times - times[len(times) // 2]).argmax())
        cause = f"{table.row_word} {fills['row'][odd]} is dated {show_time(times[odd])}, centuries from the others"
        raise table.source.error(cause, "Correct it. An open trade has an empty exit.")
    first, last = show_time(times.min()), show_time(times.max())
    reading = table.reading(columns, kind=kind, newest_first=newest_first, start=first, end=last)
    return TradeLog(fills.drop("utc"), reading, table.row_word, **facts)


def leave_out(table: Table, unwanted: NDArray[np.bool_], why: str) -> Table:
    if not unwanted.any():
        return table
    kept = table.take(~unwanted)
    kept.dropped = [*table.dropped, f"Left out {table.places(np.flatnonzero(unwanted))}: {why}."]
    kept.rows_dropped += int(unwanted.sum())
    if not len(kept):
        raise table.source.error(f"{table.source.label} holds no trades ({why})", "Give a log with at least one fill.")
    return kept


def one_currency(table: Table, currencies: list[str]) -> tuple[Table, str]:
    """Profits in several currencies cannot be added up, so the caller has to choose one."""
    names = sorted(set(currencies))
    chosen = table.source.choose(names, "currencies, and no exchange rates")
    others = [name for name in names if name != chosen]
    return leave_out(table, np.array(currencies) != chosen, f"in {listed(others)}"), chosen


def carry_in(log: TradeLog) -> TradeLog:
    """Adds the positions that closing fills imply were held before the log begins.

    It reads and removes two further columns: `closes`, whether a fill can only close, and `basis`, its cost per unit.
    """
    held: dict[tuple[str, int], float] = defaultdict(float)
    carried = []
    for fill in log.fills.iter_rows(named=True):
        book, quantity = (fill["ticker"], fill["book"]), fill["quantity"]
        closable = max(-held[book] * np.sign(quantity), 0)
        if fill["closes"] and (short := abs(quantity) - closable) > DUST * abs(quantity):
            opening = -short * np.sign(quantity)
            changes = {"quantity": opening, "price": fill["basis"], "fee": 0.0, "pnl": np.nan, "carried": True}
            carried.append(fill | changes | {"time": log.fills["time"].min()})
            held[book] += opening
        held[book] += quantity
    if carried:
        log.fills = pl.concat([pl.DataFrame(carried, schema=log.fills.schema), log.fills])
        tickers = list(dict.fromkeys(str(fill["ticker"]) for fill in carried))
        log.omissions.append(
            f"The log closes {counted(len(carried), 'position')} that it never opened ({listed(tickers, 4)})."
        )
    log.fills = log.fills.drop("closes", "basis")
    return log
