"""Daily profit and turnover: positions marked to each day's close where there are prices, or else as trades close."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdwater.servers.time.trades.dead_prices import LONGEST_HOLIDAY, dead_bars
from holdwater.servers.time.trades.dips import dips
from holdwater.servers.time.trades.ledger import Ledger
from holdwater.shared.errors import InputError
from holdwater.shared.stats.serial import Floats
from holdwater.shared.tables import Bars, Prices, TradeLog
from holdwater.shared.tables.cadence import trading_days
from holdwater.shared.tables.names import listed
from holdwater.shared.tables.times import Stamps
from holdwater.shared.tables.trade_log import DUST
from holdwater.shared.work import checkpoint

# The longest that a market closes, in calendar days, and the longest weekend.
LONGEST_CLOSURE = 12
LONGEST_WEEKEND = 4


@dataclass(frozen=True)
class Holding:
    """One ticker's part. It was held on `unmarked_days` without a current price, and on `dead_days` at a stale one."""

    ticker: str
    fills: pl.DataFrame
    bars: Bars | None
    pnl: float
    position: float
    unrealised: float | None
    unmarked_days: int
    dead_days: Stamps


@dataclass(frozen=True)
class Marked:
    days: Stamps
    pnl: Floats
    traded: Floats
    holdings: list[Holding]
    # Tickers whose fills are at adjusted prices.
    adjusted: list[str]
    # How far below its close each day's equity stood: at the worst price of one position, and of all at once.
    deepest_dip: Floats
    all_dips: Floats


def bars_by_ticker(tickers: list[str], prices: Prices | None) -> dict[str, Bars]:
    if prices is None:
        return {}
    names = list(prices.bars)
    if len(tickers) == 1 == len(names) and (not tickers[0].strip("0") or not names[0]):
        return {tickers[0]: prices.bars[names[0]]}
    if names == [""]:
        cause = f"it is one series with no ticker, but the log trades {listed(tickers)}"
        raise InputError("prices", cause, "Give a column for each ticker, or rows of date, ticker and close.")
    if tickers == [""]:
        cause = f"the log names no ticker, and there are prices for {listed(names)}"
        raise InputError("prices", cause, "Give the traded one only, or choose its column by a suffix: prices.csv#SPY.")
    found = {ticker: bars for ticker in tickers if (bars := prices.get(ticker))}
    if not found:
        cause = f"it has {listed(names)}, but the log trades {listed(tickers)}"
        raise InputError("prices", cause, "Name the tickers as the log does.")
    return found


def mark(log: TradeLog, ledger: Ledger, given: dict[str, Bars]) -> Marked:
    groups = ledger.fills.partition_by("ticker", as_dict=True, maintain_order=True)
    chosen = {ticker: _as_traded(each, groups[ticker,]) for ticker, each in given.items()}
    adjusted = [ticker for ticker in given if chosen[ticker] is not given[ticker]]
    bars = {ticker: each.daily() for ticker, each in chosen.items()}
    days = _calendar(log, ledger, bars)
    pnl, traded, deepest_dip, all_dips = np.zeros((4, len(days)))
    holdings: list[Holding] = []
    for (name,), fills in groups.items():
        checkpoint(len(holdings), len(groups), "Marking positions")
        ticker = str(name)
        place = np.searchsorted(days, fill_days(fills))
        value = (fills["quantity"] * fills["price"] * fills["multiplier"]).to_numpy()
        traded += np.bincount(place, np.where(fills["carried"], 0, np.abs(value)), len(days))
        position = np.bincount(place, fills["quantity"], len(days)).cumsum()
        position[np.abs(position) <= DUST * np.abs(fills["quantity"].to_numpy()).sum()] = 0
        lots = ledger.open_lots.get(ticker, [])
        unrealised: float | None
        dead = days[:0]
        if ticker in bars:
            own, worth = _marked_pnl(fills, place, position, days, bars[ticker])
            unrealised = float(
                np.nansum([lot.quantity * (worth - lot.cost) - abs(lot.quantity) * lot.fee for lot in lots])
            )
            unmarked = (position != 0) & ~_is_current(days, bars[ticker].dates)
            if is_daily(bars[ticker].dates):
                dead = np.intersect1d(
                    days[position != 0], bars[ticker].dates[dead_bars(bars[ticker], LONGEST_HOLIDAY + 1)]
                )
                if lots and dead_bars(bars[ticker], LONGEST_HOLIDAY + 1)[-1]:
                    unrealised = None
                dip = dips(fills, chosen[ticker], days)
                deepest_dip, all_dips = np.minimum(deepest_dip, dip), all_dips + dip
        else:
            own, unmarked = np.bincount(place, fills["realised"], len(days)).astype(np.float64), position != 0
            unrealised = None if lots else 0.0
        pnl += own
        holdings.append(
            Holding(
                ticker, fills, bars.get(ticker), float(own.sum()), position[-1], unrealised, int(unmarked.sum()), dead
            )
        )
    return Marked(days, pnl, traded, holdings, adjusted, deepest_dip, all_dips)


