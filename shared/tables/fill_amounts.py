"""Holding fills against the money that the log states for them, which reveals contract sizes and hidden fees."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdwater.shared.i18n import say
from holdwater.shared.tables import trade_fields as fields
from holdwater.shared.tables.contracts import contract_size, usual_size
from holdwater.shared.tables.meaning import Floats
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.totals import LARGEST_TICKET, MOST_UNLISTED_COST, money, rounding
from holdwater.shared.text import quote

# A notional is often taken before slippage.
_MOST_SLIPPAGE = 0.005


@dataclass(frozen=True)
class Priced:
    """One row a fill. `multiplier` is None until something in the file shows it."""

    tickers: list[str]
    quantity: Floats
    price: Floats
    fee: Floats
    multiplier: Floats | None


def held_to_amounts(table: Table, column: str, amounts: Floats, fills: Priced, binding: bool) -> Priced | None:
    """The fills as the amounts explain them. If nothing does, a `binding` column is an error and another is ignored."""
    stated = ~np.isnan(amounts) & (amounts != 0) & (fills.price > 0)
    if not stated.any():
        return None
    side, value = np.sign(fills.quantity), np.abs(fills.quantity) * fills.price
    # Cash leaves on a purchase, in whichever sign the file writes that.
    way = (np.sign(amounts) * side)[stated]
    is_cash = bool((amounts[stated] < 0).any() and abs(way.mean()) > 0.5)
    paid = amounts * np.sign(way.mean()) if is_cash else np.abs(amounts) * side
    fractional = np.where(fills.quantity != np.round(fills.quantity), rounding(fills.quantity), 0)
    blur = np.abs(fills.quantity) * rounding(fills.price) + fills.price * fractional
    cents = 2.001 * rounding(amounts, 0 if (amounts[stated] % 1 == 0).all() and not is_cash else 2) + 1e-9 * value

    best: tuple[float, Floats, Floats, Floats, bool] | None = None
    for is_net in (True, False):
        gross = paid - fills.fee * is_net
        size, gap, slack = _nearest_size(fills, gross, stated, blur, cents, binding)
        misfit = float(np.abs(gap).sum())
        if best is None or misfit < best[0]:
            best = misfit, size, gap, slack, is_net
    assert best is not None
    _, size, gap, slack, is_net = best

    worth, off = value * size, np.abs(gap) > slack
    is_cost = off & (gap > 0) & (gap <= _largest_cost(worth, fills.quantity))
    if (unexplained := off & ~is_cost).any():
        if not binding or (not is_cash and (np.abs(gap) <= _MOST_SLIPPAGE * worth)[off].all() and (size == 1).all()):
            return None
        row = int(unexplained.argmax())
        ours = abs(side[row] * worth[row] + fills.fee[row] * is_net)
        cause = f"is not the {money(ours)} that its quantity, price and fees come to"
        repair = (
            "Correct the row. If the amounts are in another currency, add a multiplier column that converts prices."
        )
        raise table.error(row, column, cause, repair)
    name = quote(column, 40)
    if is_cost.any():
        table.notes.append(
            f"{name} shows {money(gap[is_cost].sum())} of costs that are not listed. They were deducted."
        )
    if fills.multiplier is None:
        _note_sizes(table, name, fills.tickers, size)
    table.reconciled_with.append(f"column {name}")
    # The cash is exact where the price is a rounded mean.
    price = fills.price + np.where(off, 0, gap) / (fills.quantity * size) if is_cash else fills.price
    return replace(fills, price=price, fee=fills.fee + np.where(is_cost, gap, 0), multiplier=size)


def _largest_cost(worth: Floats, quantity: Floats) -> Floats:
    ticket = np.minimum(LARGEST_TICKET + np.abs(quantity), worth / 4)
    return np.asarray(np.maximum(2 * MOST_UNLISTED_COST * worth, ticket))


def _nearest_size(
    fills: Priced, gross: Floats, stated: NDArray[np.bool_], blur: Floats, cents: Floats, below_one: bool
) -> tuple[Floats, Floats, Floats]:
    """Each ticker's plainest multiplier that fits all its rows, with each row's gap and what rounding allows."""
    names, codes = fields.codes_of(fills.tickers)
    value = fills.quantity * fills.price

    def gaps(size: Floats) -> Floats:
        return np.where(stated, gross - value * size, 0)

    size = fills.multiplier
    if size is None:
        ratios = pl.DataFrame({"code": codes[stated], "ratio": np.abs(gross[stated] / value[stated])})
        medians = ratios.group_by("code").median()
        ratio = np.array([contract_size(name) or 1.0 for name in names])
        ratio[medians["code"].to_numpy()] = medians["ratio"].to_numpy()
        plain = ((ratio > 0.67) | (not below_one)) & (ratio < 1.5)
        options = [np.where(plain, 1.0, usual_size(ratio, digits)) for digits in (1, 2)]

        def misses(each: Floats) -> Floats:
            """A gap that could be a cost counts for far less than one that could not."""
            gap, worth = gaps(each[codes]), np.abs(value) * each[codes]
            off = np.abs(gap) > blur * each[codes] + cents
            is_cost = (gap > 0) & (gap <= _largest_cost(worth, fills.quantity))
            return np.bincount(codes, off * np.where(is_cost, 1, len(codes) + 1)).astype(np.float64)

        size = (
            options[0]
            if (options[0] == options[1]).all()
            else np.where(misses(options[1]) < misses(options[0]), options[1], options[0])
        )
        size = size[codes]
    return size, gaps(size), blur * size + cents


def _note_sizes(table: Table, name: str, tickers: list[str], size: Floats) -> None:
    found = {tickers[row] or "the asset": size[row] for row in np.flatnonzero(size != 1)[:1000]}
    for ticker, each in list(found.items())[:5]:
        table.notes.append(f"From {name}, one point of {quote(ticker, 30)} is worth {each:g} a unit.")


def held_to_profits(
    table: Table, column: str, profits: Floats, fills: Priced, order: NDArray[np.intp], binding: bool
) -> Priced | None:
    """The fills as a column of realised profit explains them. `order` puts the rows oldest first.

    Platforms match lots in different ways, so only each ticker's total up to the last time that it was flat counts.
    """
    names, codes = fields.codes_of(fills.tickers)
    frame = pl.DataFrame({"code": codes, "quantity": fills.quantity})[order]
    quantity = pl.col("quantity")
    flat = (quantity.cum_sum().abs() <= 1e-9 * quantity.abs().cum_sum()).cum_max(reverse=True).over("code")
    done = np.zeros(len(codes), dtype=bool)
    done[order] = frame.select(flat).to_series().to_numpy()
    closing = done & (np.nan_to_num(profits) != 0)
    if not closing.any():
        return None

    def total(values: Floats) -> Floats:
        return np.bincount(codes, np.where(done, np.nan_to_num(values), 0)).astype(np.float64)

    known = np.ones(len(codes)) if fills.multiplier is None else fills.multiplier
    moves, traded = total(-fills.quantity * fills.price * known), total(np.abs(fills.quantity) * fills.price * known)
    slack = total(rounding(profits) + np.abs(fills.quantity) * known * np.minimum(rounding(fills.price), 5e-5)) * 1.01
    for each in _as_profits(profits, order):
        for fees in (0 * fills.fee, fills.fee, fills.fee * closing):
            stated = total(each) + total(fees)
            with np.errstate(all="ignore"):
                ratio = stated / moves
            size = np.where((fills.multiplier is None) & ~(np.abs(ratio - 1) < 0.5), usual_size(ratio), 1.0)
            if (np.abs(stated - moves * size) <= slack + 1e-9 * traded * size).all():
                table.reconciled_with.append(f"column {quote(column, 40)}")
                _note_sizes(table, quote(column, 40), fills.tickers, size[codes])
                unseen = np.array([contract_size(name) or 1.0 for name in names])
                size = np.where((moves == 0) & (fills.multiplier is None), np.nan_to_num(unseen, nan=1.0), size)
                return replace(fills, multiplier=known * size[codes])

    ours, theirs = moves - total(fills.fee), total(profits)
    cost = ours - theirs
    if ((cost >= -slack) & (cost <= MOST_UNLISTED_COST * traded)).all():
        share = np.where(done, np.abs(fills.quantity) * fills.price * known, 0) / np.maximum(traded, 1e-300)[codes]
        table.notes.append(
            f"{quote(column, 40)} shows {money(cost.sum())} of costs that are not listed. They were deducted."
        )
        table.reconciled_with.append(f"column {quote(column, 40)}")
        return replace(fills, fee=fills.fee + share * cost[codes], multiplier=known)
    figures = say(
        "adds up to {theirs}, but the fills come to {ours}", theirs=money(theirs.sum()), ours=money(ours.sum())
    )
    if binding:
        repair = "Export the whole history, and add a multiplier column for contracts."
        raise table.source.error(f"column {quote(column, 40)} {figures}", repair)
    table.dropped.append(say("Column {column} was not used: it {figures}.", column=quote(column, 40), figures=figures))
    return None


def _as_profits(profits: Floats, order: NDArray[np.intp]) -> Iterator[Floats]:
    """The column as each fill's own profit, and then as a running total."""
    yield profits
    steps = np.empty(len(profits))
    steps[order] = np.diff(pl.Series(profits[order], nan_to_null=True).forward_fill().fill_null(0), prepend=0)
    yield steps
