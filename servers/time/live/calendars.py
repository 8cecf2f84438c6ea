"""The backtest and the live record on one calendar."""

import numpy as np

from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say
from holdwater.shared.series import Series

# Periods a year, by the days in one.
CALENDARS = {1: 252.0, 7: 52.0, 30: 12.0, 91: 4.0}


def on_one_calendar(backtest: Series, per_year: float, live: Series, notes: list[str]) -> tuple[Series, Series, float]:
    """The backtest and the record in the longer of their periods, and how many of those make a year."""
    assert live.dates is not None
    dates = live.dates
    theirs = step_of(backtest.dates) if backtest.dates is not None else _nearest(365.25 / per_year)
    ours = step_of(live.dates) if len(live.dates) > 1 else 1
    if ours < theirs:
        live = _compounded(live, theirs)
        notes.append(say("The live rows were compounded to the backtest's periods, less one that is still open."))
    elif ours > theirs and len(dates) > 2 and _is_regular(dates, ours):
        if backtest.dates is None:
            raise InputError("returns", "their periods are longer than the backtest's", "Give them in the same ones.")
        backtest, per_year = _compounded(backtest, ours), CALENDARS[ours]
        notes.append(say("The backtest was compounded to the periods of the live rows."))
    elif theirs == 1 and backtest.dates is not None and np.is_busday(backtest.dates.astype("M8[D]")).all():
        live = _on_weekdays(live)
    return backtest, live, per_year


def periods_between(backtest: Series, first: np.datetime64, per_year: float) -> int:
    """From the backtest's end to the first live row. An undated backtest may have ended at any time."""
    days = 365.25 if backtest.dates is None else float((first - backtest.dates[-1]).astype("m8[D]").astype(float))
    return max(round(days / 365.25 * per_year) - 1, 0)


def _on_weekdays(live: Series) -> Series:
    """A job that runs every day writes rows for the weekend too. They go to the Friday."""
    assert live.dates is not None
    days, rows = np.unique(np.busday_offset(live.dates, 0, roll="backward"), return_index=True)
    return live if len(days) == len(live.dates) else Series(np.multiply.reduceat(1 + live.values, rows) - 1, days)


def _nearest(days: float) -> int:
    return 1 if days < 5 else min(CALENDARS, key=lambda each: abs(np.log(days / each)))


def step_of(dates: np.ndarray) -> int:
    return _nearest(float(np.median(np.diff(dates.astype("M8[D]")).astype(float))))


def _periods(dates: np.ndarray, step: int) -> np.ndarray:
    if step == 7:
        return np.asarray((dates.astype("M8[D]").astype(np.int64) + 3) // 7)  # Day 0 is a Thursday.
    return dates.astype("M8[M]").astype(np.int64) // (step // 30)


def _is_regular(dates: np.ndarray, step: int) -> bool:
    """Not so a list of the odd days on which there was a trade."""
    return bool((np.diff(_periods(dates, step)) == 1).mean() > 0.8)


def _compounded(series: Series, step: int) -> Series:
    assert series.dates is not None
    dates = series.dates.astype("M8[D]")
    periods = _periods(dates, step)
    starts = np.flatnonzero(np.diff(periods, prepend=periods[0] - 1))
    values, ends = np.multiply.reduceat(1 + series.values, starts) - 1, dates[np.append(starts[1:], len(dates)) - 1]
    following = np.busday_offset(dates[-1:], step_of(dates) if len(dates) > 1 else 1, roll="backward")
    count = len(values) - int(_periods(following, step)[0] == periods[-1])
    return Series(values[:count], ends[:count])
