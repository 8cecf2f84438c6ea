"""The figures that an export states about itself, for ours to be held against."""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from holdwater.shared.errors import InputError
from holdwater.shared.tables.meaning import Floats
from holdwater.shared.tables.table import Table
from holdwater.shared.text import quote

# Costs that a log leaves unlisted come to less than this share of the value traded.
MOST_UNLISTED_COST = 0.01
# The largest flat commission that is believed without being listed.
LARGEST_TICKET = 50


@dataclass(frozen=True)
class Total:
    """A realised profit that the export states. `slack` is what its rounding allows.

    A difference from a `binding` one is an error. Another may cover more than the rows do, as a report's summary does
    when its list was cut short, and a difference from it only keeps the log from passing.
    """

    name: str
    value: float
    slack: float
    binding: bool = True


def rounding(values: Floats, fewest: int = 2) -> Floats:
    """Half of each value's last decimal place. Trailing zeros are not written, so `fewest` places are assumed."""
    error, unsettled = np.zeros(len(values)), np.flatnonzero(np.isfinite(values))
    for places in range(fewest, 11):
        rest = values[unsettled]
        exact = np.abs(np.round(rest, places) - rest) <= 1e-14 * np.abs(rest)
        error[unsettled[exact]], unsettled = 0.5 * 10.0**-places, unsettled[~exact]
    return error


def slack_of_sum(values: Floats) -> float:
    """How far a sum of rounded values can lie from the rounded sum. The errors mostly cancel."""
    known = values[np.isfinite(values)]
    if not len(known):
        return 0.0
    step = float(np.median(rounding(known[:10_000])))
    return step * min(len(known) + 1, 3 * math.sqrt(len(known)) + 1) * 1.001 + 1e-9 * float(np.abs(known).sum())


def money(value: float) -> str:
    return f"{value:,.2f}" if abs(value) >= 1 or not value else f"{value:.5g}"


def running_total(
    column: str, totals: Floats, profits: Floats, tickers: pl.Series, is_balance: bool = False
) -> Total | None:
    """From a running profit and each trade's own, oldest first. A log that begins part of the way through says so."""
    known = ~np.isnan(totals) & ~np.isnan(profits)
    if not known.any():
        return None
    frame = pl.DataFrame({"ticker": tickers, "total": totals}).filter(known)
    by_ticker = float(frame.group_by("ticker").last()["total"].sum())
    ours, slack, name = float(np.nansum(profits)), slack_of_sum(profits), f"column {quote(column, 40)}"
    totals, profits = totals[known], profits[known]
    earlier = float(totals[0] - profits[0])
    # It may run by ticker, or from the starting capital.
    stated = min((float(totals[-1]), by_ticker, float(totals[-1]) - earlier), key=lambda total: abs(total - ours))
    is_capital = is_balance or (earlier >= 1000 and abs(earlier - float(f"{earlier:.2g}")) <= slack)
    if abs(stated - ours) > slack:
        # A balance also moves with deposits and open positions.
        return Total(name, float(totals[-1]) - earlier * is_capital, slack, binding=not is_balance)
    if min(abs(totals[-1] - ours), abs(by_ticker - ours)) > slack and not is_capital:
        return Total(name, float(totals[-1]), slack, binding=False)
    return Total(name, stated, slack)


def footer_total(table: Table, column: str) -> float | None:
    """What the row of totals under the table says for this column."""
    if not (text := table.totals.get(column)):
        return None
    cells = pl.concat([pl.Series([text]), table.frame[column][:50].cast(pl.String)])
    try:
        beside = replace(table, frame=cells.alias(column).to_frame(), rows=np.zeros(len(cells), dtype=np.int32))
        value = float(beside.numbers(column, missing=True)[0])
    except InputError:
        return None  # A label, or a figure of another kind.
    return None if math.isnan(value) else value
