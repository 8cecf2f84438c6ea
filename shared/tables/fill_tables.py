"""A table with one fill a row."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdwater.shared.i18n import say
from holdwater.shared.tables import trade_fields as fields
from holdwater.shared.tables.fill_amounts import Priced, held_to_amounts, held_to_profits
from holdwater.shared.tables.fill_currencies import coins_of, fees_in_money, in_one_currency, without_units
from holdwater.shared.tables.fill_events import kind_of, only_trades, settle_events
from holdwater.shared.tables.meaning import Floats
from holdwater.shared.tables.names import key
from holdwater.shared.tables.table import Likely, Table
from holdwater.shared.tables.times import Times
from holdwater.shared.tables.totals import footer_total, money, slack_of_sum
from holdwater.shared.tables.trade_layout import PLAIN, Layout, named
from holdwater.shared.tables.trade_log import TradeLog, carry_in, fill_rows, leave_out, trade_log
from holdwater.shared.text import counted, quote

_PRICE: Likely = [
    ("fill price", "filled price", "execution price", "exec price", "trade price", "t price", "filled avg price"),
    ("avg price", "average price", "avg fill price", "fill px"),
    ("price", "px", "rate", "unit price", "price per share", "price usd", "价格", "成交价", "成交价格", "成交均价"),
]
_TIME: Likely = [
    ("fill time", "filled at", "execution time", "fill index", "trade date"),
    ("activity date", "run date"),
]
_SIDES = (
    *("side", "action", "buy/sell", "b/s", "direction", "transaction type", "type", "order", "signal", "activity"),
    *("trans code", "方向", "操作", "买卖标志", "交易类型"),
)
_EFFECTS = ("action", "type", "effect", "position effect", "open/close", "event", "direction", "entry/exit")
# Names that can only mean the money of the fill, and names that often do.
_AMOUNTS = (
    "net amount|net cash|net proceeds|amount|proceeds|gross amount|notional|notional value|trade value|filled value"
)
_AMOUNTS += "|consideration|发生金额|成交额|成交金额"
_LIKELY_AMOUNTS = ("total", "total amount", "value", "cash flow", "cost", "quote qty", "contract value", "trade amount")
_PROFITS = "realized pnl|realised pnl|realized p&l|realised p&l|realized profit|realised profit|closed pnl"
_LIKELY_PROFITS = "net pnl|pnl|p&l|profit|cum pnl|cumulative pnl|cumulative p&l|cum profit|cumulative profit"


def fills_from(table: Table, layout: Layout = PLAIN) -> TradeLog:
    table = layout.applied(table)
    price, quantity = layout.pick(table, "price", _PRICE), layout.pick(table, "quantity", fields.QUANTITY)
    side = layout.find(table, "side") or fields.side_column(table, _SIDES, price)
    ticker, size = layout.find(table, "ticker", fields.TICKER), table.pick_optional(None, fields.MULTIPLIER)
    _check_footer(table, named(table, _AMOUNTS))
    table = only_trades(table, side, quantity, price, ticker)
    table, currency = in_one_currency(table, layout, ticker, converted=size is not None)
    tickers = fields.tickers_in(table, ticker)
    table, _ = without_units(table, quantity, coins_of(tickers, currency))
    if not (quantities := table.numbers(quantity)).all():
        table = leave_out(table, quantities == 0, say("a quantity of zero"))
        tickers, quantities = fields.tickers_in(table, ticker), quantities[quantities != 0]
    time = table.time_column(table.source.settings.get("date") or layout.find(table, "date", _TIME))
    times = table.times(time)

    traded = table.mapped(side, lambda text: kind_of(text) in ("trade", "other")) if side else np.ones(len(table), bool)
    prices = np.zeros(len(table))
    real = table if traded.all() else table.take(traded)
    quantities[traded], prices[traded] = _quantities(real, quantity, side), fields.prices_in(real, price)
    multiplier = fields.prices_in(table, size) if size else np.ones(len(table)) if layout.crypto else None
    fees = [name] if (name := layout.find(table, "fee")) else fields.fee_columns(table)
    value = quantities * prices * (1.0 if multiplier is None else multiplier)
    fee = fees_in_money(table, fees, coins_of(tickers, currency), currency, prices, value)

    # Where the platform states what each fill realised before fees, that is the profit.
    stated = layout.find(table, "pnl")
    pnl = without_units(table, stated)[0].numbers(stated, missing=True) if stated else np.full(len(table), np.nan)
    # Every opening fill states a profit of zero.
    pnl[pnl == 0] = np.nan
    priced = _reconciled(table, Priced(tickers, quantities, prices, fee, multiplier), times, {quantity, *fees}, stated)
    multiplier = priced.multiplier
    if multiplier is None:
        multiplier = (
            pnl * np.nan
            if np.isfinite(pnl).any()
            else fields.sizes_by_symbol(table, tickers, quantities, layout.futures)
        )
    closes = np.nan_to_num(pnl) != 0
    if side and (pattern := layout.closing):
        closes = table.mapped(side, lambda text: bool(re.fullmatch(pattern, key(text))))

    # Only rows at one time can be repeats.
    steps = np.diff(times.utc).view(np.int64)
    if not ((steps > 0).all() or (steps < 0).all()) and (repeats := len(table) - table.frame.n_unique()):
        table.notes.append(f"{counted(repeats, 'row')} repeat another exactly, and were kept as separate fills.")
    if not tickers[0]:
        table.notes.append("No ticker is named, so all fills are taken to be of one instrument.")
    columns = {"ticker": tickers, "multiplier": multiplier, "fee": priced.fee, "pnl": pnl, "closes": closes}
    events = {}
    if side and not traded.all():
        events = {"kind": np.where(traded, "trade", table.mapped(side, kind_of)), "quoted": traded}
    fills = fill_rows(table, times, quantities, priced.price, **columns, **events)
    used = {"date": time, "ticker": ticker, "side": side, "quantity": quantity, "price": price, "fee": " + ".join(fees)}
    facts = {"currency": currency, "all_week": layout.crypto, "pnl_is_net": False, "reverses": not layout.closing}
    columns_used = {role: name for role, name in (used | {"pnl": stated}).items() if name}
    log = trade_log(table, fills, "fills", columns_used, **facts)
    if (events or closes.any()) and (times.local == times.dates).all():
        # A list of dates does not keep the order within a day. Splits come before its trades, and expiries after.
        turn = pl.col("closes").cast(pl.Int8)
        if events:
            turn = pl.col("kind").replace_strict({"trade": None, "expiry": 2}, default=-1).fill_null(turn)
        log.fills = log.fills.sort("time", turn, maintain_order=True)
    return carry_in(settle_events(log) if events else log)


def _quantities(table: Table, quantity: str, side: str | None) -> Floats:
    quantities = fields.signed_quantities(table, quantity, side)
    if side is None and (quantities > 0).all():
        cause = "no column says whether a fill is a purchase or a sale"
        raise table.source.error(cause, "Add a side column of buy and sell, or give sales a negative quantity.")
    return quantities if side is None else quantities * _closing_signs(table, side)


def _closing_signs(table: Table, side: str) -> NDArray[np.int64]:
    """Where the side is the position's (long or short), closing it is a trade the other way."""
    signs = np.ones(len(table), dtype=np.int64)
    if not table.mapped(side, lambda text: key(text) in ("long", "short")).all():
        return signs
    for column in filter(None, map(table.find, _EFFECTS)):
        if (closing := table.mapped(column, lambda text: key(text) in fields.CLOSING)).any():
            return np.where(closing, -signs, signs)
    table.notes.append("Long was read as a purchase and short as a sale.")
    return signs


