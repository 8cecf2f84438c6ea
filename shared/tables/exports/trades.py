"""Reading a trade log: a platform's export if it has the shape of one, or else a plain table."""

from typing import Any

from holdwater.shared.schemas.evidence import FileRole
from holdwater.shared.tables.document import Document, open_document
from holdwater.shared.tables.exports import binance, freqtrade, ibkr, metatrader, metatrader4, quantconnect, tradingview
from holdwater.shared.tables.exports.layouts import layout_of
from holdwater.shared.tables.fill_tables import fills_from
from holdwater.shared.tables.trade_log import TradeLog
from holdwater.shared.tables.trip_tables import holds_round_trips, round_trips_from


def read_trades(data: Any, argument: str, *, date_order: str | None = None, role: FileRole = "subject") -> TradeLog:
    document = open_document(data, argument, role)
    log = _recognise(document, date_order)
    document.source.check_selectors_used()
    return log


def _recognise(document: Document, date_order: str | None) -> TradeLog:
    source = document.source
    if freqtrade.is_result(document.json):
        return freqtrade.read_trades(document.json, source)
    if result := quantconnect.result_in(document.json):
        return quantconnect.read_trades(result, source)
    if document.xml is not None and ibkr.is_flex_xml(document):
        return ibkr.read_flex(ibkr.flex_table(document.xml, source))
    if report := metatrader.report_in(document):
        return metatrader.read_trades(report)
    if log := metatrader4.trades_in(document):
        return log
    if grid := ibkr.activity_grid(document):
        return ibkr.read_activity(grid, source)
    if grid := binance.order_history_grid(document):
        return binance.read_order_history(grid, source)

    table = document.table(date_order, prefer=("listoftrades", "trades", "fills", "transactions"))
    if columns := tradingview.columns_of(table):
        return tradingview.read_trades(table, columns)
    if ibkr.is_flex(table):
        return ibkr.read_flex(table)
    if layout := layout_of(table):
        return round_trips_from(table, layout) if layout.round_trips else fills_from(table, layout)
    return round_trips_from(table) if holds_round_trips(table) else fills_from(table)
