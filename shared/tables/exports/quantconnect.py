"""QuantConnect's backtest result: the equity chart, and the orders."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from holdwater.shared.i18n import say
from holdwater.shared.tables.cadence import day_starts, weekdays
from holdwater.shared.tables.contracts import DOLLARS, usual_size
from holdwater.shared.tables.exports.known import Known, amount, day, dig, signed_amount
from holdwater.shared.tables.json_tables import json_table
from holdwater.shared.tables.meaning import Floats
from holdwater.shared.tables.names import listed
from holdwater.shared.tables.source import Source
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.times import DAY, Stamps
from holdwater.shared.tables.totals import Total, slack_of_sum
from holdwater.shared.tables.trade_fields import codes_of, prices_in, sizes_by_symbol, tickers_in
from holdwater.shared.tables.trade_log import TradeLog, fill_rows, trade_log, without_unfilled

FORMAT = "QuantConnect backtest"
_FILLED = ("3", "filled")
_CONTRACTS = ("2", "option", "5", "future", "8", "futureoption", "10", "indexoption")
_TRADE_FIELDS = ("entryPrice", "exitPrice", "quantity", "profitLoss")


def result_in(value: Any) -> Any:
    """The result itself, which the API wraps in one more object. None for any other JSON."""
    for each in (value, dig(value, "backtest"), dig(value, "results")):
        if dig(each, "charts", "Strategy Equity") is not None or (dig(each, "orders") and dig(each, "statistics")):
            return each
    return None


def read_equity(result: Any, source: Source) -> Known:
    times, equity = _points(result, "Strategy Equity", "Equity", source)
    # Daily samples are taken at the algorithm's midnight, and close the day before.
    midnight = 5 * DAY // 24
    if dig(result, "charts", "Benchmark", "series", "Benchmark", "values"):
        market_times, market = _points(result, "Benchmark", "Benchmark", source)
        clock = (market_times.view(np.int64) + DAY // 2) % DAY - DAY // 2
        midnight = int(clock.max()) if np.ptp(clock) <= DAY // 24 else midnight
        benchmark = _daily(market_times, market, midnight, "Benchmark")
    else:
        benchmark = None
    frame = _daily(times, equity, midnight, "Equity")
    weekend = weekdays(frame["date"].to_numpy()) >= 5
    weekend[0] = False
    if not frame["Equity"].diff().filter(weekend).abs().sum():
        frame = frame.filter(~weekend)
    if benchmark is not None:
        frame = frame.join(benchmark, on="date", how="left", maintain_order="left")
    table = Table.of(source, FORMAT, frame, "day")
    table.notes.append(f"The {len(times):,} points of the equity chart were cut to each day's last.")
    return Known(table, "Equity", market=None if benchmark is None else "Benchmark", kind="equity")


def read_trades(result: Any, source: Source) -> TradeLog:
    orders = dig(result, "orders")
    orders = list(orders.values()) if isinstance(orders, Mapping) else orders
    if not isinstance(orders, list) or not orders:
        raise source.error("the result holds no orders", "Download the full result, not the summary.")
    records = [
        {
            name: dig(order, name)
            for name in ("id", "quantity", "price", "value", "status", "securityType", "priceCurrency")
        }
        | {"time": dig(order, "lastFillTime") or dig(order, "time")}
        | {"symbol": dig(order, "symbol", "value") or dig(order, "symbol")}
        for order in orders
    ]
    table = json_table(records, source, FORMAT)
    table.row_word = "order"
    table = without_unfilled(table, np.array([(s or "").lower() not in _FILLED for s in table.texts("status")]))
    quantity, price = table.numbers("quantity"), prices_in(table, "price", zero=True)
    tickers = tickers_in(table, table.pick(None, ["symbol"]))
    closed = dig(result, "totalPerformance", "closedTrades")
    closed = closed if isinstance(closed, list) else []
    multiplier = _multipliers(table, closed, tickers, quantity, price)
    fees = _fees(result, closed, table, np.abs(quantity * price * multiplier))
    fills = fill_rows(table, table.times("time"), quantity, price, ticker=tickers, multiplier=multiplier, fee=fees)
    settings = dig(result, "algorithmConfiguration")
    capital = amount(dig(result, "statistics", "Start Equity"))
    if capital is None and dig(result, "charts", "Strategy Equity", "series", "Equity", "values"):
        capital = float(_points(result, "Strategy Equity", "Equity", source)[1][0])
    currency = dig(settings, "accountCurrency")
    profits = [each for trade in closed if (each := signed_amount(dig(trade, "profitLoss"))) is not None]
    slack = slack_of_sum(np.array(profits)) + 1e-4 * float(np.abs(profits).sum())
    return trade_log(
        table,
        fills,
        "fills",
        {},
        totals=[Total(say("its closed trades"), float(sum(profits)), slack, binding=False)] if profits else [],
        initial_capital=capital,
        currency=currency[:20] if isinstance(currency, str) else None,
        start=day(dig(settings, "startDate"), source),
        end=day(dig(settings, "endDate"), source),
    )


def _multipliers(table: Table, closed: list[Any], tickers: list[str], quantity: Floats, price: Floats) -> Floats:
    """Money per point, with the exchange rate: by the closed trades, or else the orders' value, or else the symbol."""
    names, codes = codes_of(tickers)
    with np.errstate(all="ignore"):
        ratio = pl.Series(np.abs(table.numbers("value", missing=True) / (quantity * price))).fill_nan(None)
    # Only old results count the multiplier in an order's value. At a price of zero, it is unseen.
    sizes = pl.DataFrame({"code": codes, "ratio": ratio}).select(pl.col("ratio").forward_fill().over("code"))
    multiplier: Floats = sizes["ratio"].fill_null(1.0).round(4).to_numpy(writable=True).copy()
    found = _point_values(closed, dict(zip(table.texts("id"), tickers, strict=True)), names)
    seen = np.array([found.get(name, np.nan) for name in names])[codes]
    plain = np.isnan(seen) & (np.bincount(codes, multiplier != 1)[codes] == 0)
    contracts = plain & table.mapped("securityType", lambda kind: kind.lower() in _CONTRACTS)
    if contracts.any():
        symbols = np.array(tickers)[contracts].tolist()
        multiplier[contracts] = sizes_by_symbol(table, symbols, quantity[contracts], futures=True)
    currencies = table.mapped("priceCurrency", lambda name: "USD" if name in DOLLARS else name)
    if len(unconverted := sorted(set(currencies[plain]) - {""})) > 1:
        cause = f"its orders are in {listed(unconverted)}, and no closed trade shows an exchange rate"
        raise table.source.error(cause, "Download the full result.")
    return np.where(np.isnan(seen) | ((multiplier != 1) & (seen == 1)), multiplier, seen)


