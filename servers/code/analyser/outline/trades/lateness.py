"""How sure it is that a value was not yet known at a trade's price."""

from __future__ import annotations

import ast
import re

from holdwater.servers.code.analyser.domain.hazards import Weight
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, once
from holdwater.servers.code.analyser.outline.trades.bars import BarRead, words_of
from holdwater.servers.code.analyser.outline.trades.columns import Made, making_of, traced_making
from holdwater.servers.code.analyser.outline.trades.grounds import WHOLE_BAR, WINDOW
from holdwater.servers.code.analyser.outline.trades.strategies import is_a_strategy

SIGNALS = word_set("sig signal signals")
_INDICATORS = SIGNALS | word_set(
    "regime atr vol volatility adv score rsi trend adx vix pred prob ma sma ema macd zscore"
)


def is_an_indicator(read: BarRead) -> bool:
    words = words_of(re.sub(r"\d+", "_", read.column))
    return bool(words & _INDICATORS) and not words & {"ts", "date", "time", "id"}


def is_a_signal(read: BarRead) -> bool:
    return bool(words_of(read.column) & SIGNALS)


def lateness(routine: Routine, read: BarRead, price: BarRead) -> Weight | None:
    """The price is from within a bar, or is its close."""
    ahead = read.bars_after(price)
    if ahead is None or ahead < (price.price == "close"):
        return None
    if read.column == WINDOW or read.field in ("close", "volume"):
        return Weight.SURE
    if read.field:
        return None  # A high or a low tells whether an order was reached.
    if read.column == WHOLE_BAR:
        is_the_row = read.origin is not None and key_of(read.origin) == key_of(price.origin)  # and not just its index
        return (Weight.SURE if is_the_row else Weight.STRONG) if is_a_strategy(read.node) else Weight.FAIR
    making = traced_making(routine, read.node)
    if Made.AT_THE_CLOSE in making:
        return Weight.STRONG if lags_whole_tables(routine.file[0]) else Weight.SURE
    if Made.LAGGED in making or not is_an_indicator(read):
        return None
    if not is_a_signal(read):
        return Weight.STRONG
    if routine.source.mentions("shift(", "roll(", "_lag", "lag_", "delay"):
        return Weight.FAIR
    # A strategy's signals are for the next bar by their nature, and nothing here lags them.
    sources = (
        value for key, each in routine.settings.items() if key.lower().endswith(read.column) for _, value in each
    )
    return Weight.SURE if any(map(is_a_strategy, (*sources, read.origin))) else Weight.STRONG


def latest(routine: Routine, reads: list[BarRead], price: BarRead) -> tuple[Weight, BarRead] | None:
    weighed = [(weight, each) for each in reads if (weight := lateness(routine, each, price))]
    return max(weighed, key=lambda each: each[0], default=None)


def is_left_behind(routine: Routine, read: BarRead, grounds: list[BarRead]) -> bool:
    """The trade's signal is held back by a bar, so the rows are as of their close. This indicator is not held back."""
    if not is_an_indicator(read) or is_a_signal(read) or lags_whole_tables(routine.file[0]):
        return False
    if read.origin is None or any(each.column == read.column and each.offset < read.offset for each in grounds):
        return False
    others = (each for each in grounds if is_a_signal(each) and each.bars_after(read) is not None)
    return any(
        key_of(each.origin) == key_of(read.origin) and (each.offset < read.offset or is_lagged(routine, each))
        for each in others
    )


def is_lagged(routine: Routine, read: BarRead) -> bool:
    making = making_of(routine, read.node)
    return read.column not in (WINDOW, WHOLE_BAR) and Made.LAGGED in making and Made.AT_THE_CLOSE not in making


@once
def lags_whole_tables(top: Routine) -> bool:
    """A shift of columns that it does not name may take in any of them."""
    for home in top.file:
        for call in home.calls_to("shift"):
            statement = home.statement(call)
            if isinstance(statement, ast.Assign) and statement.value is call:
                is_named = "." in key_of(getattr(call.func, "value", None)) or not isinstance(call.func, ast.Attribute)
                if not is_named and home.text(statement.targets[0]) in home.text(call):
                    return True
    return False
