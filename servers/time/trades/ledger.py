"""Matching fills first in, first out: what each one realised, and what is still open."""

import math
from array import array
from collections import defaultdict, deque
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdwater.shared.stats.serial import Floats
from holdwater.shared.tables import TradeLog
from holdwater.shared.tables.totals import LARGEST_TICKET
from holdwater.shared.tables.trade_log import DUST
from holdwater.shared.work import checkpoint

Rows = NDArray[np.intp]

# An inferred multiplier this close to 1 is rounding, fees or a stablecoin's rate.
_NEAR_ONE = 0.1
_COLUMNS = ("time", "ticker", "book", "quantity", "price", "multiplier", "fee", "pnl")
_EPISODES = {"ticker": pl.String, "by_prices": pl.Float64, "stated": pl.Float64, "traded": pl.Float64}


@dataclass(slots=True)
class Lot:
    """Per unit: `cost` is in money (NaN if unknown), and `fee` is what opening it cost."""

    quantity: float
    cost: float
    fee: float


@dataclass(slots=True)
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

    `episodes` has a row for each time that a book went from flat to flat at a profit that the platform states: its
    `ticker`, the profit `by_prices` and as `stated` (both before known fees), and the value `traded`.
    """

    fills: pl.DataFrame
    open_lots: dict[str, list[Lot]]
    episodes: pl.DataFrame
    round_trips: int
    multipliers: dict[str, float] = field(default_factory=dict)


def keep_ledger(log: TradeLog) -> Ledger:
    unknown = pl.col("multiplier").is_nan()
    ledger = _match(log.fills.with_columns(pl.col("multiplier").fill_nan(1.0)), log)
    inferred = _multipliers(ledger.episodes, log.fills.filter(unknown)["ticker"].unique())
    if not inferred:
        return ledger
    found = pl.col("ticker").replace_strict(inferred, default=1.0, return_dtype=pl.Float64)
    ledger = _match(log.fills.with_columns(pl.col("multiplier").fill_nan(found)), log)
    ledger.multipliers.update(inferred)
    return ledger


def _match(fills: pl.DataFrame, log: TradeLog) -> Ledger:
    # Rows are realised, gross, adjustment, ends_trade, and the change in what open positions cost.
    figures = np.zeros((5, len(fills)))
    opens, closes = _plain_pairs(fills)
    paired = _match_pairs(fills, opens, closes, log.pnl_is_net, figures)
    others = np.ones(len(fills), dtype=bool)
    others[opens] = others[closes] = False
    figures[:, others], open_lots, episodes, round_trips = _match_lots(fills.filter(others), log)
    added = dict(zip(("realised", "gross", "adjustment"), figures, strict=False))
    added |= {"ends_trade": figures[3] != 0, "exposure": figures[4].cumsum()}
    return Ledger(fills.hstack(pl.DataFrame(added)), open_lots, pl.concat([paired, episodes]), round_trips + len(opens))


def _plain_pairs(fills: pl.DataFrame) -> tuple[Rows, Rows]:
    """Each book's first fills, for as long as they open a position and at once close it whole. They need no lots."""
    names = fills["ticker"].cast(pl.Enum(fills["ticker"].unique())).to_physical().to_numpy()
    key = fills["book"].to_numpy() * (int(names.max()) + 1) + names
    order = np.argsort(key, kind="stable")
    key, quantity = key[order], fills["quantity"].to_numpy()[order]
    priced = np.isfinite(fills["price"].to_numpy()[order])
    place = np.arange(len(key))
    first = np.maximum.accumulate(np.where(np.append(True, key[1:] != key[:-1]), place, 0))
    pairs = np.append((key[1:] == key[:-1]) & (quantity[1:] == -quantity[:-1]) & priced[1:] & priced[:-1], False)
    even = (place - first) % 2 == 0
    last_break = np.maximum.accumulate(np.where(even & ~pairs, place, -1))
    opens = np.flatnonzero(even & (last_break < first))
    return order[opens], order[opens + 1]


