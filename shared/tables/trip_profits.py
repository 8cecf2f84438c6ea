"""What a table of round trips states about its profit, and how that squares with its prices."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdwater.shared.i18n import say
from holdwater.shared.tables import trade_fields as fields
from holdwater.shared.tables.contracts import future_size, usual_size
from holdwater.shared.tables.fill_currencies import without_units
from holdwater.shared.tables.meaning import CUMULATIVE_WORDS, Floats
from holdwater.shared.tables.names import key, words
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.times import Stamps
from holdwater.shared.tables.totals import Total, footer_total, running_total, slack_of_sum
from holdwater.shared.text import quote

_BALANCES = ("balance", "equity", "accountbalance", "capital", "balanceafter", "equityafter", "runningbalance")


@dataclass(frozen=True)
class Trips:
    """One row a trip. `gross` is by prices alone, and NaN while it is open. `orders` are from `running_orders`."""

    tickers: list[str]
    quantity: Floats
    price: Floats
    gross: Floats
    fees: Floats
    orders: list[NDArray[np.intp]]


def running_orders(exits: Stamps) -> list[NDArray[np.intp]]:
    """The orders of the rows in which a total could have been kept."""
    rows, steps = np.arange(len(exits)), np.diff(exits[~np.isnat(exits)]).view(np.int64)
    if steps.any() and ((steps >= 0).all() or (steps <= 0).all()):
        return [rows if steps.sum() > 0 else rows[::-1]]
    return [rows, rows[::-1], np.argsort(exits, kind="stable")]


def money_in(table: Table, column: str) -> Floats:
    return without_units(table, column)[0].numbers(column, missing=True)


def running_column(table: Table) -> str | None:
    """A column of profit so far, or else of the account's balance."""
    found = [
        name
        for name in table.columns
        if words(name) & {*CUMULATIVE_WORDS, "running"} and words(name) & {"pnl", "profit"} and "pct" not in words(name)
    ]
    found += [name for name in table.columns if is_balance(name)]
    return next((name for name in found if name in table.numeric_columns()), None)


def is_balance(column: str) -> bool:
    return key(column) in _BALANCES


def misfit(stated: Floats, gross: Floats, codes: NDArray[np.intp]) -> float:
    """The share of the stated profits that no multiplier of the price moves explains, whichever side each was on."""
    known = ~np.isnan(stated) & ~np.isnan(gross)
    stated, gross, codes = np.abs(stated[known]), np.abs(gross[known]), codes[known]
    if not stated.any():
        return 1.0
    size = np.bincount(codes, stated) / np.maximum(np.bincount(codes, gross), 1e-300)
    return float(np.abs(stated - gross * size[codes]).sum() / stated.sum())


def steps_of(totals: Floats, gross: Floats, codes: NDArray[np.intp], orders: list[NDArray[np.intp]]) -> Floats:
    """Each trade's own profit, from a running total in whichever order, over all trades or by ticker, fits best."""

    def readings() -> Iterator[Floats]:
        for order in orders:
            frame = pl.DataFrame({"total": totals[order], "code": codes[order]}, nan_to_null=True)
            step = pl.col("total") - pl.col("total").forward_fill().shift().fill_null(0)
            for each in frame.select(all=step, own=step.over("code")).iter_columns():
                steps = np.empty(len(totals))
                steps[order] = each.to_numpy()
                yield steps

    return min(readings(), key=lambda steps: misfit(steps, gross, codes))


