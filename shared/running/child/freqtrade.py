"""Runs a freqtrade strategy class on a file of candles, set up by freqtrade itself as it is for a backtest."""

from __future__ import annotations

import importlib
import inspect
import re
import sys
from pathlib import Path
from types import CodeType, SimpleNamespace
from typing import Any

STEPS = (
    ("populate_indicators",),
    ("populate_entry_trend", "populate_buy_trend"),
    ("populate_exit_trend", "populate_sell_trend"),
)
SIGNALS = ("enter_long", "enter_short", "exit_long", "exit_short", "buy", "sell")
CALLBACKS = re.compile(r"(custom|confirm|adjust|check)_\w+|leverage|order_filled|bot_loop_start")
CANDLE = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
UNITS = (("w", 604800), ("d", 86400), ("h", 3600), ("m", 60), ("s", 1))
FORMATS = ("feather", "parquet", "json", "jsongz")


def signals(kind: Any, frame: Any, data: str, script: str) -> Any:
    """The entry and exit columns by date, and those that a callback reads. `frame` holds the candles of `data`."""
    candles = frame.rename(columns=str.lower).rename_axis("date").sort_index().reset_index()
    if candles["date"].dt.tz is None:
        candles["date"] = candles["date"].dt.tz_localize("UTC")
    interface = sys.modules.get("freqtrade.strategy.interface")
    if interface and issubclass(kind, interface.IStrategy):
        table = _in_freqtrade(kind, candles, Path(data), script)
    else:
        table = _by_its_methods(kind, candles)
    read = _words_of_callbacks(kind)
    indicators = [name for name in table.select_dtypes(["number", "bool"]) if name in read and name not in CANDLE]
    names = list(dict.fromkeys([*(name for name in SIGNALS if name in table), *indicators]))
    return table.set_index("date")[names].astype(float).fillna(0.0)


def _by_its_methods(kind: Any, candles: Any) -> Any:
    config = {"stake_currency": "USDT", "dry_run": True, "runmode": "backtest", "candle_type_def": "spot"}
    strategy = kind(config) if inspect.signature(kind).parameters else kind()
    for names in STEPS:
        own = [name for base in kind.__mro__ for name in names if name in vars(base)]
        if own:
            candles = getattr(strategy, own[0])(candles, {"pair": "PROBE/USDT"})
    return candles


def _in_freqtrade(kind: Any, candles: Any, data: Path, script: str) -> Any:
    from unittest import mock

    enums, resolvers = (importlib.import_module(f"freqtrade.{name}") for name in ("enums", "resolvers"))
    named = re.fullmatch(r"([^_]+)_([^_-]+)(?:_([^_-]+))?-\d+\w+(-futures)?\..+", data.name)
    base, quote, settle = named.groups()[:3] if named else ("PROBE", "USDT", None)
    pair = f"{base}/{quote}" + (f":{settle}" if settle else "")
    is_futures = bool(settle or getattr(kind, "can_short", False))
    step = int(candles["date"].diff().dt.total_seconds().mode()[0])
    config = {
        "strategy": kind.__name__,
        "runmode": enums.RunMode.BACKTEST,
        "dry_run": True,
        "dry_run_wallet": 1000,
        "stake_currency": quote,
        "stake_amount": "unlimited",
        "timeframe": next(f"{step // size}{unit}" for unit, size in UNITS if step % size == 0),
        "trading_mode": enums.TradingMode.FUTURES if is_futures else enums.TradingMode.SPOT,
        "margin_mode": "isolated" if is_futures else "",
        "candle_type_def": enums.CandleType.FUTURES if is_futures else enums.CandleType.SPOT,
        "exchange": {"name": "binance", "pair_whitelist": [pair], "pair_blacklist": []},
        "user_data_dir": Path(script).parent.parent,
        "datadir": data.parent.parent if data.parent.name == "futures" else data.parent,
        "dataformat_ohlcv": "feather",
    }
    kind.__file__ = script  # Where freqtrade looks for the tuned parameters.
    # Its own loader would import the file again, out of the probe's sight.
    with mock.patch.object(resolvers.StrategyResolver, "_load_strategy", lambda *_, **__: kind(config)):
        strategy = resolvers.StrategyResolver.load_strategy(config)
    exchange = SimpleNamespace(
        markets=_Markets(), _klines={}, name="binance", get_option=lambda _, default=None: default
    )
    provider = importlib.import_module("freqtrade.data.dataprovider").DataProvider
    strategy.dp, strategy.wallets = provider(config, exchange, SimpleNamespace(whitelist=[pair])), None
    strategy.dp.historic_ohlcv = _Informative(config, pair, candles, step).candles
    strategy.ft_bot_start()
    return strategy.ft_advise_signals(strategy.advise_all_indicators({pair: candles})[pair], {"pair": pair})


