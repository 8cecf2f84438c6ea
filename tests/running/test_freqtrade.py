"""Strategies, set up by the real freqtrade. `.ci/clients` installs it and names its Python in FREQTRADE_PYTHON."""

import json
import os

import pandas as pd
import pytest

import holdwater
from holdwater.shared.running.child.downloads import markets
from holdwater.shared.running.child.downloads.bars import Interval
from holdwater.shared.running.child.downloads.generator import generate

PYTHON = os.environ.get("FREQTRADE_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="FREQTRADE_PYTHON is not set")

STRATEGIES = """
from freqtrade.strategy import IntParameter, IStrategy, informative, merge_informative_pair

class Honest(IStrategy):
    timeframe, stoploss = "1h", -0.1
    lag = IntParameter(-3, 3, default=1, space="buy")

    def bot_start(self, **kwargs):
        self.least = 0 if self.dp.runmode.value == "backtest" else None

    def slow(self, pair):
        candles = self.dp.get_pair_dataframe(pair, "4h")
        return candles.assign(move=candles["close"] / candles["open"] - 1)

    def populate_indicators(self, dataframe, metadata):
        dataframe = merge_informative_pair(dataframe, self.slow("BTC/USDT"), "1h", "4h", ffill=True)
        dataframe["next"] = dataframe["close"].shift(-1)
        return dataframe.assign(move=dataframe["move_4h"] + dataframe["close"].pct_change(self.lag.value))

    def populate_entry_trend(self, dataframe, metadata):
        dataframe.loc[dataframe["move"] > self.least, "enter_tag"] += "up"
        dataframe.loc[dataframe["move"] > self.least, "enter_long"] = 1
        return dataframe

    def populate_exit_trend(self, dataframe, metadata):
        return dataframe

class Tuned(Honest):
    buy_params = {"lag": -1}

class MergesEarly(Honest):
    def populate_indicators(self, dataframe, metadata):
        return dataframe.merge(self.slow(metadata["pair"])[["date", "move"]], on="date", how="left").ffill()

class MergesAnotherEarly(Honest):
    def populate_indicators(self, dataframe, metadata):
        return dataframe.merge(self.slow("BTC/USDT")[["date", "move"]], on="date", how="left").ffill()

class Decorated(Honest):
    @informative("1d")
    def daily(self, dataframe, metadata):
        return dataframe.assign(move=dataframe["close"].pct_change().shift(-1))

    def populate_indicators(self, dataframe, metadata):
        return dataframe.assign(move=dataframe["move_1d"])

class ExitsOnTheFuture(Honest):
    def custom_exit(self, pair, current_rate, **kwargs):
        return self.dp.get_analyzed_dataframe(pair, self.timeframe)[0].iloc[-1]["next"] < current_rate

class Lacking(Honest):
    def populate_indicators(self, dataframe, metadata):
        return self.slow("SOL/USDT")
"""


@pytest.fixture
def probe(tmp_path):
    (tmp_path / "s.py").write_text(STRATEGIES)
    for coin, timeframe in (("ETH", "1h"), ("BTC", "4h")):
        bars = generate(markets.coin(coin, "USDT"), Interval.parse(timeframe), 1.7e9, 1.706e9, 2e9)
        frame = pd.DataFrame({"date": bars.dates().tz_localize("UTC"), **bars.columns})
        frame.to_feather(tmp_path / f"{coin}_USDT-{timeframe}.feather")
    data = tmp_path / "ETH_USDT-1h.feather"
    return lambda name: holdwater.probe_backtest(script=f"{tmp_path}/s.py:{name}", data=data, python=PYTHON)


def test_an_honest_strategy_passes_until_its_parameter_file_looks_ahead(probe, tmp_path):
    assert probe("Honest").verdict == "no_leak_found"
    (tmp_path / "s.json").write_text(json.dumps({"strategy_name": "Honest", "params": {"buy": {"lag": -1}}}))
    assert probe("Honest").verdict == "leak_proven"


@pytest.mark.parametrize("name", ["Tuned", "MergesEarly", "MergesAnotherEarly", "Decorated", "ExitsOnTheFuture"])
def test_a_leak_is_proven(probe, name):
    assert probe(name).verdict == "leak_proven"


def test_missing_candles_are_named(probe):
    result = probe("Lacking")
    assert result.status == "inconclusive" and "download-data --pairs SOL/USDT" in result.summary
