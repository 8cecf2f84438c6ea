"""Hyperliquid's `portfolio` reply as returns. Deposits move the account value but are not profit."""

from typing import Any

import numpy as np
import polars as pl

from holdwater.shared.i18n import say
from holdwater.shared.tables.cadence import day_starts
from holdwater.shared.tables.cash_flows import returns_on
from holdwater.shared.tables.exports.known import Known, dig
from holdwater.shared.tables.json_tables import json_table
from holdwater.shared.tables.meaning import Floats
from holdwater.shared.tables.source import Source
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.times import Stamps
from holdwater.shared.text import counted

DEFAULT_WINDOW = "perpMonth"


def is_portfolio(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, list) and len(first) == 2 and dig(first[1], "pnlHistory") is not None


def portfolio_returns(reply: list[Any], source: Source) -> Known:
    windows = {str(entry[0]): entry[1] for entry in reply if isinstance(entry, list) and len(entry) == 2}
    name = source.select(list(windows)) or (DEFAULT_WINDOW if DEFAULT_WINDOW in windows else None)
    name = name or source.choose(list(windows), "windows")
    days, pnl = _daily_closes(windows[name], "pnlHistory", source)
    value_days, value = _daily_closes(windows[name], "accountValueHistory", source)
    days, ours, theirs = np.intersect1d(days, value_days, return_indices=True)
    profit, base = np.diff(pnl[ours]), value[theirs][:-1]
    flows = np.diff(value[theirs]) - profit
    funded = base > 0
    if not funded.any():
        raise source.error(f"the window {name[:30]} has no two days with money in the account", "Choose a longer one.")
    flows[np.abs(flows) <= 1e-4 * base + 0.02] = 0
    coarse = bool(np.median(np.diff(days).view(np.int64)) > 1)
    returns = returns_on(profit[funded], base[funded], flows[funded], coarse)
    table = Table.of(
        source, "Hyperliquid portfolio", pl.DataFrame({"date": days[1:][funded], "return": returns}), "day"
    )
    how = "each UTC day's change in PnL over the previous day's account value"
    if coarse:
        how = "samples are days or weeks apart. Each change in PnL is over the value before it plus what was paid in"
    table.notes.append(f"Window {name[:30]}: {how}.")
    if skipped := int((~funded).sum()):
        table.rows_dropped = skipped
        table.dropped.append(say("Left out {days} that began with an empty account.", days=counted(skipped, "day")))
    return Known(table, "return", kind="returns", units="decimal")


def _daily_closes(window: Any, field: str, source: Source) -> tuple[Stamps, Floats]:
    points = dig(window, field)
    if not isinstance(points, list) or not points or not all(isinstance(p, list) and len(p) == 2 for p in points):
        raise source.error(f"its {field} is empty or is not a list of [time, value]", "Give the reply unchanged.")
    table = json_table([{"time": time, field: value} for time, value in points], source, "json")
    times = table.times("time").utc
    order = np.argsort(times, kind="stable")
    days = times[order].astype("M8[D]")
    last = np.append(day_starts(days)[1:], len(days)) - 1
    return days[last], table.numbers(field)[order][last]
