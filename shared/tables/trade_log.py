"""A trade log in one form, whichever platform wrote it and whether it listed fills or round trips."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say
from holdwater.shared.tables.meaning import Floats
from holdwater.shared.tables.names import listed
from holdwater.shared.tables.reading import Reading
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.times import Times, show_time
from holdwater.shared.tables.totals import Total

# Quantities that differ by less than this share of their size are equal: 0.1 + 0.2 closes 0.3.
DUST = 1e-9
_LONGEST_YEARS = 200


class NothingFilledError(InputError):
    """The log lists only orders that were never filled."""

    orders = 0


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
    closes      whether it can only reduce a position
    basis       for such a fill, what a unit of the position cost; NaN if unknown
    quoted      whether the market traded at this price on this day, which is not so of an expiry or a mean price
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
    # Orders that it lists, and that were never filled.
    unfilled: int = 0
    # Of each fill, where the log names its order.
    order_ids: pl.Series | None = None
    totals: list[Total] = field(default_factory=list)
    # Splits that the log itself lists, by ticker. Its earlier fills are already restated in the new shares.
    splits: dict[str, list[tuple[np.datetime64, float]]] = field(default_factory=dict)
    # Whether a closing fill may go on to open a position the other way.
    reverses: bool = False


def fill_rows(table: Table, times: Times, quantity: Floats, price: Floats, **optional: Any) -> pl.DataFrame:
    """One fill per row of `table`. `optional` holds further columns of `TradeLog.fills`, as arrays or constants."""
    defaults = {"ticker": "", "book": 0, "multiplier": 1.0, "fee": 0.0, "pnl": np.nan, "carried": False}
    defaults |= {"closes": False, "basis": np.nan, "quoted": True}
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
    if kind == "fills" and (name := table.find("order id")) and len(table) == len(fills):
        facts["order_ids"] = table.frame[name]
    return TradeLog(
        fills.drop("utc"), reading, table.row_word, omissions=list(table.omissions), unfilled=table.unfilled, **facts
    )


def leave_out(table: Table, unwanted: NDArray[np.bool_], why: str) -> Table:
    if not unwanted.any():
        return table
    kept = table.take(~unwanted)
    kept.dropped = [
        *table.dropped,
        say("Left out {unwanted}: {why}.", unwanted=table.places(np.flatnonzero(unwanted)), why=why),
    ]
    kept.rows_dropped += int(unwanted.sum())
    if not len(kept):
        raise table.source.error(f"{table.source.label} holds no trades ({why})", "Give a log with at least one fill.")
    return kept


def without_unfilled(table: Table, unfilled: NDArray[np.bool_]) -> Table:
    if len(table) and unfilled.all():
        cause = f"{table.source.label} holds no trades (never filled)"
        error = NothingFilledError(table.source.argument, cause, "Give a log with at least one fill.")
        error.orders = len(table)
        raise error
    kept = leave_out(table, unfilled, say("never filled"))
    kept.unfilled += int(unfilled.sum())
    return kept


def one_currency(table: Table, currencies: list[str]) -> tuple[Table, str]:
    """Profits in several currencies cannot be added up, so the caller has to choose one."""
    names = sorted(set(currencies))
    chosen = table.source.choose(names, "currencies, and no exchange rates")
    others = [name for name in names if name != chosen]
    return leave_out(table, np.array(currencies) != chosen, say("in {currencies}", currencies=listed(others))), chosen


def without_cancelled(table: Table, cancels: NDArray[np.bool_], own: list[Any], undone: list[Any]) -> Table:
    """Leaves out each row that cancels a trade, and that trade: the nearest row whose `own` key is its `undone` key."""
    rows: dict[Any, list[int]] = defaultdict(list)
    for row, name in enumerate(own):
        rows[name].append(row)
    gone = np.zeros(len(table), dtype=bool)
    for row in np.flatnonzero(cancels).tolist():
        if gone[row]:
            continue
        gone[row] = True
        if others := [(cancels[other], abs(other - row), other) for other in rows[undone[row]] if not gone[other]]:
            gone[min(others)[2]] = True
        else:
            table.omissions.append(say("The log cancels a trade that it does not list ({row}).", row=table.place(row)))
    return leave_out(table, gone, say("a cancelled trade and its cancellation"))


def carry_in(log: TradeLog) -> TradeLog:
    """Adds the positions that closing fills imply were held before the log begins, in place of any added earlier."""
    if not log.fills["closes"].any():
        return log
    fills = log.fills.filter(~pl.col("carried"))
    held: dict[tuple[str, int], float] = defaultdict(float)
    rows, openings = [], []
    for row, (ticker, book, quantity, closes) in enumerate(fills["ticker", "book", "quantity", "closes"].iter_rows()):
        closable = max(-held[ticker, book] if quantity > 0 else held[ticker, book], 0)
        short, dust = abs(quantity) - closable, DUST * abs(quantity)
        if closes and short > dust and not (log.reverses and closable > dust):
            rows.append(row)
            openings.append(-math.copysign(short, quantity))
            held[ticker, book] += openings[-1]
        held[ticker, book] += quantity
    carried = fills[rows].with_columns(
        time=fills["time"].min(), quantity=pl.Series(openings), price="basis", fee=0.0, pnl=np.nan, carried=True
    )
    log.fills = pl.concat([carried.cast(fills.schema), fills]) if rows else fills
    return log