def fill_days(fills: pl.DataFrame) -> Stamps:
    return fills["time"].to_numpy().astype("M8[D]")


def is_daily(dates: Stamps) -> bool:
    return len(dates) < 3 or bool(np.median(np.diff(dates).view(np.int64)) <= 3)


def _as_traded(bars: Bars, fills: pl.DataFrame) -> Bars:
    """The plain or the adjusted prices, whichever the fills lie nearer to."""
    bar = np.maximum(np.searchsorted(bars.dates, fill_days(fills), "right") - 1, 0)
    price = fills["price"].to_numpy()
    return min(bars, bars.adjusted(), key=lambda each: float(np.nansum(np.abs(price / each.close[bar] - 1))))


def _calendar(log: TradeLog, ledger: Ledger, bars: dict[str, Bars]) -> Stamps:
    """Every session from the first fill to the last, or to the last price of what is still open. Idle days count."""
    active = fill_days(ledger.fills)
    first = active.min() if log.start is None else min(active.min(), log.start)
    still_open = [bars[ticker].dates[-1] for ticker in ledger.open_lots if ticker in bars]
    last = max([active.max(), *(still_open if log.end is None else [log.end])])
    sessions = [each.dates for each in bars.values() if is_daily(each.dates)]
    known = np.unique(np.concatenate(sessions)) if sessions else active[:0]
    known = known[(known >= first) & (known <= last)]
    usual = trading_days(first, last, np.concatenate([known, active]), all_week=log.all_week)
    if not len(known):
        return usual
    # Where prices give no calendar, an ordinary one stands in.
    after = np.searchsorted(known, usual)
    hole = np.diff(known, prepend=known[:1], append=known[-1:]).view(np.int64)[after] > LONGEST_CLOSURE
    outside = (usual < known[0]) | (usual > known[-1])
    return np.union1d(np.union1d(known, active), usual[hole | outside])


def _is_current(days: Stamps, dates: Stamps) -> NDArray[np.bool_]:
    """Whether a ticker has a price for each day, or is merely closed."""
    before = np.searchsorted(dates, days, "right") - 1
    exact = (before >= 0) & (dates[before] == days)
    if not is_daily(dates):
        return np.asarray(exact)
    reach = np.diff(dates, append=dates[-1] + LONGEST_WEEKEND).view(np.int64)
    closed = (before >= 0) & (reach[before] <= LONGEST_CLOSURE) & (days < dates[-1] + LONGEST_WEEKEND)
    return np.asarray(exact | closed)


def _marked_pnl(
    fills: pl.DataFrame, place: NDArray[np.intp], position: Floats, days: Stamps, bars: Bars
) -> tuple[Floats, float]:
    """Each day's change in cash plus the value of the position, and what a unit is worth at the end."""
    price = fills["price"].fill_nan(None).backward_fill().to_numpy()
    multiplier, carried = fills["multiplier"].to_numpy(), fills["carried"].to_numpy()
    bar = np.searchsorted(bars.dates, days, "right") - 1
    fill = np.maximum(np.searchsorted(place, np.arange(len(days)), "right") - 1, 0)
    # The newer of the last close and the last fill, and the close if they are of one day.
    use_close = (bar >= 0) & ((bars.dates[bar] >= days[place[fill]]) | carried[fill])
    marks = np.where(use_close, bars.close[bar], price[fill])
    # A position from before the log enters at its first mark: what it gained earlier is not this period's.
    cost = np.where(carried, marks[place], price) * fills["quantity"].to_numpy() * multiplier
    cash = np.bincount(place, fills["adjustment"].to_numpy() - fills["fee"].to_numpy() - cost, len(days))
    worth = marks * multiplier[fill]
    return np.diff(position * worth, prepend=0) + cash, float(worth[-1])
