"""How often a series is sampled, from its timestamps, and where periods are missing."""

import math
import re
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from holdwater.shared.errors import InputError
from holdwater.shared.tables.errors import UnknownFrequencyError
from holdwater.shared.tables.reading import Frequency
from holdwater.shared.tables.times import DAY, SECOND, Stamps, Times
from holdwater.shared.text import quote

YEAR_DAYS = 365.25
MONTHS_IN: dict[Frequency, int] = {"monthly": 1, "quarterly": 3, "annual": 12}

_PER_YEAR: dict[Frequency, float] = {"daily": 252, "weekly": 52, "monthly": 12, "quarterly": 4, "annual": 1}
_WORDS: dict[Frequency, str] = {
    "daily": "daily|days?|1?d|b|business",
    "weekly": r"weekly|weeks?|1?w|1wk|w-\w+",
    "monthly": "monthly|months?|b?m[es]?|1mo",
    "quarterly": "quarterly|quarters?|q[es]?",
    "annual": "annual(ly)?|yearly|years?|a|1?y|y[es]",
}
_INTRADAY = re.compile(r"(\d*) ?-?(?:(h|hr|hours?|hourly)|(m|t|min|minutes?|minutely)|(s|sec|seconds?))|intraday")
# Exchanges close for up to a week and a half (Lunar New Year, Golden Week), and for about 8% of weekdays at most.
_LONGEST_CLOSURE = 7
_LEAST_COVERAGE = 0.88
# How far a stated number of periods a year may lie from the timestamps' own.
_TOLERANCE = 1.15


@dataclass(frozen=True)
class Cadence:
    """`gaps` maps the position of the row after each gap to the number of periods missing before it."""

    frequency: Frequency
    periods_per_year: float
    regular: bool = True
    gaps: dict[int, int] = field(default_factory=dict)
    step_seconds: float = 0


def cadence_of(times: Times | None, freq: str | float | None, argument: str, repair: str) -> Cadence:
    """The cadence of sorted, distinct timestamps, checked against what was stated. `repair` says how to state it."""
    stated = None if freq is None or freq == "auto" else _parse(freq, argument)
    if times is None or len(times.local) < 2:
        if stated is None:
            raise UnknownFrequencyError(argument, "there are no dates, so the frequency is unknown", repair)
        if not stated.periods_per_year:
            cause = f"without dates, {quote(freq)} does not say how many bars make a year"
            raise InputError(argument, cause, "Give that number, such as 8760 for hourly bars around the clock.")
        return stated
    found = infer(times)
    if stated is None:
        return found
    if _is_number(freq):
        if 1 / _TOLERANCE <= stated.periods_per_year / found.periods_per_year <= _TOLERANCE:
            return replace(found, periods_per_year=stated.periods_per_year)
    else:
        same = stated.frequency == found.frequency and stated.step_seconds in (0, round(found.step_seconds))
        # "1m" is a minute to some libraries and a month to others.
        if same or (str(freq).lower(), found.frequency) == ("1m", "monthly"):
            return found
    cause = f"{quote(freq)} contradicts the dates, which are {found.frequency} at {found.periods_per_year:,.6g} a year"
    raise InputError(argument, cause, "Do not state a frequency, or correct the dates.")


