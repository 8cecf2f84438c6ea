"""Which column of a table is the series. With two plausible ones, the caller has to say."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from holdwater.shared.errors import InputError
from holdwater.shared.tables.cash_flows import is_flow_name
from holdwater.shared.tables.meaning import (
    CUMULATIVE_WORDS,
    EQUITY_WORDS,
    MONEY_WORDS,
    PRICE_WORDS,
    RETURN_WORDS,
    Floats,
    Stated,
    is_wandering,
    looks_like_levels,
    present,
)
from holdwater.shared.tables.names import bare, is_unnamed, key, listed, words
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.timeline import Timeline
from holdwater.shared.text import one_line

POSITION_WORDS = frozenset({"position", "positions", "pos", "signal", "weight", "weights", "exposure", "holdings"})
# Columns that describe a series, and are never the series itself.
SIDE_WORDS = POSITION_WORDS | {
    *("turnover", "volume", "vol", "volatility", "drawdown", "dd", "leverage", "cost", "costs", "fee", "fees", "cash"),
    *("commission", "slippage", "rf", "riskfree", "open", "high", "low", "dividends", "splits", "gains", "trades"),
    *("id", "count", "year", "month", "day", "weekday", "sma", "ema", "ma", "rsi", "shares", "qty", "quantity"),
}
MARKET_WORDS = frozenset({"benchmark", "bench", "market", "mkt", "bh", "bnh", "hold", "buyhold", "asset", "underlying"})
STRATEGY_WORDS = frozenset(
    {"neutral", "timing", "strategy", "strat", "portfolio", "algo", "fund", "net", "pnl", "equity", "nav", "策略"}
)
_MOST_COMPARED = 12


def value_columns(table: Table, exclude: Iterable[object] = ()) -> list[str]:
    """Numeric columns, less row counters and those that other arguments name."""
    taken = {table.find(name) for name in exclude if isinstance(name, str) and len(name) < 200}
    numeric = [name for name in table.numeric_columns() if name not in taken]
    # Counters come first or last.
    counters = [name for name in numeric[:3] + numeric[-1:] if len(numeric) > 1 and _is_counter(table, name)]
    return [name for name in numeric if name not in counters]


def selected_column(table: Table, stated: Stated) -> str | None:
    """The column that an argument or a suffix names."""
    selectors = table.source.selectors
    name = stated.column or (selectors.pop(0) if selectors else None)
    table.source.check_selectors_used()
    return table.pick_optional(name, (), "column" if stated.column else None)


def choose_column(line: Timeline, stated: Stated, exclude: Iterable[object] = (), market: bool = False) -> str:
    """With `market`, the series wanted is a benchmark's."""
    table = line.table
    numeric = value_columns(table, exclude)
    if not numeric:
        cause = f"none of the columns {listed(table.columns)} holds numbers"
        raise table.source.error(cause, "Give returns, prices or an equity curve.")
    names = [name for name in numeric if not _is_side(line, name)]
    if not names:
        raise stated.doubt("column", f"none of {listed(numeric)} is named like returns or prices", *numeric[:3])
    if market:
        names = [name for name in names if words(name) & MARKET_WORDS] or names
    else:
        names = [name for name in names if not words(name) & MARKET_WORDS or words(name) & STRATEGY_WORDS] or names
    if any(key(name).startswith("adj") for name in names):
        names = [name for name in names if not key(name).startswith("close")]
    if 1 < len(names) <= _MOST_COMPARED:
        names = _plausible(line, names)
    if len(names) > 1:
        cause = f"{listed(names)} could each be the {'benchmark' if market else 'strategy'}'s series"
        raise stated.doubt("column", cause, *(one_line(name, 40) for name in names[:3]))
    if not market and _is_the_markets(line, names[0], numeric):
        cause = f"{listed(names)} follows the price whatever the position, so it is the market's series"
        repair = (
            f"Add the strategy's own returns, unless this is meant. {stated.repair('column', one_line(names[0], 40))}"
        )
        raise InputError(stated.argument("column"), cause, repair)
    return names[0]


def _is_side(line: Timeline, name: str) -> bool:
    said = words(name)
    if is_flow_name(name):
        return True
    if said & (RETURN_WORDS - {"r", "change"} | {"pnl"}) and not said & {"rf", "drawdown", "volatility"}:
        return False
    # "Closing cash balance" and "strategy drawdown" only describe the series, but "equity after fees" is it.
    is_own = said & (EQUITY_WORDS | {"strategy"}) and not said & {"drawdown", "dd", "turnover", "cash", *POSITION_WORDS}
    if is_own or not said & SIDE_WORDS:
        return False
    if said & POSITION_WORDS or len(said) == 1:
        return True
    # A strategy may be named after its indicator, as in "sma_cross" or "low_vol".
    values = _head(line, name)
    return not (_could_be_returns(values) and np.median(np.abs(present(values))) < 5)