def _check_footer(table: Table, column: str | None) -> None:
    """A total that the rows do not add up to means that some are missing."""
    if column and (stated := footer_total(table, column)) is not None:
        amounts = table.numbers(column, missing=True)
        if abs(np.nansum(amounts) - stated) > slack_of_sum(amounts) and (amounts < 0).any():
            cause = (
                f"column {quote(column, 40)} adds up to {money(np.nansum(amounts))}, but its total is {money(stated)}"
            )
            raise table.source.error(cause, "Give the export whole, or remove the row of totals.")


def _reconciled(table: Table, fills: Priced, times: Times, taken: set[str], trusted_profit: str | None) -> Priced:
    steps = np.diff(times.utc).view(np.int64)
    rows = np.arange(len(table))[:: -1 if (steps <= 0).all() and steps.any() else 1]
    order = rows[np.argsort(times.utc[rows], kind="stable")]
    for column, amounts, binding in _stated_amounts(table, fills, order, taken):
        if found := held_to_amounts(table, column, amounts, fills, binding):
            fills = found
            break
    profit = None if trusted_profit else named(table, f"{_PROFITS}|{_LIKELY_PROFITS}")
    if profit and profit in table.numeric_columns() and "%" not in profit:
        numbers = without_units(table, profit)[0].marked_numbers(profit, missing=True)
        if not numbers.units:
            binding = profit == named(table, _PROFITS) and not table.reconciled_with
            fills = held_to_profits(table, profit, numbers.values, fills, order, binding) or fills
    return fills


def _stated_amounts(
    table: Table, fills: Priced, order: NDArray[np.intp], taken: set[str]
) -> Iterator[tuple[str, Floats, bool]]:
    """Each column that may hold the fills' money, and whether it must."""
    for name in (*_AMOUNTS.split("|"), *_LIKELY_AMOUNTS, "cash", "cash balance", "balance"):
        column = table.find(name)
        if column is None or column in taken or column.startswith("fee"):
            continue
        plain = without_units(table, column)[0]
        if column not in replace(plain, frame=plain.frame.select(column)).numeric_columns():
            continue
        amounts = plain.numbers(column, missing=True)
        if name in ("cash", "cash balance", "balance"):
            amounts[order] = np.diff(amounts[order], prepend=np.nan)
        # To ccxt and others, the amount is the quantity that was ordered.
        elif name == "amount" and np.isclose(np.abs(amounts), np.abs(fills.quantity)).mean() >= 0.5:
            continue
        yield column, amounts, name in _AMOUNTS.split("|")
