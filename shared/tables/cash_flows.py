"""Money paid into or out of an account, which moves its value but is not profit."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdwater.shared.tables.json_tables import json_table
from holdwater.shared.tables.meaning import CUMULATIVE_WORDS, Floats
from holdwater.shared.tables.names import bare, key, listed, words
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.timeline import Timeline
from holdwater.shared.tables.totals import money, rounding

_IN = "deposit(ed)?|contribution|inflow|cashin|paidin|moneyin|topup|subscription|einzahlung(en)?|入金|转入|存入"
_OUT = "withdraw(al|n)?|outflow|cashout|paidout|moneyout|redemption|auszahlung(en)?|出金|转出|取出"
_BOTH = f"({_IN})s?(and|or)?({_OUT})|(cash|capital|fund)?(flow|transfer)|cashinout|invested(capital)?|出入金"
_FLOW = re.compile(
    rf"(net|total|daily|external|cum|cumulative|cash)*(({_BOTH})|({_IN})|(?P<out>{_OUT}))s?(amount|usdt?|eur|total)?"
)
# Alpaca's activities that move money in or out. Its dividends, interest and fees are profit.
_EXTERNAL = ("csd", "csw", "jnlc", "jnls", "acatc", "acats", "trans", "oct", "fopt")
# Another reading of a column wins if it takes this many variances out of the squared returns.
_DECISIVE = 16
# A change that the stated profit leaves out is a payment from this share of the account on.
_LEAST_IN, _LEAST_OUT = 0.002, 0.01


def is_flow_name(name: str) -> bool:
    return _FLOW.fullmatch(bare(name.rpartition(".")[2])) is not None


def with_listed_flows(table: Table, value: Any) -> Table:
    """Adds the flows that a broker's JSON holds beside its history: lists by activity, or dated records."""
    while isinstance(value, Mapping) and not any(is_flow_name(str(name)) for name in value):
        value = next((item for item in value.values() if isinstance(item, Mapping)), None)
    for name, item in value.items() if isinstance(value, Mapping) else ():
        if not is_flow_name(str(name)) or not item or table.find(str(name)):
            continue
        if isinstance(item, Mapping) and all(isinstance(each, list) for each in item.values()):
            kinds = {
                str(kind): each for kind, each in item.items() if key(str(kind)) in _EXTERNAL or is_flow_name(kind)
            }
            if kinds:
                flows = json_table(kinds, table.source, table.format)
                if len(flows) != len(table):
                    raise table.source.error(f"{name} is not as long as the history", "Give the reply unchanged.")
                table = table.with_columns(**{name: sum(_signed(flows, kind) for kind in flows.columns)})
        elif isinstance(item, Mapping | list):
            table = table.with_columns(**{name: _by_row(json_table(item, table.source, table.format), table)})
    return table


def _by_row(flows: Table, table: Table) -> Floats:
    """Dated payments, each on the first row of the history that can hold it."""
    numeric = flows.numeric_columns()
    amounts = flows.numbers(numeric[0] if len(numeric) == 1 else flows.pick(None, [("net amount",), "amount", "value"]))
    if kind := flows.pick_optional(None, [("activity type",), ("type",), ("direction",), ("kind",)]):
        out = flows.mapped(kind, lambda text: bool(re.search(f"{_OUT}|^out|^csw", key(text))))
        earned = flows.mapped(kind, lambda text: bool(re.search("div|^int(erest)?$|fee", key(text))))
        amounts = np.where(earned, 0, np.where(out, -np.abs(amounts), amounts))
    times, paid = table.times(), flows.times()
    order = np.argsort(times.utc, kind="stable")
    daily = len(np.unique(times.dates)) == len(table)
    place = np.searchsorted(times.dates[order], paid.dates) if daily else np.searchsorted(times.utc[order], paid.utc)
    by_row = np.empty(len(table))
    by_row[order] = np.bincount(place, amounts, len(table) + 1)[:-1]
    return by_row


