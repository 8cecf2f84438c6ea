"""What keeps a record from being called consistent, although no test has failed: it is not all there, or not alike."""

import math

import numpy as np

from holdwater.servers.time.live.calendars import step_of
from holdwater.shared.i18n import say
from holdwater.shared.series import Series
from holdwater.shared.session.likeness import correlation
from holdwater.shared.stats.serial import Floats
from holdwater.shared.text import counted

LONGEST_HOLIDAY = 11
# What an exchange may be closed for, where the backtest's own dates show less: days in a row, and a share of all.
CLOSED_IN_A_ROW, CLOSED_SHARE = 3, 0.04
# Interest on cash over a weekend, and the most that may be of a usual move.
IDLE_RETURN, IDLE_SHARE = 6e-4, 0.15
FEWEST_COMPARED = 20
# The reason, and what to do about it.
Doubt = tuple[str, str]
MISSING = say("Give the missing rows, with a return of 0 where nothing was held.")


def smallest_move(backtest: Floats, per_year: float) -> float:
    """Anything less is a period without a position. Such a one still earns interest, or pays a fee."""
    sizes = np.abs(backtest)
    if not sizes.any():
        return 0.0
    least = min(IDLE_RETURN * 252 / min(per_year, 252), IDLE_SHARE * float(np.sqrt(np.mean(sizes[sizes > 0] ** 2))))
    has_idle_periods = np.mean(sizes <= least) > 1.5 * np.mean((sizes > least) & (sizes <= 2 * least)) + 0.03
    return least if has_idle_periods else 0.0


def hole_in(live: Series, backtest: Series, pieces: Series | None) -> Doubt | None:
    """Rows that the backtest would have had may be where the losses were. Between two levels, none is lost."""
    if live.dates is None or len(live.dates) < 2:
        return None
    dates, theirs = live.dates.astype("M8[D]"), None if backtest.dates is None else backtest.dates.astype("M8[D]")
    gaps = np.diff(dates).astype(float)
    usual = float(np.median(gaps) if theirs is None else np.diff(theirs).astype(float).max())
    is_hole = gaps > max(usual + LONGEST_HOLIDAY / 2, LONGEST_HOLIDAY)
    if not is_hole.any() and step_of(dates if theirs is None else theirs) == 1:
        week = "1111100" if theirs is None or np.is_busday(theirs).mean() > 0.9 else "1111111"
        missing = np.busday_count(dates[:-1] + 1, dates[1:], week)
        for start, end in pieces.dates.reshape(-1, 2) if pieces and pieces.dates is not None else ():
            missing[(dates[:-1] >= start) & (dates[1:] <= end)] = 0
        closed = np.zeros(1) if theirs is None else np.busday_count(theirs[:-1] + 1, theirs[1:], week)
        is_hole = missing > max(closed.max(), CLOSED_IN_A_ROW)
        expected = max(float(closed.mean()), CLOSED_SHARE) * len(dates)
        if not is_hole.any() and missing.sum() > expected + 2 * math.sqrt(expected) + max(closed.max(), 2):
            days = counted(int(missing.sum()), "day")
            return say("The record lacks {days} on which the backtest would have had a row.", days=days), MISSING
    if not is_hole.any():
        return None
    start, end = map(str, dates[(at := int(is_hole.argmax())) : at + 2])
    return say("The record has no rows between {start} and {end}.", start=start, end=end), MISSING


def unlike(live: Series, backtest: Floats, has_levels: bool) -> Doubt | None:
    """Periods without a position are zero in both."""
    assert live.dates is not None
    moves, own = backtest[backtest != 0], live.values[live.values != 0]
    if has_levels and np.abs(own).max(initial=0) > 2.5 * np.abs(moves).max():
        at = int(np.abs(live.values).argmax())
        reason = say(
            "The account moved by {move:.1%} on {day}, far more than the backtest ever did.",
            move=live.values[at],
            day=str(live.dates[at]),
        )
        return reason, say("If money was paid in or out, list it in a column named deposit.")
    if len(own) and (idle := int(np.argmax(live.values[::-1] != 0))) > 2 * _longest_idle(backtest) + 10:
        reason = say(
            "It has held nothing for {periods}, far longer than the backtest.", periods=counted(idle, "period")
        )
        return reason, say("Find out whether it is still trading.")
    if len(own) >= FEWEST_COMPARED:
        size = min(len(own), len(moves) // 5)
        calmest = np.convolve(np.abs(moves), np.ones(size) / size, "valid").min()
        if np.abs(own).mean() < calmest / 2:
            reason = say("The returns swing less than half as much as in the backtest's calmest stretch.")
            return reason, say("Give the returns on the capital that the strategy trades, at the backtest's size.")
    return None


def unlike_the_fills(given: Series | None, from_fills: Series | None) -> Doubt | None:
    """The two may be marked at different hours, so they are compared week by week."""
    if given is None or given.dates is None or from_fills is None or from_fills.dates is None:
        return None
    shared = np.intersect1d(given.dates, from_fills.dates)
    if len(shared) < 2 * FEWEST_COMPARED:
        return None
    weeks = [
        np.diff(np.log1p(each.values.clip(-0.999999)).cumsum()[np.isin(each.dates, shared)][::5])
        for each in (given, from_fills)
        if each.dates is not None
    ]
    if weeks[0].any() and correlation(*weeks) < 0.75:
        reason = say("The returns do not move with what the fills earned.")
        return reason, say("Give the returns and the fills of one account.")
    return None


def _longest_idle(values: Floats) -> int:
    return int(np.diff(np.flatnonzero(np.concatenate([[1], values, [1]]))).max()) - 1
