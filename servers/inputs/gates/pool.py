"""The candidates that a gate chose among, and which of them it blocked."""

from dataclasses import dataclass

import numpy as np

from holdwater.servers.inputs.arrays import Flags, Floats, Ints, Sides
from holdwater.servers.inputs.gates.log import Log
from holdwater.servers.inputs.gates.models import GateArgs, SideRule
from holdwater.servers.inputs.market.firings import rule_for
from holdwater.servers.inputs.market.horizons import Clock, Windows
from holdwater.servers.inputs.market.rows import Market
from holdwater.shared.errors import InputError


@dataclass(frozen=True)
class Pool:
    """Candidate trades in time order. `blocks` counts each one's resolved vetoes, `unresolved` its others."""

    rows: Ints
    sides: Sides
    blocks: Floats
    unresolved: Floats
    description: str
    # Shares of the blocks that are on no firing, and that are on one but against its side.
    off_signal: float = 0.0
    opposed: float = 0.0


def gather(market: Market, clock: Clock, windows: Windows, log: Log, args: GateArgs) -> Pool:
    entries = np.minimum(np.searchsorted(clock.times, log.times), len(market) - 1)
    wait = clock.times[entries] - log.times
    priced = (wait >= 0) & (wait <= clock.longest_wait) & windows.complete[entries]
    lists_all = log.says_outcome and (not log.blocked.all() or market.signal is None)
    if lists_all and log.sides is not None:
        return _pool(entries, log.sides, priced, log, entries[:0], "Every trade in the log.")
    if market.signal is None and not log.blocked.any():
        return _pool(entries, np.ones(len(entries), dtype=np.int8), priced, log, entries[:0], "Every trade in the log.")
    if market.signal is None:
        cause = "the log's sides need a signal" if lists_all else "the log lists only blocks, and data has no signal"
        raise InputError("signal_field", cause, "Name the signal, or log every trade with its side and `blocked`.")

    rule = rule_for(market, args)
    fired = _by_rule(rule.apply(market.signal)[0], args.side_rule)
    description = f"{rule.describe()} Each firing is a candidate, with its side by the {args.side_rule} rule."
    # A gate that logs just after each row enters on the next, and the random pick must wait as long.
    delayed = np.concatenate([[0], fired[:-1]]).astype(np.int8)
    if np.count_nonzero(delayed[entries[priced]]) > np.count_nonzero(fired[entries[priced]]):
        fired, description = delayed, f"{description} Like the blocks, it enters on the row after."
    sides = fired[entries] if log.sides is None else log.sides
    if lists_all:
        return _pool(entries, sides, priced & (sides != 0), log, entries[:0], "Every logged trade that is on a firing.")
    rows = np.flatnonzero((fired != 0) & windows.complete)
    agreement = (fired[entries] * sides)[priced]
    shares = [float(flags.mean()) if len(flags) else 0.0 for flags in (agreement == 0, agreement[agreement != 0] < 0)]
    return _pool(entries, sides, priced & (sides != 0), log, _keys(rows, fired[rows]), description, *shares)


def _by_rule(firings: Sides, rule: SideRule) -> Sides:
    return {"contrarian": -firings, "momentum": firings, "long": np.abs(firings), "short": -np.abs(firings)}[rule]


def _keys(rows: Ints, sides: Sides) -> Ints:
    return rows * 2 + (sides > 0)


def _pool(entries: Ints, sides: Sides, priced: Flags, log: Log, others: Ints, description: str, *shares: float) -> Pool:
    """A blocked trade was a candidate, whether or not the signal shows it."""
    logged = _keys(entries, sides)
    keys = np.union1d(logged[priced], others)

    def count(which: Flags) -> Floats:
        places = np.searchsorted(keys, logged[priced & log.blocked & which])
        return np.bincount(places, minlength=len(keys)).astype(np.float64)

    pool_sides = (keys % 2 * 2 - 1).astype(np.int8)
    return Pool(keys // 2, pool_sides, count(log.resolved), count(~log.resolved), description, *shares)