def _signed(table: Table, column: str) -> Floats:
    values = np.nan_to_num(table.numbers(column, missing=True))
    named = _FLOW.fullmatch(bare(column.rpartition(".")[2]))
    return -np.abs(values) if key(column) == "csw" or (named and named["out"]) else values


def flows_into(whole: Timeline, name: str, kept: NDArray[np.bool_]) -> Floats | None:
    """What was paid in between each level and the next, by the table's own columns. `kept` rows have a level."""
    table = whole.table
    columns = [each for each in table.numeric_columns() if each != name and is_flow_name(each)]
    profits = [each for each in table.numeric_columns() if each != name and _is_profit_name(each)]
    if not (columns or profits) or kept.sum() < 2:
        return None
    levels = table.numbers(name, missing=True)[whole.index][kept]
    if not (levels[:-1] > 0).all():
        return None
    change, flows = np.diff(levels), np.zeros(len(levels) - 1)
    used: list[str] = []
    for column in columns:
        readings = list(_readings(_signed(table, column)[whole.index], kept, column))
        with np.errstate(all="ignore"):
            returns = [(change - flows - each) / levels[:-1] for each in readings]
        squares = [float(each @ each) for each in returns]
        best = int(np.argmin(squares))
        variance = (1.48 * np.median(np.abs(returns[best]))) ** 2
        if (chosen := readings[best if squares[0] - squares[best] > _DECISIVE * variance else 0]).any():
            flows, used = flows + chosen, [*used, column]
    for column in profits:
        stated = np.nan_to_num(table.numbers(column, missing=True))[whole.index]
        slack = 2 * (rounding(levels)[1:] + rounding(stated[kept])[1:]) + 1e-9 * levels[1:]
        for profit in (np.diff(stated.cumsum()[kept]), np.diff(stated[kept])):
            gap = change - flows - profit
            if not profit.any() or (np.abs(gap) > slack).sum() > 0.3 * np.count_nonzero(profit):
                continue
            # A profit that explains nearly every change leaves the others to be payments, unless they could be fees.
            paid = (np.abs(gap) > slack) & (np.abs(gap) > np.where(gap > 0, _LEAST_IN, _LEAST_OUT) * levels[:-1])
            if paid.any() and not used:
                flows, used, gap = np.where(paid, gap, 0), [column], np.where(paid, 0, gap)
            if (np.abs(gap) <= slack).all():
                table.reconciled_with.append(f"column {listed([column])}")
            break
    if not flows.any():
        return None
    paid_in, paid_out = money(flows[flows > 0].sum()), money(-flows[flows < 0].sum() + 0)
    table.notes.append(f"By {listed(used)}, {paid_in} was paid in and {paid_out} out. That is not counted as profit.")
    return flows


def _is_profit_name(name: str) -> bool:
    said = words(name)
    return bool(said & {"pnl", "profit"}) and not said & {"pct", "realized", "realised", "unrealized", "unrealised"}


def _readings(values: Floats, kept: NDArray[np.bool_], column: str) -> Iterator[Floats]:
    """The usual reading first. Then the other sign, a running total, a period late, and not in the level at all."""
    each, running = np.diff(values.cumsum()[kept]), np.diff(values[kept])
    is_running = words(column) & {*CUMULATIVE_WORDS, "invested"}
    usual = [running, each] if is_running else [each, running]
    # A column that is busy in both directions is a signal or the cash of trades, unless the level shows otherwise.
    if min((values > 0).mean(), (values < 0).mean()) > 0.3:
        yield 0 * each
    yield from (*usual, -usual[0], np.append(values[kept][0], each[:-1]), 0 * each)


def returns_on(profit: Floats, before: Floats, flows: Floats, coarse: bool = False) -> Floats:
    """Payments count from the end of their period, unless it is `coarse` or the profit was plainly made on them."""
    returns = profit / before
    others = np.abs(returns[flows == 0])
    usual = 10 * float(np.median(others[others > 0])) if others.any() else 0.0
    at_work = (flows > 0) & (coarse | ((flows > before) & (np.abs(returns) > max(usual, 0.05))))
    return np.where(at_work, profit / (before + np.maximum(flows, 0)), returns)
