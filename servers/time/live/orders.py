"""The live fills: read, and joined to those that the audit already holds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from holdwater.servers.time.live.models import Orders
from holdwater.servers.time.trades.ledger import keep_ledger
from holdwater.shared.i18n import say
from holdwater.shared.series import Series
from holdwater.shared.tables import Reading, read_trades
from holdwater.shared.tables.errors import NoRowsError
from holdwater.shared.tables.trade_log import NothingFilledError
from holdwater.shared.text import counted

# `time` is in nanoseconds on the log's clock. `units` are shares, or contracts times their size.
COLUMNS = {"time": pl.Int64, "ticker": pl.String, "units": pl.Float64, "price": pl.Float64, "fee": pl.Float64}
MILLISECOND = 10**6


@dataclass(frozen=True)
class Log:
    """Without a `reading`, nothing was filled."""

    orders: Orders
    fills: pl.DataFrame
    reading: Reading | None = None
    capital: float | None = None

    @property
    def first_day(self) -> np.datetime64 | None:
        return np.datetime64(int(self.fills["time"].to_numpy().min()), "ns").astype("M8[D]") if self.reading else None


def read_log(data: Any, date_order: str | None) -> Log:
    try:
        log = read_trades(data, "trades", date_order=date_order, role="context")
    except (NothingFilledError, NoRowsError) as error:
        count = error.orders if isinstance(error, NothingFilledError) else 0
        return Log(Orders(placed=count, filled=0, cancelled=count), pl.DataFrame(schema=COLUMNS))
    fills = keep_ledger(log).fills.filter(~pl.col("carried"))
    time, units = pl.col("time").dt.epoch("ms") * MILLISECOND, pl.col("quantity") * pl.col("multiplier")
    filled = len(fills) if log.order_ids is None else log.order_ids.drop_nulls().n_unique() + log.order_ids.null_count()
    orders = Orders(placed=filled + log.unfilled, filled=filled, cancelled=log.unfilled)
    return Log(orders, fills.with_columns(time=time, units=units).select(*COLUMNS), log.reading, log.initial_capital)


def with_earlier(given: pl.DataFrame, held: pl.DataFrame | None, notes: list[str]) -> pl.DataFrame:
    """A log replaces what was held from its first fill to its last. The rest stays."""
    if held is None:
        return given
    kept = held.filter(~pl.col("time").is_between(given["time"].min(), given["time"].max()))
    if len(kept):
        notes.append(say("The record includes {fills} from earlier calls.", fills=counted(len(kept), "fill")))
    return pl.concat([kept, given]).sort("time", maintain_order=True)


def packed(fills: pl.DataFrame) -> tuple[Series, list[str]]:
    """As the audit keeps them: a row of numbers for each, and the tickers that those refer to."""
    tickers, numbers = np.unique(fills["ticker"].to_numpy(), return_inverse=True)
    rows = fills.with_columns(pl.col("time") // MILLISECOND, ticker=numbers).cast(pl.Float64)
    return Series(rows.to_numpy().ravel()), tickers.tolist()


def unpacked(rows: Series, tickers: list[str]) -> pl.DataFrame:
    fills = pl.DataFrame(rows.values.reshape(-1, len(COLUMNS)), list(COLUMNS), orient="row")
    names = pl.Series(tickers, dtype=pl.String).gather(fills["ticker"].cast(pl.Int64))
    return fills.with_columns(pl.col("time").cast(pl.Int64) * MILLISECOND, ticker=names)