def _point_values(closed: list[Any], by_order: dict[str | None, str], names: list[str]) -> dict[str, float]:
    rows = defaultdict(list)
    for trade in closed:
        ids, symbols = dig(trade, "orderIds"), dig(trade, "symbols")
        symbol = symbols[0] if isinstance(symbols, list) and symbols else dig(trade, "symbol")
        ticker = by_order.get(str(ids[0])) if isinstance(ids, list) and ids else None
        ticker = ticker or str(dig(symbol, "value") or symbol or (names[0] if len(names) == 1 else "")).upper()
        first, last, size, profit = (signed_amount(dig(trade, name)) for name in _TRADE_FIELDS)
        if first is not None and last is not None and size and profit and first != last:
            rows[ticker].append((np.sign(profit) * abs((last - first) * size), profit))
    found = {}
    for ticker, pairs in rows.items():
        moves, profits = np.array(pairs).T
        size = float(np.abs(profits).sum() / np.abs(moves).sum())
        usual = float(usual_size(np.array([size]))[0])
        if np.abs(profits - usual * moves).sum() <= 0.006 * len(moves) + 1e-4 * np.abs(profits).sum():
            size = usual
        # An exchange rate moves from trade to trade. The mean that gives the stated total is the one to use.
        elif moves.sum() and abs(profits.sum() / moves.sum() / size - 1) < 0.2:
            size = float(profits.sum() / moves.sum())
        found[ticker] = size
    return found


def _fees(result: Any, closed: list[Any], table: Table, value: Floats) -> Floats:
    """Orders carry no fee. Closed trades name theirs, and the rest of the total is spread over the other orders."""
    place = {name: index for index, name in enumerate(table.texts("id"))}
    fees = np.zeros(len(table))
    for trade in closed:
        ids = dig(trade, "orderIds")
        if orders := [place[str(each)] for each in (ids if isinstance(ids, list) else []) if str(each) in place]:
            fees[orders] += (amount(dig(trade, "totalFees")) or 0) / len(orders)
    rest = (amount(dig(result, "statistics", "Total Fees")) or 0) - fees.sum()
    weights = np.where(fees == 0, value, 0) if value[fees == 0].any() else value
    return fees + weights * (max(rest, 0) / (weights.sum() or 1))


def _points(result: Any, chart: str, series: str, source: Source) -> tuple[Stamps, Floats]:
    """A point is [time, value], [time, open, high, low, close] or, in old results, {x, y}."""
    values = dig(result, "charts", chart, "series", series, "values")
    if not isinstance(values, list) or not values:
        raise source.error(f"the chart {chart} has no points", "Download the full result.")
    pairs = [(p[0], p[-1]) if isinstance(p, list) and p else (dig(p, "x"), dig(p, "y")) for p in values]
    table = json_table([{"time": time, series: value} for time, value in pairs], source, FORMAT)
    table = table.take(~table.blank(series))
    if not len(table):
        raise source.error(f"the chart {chart} has no values", "Download the full result.")
    times = table.times("time").utc
    order = np.argsort(times, kind="stable")
    return times[order], table.numbers(series)[order]


def _daily(times: Stamps, values: Floats, midnight: int, name: str) -> pl.DataFrame:
    days = (times - np.timedelta64(midnight + 1, "us")).astype("M8[D]")
    last = np.append(day_starts(days)[1:], len(days)) - 1
    return pl.DataFrame({"date": days[last], name: values[last]})
