"""Recognising an export that holds returns, prices or an equity curve."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from holdwater.shared.i18n import say
from holdwater.shared.tables.cash_flows import with_listed_flows
from holdwater.shared.tables.document import Document
from holdwater.shared.tables.exports import (
    binance,
    freqtrade,
    hyperliquid,
    ibkr,
    metatrader,
    metatrader4,
    quantconnect,
    tradingview,
)
from holdwater.shared.tables.exports.known import Known
from holdwater.shared.tables.exports.layouts import layout_of
from holdwater.shared.tables.names import key
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.trade_log import leave_out
from holdwater.shared.tables.trip_tables import holds_round_trips

_SHEETS = ("returns", "equity", "nav", "history", "historicals")
_YFINANCE_FIELDS = {"open", "high", "low", "close", "adjclose", "volume", "dividends", "stocksplits", "capitalgains"}
_FRENCH_MARKET = "Mkt-RF + RF"


def recognise_series(document: Document, date_order: str | None = None, prefer: Sequence[str] = _SHEETS) -> Known:
    if hyperliquid.is_portfolio(document.json):
        return hyperliquid.portfolio_returns(document.json, document.source)
    if result := quantconnect.result_in(document.json):
        return quantconnect.read_equity(result, document.source)
    if freqtrade.is_result(document.json):
        return freqtrade.read_equity(document.json, document.source)
    if report := metatrader.report_in(document):
        return metatrader.read_equity(report)
    if metatrader4.trades_in(document):
        raise document.source.error("it lists trades, not a return for each period", "Give it to audit_trade_log.")
    is_statement = ibkr.is_flex_xml(document) or ibkr.activity_grid(document) or binance.order_history_grid(document)
    if is_statement or _lists_trades(table := document.table(date_order, prefer)):
        cause = f"{document.source.label} lists trades, not a return for each period"
        raise document.source.error(cause, "Give it to audit_trade_log, with daily prices.")
    table = with_listed_flows(table, document.json)
    keys = {key(name): name for name in table.columns}
    if {"equity", "profitloss", "profitlosspct"} <= set(keys):
        # The history begins before the account was funded.
        funded = np.logical_or.accumulate(np.nan_to_num(table.numbers(keys["equity"], missing=True)) > 0)
        table = leave_out(table, ~funded, say("the account was empty")) if funded.any() else table
        return Known(replace(table, format="Alpaca portfolio history"), keys["equity"], kind="equity")
    if {"策略收益", "基准收益"} <= set(keys) and {"当日盈利", "当日买入", "超额收益pct"} & set(keys):
        return Known(
            replace(table, format="JoinQuant returns"), keys["策略收益"], keys["基准收益"], "cumulative", "percent"
        )
    if "mktrf" in keys or re.search(r"(?i)created (by|using).*(CRSP|Bloomberg)", " ".join(table.preamble)):
        return _ken_french(table, keys)
    if {"price", "changepct"} <= set(keys) and {"open", "vol"} & set(keys):
        return Known(replace(table, format="investing.com"), keys["price"], kind="prices")
    if {"equity", "drawdownpct"} <= set(keys):
        return Known(replace(table, format="backtesting.py equity"), keys["equity"], kind="equity")
    if close := _yfinance_close(table):
        return Known(replace(table, format="yfinance"), close, kind="prices")
    return Known(table)


def _yfinance_close(table: Table) -> str | None:
    """One ticker's columns, as in Close.AAPL. The ticker is no hint of their meaning, even if it is NET or LOW."""
    fields = {key(name.partition(".")[0]): name for name in table.columns[1:]}
    tickers = {name.partition(".")[2] for name in table.columns[1:]}
    if len(tickers) != 1 or "" in tickers or not set(fields) <= _YFINANCE_FIELDS:
        return None
    return fields.get("adjclose") or fields.get("close")


def _lists_trades(table: Table) -> bool:
    keys = set(map(key, table.columns))
    fills = "price" in keys and keys & {"side", "type"} and keys & {"quantity", "qty", "size", "amount", "executed"}
    return bool(
        fills
        or layout_of(table)
        or tradingview.columns_of(table)
        or (holds_round_trips(table) and keys & {"pnl", "size"})
    )


def _ken_french(table: Table, keys: dict[str, str]) -> Known:
    """His own files are in percent. A copy saved without the preamble or the YYYYMM dates may have been divided."""
    if not table.preamble and not re.fullmatch(r"\s*\d{6,8}", str(table.frame.item(0, 0))):
        return Known(table)
    table, market = replace(table, format="Ken French"), None
    if {"mktrf", "rf"} <= set(keys) and table.argument == "benchmark":
        market = _FRENCH_MARKET
        total = table.numbers(keys["mktrf"], missing=True) + table.numbers(keys["rf"], missing=True)
        table = replace(table, frame=table.frame.with_columns(pl.Series(market, total)))
    return Known(table, market=market, kind="returns", units="percent", missing=(-99.99, -999))