def _match_pairs(fills: pl.DataFrame, opens: Rows, closes: Rows, pnl_is_net: bool, figures: Floats) -> pl.DataFrame:
    """Fills in `figures`, and gives the episodes."""
    quantity, fee, pnl = fills["quantity"].to_numpy()[opens], fills["fee"].to_numpy(), fills["pnl"].to_numpy()[closes]
    value = (fills["price"] * fills["multiplier"]).to_numpy()
    profit, fees = quantity * (value[closes] - value[opens]), fee[opens] + fee[closes]
    stated, cost = np.where(np.isnan(pnl), profit, pnl + fees * pnl_is_net), np.abs(quantity * value[opens])
    figures[:, closes] = stated - fees, stated, stated - profit, np.ones(len(closes)), -cost
    figures[4, opens] = cost
    columns = fills["ticker"].gather(closes), profit, stated, cost + np.abs(quantity * value[closes])
    return pl.DataFrame(dict(zip(_EPISODES, columns, strict=True))).filter(~np.isnan(pnl))


def _match_lots(fills: pl.DataFrame, log: TradeLog) -> tuple[Floats, dict[str, list[Lot]], pl.DataFrame, int]:
    pnl_is_net, listed = log.pnl_is_net, log.reading.kind == "round trips"
    realised, gross, adjustment, ends_trade, invested = figures = [array("d", bytes(8 * len(fills))) for _ in range(5)]
    books: dict[tuple[str, int], _Book] = defaultdict(_Book)
    episodes, round_trips = [], 0
    rows = fills.select(_COLUMNS).cast({"time": pl.Int64}).iter_rows()
    for n, (time, ticker, number, quantity, price, multiplier, fee, pnl) in enumerate(rows):
        if n % 20_000 == 0:
            checkpoint(n, len(fills), "Matching fills")
        book, value, unit_fee, left = books[ticker, number], price * multiplier, fee / abs(quantity), quantity
        if book.lots and (book.lots[0].quantity > 0) != (quantity > 0):
            left, profit, fees, released, known = _close(book.lots, quantity, value, unit_fee)
            invested[n], is_stated = -released, not math.isnan(pnl)
            if known or is_stated:
                stated = pnl + fees * pnl_is_net if is_stated else profit
                realised[n], gross[n] = stated - fees, stated
                ends_trade[n] = not book.traded if listed else book.last_close != time or is_stated
                book.last_close = time
                book.is_stated |= known and is_stated
                book.by_prices += profit
                book.stated += stated if known else 0
                book.traded += released + abs((quantity - left) * value)
            if not book.lots:
                round_trips += known
                adjustment[n] = book.stated - book.by_prices
                if book.is_stated:
                    episodes.append((ticker, book.by_prices, book.stated, book.traded))
                book = books[ticker, number] = _Book(book.lots)
        if left:
            book.lots.append(Lot(left, value, unit_fee))
            book.last_close = None
            invested[n] += 0 if math.isnan(value) else abs(left * value)

    open_lots: dict[str, list[Lot]] = defaultdict(list)
    for (ticker, _), book in books.items():
        if book.lots:
            open_lots[ticker] += book.lots
    return np.array(figures), dict(open_lots), pl.DataFrame(episodes, _EPISODES, orient="row"), round_trips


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


def _multipliers(episodes: pl.DataFrame, tickers: pl.Series) -> dict[str, float]:
    """Money per point for futures and currency lots, as the slope of stated profit on the move in price."""
    found = {}
    for rows in episodes.filter(pl.col("ticker").is_in(tickers.implode())).partition_by("ticker"):
        ticker, (moves, stated, traded) = rows["ticker"][0], rows.drop("ticker").to_numpy().T
        slope = _slope(moves, stated, traded)
        if slope > 0 and abs(slope - 1) > _NEAR_ONE:
            found[ticker] = float(f"{slope:.4g}")
    return found


def _slope(moves: Floats, stated: Floats, traded: Floats) -> float:
    """Costs that the log does not list grow with the value traded, so that is fitted too where it can be."""
    # Where most trades fit as they stand, the others are wrong, and must not bend the fit.
    if not moves.any() or np.isclose(stated, moves, rtol=0.01, atol=0)[moves != 0].mean() > 0.5:
        return 1.0
    slope, gap = float(moves @ stated / (moves @ moves)), moves - stated
    # On small trades, a flat commission that is not listed looks like a multiplier.
    if slope < 2 and np.all((gap >= 0) & (gap <= np.minimum(LARGEST_TICKET, traded / 8))):
        return 1.0
    design = np.column_stack([moves / np.abs(moves).max(), traded / traded.max()])
    if len(moves) > 3 and np.linalg.cond(design) < 30:
        return float(np.linalg.lstsq(design, stated)[0][0] / np.abs(moves).max())
    # With so little to go on, a gap that costs of under 1% would explain is put down to them.
    return 1.0 if np.all(np.abs(stated - moves) <= 0.01 * traded) and slope < 2 else slope
