"""The live returns: read, joined to those already held, and put on the backtest's periods."""

from typing import Any

import numpy as np

from holdwater.servers.time.live.frozen import Frozen
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say
from holdwater.shared.series import Series
from holdwater.shared.tables import Returns, read_returns
from holdwater.shared.text import counted

# Periods a year, by the days in one.
CALENDARS = {1: 252.0, 7: 52.0, 30: 12.0, 91: 4.0}
LONGEST_HOLIDAY = 11


def read_live(data: Any, date_order: str | None) -> Returns:
    try:
        read = read_returns(data, "returns", date_order=date_order, role="context")
    except InputError as error:
        if error.argument != "freq":
            raise
        read = read_returns(data, "returns", freq="daily", date_order=date_order, role="context")  # A single row.
    if read.dates is None:
        raise InputError("returns", "live returns need dates, to tell them from the backtest's", "Add a date column.")
    return read.daily()


def joined(frozen: Frozen, given: Series | None, notes: list[str]) -> Series | None:
    """A record only grows: rows that a later call leaves out stay in it, and those that it repeats are corrected."""
    if given is None or given.dates is None:
        return frozen.held
    dates, values = given.dates.astype("M8[D]"), given.values
    if frozen.last_seen is not None and (is_old := dates <= frozen.last_seen).any():
        if is_old.all():
            cause = (
                f"they end on {dates[-1]}, and this strategy was made with the days up to {frozen.last_seen} in view"
            )
            raise InputError("returns", cause, "Give results from after that day.")
        rows = counted(int(is_old.sum()), "row")
        notes.append(say("Left out {rows} up to {day}, which are not live.", rows=rows, day=str(frozen.last_seen)))
        dates, values = dates[~is_old], values[~is_old]
    if (held := frozen.held) is None or held.dates is None:
        return Series(values, dates)
    if len(dates) > 2 and len(held.dates) > 2 and _step(dates) != _step(held.dates):
        raise InputError("returns", "the record so far has another frequency", "Give it in the same periods as before.")
    is_repeated = np.isin(held.dates, dates)
    again = values[np.searchsorted(dates, held.dates[is_repeated])]
    if changed := int((np.abs(again - held.values[is_repeated]) > 1e-5).sum()):
        notes.append(say("This call changes {rows} that an earlier one gave.", rows=counted(changed, "row")))
    if kept := int((~is_repeated).sum()):
        notes.append(say("The record includes {rows} from earlier calls.", rows=counted(kept, "row")))
    dates, values = np.append(held.dates[~is_repeated], dates), np.append(held.values[~is_repeated], values)
    return Series(values[np.argsort(dates)], np.sort(dates))


def on_one_calendar(frozen: Frozen, live: Series, notes: list[str]) -> tuple[Series, Series, float]:
    """The backtest and the record in the longer of their periods, and how many of those make a year."""
    assert live.dates is not None
    backtest, per_year, dates = frozen.returns, frozen.periods_per_year, live.dates
    theirs = _step(backtest.dates) if backtest.dates is not None else _nearest(365.25 / per_year)
    ours = _step(live.dates) if len(live.dates) > 1 else 1
    if ours < theirs:
        live = _compounded(live, theirs)
        notes.append(say("The live rows were compounded to the backtest's periods, less one that is still open."))
    elif ours > theirs and len(dates) > 2 and _is_regular(dates, ours):
        if backtest.dates is None:
            raise InputError("returns", "their periods are longer than the backtest's", "Give them in the same ones.")
        backtest, per_year = _compounded(backtest, ours), CALENDARS[ours]
        notes.append(say("The backtest was compounded to the periods of the live rows."))
    return backtest, live, per_year


def hole_in(live: Series, backtest: Series) -> str | None:
    """A stretch without rows, much longer than any in the backtest, may be where the losses were."""
    if live.dates is None or len(live.dates) < 2:
        return None
    gaps = np.diff(live.dates.astype("M8[D]")).astype(float)
    usual = np.median(gaps) if backtest.dates is None else np.diff(backtest.dates.astype("M8[D]")).astype(float).max()
    if gaps[at := int(gaps.argmax())] <= max(float(usual) + LONGEST_HOLIDAY / 2, LONGEST_HOLIDAY):
        return None
    return say(
        "The record has no rows between {start} and {end}.", start=str(live.dates[at]), end=str(live.dates[at + 1])
    )


def periods_between(backtest: Series, first: np.datetime64, per_year: float) -> int:
    """From the backtest's end to the first live row. An undated backtest may have ended at any time."""
    days = 365.25 if backtest.dates is None else float((first - backtest.dates[-1]).astype("m8[D]").astype(float))
    return max(round(days / 365.25 * per_year) - 1, 0)


def _nearest(days: float) -> int:
    return 1 if days < 5 else min(CALENDARS, key=lambda each: abs(np.log(days / each)))


def _step(dates: np.ndarray) -> int:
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
    following = np.busday_offset(dates[-1:], _step(dates) if len(dates) > 1 else 1, roll="backward")
    count = len(values) - int(_periods(following, step)[0] == periods[-1])
    return Series(values[:count], ends[:count])
