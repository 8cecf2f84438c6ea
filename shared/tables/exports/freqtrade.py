"""freqtrade's backtest result."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from holdwater.shared.tables.exports.known import Known, amount, closed_trade_equity, day, dig
from holdwater.shared.tables.json_tables import json_table
from holdwater.shared.tables.source import Source
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.trade_log import TradeLog
from holdwater.shared.tables.trip_tables import round_trips_from
from holdwater.shared.text import quote

FORMAT = "freqtrade backtest"


def is_result(value: Any) -> bool:
    strategies = dig(value, "strategy")
    return isinstance(strategies, Mapping) and any(
        isinstance(dig(each, "trades"), list) for each in strategies.values()
    )


def read_trades(value: Any, source: Source) -> TradeLog:
    result, table = _strategy(value, source)
    size = table.numbers(table.pick(None, ["amount"]))
    fees = np.zeros(len(table))
    for end in ("open", "close"):
        if (rate := table.find(f"fee_{end}")) and (price := table.find(f"{end}_rate")):
            fees += np.nan_to_num(size * table.numbers(price, missing=True) * table.numbers(rate, missing=True))
    currency = dig(result, "stake_currency")
    return round_trips_from(
        table,
        fees,
        initial_capital=amount(dig(result, "starting_balance")),
        currency=currency[:20] if isinstance(currency, str) else None,
        all_week=True,
        start=day(dig(result, "backtest_start"), source),
        end=day(dig(result, "backtest_end"), source),
    )


def read_equity(value: Any, source: Source) -> Known:
    result, table = _strategy(value, source)
    closes = table.times(table.pick(None, ["close_date"]), missing=True).dates
    profits = table.numbers(table.pick(None, ["profit_abs"]), missing=True)
    done = ~np.isnat(closes) & ~np.isnan(profits)
    period = day(dig(result, "backtest_start"), source), day(dig(result, "backtest_end"), source)
    capital = amount(dig(result, "starting_balance"))
    return closed_trade_equity(table, closes[done], profits[done], capital, period, all_week=True)


def _strategy(value: Any, source: Source) -> tuple[Any, Table]:
    strategies = {str(name): result for name, result in dig(value, "strategy").items()}
    name = source.choose(list(strategies), "strategies")
    trades = dig(strategies[name], "trades")
    if not isinstance(trades, list) or not trades:
        raise source.error(f"the strategy {quote(name)} made no trades", "There is nothing to audit.")
    bare = [{k: v for k, v in each.items() if k != "orders"} if isinstance(each, dict) else each for each in trades]
    table = json_table(bare, source, FORMAT)
    table.row_word = "trade"
    table.notes.append(f"Strategy {quote(name)}.")
    return strategies[name], table
