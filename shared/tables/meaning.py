"""What a column of numbers means: returns or levels, and in which units. Doubt is refused, never settled by a guess."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from holdwater.shared.errors import InputError
from holdwater.shared.stats.overlap import overlap
from holdwater.shared.tables.cadence import Cadence
from holdwater.shared.tables.errors import UnknownUnitsError
from holdwater.shared.tables.names import key, words
from holdwater.shared.tables.numbers import Numbers
from holdwater.shared.tables.reading import InputKind, Units
from holdwater.shared.tables.source import Source
from holdwater.shared.text import quote
from holdwater.shared.work import takes

Floats = NDArray[np.float64]

RETURN_WORDS = frozenset(
    {"return", "returns", "ret", "rets", "r", "logret", "logreturn", "logreturns", "change", "chg", "roi"}
    | {"rendite", "rendement", "retorno", "收益率", "收益", "日收益率"}
)
EQUITY_WORDS = frozenset({"equity", "nav", "balance", "capital", "wealth", "portfolio", "account", "净值", "权益"})
PRICE_WORDS = frozenset({"close", "price", "prices", "px", "last", "settle", "kurs", "收盘", "收盘价"})
CUMULATIVE_WORDS = frozenset({"cum", "cumulative", "cumul", "cumret", "cumprod", "cumsum", "growth"})
MONEY_WORDS = frozenset({"pnl", "profit", "gain", "usd", "eur", "dollar", "dollars"})
LEVELS = ("prices", "equity")
RATES = ("returns", "log_returns")
DIVISORS: dict[Units, float] = {"decimal": 1, "percent": 100, "bps": 10_000}

_SAMPLE = 20_000


@dataclass(frozen=True)
class Stated:
    """What the caller says about a series. `own` is whether the tool has these as arguments, or only suffixes do."""

    source: Source
    column: str | None = None
    freq: str | float | None = None
    units: str | None = None
    input_kind: str | None = None
    own: bool = True

    def get(self, name: str) -> str | None:
        value = getattr(self, name)
        return self.source.settings.get(name) if value in (None, "auto") else cast(str, value)

    def argument(self, name: str) -> str:
        return name if self.own and takes(name) else self.source.argument

    def repair(self, name: str, *options: str) -> str:
        if self.own and takes(name):
            return f"Set {name} to {' or '.join(quote(option) for option in options)}."
        prefix = "" if name == "column" else f"{name}="
        others = "".join(f" or #{prefix}{option}" for option in options[1:3])
        return self.source.suffix_hint(f"{prefix}{options[0]}{others}")

    def doubt(self, name: str, cause: str, *options: str) -> InputError:
        return InputError(self.argument(name), cause, self.repair(name, *options))


def present(values: Floats) -> Floats:
    """The first values that are not missing: enough to tell what kind of thing they are."""
    head = values[:_SAMPLE]
    return head[~np.isnan(head)] if not np.isnan(head).all() else values[~np.isnan(values)][:_SAMPLE]


def is_wandering(values: Floats) -> bool:
    """Whether each value stays near the last, as levels do. Independent returns step by twice their variance."""
    if len(values) < 3:
        return False
    return bool(np.mean(np.diff(values) ** 2) < min(0.02 + 25 / len(values), 1) * values.var())


def looks_like_levels(values: Floats) -> bool:
    """Positive, bar a damaged cell or two, and moving by much less than their size."""
    if len(values) < 2 or (values <= 0).sum() > len(values) // 20:
        return False
    middle = np.median(values)
    return bool(np.median(np.abs(np.diff(values))) < 0.25 * middle and (middle > 0.2 or is_wandering(values)))


def _is_running_total(values: Floats) -> bool:
    """It sets out from zero and wanders, in steps as large as a market's, and is no sum over a moving window."""
    if len(values) < 30 or not is_wandering(values):
        return False
    step = float(np.diff(values[:30]).std())
    return step > 5e-4 and abs(values[0]) < 5 * step and overlap(values) is None


