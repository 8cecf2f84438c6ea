"""Daily profit as returns on the account's equity."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from holdwater.servers.time.trades.ledger import Ledger
from holdwater.servers.time.trades.marking import Marked
from holdwater.shared.stats.serial import Floats
from holdwater.shared.tables import TradeLog
from holdwater.shared.tables.times import Stamps

CapitalBasis = Literal["stated", "from_export", "assumed"]


@dataclass(frozen=True)
class Account:
    """If the equity runs out, even within a day, the series ends on that day with a return of -100%."""

    days: Stamps
    returns: Floats
    turnover: Floats
    capital: float
    basis: CapitalBasis
    ruined_on: np.datetime64 | None
    # The first day on which it ran out if every position stood at its worst at once.
    endangered_on: np.datetime64 | None
    lowest: float
    worst_drawdown: float


def account_of(log: TradeLog, ledger: Ledger, marked: Marked, initial_capital: float | None) -> Account:
    capital, basis = _capital(log, ledger, marked, initial_capital)
    paid_in = np.zeros(len(marked.days))
    for day, amount in log.deposits:
        paid_in[min(int(np.searchsorted(marked.days, day)), len(paid_in) - 1)] += amount
    # Money paid in is there from the start of its day, and money taken out until the end.
    equity = capital + np.cumsum(marked.pnl + paid_in)
    before = equity - marked.pnl - np.minimum(paid_in, 0)
    worst = marked.pnl + marked.deepest_dip
    spent = np.flatnonzero((before + worst <= 0) & (worst < 0))
    endangered = np.flatnonzero((before + marked.pnl + marked.all_dips <= 0) & (marked.all_dips < 0))
    end = int(spent[0]) + 1 if spent.size else len(equity)
    # Open positions that are never priced have earned nothing that is known, which is not the same as nothing.
    if not ledger.fills["ends_trade"].any() and not any(each.bars for each in marked.holdings):
        end = 1
    lowest = float((before + worst)[:end].min())
    before = np.where(before > 0, before, np.inf)[:end]
    returns = np.maximum(marked.pnl[:end] / before, -1)
    if spent.size:
        returns[-1] = -1
    growth = np.append(1, np.cumprod(1 + returns)[:-1])
    drawdown = float((growth * np.maximum(1 + worst[:end] / before, 0) / np.maximum.accumulate(growth)).min()) - 1
    ruined_on = marked.days[end - 1] if spent.size else None
    endangered_on = marked.days[endangered[0]] if endangered.size else None
    turnover = marked.traded[:end] / before
    return Account(
        marked.days[:end], returns, turnover, capital, basis, ruined_on, endangered_on, lowest, min(drawdown, 0)
    )


def _capital(log: TradeLog, ledger: Ledger, marked: Marked, stated: float | None) -> tuple[float, CapitalBasis]:
    if stated is not None:
        return stated, "stated"
    if log.initial_capital:
        return log.initial_capital, "from_export"
    # Enough to hold the largest position without borrowing, after the worst loss.
    largest = float(ledger.fills["exposure"].to_numpy().max()) or float(marked.traded.max()) or 1.0
    return largest - min(float(np.cumsum(marked.pnl).min()), 0.0), "assumed"
