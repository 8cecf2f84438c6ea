"""The live orders: how many were filled, what they cost, and whether they are the frozen code's."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from scipy.special import stdtrit

from holdwater.servers.time.live.frozen import Frozen
from holdwater.servers.time.live.matching import NAMES, Matched, match
from holdwater.servers.time.live.models import LiveArgs, LiveResult
from holdwater.servers.time.live.orders import Log, with_earlier
from holdwater.servers.time.live.placing import HOUR
from holdwater.servers.time.live.plans import NoModelError, break_even_of
from holdwater.servers.time.live.rerun import plans_of
from holdwater.servers.time.returns.costs import BPS
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say, sentences
from holdwater.shared.running.data.columns import DAY
from holdwater.shared.series import Series
from holdwater.shared.tables.names import listed
from holdwater.shared.text import counted

# Slippage is noisy and is looked at again and again, so each look has this chance of a false alarm.
COST_ALPHA = 0.001
FEWEST_TRADES = 10
# Shares of all trades that are missed or extra.
DOUBTFUL, ANOTHER_STRATEGY = 0.2, 0.5
# Multiples of the planned size, beyond what the account's growth explains.
OTHER_SIZE, OTHER_RISK = 1.4, 1.6


@dataclass
class Findings:
    faults: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    # The fills showed a doubt, which a later call without them must not clear.
    is_in_the_fills: bool = False
    # All that the record has of them.
    fills: pl.DataFrame | None = None

    steps: list[str] = field(default_factory=list)

    def doubt(self, doubt: tuple[str, str] | None) -> None:
        if doubt:
            self.doubts.append(doubt[0])
            self.steps.append(doubt[1])

    def in_the_fills(self, reason: str, is_certain: bool = False) -> None:
        self.is_in_the_fills = True
        (self.faults if is_certain else self.doubts).append(reason)


def review_fills(
    args: LiveArgs, log: Log, frozen: Frozen, record: Series | None, result: LiveResult, found: Findings
) -> Series | None:
    """Adds to `result` and `found`. Gives the account's returns, where the fills alone tell them."""
    result.orders, fills = log.orders, log.fills
    if log.reading is None:
        (found.doubts if frozen.fills is None else result.caveats).append(say("No order was filled."))
        if frozen.fills is None:
            return None
        fills = frozen.fills  # The code may have traded since.
    else:
        result.readings["trades"] = log.reading
    if frozen.last_seen is not None:
        # A position for the first live day is taken on the backtest's last.
        fills = fills.filter(pl.col("time") >= int(frozen.last_seen.astype(np.int64)) * DAY)
        if fills.is_empty():
            raise InputError("trades", f"they all come before {frozen.last_seen}, and are not live", "Give later ones.")
    found.fills = fills = with_earlier(fills, frozen.fills, result.caveats)
    traded = float((fills["units"] * fills["price"]).abs().sum())
    result.fees_bps = result.live_costs_bps = float(fills["fee"].sum()) / traded / BPS if traded else 0.0
    if (fills["fee"] == 0).all():
        result.caveats.append(say("The log lists no fees, so the costs are the slippage alone."))
    until = None if record is None or record.dates is None else int(record.dates[-1].astype("M8[D]").astype(np.int64))
    matched, break_even = None, frozen.break_even_bps
    try:
        plans = plans_of(frozen, args.allow_network)
        if break_even is None and frozen.last_seen is not None:
            share = break_even_of(plans, int(frozen.last_seen.astype(np.int64)))
            break_even = None if share is None else share / BPS
        matched = match(plans, fills, until, args.initial_capital or log.capital)
        _review_trades(matched, result, found)
    except NoModelError as error:
        found.doubts.append(say("The fills were not matched with the code's trades: {cause}.", cause=error.cause))
        found.steps.append(error.step)
    _review_costs(matched, break_even, result, found)
    return matched.returns if matched else None


def _review_trades(matched: Matched, result: LiveResult, found: Findings) -> None:
    result.execution, result.differences = (done := matched.execution), matched.differences
    odd, count = done.missed + done.extra, done.expected + done.extra
    is_sure = count >= FEWEST_TRADES and not (matched.is_rough or matched.off_the_market or matched.unknown)
    if odd > DOUBTFUL * count:
        reason = say(
            "The account does not trade as the code does: it missed {missed:,} of {trades}, and made {extra:,} more.",
            missed=done.missed,
            trades=counted(done.expected, "trade"),
            extra=done.extra,
        )
        found.in_the_fills(reason, is_sure and odd > ANOTHER_STRATEGY * count)
        found.steps.append(say("Go through `differences`, and find why the account and the code disagree."))
    if matched.unknown:
        result.caveats.append(say("The script's data has no {tickers}.", tickers=listed(matched.unknown)))
        found.steps.append(NAMES)
    if done.size is not None and not 1 / OTHER_SIZE <= done.size <= OTHER_SIZE:
        reason = say("The account's trades are {size:,.1f} times the size of the code's.", size=done.size)
        found.in_the_fills(reason, is_sure and done.size > OTHER_RISK)
        found.steps.append(say("Check that initial_capital is what the strategy was given to trade."))
    if matched.off_the_market:
        trades = counted(matched.off_the_market, "trade")
        found.in_the_fills(say("The script's prices are far from those of {trades}.", trades=trades))
        found.steps.append(say("Check the tickers, and restate fills from before a split in the new shares."))
    if matched.too_recent:
        fills = counted(matched.too_recent, "fill")
        late = say("{fills} came after the script's last known position, and went unmatched.", fills=fills)
        (found.doubts if matched.too_recent > max(len(matched.values), 1) else result.caveats).append(late)
    if abs(hours := matched.shift / HOUR) > 1:
        note = say("By their prices, the fills' times are {hours:+.1f} hours from the data's.", hours=-hours)
        result.caveats.append(note)
    if matched.is_rough:
        note = say("The code's positions were worked out from its returns, so its trades are approximate.")
        result.caveats.append(note)
    if done.capital_basis == "inferred":
        note = say("The capital was inferred from the fills. Give initial_capital to check their size.")
        result.caveats.append(note)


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
        found.doubts.append(say("The backtest has no turnover, so there is no break-even to hold the costs against."))
        found.steps.append(say("Call audit_returns with the backtest's turnover."))
    elif costs > break_even:
        reason = say(
            "Live trading costs {costs:.3g} bps a side, and the backtest breaks even at {break_even:.3g}.",
            costs=costs,
            break_even=break_even,
        )
        is_certain = surely > break_even
        found.in_the_fills(
            sentences(reason, None if is_certain else say("The slippage is still too noisy to be sure.")), is_certain
        )
