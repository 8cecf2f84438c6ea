"""Reads the tables that users give to a tool. It says what it read, and refuses what is ambiguous.

Every reader takes a path, inline text, JSON values, or a pandas, polars or numpy object, and the name of the argument
that it came in, for errors.

    read_table          any table, as a `Table` that finds and reads columns
    read_returns        one series, as `Returns`, which also lines up a benchmark, turnover or positions
    read_return_matrix  one column per variant, as a `ReturnMatrix`
    read_prices         `Prices`: closes, and OHLC where given, by ticker
    read_trades         a `TradeLog` of fills, from a plain table or a platform's export
    read_json           a JSON value, within the limits
    parse_date, parse_time, per_period_rate   for single arguments

Each result has a `Reading` to put in the tool's own. A tool needs to expose only `date_order`: anything else is settled
by a suffix on the data itself, as in `book.xlsx#Sheet2#Close` or `bench.csv#units=percent`.

Names are imported on first use, so that declaring a tool does not load polars.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from holdwater.shared.tables.alignment import Aligned
    from holdwater.shared.tables.cadence import per_period_rate
    from holdwater.shared.tables.document import read_json, read_table
    from holdwater.shared.tables.exports.trades import read_trades
    from holdwater.shared.tables.matrix import ReturnMatrix, read_return_matrix
    from holdwater.shared.tables.prices import Bars, Prices, read_prices
    from holdwater.shared.tables.reading import DateOrder, Frequency, InputKind, Reading, Units
    from holdwater.shared.tables.returns import Returns, read_returns
    from holdwater.shared.tables.table import Table
    from holdwater.shared.tables.times import Times, parse_date, parse_time
    from holdwater.shared.tables.trade_log import TradeLog

__all__ = [
    "Aligned", "Bars", "DateOrder", "Frequency", "InputKind", "Prices", "Reading", "ReturnMatrix", "Returns", "Table",
    "Times", "TradeLog", "Units", "parse_date", "parse_time", "per_period_rate", "read_json", "read_prices",
    "read_return_matrix", "read_returns", "read_table", "read_trades",
]  # fmt: skip

_HOMES = {
    "alignment": ("Aligned",),
    "cadence": ("per_period_rate",),
    "document": ("read_json", "read_table"),
    "exports.trades": ("read_trades",),
    "matrix": ("ReturnMatrix", "read_return_matrix"),
    "prices": ("Bars", "Prices", "read_prices"),
    "reading": ("DateOrder", "Frequency", "InputKind", "Reading", "Units"),
    "returns": ("Returns", "read_returns"),
    "table": ("Table",),
    "times": ("Times", "parse_date", "parse_time"),
    "trade_log": ("TradeLog",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
