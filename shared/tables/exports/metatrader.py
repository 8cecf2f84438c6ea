"""MetaTrader 5's tester and history reports, in HTML or xlsx. Only the table of deals is read."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from holdwater.shared.i18n import say
from holdwater.shared.tables.document import Document
from holdwater.shared.tables.exports.known import Known, closed_trade_equity, day, signed_amount
from holdwater.shared.tables.meaning import Floats
from holdwater.shared.tables.names import key
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.totals import Total
from holdwater.shared.tables.trade_fields import prices_in, signed_quantities, tickers_in
from holdwater.shared.tables.trade_log import TradeLog, carry_in, fill_rows, trade_log

_NEEDED = {"time", "deal", "symbol", "type", "direction", "volume", "price", "profit"}
_NET_PROFIT = ("totalnetprofit", "closedpl", "closedtradepl", "чистаяприбыль", "总净盈利")
_PERIOD = re.compile(r"\((\d{4}\.\d\d\.\d\d) - (\d{4}\.\d\d\.\d\d)\)")


@dataclass(frozen=True)
class Report:
    """`deals` includes deposits and other cash rows. `period` is that of a tester run."""

    deals: Table
    period: tuple[np.datetime64 | None, np.datetime64 | None]
    totals: list[Total]


def report_in(document: Document) -> Report | None:
    for grid in document.grids.values():
        if grid.cells.width < len(_NEEDED):
            continue
        hits = grid.cells.select(pl.any_horizontal(pl.nth(0, 1, 2).eq_missing("Deal"))).to_series().arg_true()
        for header in hits:
            names = [key(name) for name in grid.lines(header, header + 1)[0]]
            if not set(names) >= _NEEDED:
                continue
            below = grid.slice(header + 1)
            cells = pl.DataFrame({name: below.cells[:, names.index(name)] for name in dict.fromkeys(names) if name})
            dated = cells["time"].str.contains(r"^\s*\d{4}").fill_null(False).to_numpy()
            count = len(dated) if dated.all() else int(dated.argmin())
            if not count:
                raise document.source.error("the report has no deals", "There is nothing to audit.")
            table = Table(document.source, "MetaTrader 5 report", cells[:count], below.rows[:count])
            return Report(table, tested_period(document), summary_totals(document, count))
    return None


def tested_period(document: Document) -> tuple[np.datetime64 | None, np.datetime64 | None]:
    heading = " ".join(cell for each in document.grids.values() for line in each.lines(0, 12) for cell in line)
    first, last = found.groups() if (found := _PERIOD.search(heading)) else (None, None)
    return day(first, document.source), day(last, document.source)


def summary_cell(document: Document, labels: tuple[str, ...]) -> str | None:
    """What follows a label in the summary, which stands at the top of a tester's report and at the foot of others."""
    for grid in document.grids.values():
        for line in (*grid.lines(0, 200), *grid.lines(max(len(grid) - 60, 200))):
            for label, value in pairwise(filter(None, line)):
                if key(label) in labels:
                    return value
    return None


def summary_totals(document: Document, count: int) -> list[Total]:
    total = signed_amount(summary_cell(document, _NET_PROFIT))
    return [] if total is None else [Total(say("its total net profit"), total, 0.01 + 0.01 * count**0.5, binding=False)]


def read_trades(report: Report) -> TradeLog:
    table, capital, deposits = _split(report.deals)
    direction = np.array([key(text or "") for text in table.texts("direction")])
    quantity = signed_quantities(table, "volume", "type")
    closes = np.isin(direction, ("out", "outby"))
    # A hedging account holds longs and shorts side by side. Only a netting account reverses in one deal.
    book = 0 if (direction == "inout").any() else ((quantity > 0) != closes).astype(int)
    fills = fill_rows(
        table,
        table.times("time"),
        quantity,
        prices_in(table, "price"),
        ticker=tickers_in(table, "symbol"),
        book=book,
        multiplier=np.nan,
        fee=_costs(table),
        pnl=np.where(direction == "in", np.nan, table.numbers("profit", missing=True)),
        closes=closes,
        basis=prices_in(table, "price"),
    )
    start, end = report.period
    facts = {"initial_capital": capital, "start": start, "end": end, "deposits": deposits, "totals": report.totals}
    return carry_in(trade_log(table, fills, "fills", {}, pnl_is_net=False, **facts))


def read_equity(report: Report) -> Known:
    table, capital, deposits = _split(report.deals)
    if deposits:
        raise table.source.error("money was paid in or out between its deals", "Give it to audit_trade_log.")
    profits = np.nan_to_num(table.numbers("profit", missing=True)) - _costs(table)
    return closed_trade_equity(table, table.times("time").dates, profits, capital, report.period)


def _split(deals: Table) -> tuple[Table, float | None, list[tuple[np.datetime64, float]]]:
    """The trades, the money paid in before the first, and later payments. A deposit is not profit."""
    traded = np.array([key(text or "") in ("buy", "sell") for text in deals.texts("type")])
    if not traded.any():
        raise deals.source.error("the report has no trades", "There is nothing to audit.")
    cash, days = np.nan_to_num(deals.numbers("profit", missing=True)), deals.times("time").dates
    first = int(traded.argmax())
    later = [(days[n], float(cash[n])) for n in np.flatnonzero(~traded) if n > first]
    table = deals.take(traded)
    if not traded.all():
        table.notes.append(f"Balance operations are not profit: {deals.places(np.flatnonzero(~traded))}.")
    return table, float(cash[:first].sum()) if cash[:first].sum() > 0 else None, later


def _costs(table: Table) -> Floats:
    columns = [name for name in ("commission", "fee", "swap") if name in table.columns]
    return -sum((np.nan_to_num(table.numbers(name, missing=True)) for name in columns), np.zeros(len(table)))
