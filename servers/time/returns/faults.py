"""RA10: signs that the series is not what it is given as. Each blocks a pass, and none fails the strategy."""

import math
from collections.abc import Iterator

import numpy as np

from holdwater.servers.time.returns.result import Flag
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say
from holdwater.shared.stats.overlap import FEWEST, overlap, shift
from holdwater.shared.stats.serial import Floats, is_flat
from holdwater.shared.stats.sharpe import annual_sharpe
from holdwater.shared.tables import Aligned, Returns
from holdwater.shared.tables.choice import value_columns
from holdwater.shared.tables.meaning import is_wandering
from holdwater.shared.tables.names import words
from holdwater.shared.text import counted, quote

MOST_NEIGHBOURS = 60
# What is taken off in a column with such a name is a rate or a benchmark, not a cost.
NOT_NET = frozenset({"excess", "active", "alpha", "real", "rf", "low"})
# Less than this is rounding.
LEAST_ANNUAL_COST = 0.0005
# Unmarked numbers this volatile as decimals, a year, are also a calm strategy in percent.
DOUBTFUL_VOLATILITY = 0.4


def series_faults(returns: Returns, benchmark: Aligned | None) -> Iterator[Flag]:
    if span := overlap(returns.values):
        yield _fault(
            "overlapping_returns",
            say(
                "Each return spans about {span} periods and overlaps the next, so the same profit is counted "
                "many times.",
                span=span,
            ),
            say("Give each period's own return, or only the rows that do not overlap."),
        )
    if benchmark is None:
        return
    market = benchmark.values[benchmark.matched]
    if by := shift(returns.values, benchmark.values):
        yield _fault(
            "benchmark_out_of_step",
            say(
                "The benchmark fits the returns far better when moved by {periods}, so exposure to it would pass "
                "for alpha.",
                periods=counted(abs(by), "period"),
            ),
            say("Date both by the period in which they were earned, and use a benchmark that closes at the same hour."),
        )
    elif overlap(market) or (len(market) >= FEWEST and not is_flat(market) and is_wandering(market)):
        yield _fault(
            "benchmark_not_returns",
            say(
                "The benchmark hardly changes from row to row, like a running total or a rate, so it shows no exposure."
            ),
            say("Give the market's return for each period, or add #input_kind=cumulative to a running total."),
        )
    if len(missing := benchmark.skipped):
        yield _fault(
            "sessions_missing",
            say(
                "The benchmark has {sessions} that the returns lack, the first on {missing}. "
                "Losses may have been left out.",
                sessions=counted(len(missing), "session"),
                missing=missing[0],
            ),
            say("Give a return for each of the benchmark's sessions, with 0 where nothing was held or traded."),
        )


def gross_declared_net(returns: Returns) -> Iterator[Flag]:
    """A neighbouring column that is these returns less something that is never negative."""
    table, rows, own = returns.table, returns.index, returns.values
    if table is None or rows is None or len(own) < FEWEST or "net" in words(returns.reading.column or ""):
        return
    for name in value_columns(table, [returns.reading.column])[:MOST_NEIGHBOURS]:
        if words(name) & NOT_NET:
            continue
        try:
            column = table.numbers(name, missing=True)[rows]
        except InputError:
            continue  # A damaged column that nobody asked for shows nothing.
        for other in _as_returns(column):
            if (cost := _cost_between(own, other)) * returns.periods_per_year >= LEAST_ANNUAL_COST:
                sharpe = annual_sharpe(other[np.isfinite(other)], returns.periods_per_year)
                yield _fault(
                    "gross_declared_net",
                    say(
                        "The returns were declared net, but column {name} is the same series less costs of "
                        "{cost:.1%} a year, with a Sharpe ratio of {sharpe:.2f}.",
                        name=quote(name, 40),
                        cost=cost * returns.periods_per_year,
                        sharpe=sharpe,
                    ),
                    say("Audit column {name} instead.", name=quote(name, 40)),
                )
                return


def could_be_percent(returns: Returns, benchmark: Floats | None, periods_per_year: float, daily: Floats) -> bool:
    """Nothing says that the numbers are decimals, and neither their size nor the benchmark's settles it."""
    is_stated = returns.known_units or (returns.table is not None and returns.table.source.settings.get("units"))
    if returns.reading.units != "decimal" or is_stated:
        return False
    if daily.std() * math.sqrt(periods_per_year) < DOUBTFUL_VOLATILITY:
        return False
    if benchmark is None or is_flat(market := benchmark[(both := ~np.isnan(benchmark))]) or is_flat(daily[both]):
        return True
    ratio, fit = daily[both].std() / market.std(), abs(np.corrcoef(daily[both], market)[0, 1])
    return not (ratio <= 1.5 or (ratio <= 4 and fit >= 0.7))


def _as_returns(column: Floats) -> Iterator[Floats]:
    """As decimals, as percent, and as a level or a running total."""
    yield from (column, column / 100)
    with np.errstate(all="ignore"):
        changes = [levels[1:] / levels[:-1] - 1 for levels in (column, 1 + column)]
    yield from (np.concatenate([[np.nan], each]) for each in changes)


def _cost_between(gross: Floats, net: Floats) -> float:
    """The mean gap, if it is small beside the returns and hardly ever negative; else 0."""
    both = np.isfinite(net) & (np.abs(net) < 10)
    gap, size = gross[both] - net[both], gross.std()
    if both.mean() < 0.9 or gap.std() > 0.5 * size or np.mean(gap < -0.01 * size) > 0.02:
        return 0.0
    return float(gap.mean()) if gap.mean() > 4 * gap.std() / math.sqrt(len(gap)) else 0.0


def _fault(code: str, reason: str, step: str) -> Flag:
    return Flag(check="RA10", code=code, reason=reason, next_step=step)