class _Markets:
    def get(self, pair: str, default: Any = None) -> dict[str, Any]:
        base, _, quote = pair.partition(":")[0].partition("/")
        return {"symbol": pair, "base": base, "quote": quote, "active": True}


class _Informative:
    """The candles of other pairs and timeframes.

    A slow candle is stamped at its start, so its own file does not show that it holds later prices. Built from the
    fast candles, it changes when they do.
    """

    def __init__(self, config: dict[str, Any], pair: str, candles: Any, step: int) -> None:
        self.config, self.pair, self.own, self.step = config, pair, candles, step

    def candles(self, pair: str, timeframe: str, candle_type: str = "") -> Any:
        exchange = importlib.import_module("freqtrade.exchange")
        usual = self.config["candle_type_def"]
        kind = type(usual).from_string(candle_type) if candle_type else usual
        if kind not in ("spot", "futures"):
            return self._file(pair, timeframe, kind, is_needed=True)
        if exchange.timeframe_to_seconds(timeframe) < self.step:
            raise ValueError(f"The strategy asks for {timeframe} candles: give the probe its fastest ones as the data")
        rule = exchange.timeframe_to_resample_freq(timeframe)
        fast = self.own if (pair, kind) == (self.pair, usual) else self._file(pair, self.config["timeframe"], kind)
        if fast is not None:
            return _resampled(fast, rule)
        # With slow candles alone, each takes on the traded pair's move during it.
        slow, own = self._file(pair, timeframe, kind, is_needed=True), _resampled(self.own, rule).set_index("date")
        move = (own["close"] / own["open"]).reindex(slow["date"]).fillna(1.0).to_numpy()
        slow = slow.assign(**{name: slow[name] * move for name in ("high", "low", "close", "volume")})
        return slow.assign(high=slow[["open", "high"]].max(axis=1), low=slow[["open", "low"]].min(axis=1))

    def _file(self, pair: str, timeframe: str, kind: Any, is_needed: bool = False) -> Any:
        history, folder = importlib.import_module("freqtrade.data.history"), self.config["datadir"]
        for name in FORMATS:
            handler = history.get_datahandler(folder, name)
            if handler._pair_data_filename(folder, pair, timeframe, kind).is_file():
                return handler.ohlcv_load(pair, timeframe, candle_type=kind)
        if is_needed:
            raise FileNotFoundError(
                f"The strategy needs {timeframe} {kind} candles of {pair} in {folder}: "
                f"run `freqtrade download-data --pairs {pair} --timeframes {timeframe}`"
            )
        return None


def _resampled(candles: Any, rule: str) -> Any:
    groups = candles.resample(rule, on="date", label="left", closed="left")
    return groups.agg(CANDLE).dropna(subset=["close"]).reset_index()


def _words_of_callbacks(kind: Any) -> set[str]:
    """The texts and attribute names in the strategy's own callbacks, and in the methods that they call."""
    methods = {
        name: member.__code__
        for base in reversed(kind.__mro__)
        if not base.__module__.startswith("freqtrade.")
        for name, member in ((name, getattr(member, "__func__", member)) for name, member in vars(base).items())
        if inspect.isfunction(member)
    }
    found: set[str] = set()
    codes = [code for name, code in methods.items() if CALLBACKS.fullmatch(name)]
    for code in codes:
        found.update(code.co_names, (each for each in code.co_consts if isinstance(each, str)))
        inner = [*code.co_consts, *map(methods.get, code.co_names)]
        codes += [each for each in inner if isinstance(each, CodeType) and each not in codes]
    return found
