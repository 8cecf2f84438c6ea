"""Holding the ledger's profit against what the log says that it made."""

import numpy as np

from holdwater.servers.time.returns.result import Flag
from holdwater.servers.time.trades.ledger import Ledger
from holdwater.shared.errors import InputError
from holdwater.shared.tables import TradeLog
from holdwater.shared.tables.totals import LARGEST_TICKET, MOST_UNLISTED_COST, money

# How far a stated profit may lie from what the prices explain, as a share of the trades' own gains and losses.
MOST_UNEXPLAINED = 0.05


def reconcile(log: TradeLog, ledger: Ledger) -> list[Flag]:
    """Adds what agrees to the log's reading, and gives a flag for what does not. A binding total is an error."""
    flags, agreed = [], log.reading.reconciled_with
    realised, gross, fees = (float(ledger.fills[name].sum()) for name in ("realised", "gross", "fee"))
    for total in log.totals:
        # Platforms differ on whether a total is after fees, and on whether those of open positions count.
        readings = {total.name: (realised, gross - fees), f"{total.name}, before fees": (gross,)}
        if fits := [name for name, ours in readings.items() if min(abs(total.value - n) for n in ours) <= total.slack]:
            agreed.append(fits[0])
            continue
        figures = f"comes to {money(total.value)} by {total.name}, but to {money(realised)} by the trades listed"
        step = "Export the whole history, unfiltered, and check the quantity, fee and multiplier columns."
        if total.binding:
            raise InputError("trades", f"the profit {figures}", step)
        flags.append(Flag(check="TL05", code="total_differs", reason=f"The profit {figures}.", next_step=step))

    if len(ledger.episodes):
        moves, profits, traded = ledger.episodes.select("by_prices", "stated", "traded").to_numpy().T
        stated, by_prices = float(profits.sum()), float(moves.sum())
        allowed = MOST_UNEXPLAINED * float(np.abs(moves).sum()) + 1e-12
        # A platform may leave fees out of a profit that it calls net, or deduct costs that it does not list.
        hidden = float(np.maximum(MOST_UNLISTED_COST * traded, np.minimum(LARGEST_TICKET, traded / 8)).sum())
        if -allowed - hidden <= stated - by_prices <= allowed + max(fees, 0):
            agreed.append("the stated profit of its trades")
        else:
            reason = (
                f"The stated profit before fees is {money(stated)}, but the log's own prices and quantities explain "
                f"{money(by_prices)}."
            )
            step = "Check the profit, side and quantity columns."
            flags.append(Flag(check="TL05", code="profit_unexplained", reason=reason, next_step=step))
    return flags