def _is_counter(table: Table, name: str) -> bool:
    if not (is_unnamed(name) or bare(name) in ("", "n", "no", "row", "i", "t", "bar", "period", "step", "obs")):
        return False
    values = table.frame[name][:200].cast(pl.Float64, strict=False).to_numpy()
    steps = np.diff(values)
    whole = bool((values == np.round(values)).all())
    return whole and (bool(np.median(np.abs(steps)) == 1) if len(steps) else True)


def _head(line: Timeline, name: str) -> Floats:
    return line.table.take(line.index[:5_000]).numbers(name, missing=True)


def _plausible(line: Timeline, names: list[str]) -> list[str]:
    """Leaves one of each set of columns that say the same thing, and drops what is clearly a bystander."""
    values = {name: _head(line, name) for name in names}
    levels = [name for name in names if looks_like_levels(present(values[name]))]
    totals = [name for name in names if name not in levels and words(name) & CUMULATIVE_WORDS]
    named = [name for name in names if words(name) & (RETURN_WORDS | EQUITY_WORDS | PRICE_WORDS | STRATEGY_WORDS)]
    rates = [
        name for name in names if name not in levels + totals and (name in named or _could_be_returns(values[name]))
    ]

    # A lone instrument's price is not the series when the table also has the strategy's own.
    own = [name for name in names if words(name) & (STRATEGY_WORDS | EQUITY_WORDS)]
    curves = [name for name in levels if not named or _starts_round(values[name])]
    candidates = [name for name in names if name in rates + named + curves]
    if own or any(name in named for name in rates):
        candidates = [name for name in candidates if name in own or not (name in levels and words(name) & PRICE_WORDS)]
    if any(name in candidates for name in levels) or len(rates) > 1:
        money = [n for n in rates + totals if words(n) & MONEY_WORDS and np.nanmax(np.abs(values[n]), initial=0) > 1]
        candidates = [name for name in candidates if name not in money]
    kept: dict[str, Floats] = {}
    for name in sorted(candidates, key=lambda n: (n not in rates, "log" in words(n), n not in levels)):
        forms = _as_returns(values[name], name in levels, name in totals, "log" in key(name))
        if not any(_agree(form, other) for form in forms for other in kept.values()):
            kept[name] = forms[-1] if name in rates and "log" in key(name) else forms[0]
    return [name for name in names if name in kept] or names


def _starts_round(values: Floats) -> bool:
    """An equity curve starts at a sum such as 1 or 50,000, which an indicator does not."""
    first = float(present(values)[0])
    return first == float(f"{first:.1g}") and len(np.unique(present(values))) > 10


def _could_be_returns(values: Floats) -> bool:
    found = present(values)
    mixed = len(found) > 0 and found.min() < 0 < found.max()
    return mixed and bool((found != np.round(found)).any()) and not is_wandering(found)


def _as_returns(values: Floats, is_level: bool = False, is_total: bool = False, is_log: bool = True) -> list[Floats]:
    """Each series of simple returns that the column could stand for."""
    before = np.concatenate([[np.nan], values[:-1]])
    with np.errstate(all="ignore"):
        if is_level:
            return [values / before - 1, 100 * (values / before - 1)]
        if is_total:
            return [(1 + values) / (1 + before) - 1, values - before, np.expm1(values - before)]
        return [values, values * 100, values / 100, *([np.expm1(values)] if is_log else [])]


def _agree(first: Floats, second: Floats) -> bool:
    """Equal but for rounding, which unlike a cost has no sign."""
    both = np.isfinite(first) & np.isfinite(second)
    if both.sum() < 2:
        return False
    error, size = first[both] - second[both], float(np.abs(second[both]).mean())
    bias = abs(error.mean()) > 4 * error.std() / np.sqrt(both.sum()) + 1e-9 * size
    return bool(np.abs(error).max() <= 0.05 * size) and not bias


def _is_the_markets(line: Timeline, name: str, numeric: list[str]) -> bool:
    """A table with positions whose only returns are the price's own has not applied the positions."""
    positions = [other for other in numeric if words(other) & POSITION_WORDS and other != name]
    prices = [other for other in numeric if words(other) & PRICE_WORDS]
    if not positions or not prices or len(np.unique(present(_head(line, positions[0])))) < 2:
        return False
    market = _as_returns(_head(line, prices[0]), is_level=True)[0]
    return name in prices or any(_agree(form, market) for form in _as_returns(_head(line, name)))
