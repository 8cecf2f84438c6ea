"""freqtrade's backtest result."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from holdwater.shared.tables.exports.known import Known, amount, closed_trade_equity, day, dig, signed_amount
from holdwater.shared.tables.json_tables import json_table
from holdwater.shared.tables.source import Source
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.totals import Total, slack_of_sum
from holdwater.shared.tables.trade_fields import prices_in, signed_quantities
from holdwater.shared.tables.trade_log import TradeLog, fill_rows
from holdwater.shared.tables.trip_tables import round_trips_from
from holdwater.shared.text import quote

FORMAT = "freqtrade backtest"
_ORDER_FIELDS = ("amount", "safe_price", "ft_order_side", "order_filled_timestamp", "ft_is_entry")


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
    stated = signed_amount(dig(result, "profit_total_abs"))
    slack = slack_of_sum(table.numbers(column, missing=True)) if (column := table.find("profit_abs")) else 0
    log = round_trips_from(
        table,
        fees=fees,
        totals=[] if stated is None else [Total("profit_total_abs", stated, slack, binding=False)],
        initial_capital=amount(dig(result, "starting_balance")),
        currency=currency[:20] if isinstance(currency, str) else None,
        all_week=True,
        start=day(dig(result, "backtest_start"), source),
        end=day(dig(result, "backtest_end"), source),
    )
    return _with_orders(log, table, dig(result, "trades"))


def _with_orders(log: TradeLog, table: Table, trades: list[Any]) -> TradeLog:
    """A trade that was built or left in steps states a mean price and its last remainder. Its orders are the fills."""
    stepped = {book: each for book, each in enumerate(trades) if isinstance(each.get("orders"), list)}
    records = [
        {"book": book, **{name: dig(order, name) for name in _ORDER_FIELDS}}
        | {"fee": trade.get("fee_open" if dig(order, "ft_is_entry") else "fee_close") or 0}
        for book, trade in stepped.items()
        for order in (trade["orders"] if len(trade["orders"]) > 2 else ())
        if dig(order, "order_filled_timestamp")
    ]
    if not records:
        return log
    orders = json_table(records, table.source, FORMAT)
    book = orders.frame["book"].to_numpy()
    orders.rows, orders.row_word = table.rows[book], "trade"
    quantity, price = signed_quantities(orders, "amount", "ft_order_side"), prices_in(orders, "safe_price")
    fee, is_entry = np.abs(quantity) * price * orders.numbers("fee"), orders.booleans("ft_is_entry")
    fills = fill_rows(orders, orders.times("order_filled_timestamp"), quantity, price, book=book, fee=fee).drop("utc")
    # The last exit takes whatever part of the stated profit the earlier ones do not explain.
    whole = log.fills.group_by("book").agg(pl.col("ticker").first(), pl.col("pnl").last())
    fills = fills.drop("ticker", "pnl").join(whole, on="book", maintain_order="left")
    pnl, stated = np.full(len(fills), np.nan), fills["pnl"].to_numpy()
    for rows in np.split(np.arange(len(book)), np.flatnonzero(np.diff(book)) + 1):
        held = cost = 0.0
        for row in rows:
            released = 0 if is_entry[row] or not held else cost * -quantity[row] / held
            paid = quantity[row] * price[row] + fee[row]
            cost += paid if is_entry[row] else -released
            pnl[row], held = np.nan if is_entry[row] else -paid - released, held + quantity[row]
        if not np.isnan(stated[row]):
            pnl[row] += stated[row] - np.nansum(pnl[rows])
    fills = fills.with_columns(pnl=pl.Series(pnl)).select(log.fills.columns).cast(log.fills.schema)
    others = log.fills.filter(~pl.col("book").is_in(np.unique(book).tolist()))
    log.fills = pl.concat([others, fills]).sort("time", "book", maintain_order=True)
    return log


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