def infer(times: Times) -> Cadence:
    days = times.dates
    starts = day_starts(days)
    if len(starts) == len(days):
        return _of_days(days)
    steps = np.diff(times.utc).view(np.int64)
    step = float(np.median(steps[:: max(len(steps) // 20_001, 1) | 1]))
    daily = _of_days(days[starts]) if len(starts) > 1 else Cadence("daily", 252)
    bars = np.diff(starts, append=len(days))
    inner = bars[1:-1] if len(bars) > 2 else bars.max(keepdims=True)
    usual = float(np.median(inner))
    per_day = usual if abs(usual / inner.mean() - 1) < 0.02 else float(inner.mean())
    gaps = {int(starts[n]): round(missing * per_day) for n, missing in daily.gaps.items()}
    long_steps = np.flatnonzero(steps > 1.5 * step) + 1
    holes = long_steps[days[long_steps] == days[long_steps - 1]]
    # A pause that comes most days is the market's own.
    if len(holes) < max(len(starts) / 2, 2):
        gaps |= {int(n): round(steps[n - 1] / step) - 1 for n in holes}
    round_the_clock = len(starts) < 7 and per_day * step > 0.99 * DAY and not daily.gaps
    year = 365 if round_the_clock and (np.diff(days[starts]).view(np.int64) == 1).all() else daily.periods_per_year
    return Cadence("intraday", per_day * year, daily.regular, gaps, step / SECOND)


def day_starts(days: Stamps) -> NDArray[np.intp]:
    return np.flatnonzero(np.concatenate([[True], days[1:] != days[:-1]]))


def weekdays(days: Stamps) -> NDArray[np.int64]:
    """0 is Monday."""
    return (days.astype("M8[D]").view(np.int64) + 3) % 7


def trading_days(first: np.datetime64, last: np.datetime64, active: Stamps, all_week: bool = False) -> Stamps:
    """Every weekday from `first` to `last`, and the `active` days. Weekends too, if Saturdays are among those."""
    days = np.arange(first, last + 1, dtype="M8[D]")
    # Sunday evenings and the small hours of Saturday belong to five-day markets as well.
    if all_week or (weekdays(active) == 5).mean() > 0.05:
        return days
    return np.union1d(days[weekdays(days) < 5], active)


def per_period_rate(annual: float, periods_per_year: float, argument: str) -> float:
    """An annual decimal rate, such as a risk-free rate, compounded down to one period."""
    if not -0.2 <= annual <= 0.6:
        raise InputError(argument, f"{annual:g} would be {annual:.0%} a year", "Give an annual decimal: 0.04 for 4%.")
    return math.expm1(math.log1p(annual) / periods_per_year)


def _of_days(days: Stamps) -> Cadence:
    steps = np.diff(days).view(np.int64)
    step = float(np.quantile(steps, 0.5, method="lower"))
    if step <= 3 and (daily := _daily(days)):
        return daily
    month_steps = np.diff(days.astype("M8[M]")).view(np.int64)
    for frequency, months in MONTHS_IN.items():
        if abs(step / (months * YEAR_DAYS / 12) - 1) < 0.12 and (month_steps == 0).sum() <= 1 + len(days) // 50:
            # The first and the last period may be part of one.
            spans = np.where(month_steps == months, 1, steps / (months * YEAR_DAYS / 12))
            if cadence := _even(frequency, _PER_YEAR[frequency], spans):
                return cadence
    if 6 <= step <= 8 and (weekly := _even("weekly", 52, steps / 7, slack=0.45)):
        return weekly
    observed = (len(days) - 1) * YEAR_DAYS / float(steps.sum())
    if (even := _even("periodic", observed, steps / step)) and even.regular:
        return even
    longest = np.flatnonzero(steps > 3 * max(step, 2))
    return Cadence("irregular", observed, False, {int(n) + 1: round(steps[n] / step) - 1 for n in longest})


def _daily(days: Stamps) -> Cadence | None:
    counts = np.bincount(weekdays(days), minlength=7)
    trades_on = counts > 0.3 * counts.max()
    if len(days) < 15:
        trades_on[:5] = True
    if trades_on.sum() < 5:
        return None
    open_days = int(trades_on.sum())
    missing = np.busday_count(days[:-1] + 1, days[1:], weekmask=trades_on.tolist())
    if (missing == 0).mean() < 0.75 - 1 / len(days):
        return None
    holiday = 0 if open_days == 7 else 2
    coverage = (len(days) + holiday) / (len(days) + missing.sum())
    regular = missing.max() <= (2 if open_days == 7 else _LONGEST_CLOSURE) and coverage >= _LEAST_COVERAGE
    named = np.flatnonzero(missing > (holiday if coverage >= _LEAST_COVERAGE else 0))
    gaps = {int(n) + 1: int(missing[n]) for n in named}
    return Cadence("daily", {5: 252, 6: 312, 7: 365}[open_days], bool(regular), gaps)


def _even(frequency: Frequency, per_year: float, spans: NDArray[np.float64], slack: float = 0.25) -> Cadence | None:
    """`spans` are the steps between rows, in periods."""
    on_time = np.abs(spans - 1) <= slack
    if on_time.mean() < 0.7:
        return None
    gaps = {int(n) + 1: round(spans[n]) - 1 for n in np.flatnonzero(spans > 1.75)}
    return Cadence(frequency, per_year, not gaps and bool(on_time[1:-1].sum() >= 0.95 * (len(spans) - 2)), gaps)


def _is_number(freq: object) -> bool:
    return isinstance(freq, int | float) or re.fullmatch(r"\s*\d+(\.\d+)?\s*", str(freq)) is not None


def _parse(freq: str | float, argument: str) -> Cadence:
    if _is_number(freq) and 0 < (per_year := float(freq)) <= YEAR_DAYS * 86_400_000:
        named = (name for name, usual in _PER_YEAR.items() if abs(per_year / usual - 1) < 0.05)
        frequency: Frequency = "intraday" if per_year > 366 else "daily" if per_year >= 200 else next(named, "periodic")
        return Cadence(frequency, per_year)
    word = str(freq).strip().lower()
    for frequency, pattern in _WORDS.items():
        if re.fullmatch(pattern, word):
            return Cadence(frequency, _PER_YEAR[frequency])
    if found := _INTRADAY.fullmatch(word):
        seconds = 3600 if found[2] else 60 if found[3] else 1 if found[4] else 0
        return Cadence("intraday", 0, step_seconds=int(found[1] or 1) * seconds)
    repair = "Use daily, weekly, monthly, quarterly, annual, or the number of periods in a year."
    raise InputError(argument, f"{quote(freq)} is not a frequency", repair)
