"""Holding the ledger's profit against what the log says that it made."""

import numpy as np

from holdwater.servers.time.returns.result import Flag
from holdwater.servers.time.trades.ledger import Ledger
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say, sentences
from holdwater.shared.tables import TradeLog
from holdwater.shared.tables.contracts import usual_size
from holdwater.shared.tables.totals import LARGEST_TICKET, MOST_UNLISTED_COST, money

# How far a stated profit may lie from what the prices explain, as a share of the trades' own gains and losses.
MOST_UNEXPLAINED = 0.05
# The same trade by trade, where an exchange rate may drift.
MOST_SCATTER = 0.2
# A profit that is stated before costs can hide none, and differs only as its prices are rounded.
_ROUNDING = 2e-4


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
        figures = say(
            "comes to {value} by {name}, but to {realised} by the trades listed",
            value=money(total.value),
            name=total.name,
            realised=money(realised),
        )
        step = say("Export the whole history, unfiltered, and check the quantity, fee and multiplier columns.")
        if total.binding:
            raise InputError("trades", f"the profit {figures}", step)
        flags.append(
            Flag(
                check="TL05", code="total_differs", reason=say("The profit {figures}.", figures=figures), next_step=step
            )
        )

    if len(ledger.episodes):
        moves, profits, traded = ledger.episodes.select("by_prices", "stated", "traded").to_numpy().T
        stated, by_prices = float(profits.sum()), float(moves.sum())
        allowed = MOST_UNEXPLAINED * float(np.abs(moves).sum()) + 1e-12
        # A platform may leave fees out of a profit that it calls net, or deduct costs that it does not list.
        # A flat commission shows on most trades alike.
        ticket = min(LARGEST_TICKET, 2 * float(np.quantile(moves - profits, 0.25)))
        hidden = np.maximum(
            (MOST_UNLISTED_COST if log.pnl_is_net else _ROUNDING) * traded, np.minimum(ticket, traded / 8)
        )
        # A multiplier that was fitted to the stated profit makes the sums agree, but not the trades.
        scatter = np.maximum(np.abs(profits - moves) - hidden, 0).sum()
        is_scattered = bool(ledger.multipliers) and scatter > MOST_SCATTER * np.abs(moves).sum() + abs(fees)
        if -allowed - hidden.sum() <= stated - by_prices <= allowed + max(fees, 0) and not is_scattered:
            agreed += ["the stated profit of its trades"] * _is_a_test(ledger)
        else:
            reason = say(
                "The stated profit before fees is {stated}, but the log's own prices and quantities explain "
                "{by_prices}.",
                stated=money(stated),
                by_prices=money(by_prices),
            )
            reason = sentences(reason, say("No one multiplier fits its trades.") if is_scattered else "")
            step = say("Check the profit, side and quantity columns.")
            flags.append(Flag(check="TL05", code="profit_unexplained", reason=reason, next_step=step))
    return flags


def _is_a_test(ledger: Ledger) -> bool:
    """A ticker's only trade fits whatever multiplier is taken from it, which shows nothing unless it is a usual one."""
    odd = [name for name, size in ledger.multipliers.items() if abs(usual_size(np.array([size]))[0] / size - 1) > 1e-3]
    return not odd or not (ledger.episodes["ticker"].is_unique() & ledger.episodes["ticker"].is_in(odd)).all()