def kind_of(name: str, numbers: Numbers, stated: Stated) -> InputKind:
    values, said = present(numbers.values), words(name)
    levels = looks_like_levels(values) and numbers.units is None
    column = f"column {quote(name, 40)}"
    if kind := stated.get("input_kind"):
        if kind in RATES and levels and np.median(values) > 0.5 and is_wandering(values):
            raise stated.doubt("input_kind", f"{column} holds levels, not {kind}", "equity", "prices")
        return cast(InputKind, kind)

    named_returns = bool(said & RETURN_WORDS) or key(name).endswith(("return", "returns"))
    if said & CUMULATIVE_WORDS and not said & MONEY_WORDS:
        if levels and abs(values[0] - 1) < 0.2:
            return "equity"
        if abs(values[0]) < 0.2 and "cumsum" not in said and "log" not in said:
            return "cumulative"
    if stated.source.argument == "benchmark" and not said & (PRICE_WORDS | MONEY_WORDS) and _is_running_total(values):
        return "cumulative"
    if levels and np.median(values) > 0.2:
        gross = abs(np.median(values) - 1) < 0.05 and len(values) >= 20 and np.diff(values).var() > 1.2 * values.var()
        if gross and not said & (EQUITY_WORDS | PRICE_WORDS):
            cause = f"{column} scatters around 1, like 1 + return rather than a return or a level"
            raise InputError(
                stated.source.argument,
                cause,
                f"Subtract 1, unless they are levels. {stated.repair('input_kind', 'equity')}",
            )
        if named_returns and not said & {"index", *CUMULATIVE_WORDS, *EQUITY_WORDS}:
            cause = f"{column} is named like returns but holds positive, slowly moving values like a level"
            raise stated.doubt("input_kind", cause, "equity", "cumulative", "returns")
        if not said & MONEY_WORDS - {"usd", "eur"}:
            return "prices" if said & PRICE_WORDS else "equity"
    named_levels = not named_returns and bool(said & (EQUITY_WORDS - {"portfolio"} | PRICE_WORDS))
    if named_levels and (levels or (numbers.units is None and np.median(values) > 0.5)):
        return "prices" if said & PRICE_WORDS else "equity"
    if said & MONEY_WORDS and not named_returns and not _marked(name, numbers) and np.abs(values).max() > 1:
        if not stated.get("units"):
            cause = f"{column} looks like amounts of money, which are not returns"
            otherwise = stated.repair("units", "percent")
            repair = f"Add their running sum to the starting capital and give that. Or are they percent? {otherwise}"
            raise InputError(stated.argument("units"), cause, repair)
    elif said & CUMULATIVE_WORDS or (not named_returns and len(values) >= 30 and is_wandering(values)):
        cause = f"{column} wanders like a running total, not like each period's return"
        raise stated.doubt("input_kind", cause, "cumulative", "equity", "returns")
    return "log_returns" if said & {"log", "ln", "logret", "logreturn", "logreturns"} else "returns"


def units_of(name: str, numbers: Numbers, cadence: Cadence, stated: Stated, kind: InputKind) -> Units:
    """The units of the file's own cells. Those marked with a sign have already been divided."""
    given, column = stated.get("units"), f"column {quote(name, 40)}"
    if numbers.units:
        if given not in (None, numbers.units):
            cause = f"the cells of {column} are marked as {numbers.units}, not {given}"
            raise InputError(stated.argument("units"), cause, "Do not state other units.")
        return numbers.units
    if given:
        return cast(Units, given)
    values = present(numbers.values)
    moves = np.abs(np.diff(values) / np.maximum(1 + values[:-1], 1) if kind == "cumulative" else values)
    if not moves.any():
        return "decimal"
    typical, limit = float(np.median(moves[moves > 0])), _largest_typical_move(cadence.periods_per_year)
    said = words(name)
    if said & {"bps", "bp"} and typical > limit:
        return "bps"
    if _marked(name, numbers):
        if typical > limit * 0.6:
            return "percent"
        if stated.source.shows_percent:
            return "decimal"
        cause = f"{column} is named as percent, but its typical size of {typical:.2g} looks like a decimal"
        raise stated.doubt("units", cause, "percent", "decimal")
    if typical > limit:
        cause = (
            f"{column} could be percent or decimal: as decimals, its typical {cadence.frequency} move would be "
            f"{typical:.0%}"
        )
        raise UnknownUnitsError(stated.argument("units"), cause, stated.repair("units", "percent", "decimal"))
    return "decimal"


def _marked(name: str, numbers: Numbers) -> bool:
    """pandas' pct_change gives decimals, whatever its name says."""
    named = bool(words(name) & {"pct", "percent", "perc"}) and ("%" in name or "pctchange" not in key(name))
    return numbers.units is not None or named


def _largest_typical_move(periods_per_year: float) -> float:
    """A median absolute return that even the wildest liquid assets stay under: about 140% volatility a year."""
    return float(np.clip(0.95 / np.sqrt(periods_per_year), 0.02, 0.5) * (1 if periods_per_year > 26 else 0.7))
