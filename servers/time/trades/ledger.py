"""Matching fills first in, first out: what each one realised, and what is still open."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from holdwater.shared.stats.serial import Floats
from holdwater.shared.tables import TradeLog
from holdwater.shared.tables.trade_log import DUST
from holdwater.shared.work import checkpoint

# An inferred multiplier this close to 1 is rounding, fees or a stablecoin's rate.
_NEAR_ONE = 0.1
_COLUMNS = ("time", "ticker", "book", "quantity", "price", "multiplier", "fee", "pnl")


@dataclass(slots=True)
class Lot:
    """Per unit: `cost` is in money (NaN if unknown), and `fee` is what opening it cost."""

    quantity: float
    cost: float
    fee: float


@dataclass(frozen=True)
class Episode:
    """One book from flat to flat, where the platform states its profit. Both profits are before known fees."""

    ticker: str
    by_prices: float
    stated: float
    traded: float


@dataclass
class _Book:
    lots: deque[Lot] = field(default_factory=deque)
    by_prices: float = 0.0
    stated: float = 0.0
    traded: float = 0.0
    is_stated: bool = False
    last_close: int | None = None


@dataclass(frozen=True)
class Ledger:
    """`fills` has these columns besides the log's own:

    realised    profit after the fees of both ends, on the fill that closes
    gross       the same before the fees that the log lists
    adjustment  stated profit less what prices and fees explain, on the fill that leaves a book flat
    ends_trade  whether it counts as a closed trade; the parts of one order, or of a listed trip, count once
    exposure    what all open positions cost, after the fill
    """

    fills: pl.DataFrame
    open_lots: dict[str, list[Lot]]
    episodes: list[Episode]
    round_trips: int
    multipliers: dict[str, float] = field(default_factory=dict)


def keep_ledger(log: TradeLog) -> Ledger:
    unknown = pl.col("multiplier").is_nan()
    ledger = _match(log.fills.with_columns(pl.col("multiplier").fill_nan(1.0)), log)
    inferred = _multipliers(ledger.episodes, set(log.fills.filter(unknown)["ticker"]))
    if not inferred:
        return ledger
    found = pl.col("ticker").replace_strict(inferred, default=1.0, return_dtype=pl.Float64)
    ledger = _match(log.fills.with_columns(pl.col("multiplier").fill_nan(found)), log)
    ledger.multipliers.update(inferred)
    return ledger


def _match(fills: pl.DataFrame, log: TradeLog) -> Ledger:
    pnl_is_net, listed = log.pnl_is_net, log.reading.kind == "round trips"
    realised, gross, adjustment, exposure = np.zeros((4, len(fills)))
    ends_trade = np.zeros(len(fills), dtype=bool)
    books: dict[tuple[str, int], _Book] = defaultdict(_Book)
    episodes, round_trips, invested = [], 0, 0.0
    rows = fills.select(_COLUMNS).cast({"time": pl.Int64}).iter_rows()
    for n, (time, ticker, number, quantity, price, multiplier, fee, pnl) in enumerate(rows):
        if n % 20_000 == 0:
            checkpoint(n, len(fills), "Matching fills")
        book, value, unit_fee = books[ticker, number], price * multiplier, fee / abs(quantity)
        left, profit, fees, released, known = _close(book.lots, quantity, value, unit_fee)
        invested -= released
        if known or (left != quantity and not math.isnan(pnl)):
            stated = profit if math.isnan(pnl) else pnl + fees * pnl_is_net
            realised[n], gross[n] = stated - fees, stated
            ends_trade[n] = not book.traded if listed else book.last_close != time or not math.isnan(pnl)
            book.last_close = time
            book.is_stated |= known and not math.isnan(pnl)
            book.by_prices += profit
            book.stated += stated if known else 0
            book.traded += released + abs((quantity - left) * value)
        if left != quantity and not book.lots:
            round_trips += known
            adjustment[n] = book.stated - book.by_prices
            if book.is_stated:
                episodes.append(Episode(ticker, book.by_prices, book.stated, book.traded))
            del books[ticker, number]
        if left:
            book = books[ticker, number]
            book.lots.append(Lot(left, value, unit_fee))
            book.last_close = None
            invested += 0 if math.isnan(value) else abs(left * value)
        exposure[n] = invested

    open_lots: dict[str, list[Lot]] = defaultdict(list)
    for (ticker, _), book in books.items():
        open_lots[ticker] += book.lots
    added = {"realised": realised, "gross": gross, "adjustment": adjustment, "ends_trade": ends_trade}
    return Ledger(fills.hstack(pl.DataFrame(added | {"exposure": exposure})), dict(open_lots), episodes, round_trips)


def _close(lots: deque[Lot], quantity: float, value: float, unit_fee: float) -> tuple[float, float, float, float, bool]:
    """Closes the oldest lots. Gives the quantity left over, profit, fees, cost released, and if any cost was known."""
    left, profit, fees, released, known = quantity, 0.0, 0.0, 0.0, False
    while left and lots and (lots[0].quantity > 0) != (left > 0):
        lot = lots[0]
        size = math.copysign(min(abs(lot.quantity), abs(left)), lot.quantity)
        if not math.isnan(lot.cost):
            profit += size * (value - lot.cost)
            fees += abs(size) * (lot.fee + unit_fee)
            released += abs(size * lot.cost)
            known = True
        dust = DUST * max(abs(quantity), abs(lot.quantity))
        lot.quantity -= size
        left = left + size if abs(left + size) > dust else 0.0
        if abs(lot.quantity) <= dust:
            lots.popleft()
    return left, profit, fees, released, known


def _multipliers(episodes: list[Episode], tickers: set[str]) -> dict[str, float]:
    """Money per point for futures and currency lots, as the slope of stated profit on the move in price."""
    by_ticker = defaultdict(list)
    for each in episodes:
        if each.ticker in tickers:
            by_ticker[each.ticker].append((each.by_prices, each.stated, each.traded))
    found = {}
    for ticker, rows in by_ticker.items():
        moves, stated, traded = np.array(rows).T
        slope = _slope(moves, stated, traded)
        if slope > 0 and abs(slope - 1) > _NEAR_ONE:
            found[ticker] = float(f"{slope:.4g}")
    return found


def _slope(moves: Floats, stated: Floats, traded: Floats) -> float:
    """Costs that the log does not list grow with the value traded, so that is fitted too where it can be."""
    if not moves.any():
        return 1.0
    design = np.column_stack([moves / np.abs(moves).max(), traded / traded.max()])
    if len(moves) > 3 and np.linalg.cond(design) < 30:
        return float(np.linalg.lstsq(design, stated)[0][0] / np.abs(moves).max())
    slope = float(moves @ stated / (moves @ moves))
    # With so little to go on, a gap that costs of under 1% would explain is put down to them.
    return 1.0 if np.all(np.abs(stated - moves) <= 0.01 * traded) and slope < 2 else slope
