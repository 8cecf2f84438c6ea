"""The live orders: how many were filled, what they cost, and whether they are the frozen code's."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from scipy.special import stdtrit

from holdwater.servers.time.live.frozen import Frozen
from holdwater.servers.time.live.matching import Matched, match
from holdwater.servers.time.live.models import LiveArgs, LiveResult, Orders
from holdwater.servers.time.live.rerun import NoModelError, plans_of
from holdwater.servers.time.returns.costs import BPS
from holdwater.servers.time.trades.ledger import keep_ledger
from holdwater.shared.errors import InputError
from holdwater.shared.series import Series
from holdwater.shared.tables import read_trades
from holdwater.shared.tables.trade_log import NothingFilledError
from holdwater.shared.text import counted

# Slippage is noisy and is looked at again and again, so each look has this chance of a false alarm.
COST_ALPHA = 0.001
FEWEST_TRADES = 10
# Shares of all trades that are missed or extra.
DOUBTFUL, ANOTHER_STRATEGY = 0.2, 0.5


@dataclass
class Findings:
    faults: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    # The fills showed a doubt, which a later call without them must not clear.
    is_in_the_fills: bool = False


def review_fills(
    args: LiveArgs, frozen: Frozen, given: Series | None, result: LiveResult, found: Findings
) -> Series | None:
    """Adds to `result` and `found`. Gives the account's returns, where the fills alone tell them."""
    try:
        log = read_trades(args.trades, "trades", date_order=args.date_order, role="context")
    except NothingFilledError as error:
        result.orders = Orders(placed=error.orders, filled=0, cancelled=error.orders)
        found.doubts.append("No order was filled.")
        return None
    result.readings["trades"] = log.reading
    fills = keep_ledger(log).fills.filter(~pl.col("carried"))
    result.orders = Orders(placed=len(fills) + log.unfilled, filled=len(fills), cancelled=log.unfilled)
    day, units = pl.col("time").dt.date().cast(pl.Int64), pl.col("quantity") * pl.col("multiplier")
    fills = fills.select("ticker", "price", "fee", day=day, units=units)
    if frozen.last_seen is not None:
        # A position for the first live day is taken on the backtest's last.
        fills = fills.filter(pl.col("day") >= int(frozen.last_seen.astype(np.int64)))
        if fills.is_empty():
            raise InputError("trades", f"they all come before {frozen.last_seen}, and are not live", "Give later ones.")
    traded = float((fills["units"] * fills["price"]).abs().sum())
    result.fees_bps = result.live_costs_bps = float(fills["fee"].sum()) / traded / BPS if traded else 0.0
    days = [
        *fills["day"],
        *([] if given is None or given.dates is None else given.dates[-1:].astype("M8[D]").astype(int)),
    ]
    capital, matched = args.initial_capital or log.initial_capital, None
    try:
        matched = match(plans_of(frozen, args.allow_network), fills, (min(days), max(days)), capital)
        _review_trades(matched, result, found)
    except NoModelError as error:
        found.doubts.append(f"The fills were not matched with the code's trades: {error.cause}.")
        result.next_steps.append(error.step)
    _review_costs(matched, frozen.break_even_bps, result, found)
    return matched.returns if matched else None


def _review_trades(matched: Matched, result: LiveResult, found: Findings) -> None:
    result.execution, result.differences = (done := matched.execution), matched.differences
    odd, count = done.missed + done.extra, done.expected + done.extra
    if odd > DOUBTFUL * count:
        found.is_in_the_fills = True
        is_certain = count >= FEWEST_TRADES and odd > ANOTHER_STRATEGY * count and not matched.is_rough
        (found.faults if is_certain else found.doubts).append(
            f"The account does not trade as the code does: it missed {done.missed:,} of "
            f"{counted(done.expected, 'trade')}, and made {done.extra:,} more."
        )
        result.next_steps.append("Go through `differences`, and find why the account and the code disagree.")
    if matched.too_recent:
        late = f"{counted(matched.too_recent, 'fill')} came after the script's last known position, and went unmatched."
        (found.doubts if matched.too_recent > max(len(matched.values), 1) else result.caveats).append(late)
    if matched.is_rough:
        result.caveats.append("The code's positions were worked out from its returns, so its trades are approximate.")
    if done.capital_basis == "inferred":
        result.caveats.append("The capital was inferred from the fills. Give initial_capital to check their size.")


def _review_costs(matched: Matched | None, break_even: float | None, result: LiveResult, found: Findings) -> None:
    costs = surely = result.fees_bps or 0.0
    if matched and matched.values.sum() > 0:
        weights = matched.values / matched.values.sum()
        result.slippage_bps = slippage = float(weights @ matched.slippage) / BPS
        result.live_costs_bps = costs = costs + slippage
        least = -np.inf
        if (count := 1 / float(weights @ weights)) > 1.5:
            error = np.sqrt(weights**2 @ (matched.slippage / BPS - slippage) ** 2 * count / (count - 1))
            least = slippage + float(stdtrit(count - 1, COST_ALPHA) * error)
        surely += max(least, min(slippage, 0.0))
    result.break_even_bps = break_even
    if break_even is None:
        found.doubts.append("The backtest has no turnover, so there is no break-even to hold the costs against.")
        result.next_steps.append("Call audit_returns with the backtest's turnover.")
    elif costs > break_even:
        found.is_in_the_fills = True
        reason = f"Live trading costs {costs:.3g} bps a side, and the backtest breaks even at {break_even:.3g}."
        if surely > break_even:
            found.faults.append(reason)
        else:
            found.doubts.append(f"{reason} The slippage is still too noisy to be sure.")
