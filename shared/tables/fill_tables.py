"""A table with one fill a row."""

import re

import numpy as np

from holdwater.shared.tables import trade_fields as fields
from holdwater.shared.tables.names import key
from holdwater.shared.tables.table import Likely, Table
from holdwater.shared.tables.trade_log import TradeLog, fill_rows, leave_out, one_currency, trade_log
from holdwater.shared.text import counted

_PRICE: Likely = [
    ("fill price", "filled price", "execution price", "exec price", "trade price", "t price", "filled avg price"),
    ("avg price", "average price", "avg fill price", "fill px"),
    ("price", "px", "rate", "unit price", "price per share", "price usd", "价格", "成交价", "成交价格"),
]
_TIME: Likely = [("fill time", "filled at", "execution time", "fill index", "trade date")]
_SIDES = ("side", "action", "buy/sell", "b/s", "direction", "transaction type", "type", "order", "signal", "方向")
_EFFECTS = ("action", "type", "effect", "position effect", "open/close", "event", "direction", "entry/exit")
_UNFILLED = re.compile("cancell?ed|rejected|expired|invalid|new|pending|submitted")
_CASH = re.compile("(deposit|withdraw(al)?|transfer|dividend|interest|balance|hold)s?")


def fills_from(table: Table) -> TradeLog:
    price, quantity = table.pick(None, _PRICE), table.pick(None, fields.QUANTITY)
    side, ticker = fields.side_column(table, _SIDES), table.pick_optional(None, fields.TICKER)
    table = _only_trades(table, side, quantity)
    currency = None
    if column := table.find("currency"):
        table, currency = one_currency(table, [text or "none" for text in table.texts(column)])
    stated_time = table.source.settings.get("date") or table.pick_optional(None, _TIME)
    time = table.time_column(stated_time)

    quantities, prices = fields.signed_quantities(table, quantity, side), fields.prices_in(table, price)
    if side is None and (quantities > 0).all():
        cause = "no column says whether a fill is a purchase or a sale"
        raise table.source.error(cause, "Add a side column of buy and sell, or give sales a negative quantity.")
    if side is not None:
        quantities *= _closing_signs(table, side)
    size = table.pick_optional(None, fields.MULTIPLIER)
    multiplier = fields.prices_in(table, size) if size else 1.0
    fees = fields.fee_columns(table)
    if repeats := len(table) - table.frame.n_unique():
        table.notes.append(f"{counted(repeats, 'row')} repeat another exactly, and were kept as separate fills.")
    tickers = fields.tickers_in(table, ticker)
    if not tickers[0]:
        table.notes.append("No ticker is named, so all fills are taken to be of one instrument.")
    fills = fill_rows(
        table,
        table.times(time),
        quantities,
        prices,
        ticker=tickers,
        multiplier=multiplier,
        fee=fields.fees_in(table, fees, quantities * prices * multiplier),
    )
    used = {"date": time, "ticker": ticker, "side": side, "quantity": quantity, "price": price, "fee": " + ".join(fees)}
    return trade_log(table, fills, "fills", {role: name for role, name in used.items() if name}, currency=currency)


def _only_trades(table: Table, side: str | None, quantity: str) -> Table:
    # An order that was cancelled in part still counts, if the quantity read is the filled one.
    for column, words, why in (
        (None if re.search("(?i)fill|exec", quantity) else table.find("status"), _UNFILLED, "never filled"),
        (side, _CASH, "not a trade"),
    ):
        if column:
            table = leave_out(table, np.array([bool(words.fullmatch(key(t or ""))) for t in table.texts(column)]), why)
    return leave_out(table, table.numbers(quantity) == 0, "a quantity of zero")


def _closing_signs(table: Table, side: str) -> np.ndarray[tuple[int, ...], np.dtype[np.int64]]:
    """Where the side is the position's (long or short), closing it is a trade the other way."""
    signs = np.ones(len(table), dtype=np.int64)
    if not {key(text or "") for text in table.texts(side)} <= {"long", "short"}:
        return signs
    for column in filter(None, map(table.find, _EFFECTS)):
        closing = np.array([key(text or "") in fields.CLOSING for text in table.texts(column)])
        if closing.any():
            return np.where(closing, -signs, signs)
    table.notes.append("Long was read as a purchase and short as a sale.")
    return signs