def own_profits(table: Table, column: str, stated: Floats, trips: Trips) -> Floats | None:
    """The column as each trade's profit in money. None, with a note, if it holds something else."""
    name, (names, codes), gross = quote(column, 40), fields.codes_of(trips.tickers), trips.gross
    if not np.nan_to_num(stated).any() and np.nan_to_num(gross).any():
        table.notes.append(f"{name} is empty or zero throughout, so profit comes from the prices.")
        return None
    as_given = min(misfit(stated, gross, codes), misfit(stated + trips.fees, gross, codes))
    if len(stated) > 1 and as_given > 0.1:
        steps = steps_of(stated, gross, codes, trips.orders)
        # The fewer the trades, the closer the fit has to be.
        spare = len(stated) - len(names)
        exact = spare > 1 or np.allclose(np.abs(steps), np.abs(gross), rtol=0.05)
        if exact and misfit(steps, gross, codes) < min(as_given / 3, 0.2 if spare > 2 else 0.02):
            table.notes.append(f"{name} is a running total, so each trade's profit is its step.")
            stated = steps
    # Futures platforms can show profit in points or ticks, which carry no currency sign.
    sizes = np.array([future_size(each) or np.nan for each in names])[codes]
    worth = float(np.nansum(np.abs(gross * sizes)))
    unlike_money = worth and not np.isnan(sizes).any() and not 0.85 < np.nansum(np.abs(stated)) / worth < 1.2
    signed = unlike_money and table.frame[column].cast(pl.String).str.contains(r"\p{Sc}").any()
    # Money in another currency would be blurred by the exchange rate. Points are an exact multiple of the move.
    if unlike_money and not signed and _is_in_points(stated, gross, codes, trips.quantity):
        table.notes.append(f"{name} holds points or ticks, so profit comes from the prices.")
        return None
    return stated


def _is_in_points(stated: Floats, gross: Floats, codes: NDArray[np.intp], quantity: Floats) -> bool:
    return min(misfit(stated, gross, codes), misfit(stated, gross / quantity, codes)) < 1e-6


def is_a_rate(stated: Floats, gross: Floats, value: Floats) -> bool:
    """Whether a profit column is far nearer to each trip's return, in decimals or percent, than to its money."""
    rate = np.abs(gross / np.where(value == 0, np.nan, value))
    money, decimal, percent = (np.nansum(np.abs(np.abs(stated) - each)) for each in (np.abs(gross), rate, 100 * rate))
    return bool(min(decimal, percent) < 0.2 * min(money, np.nansum(np.abs(stated))))


def is_before_fees(stated: Floats, fees: Floats, gross: Floats, tickers: list[str]) -> bool:
    """By which of the two readings the prices explain better, at the plainest multiplier that suits each."""
    codes, known = fields.codes_of(tickers)[1], ~np.isnan(stated + gross)
    moves = np.where(known, np.abs(gross), 0)

    def gap(profits: Floats) -> float:
        profits = np.where(known, np.abs(profits), 0)
        ratio = np.bincount(codes, profits) / np.maximum(np.bincount(codes, moves), 1e-300)
        sizes = (np.where(np.abs(ratio - 1) < 0.5, 1.0, usual_size(ratio, digits)) for digits in (1, 2))
        return float(np.min([np.bincount(codes, np.abs(profits - moves * size[codes])) for size in sizes], 0).sum())

    return gap(stated) < gap(stated + fees)


def sides_from_profit(table: Table, quantity: Floats, gross: Floats, stated: Floats) -> Floats:
    """Without a side, a trip that made just what a long would have lost was a short."""
    short = (gross != 0) & (np.abs(stated + gross) < 0.2 * np.abs(gross))
    opposed = (stated * gross < 0) & (np.abs(stated) > 0.5 * np.abs(gross))
    # Costs can turn a small gain into a loss, but never a loss into a gain.
    short |= opposed & ((stated > 0) | (np.abs(gross) > np.nanmedian(np.abs(gross)) if opposed.any() else False))
    if short.any():
        table.notes.append("There is no side column: shorts were told from longs by the sign of their profit.")
    return np.where(short, -quantity, quantity)


def stated_totals(
    table: Table, column: str | None, profits: list[Floats], tickers: list[str], orders: list[NDArray[np.intp]]
) -> Iterator[Total]:
    """The row of totals, and the running column. `profits` are each trade's, after fees and before."""
    if column and column != running_column(table) and (total := footer_total(table, column)) is not None:
        yield Total(say("the row of totals"), total, slack_of_sum(profits[0]))
    if (running := running_column(table)) is None:
        return
    totals = money_in(table, running)

    def gap(reading: tuple[NDArray[np.intp], Floats]) -> float:
        order, own = reading
        return float(np.nansum(np.abs(np.diff(totals[order]) - own[order][1:])))

    order, own = min(((order, own) for order in orders for own in profits), key=gap)
    names = pl.Series(tickers).gather(order)
    if found := running_total(running, totals[order], own[order], names, is_balance(running)):
        yield found
