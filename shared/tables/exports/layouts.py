"""Platforms whose export is one table of fills or round trips, each declared by how it differs from a plain one."""

import polars as pl

from holdwater.shared.i18n import say
from holdwater.shared.tables.names import key
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.trade_layout import Layout, named
from holdwater.shared.tables.trade_log import leave_out

_AMERICAN = (r"\d\d?/\d\d?/\d{2,4}", "mdy")
_SHORT_YEAR = (r"\d\d-\d\d-\d\d ", "ymd")


def _rewritten(table: Table, names: str, pattern: str, by: str) -> Table:
    columns = {column for name in names.split("|") for column in table.matches(name)}
    return table.with_columns(**{each: pl.col(each).cast(pl.String).str.replace_all(pattern, by) for each in columns})


def _schwab_dates(table: Table) -> Table:
    """A row that was booked late reads "03/18/2024 as of 03/15/2024", and happened on the second date."""
    return _rewritten(table, "date", r"^.* as of ", "")


def _nautilus_money(table: Table) -> Table:
    """Money is written as Python prints it: ['1_204.50 USDT']."""
    return _rewritten(table, "commissions|commission|realized pnl", r"""[\[\]'"_]|Money\(|\)""", "")


def _bybit_funding(table: Table) -> Table:
    """Funding rows carry the position's size, side and mark price, just as a fill would."""
    if not (kind := named(table, "filled type|exec type|trade type|type")):
        return table
    funding = table.mapped(kind, lambda text: key(text) in ("funding", "fundingfee", "settlement"))
    if funding.any():
        table.omissions.append(
            say("Funding payments are not in the profit ({nonzero}).", nonzero=table.places(funding.nonzero()[0]))
        )
    return leave_out(table, funding, say("funding, not a trade"))


def _joinquant_times(table: Table) -> Table:
    day, clock = named(table, "日期"), named(table, "委托时间|成交时间")
    if day and clock and table.frame[day][:20].cast(pl.String).str.contains(r"\d[^\d.]|\..*\.").all():
        table.clocks[day] = clock
    # The instrument reads "name(600001.XSHG)".
    return _rewritten(table, "标的", r"^.*[(（]([\w.]+)[)）]\s*$", "$1")


BINANCE = Layout(
    "Binance trade history",
    ("date utc|time utc|date|time", "pair|market|symbol", "price", "fee", "executed|fee coin"),
    {"date": "date utc|time utc|date|time", "quantity": "executed|quantity|amount", "ticker": "pair|market|symbol"},
    dates=_SHORT_YEAR,
    crypto=True,
    # A spot account cannot sell short: what it sells beyond its purchases was bought before the log begins.
    closing="sell",
)
_BYBIT_INVERSE = r"(?<!FD)(?<!RL)USD([FHKMQUXZ]\d\d)?$"
_BYBIT_TICKER = "contracts|contract|market|symbol|spot pairs"

# The first that fits is taken.
LAYOUTS = (
    Layout(
        "Binance futures trade history",
        ("date utc|time utc|date|time", "symbol", "price", "quantity", "amount", "fee", "realized profit"),
        {"date": "date utc|time utc|date|time", "quantity": "quantity", "pnl": "realized profit"},
        dates=_SHORT_YEAR,
        crypto=True,
        inverse=r"USD_(PERP|\d{6})$",
    ),
    BINANCE,
    Layout(
        "Bybit closed P&L",
        (
            "closed p&l|closed pnl|realized p&l",
            "exit price|avg exit price",
            "closing direction|trade time|closed size",
        ),
        {
            "ticker": _BYBIT_TICKER,
            "entry": "",
            "exit": "trade time|updated time|create time|time",
            "quantity": "closed size|qty|order quantity|quantity",
            "closing side": "closing direction|side|trade type",
            "side": "",
            "pnl": "closed p&l|closed pnl|realized p&l",
        },
        round_trips=True,
        crypto=True,
        inverse=_BYBIT_INVERSE,
    ),
    Layout(
        "Bybit trade history",
        (_BYBIT_TICKER, "direction|exec type", "filled price|exec price", "filled type|exec type|spot pairs|funding"),
        {"ticker": _BYBIT_TICKER, "date": "transaction time|exec time|timestamp|time", "fee": "fees paid|fee paid|"
         "trading fee|exec fee|fees", "quantity": "filled qty|filled quantity|exec qty|quantity"},
        prepare=_bybit_funding,
        crypto=True,
        inverse=_BYBIT_INVERSE,
    ),
    Layout(
        "NinjaTrader trades",
        ("instrument", "market pos", "entry price", "exit price"),
        {"side": "market pos", "pnl": "profit"},
        round_trips=True,
        dates=(r"\d\d?/\d\d?/\d{4} .* [AP]M", "mdy"),
    ),
    Layout(
        "NinjaTrader executions",
        ("instrument", "action", "price", "e/x"),
        {"price": "price", "date": "time"},
        dates=(r"\d\d?/\d\d?/\d{4} .* [AP]M", "mdy"),
    ),
    Layout(
        "Tradovate paired trades",
        ("buy price", "sell price", "bought timestamp", "sold timestamp"),
        {"ticker": "symbol|contract", "quantity": "paired qty|qty"},
        round_trips=True,
        dates=_AMERICAN,
        futures=True,
    ),
    Layout(
        "Tradovate fills",
        ("b/s", "contract", "product", "tick size|product description"),
        {"ticker": "contract", "side": "b/s", "date": "fill time|Timestamp", "price": "avgPrice|avg fill price|Price",
         "quantity": "filledQty|Quantity"},
        dates=_AMERICAN,
        futures=True,
    ),
    Layout(
        "Schwab transactions",
        ("date", "action", "symbol", "fees & comm", "amount"),
        prepare=_schwab_dates,
        dates=_AMERICAN,
        # Schwab calls a short sale Sell Short, and the sale of an option that is not held Sell to Open.
        closing="sell|(buy|sell)toclose|buytocover",
    ),
    Layout(
        "Schwab realised gains",
        ("opened date", "closed date", "cost per share", "proceeds per share"),
        {"entry": "opened date", "exit": "closed date", "entry price": "cost per share",
         "exit price": "proceeds per share", "pnl": "gain/loss ($)|gain/loss"},
        round_trips=True,
        dates=_AMERICAN,
    ),
    Layout(
        "JoinQuant trades",
        ("标的", "交易类型", "成交数量", "成交价"),
        {"date": "日期", "ticker": "标的", "side": "交易类型", "quantity": "成交数量", "pnl": "平仓盈亏"},
        prepare=_joinquant_times,
        closing="卖出?|平.*",
    ),
    Layout(
        "NautilusTrader positions",
        ("avg px open", "avg px close", "ts opened"),
        {"entry": "ts opened", "exit": "ts closed", "entry price": "avg px open", "exit price": "avg px close",
         "side": "entry", "quantity": "peak qty", "pnl": "realized pnl"},
        round_trips=True,
        prepare=_nautilus_money,
    ),
    Layout(
        "NautilusTrader fills",
        ("instrument id", "last px|avg px", "ts event|ts last"),
        {"date": "ts event|ts last", "price": "last px|avg px", "quantity": "last qty|filled qty",
         "side": "order side|side"},
        prepare=_nautilus_money,
    ),
)  # fmt: skip


def layout_of(table: Table) -> Layout | None:
    return next((layout for layout in LAYOUTS if layout.fits(table)), None)
