"""Reading a row per date and asset into matrices of dates by assets."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from holdwater.servers.inputs.arrays import Floats, Ints
from holdwater.servers.inputs.market.rows import FEWEST_ROWS, market_columns, read_prices, read_signal, show_time
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say
from holdwater.shared.schemas.evidence import fingerprint
from holdwater.shared.text import counted

if TYPE_CHECKING:
    from holdwater.servers.inputs.signals.models import SignalArgs
    from holdwater.shared.tables import Reading, Table

ASSET_NAMES = [
    ("ticker", "symbol", "asset", "instrument", "ts code", "permno"),
    ("code", "stock", "coin", "pair", "id"),
]
# Assets that share no dates would make a large matrix of blanks.
MOST_CELLS_A_ROW, SMALL_MATRIX = 20, 10**6


@dataclass(frozen=True)
class Panel:
    """`times` are microseconds, ascending. `prices` and `signal` are NaN where an asset has none."""

    times: Ints
    prices: Floats
    signal: Floats
    reading: Reading

    @property
    def fingerprint(self) -> str:
        return fingerprint(np.nan_to_num(self.prices).tobytes(), np.nan_to_num(self.signal).tobytes())


def asset_column(table: Table, args: SignalArgs) -> str | None:
    """The column that tells apart rows of one time, if there is one."""
    column = table.pick_optional(args.asset_field, ASSET_NAMES, "asset_field")
    if column is None:
        return None
    n_assets = table.frame[column].n_unique()
    return column if n_assets > 1 and (args.asset_field or n_assets <= len(table) / 2) else None


def read_panel(table: Table, asset: str, args: SignalArgs) -> Panel:
    columns = market_columns(table, args, needs_signal=True) | {"asset": asset}
    columns["time"] = table.time_column(args.time_field, "time_field")
    names = table.texts(asset)
    if None in names:
        raise table.error(names.index(None), asset, "names no asset", "Fill it in, or remove the row.")
    places = {name: place for place, name in enumerate(sorted(map(str, set(names))))}
    times, rows = np.unique(table.times(columns["time"]).utc.astype(np.int64), return_inverse=True)
    if len(times) < FEWEST_ROWS:
        cause = f"too few dates: there are {len(times)}, and at least {FEWEST_ROWS} are needed"
        raise InputError("data", cause, "Give a longer history.")
    if len(times) * len(places) > max(MOST_CELLS_A_ROW * len(table), SMALL_MATRIX):
        raise InputError("data", "the assets share almost no times", "Round the times to common bars.")
    cells = rows * len(places) + np.array([places[str(name)] for name in names])

    def matrix(values: Floats, column: str) -> Floats:
        spread = np.full(len(times) * len(places), np.nan)
        spread[cells] = values
        if (differs := (spread[cells] != values) & ~np.isnan(values)).any():
            repair = "Give one row for each time and asset."
            raise table.error(int(differs.argmax()), column, "differs from a later row of that time and asset", repair)
        return spread.reshape(len(times), -1)

    prices = matrix(read_prices(table, columns["price"]), columns["price"])
    signal = matrix(read_signal(table, columns["signal"]), columns["signal"])
    unpriced = np.isnan(prices) & ~np.isnan(signal)
    signal[unpriced] = np.nan
    dropped = [say("{rows} had no price.", rows=counted(int(unpriced.sum()), "row"))] if unpriced.any() else []
    used = int(np.isfinite(prices).sum())
    reading = table.reading(columns, used, dropped=dropped, start=show_time(times[0]), end=show_time(times[-1]))
    return Panel(times, prices, signal, reading)
