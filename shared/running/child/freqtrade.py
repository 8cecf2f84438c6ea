"""Runs a freqtrade strategy class on a file of candles."""

from __future__ import annotations

import inspect
from typing import Any

STEPS = (
    ("populate_indicators",),
    ("populate_entry_trend", "populate_buy_trend"),
    ("populate_exit_trend", "populate_sell_trend"),
)
SIGNALS = ("enter_long", "enter_short", "exit_long", "exit_short", "buy", "sell")


def signals(kind: Any, frame: Any, data: str, script: str) -> Any:
    """The entry and exit columns, by date. `frame` holds the candles of the file `data`."""
    config = {"stake_currency": "USDT", "dry_run": True, "runmode": "backtest", "candle_type_def": "spot"}
    strategy = kind(config) if inspect.signature(kind).parameters else kind()
    candles = frame.rename(columns=str.lower).rename_axis("date").reset_index()
    if candles["date"].dt.tz is None:
        candles["date"] = candles["date"].dt.tz_localize("UTC")
    for names in STEPS:
        own = [name for base in kind.__mro__ for name in names if name in vars(base)]
        if own:
            candles = getattr(strategy, own[0])(candles, {"pair": "PROBE/USDT"})
    return candles.set_index("date")[[name for name in SIGNALS if name in candles]].astype(float).fillna(0.0)
