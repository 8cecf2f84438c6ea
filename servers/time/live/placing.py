"""Which asset of the script, and which of its points, each live fill belongs to."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from holdwater.servers.time.live.plans import NoModelError, Plan
from holdwater.shared.i18n import say
from holdwater.shared.running.data.columns import DAY, SECOND, Floats, Ints

HOUR = 3600 * SECOND
ZONES = np.arange(-28, 29) * HOUR // 2
# Another reading of the times is believed only where it leaves this share of the error in the prices, or less.
CLEARLY, SURELY = 0.7, 0.3
MOST_COMPARED, FEWEST_COMPARED = 2000, 3
# How daily fills may stand to a backtest that trades at the close: the bars from a fill's date to the close that it
# answers, and whether it was made at the open after that. Another time zone moves the date either way.
HABITS = ((0, False), (-1, True), (-1, False), (1, False))


@dataclass(frozen=True)
class Placed:
    """One asset's fills, each with its point of the plan, the bar that it was made in, and the price quoted then."""

    fills: pl.DataFrame
    points: Ints
    rows: Ints
    quoted: Floats


def tickers_of(plans: list[Plan], fills: pl.DataFrame) -> list[list[str]]:
    """The log's names for each plan's asset. One that is spelt another way is known by its prices."""
    groups = {own["ticker"][0]: own for own in fills.partition_by("ticker")}
    if len(plans) == len(groups) == 1:
        return [[*groups]]

    def words(name: str) -> list[str]:
        return re.findall(r"[^\W_]+", name.casefold())

    names, found = [words(each.bars.asset) for each in plans], [list[str]() for _ in plans]
    for ticker in [*groups]:
        own = words(ticker)
        same = [at for at, name in enumerate(names) if "".join(name) == "".join(own)]
        same = same or [at for at, name in enumerate(names) if own and {*own} <= {*name}]
        if len(same) == 1:
            found[same[0]].append(ticker)
            del groups[ticker]
    fits = [
        (float(np.median(_errors(plan, own["time"].to_numpy(), own["price"].to_numpy()))), at, ticker)
        for at, plan in enumerate(plans)
        for ticker, own in (() if found[at] else groups.items())
    ]
    for error, at, ticker in sorted(fits):
        if ticker in groups and not found[at] and error < plans[at].bars.farthest_fill / 2:
            found[at].append(ticker)
            del groups[ticker]
    return found


def place(plans: list[Plan], own: list[pl.DataFrame]) -> tuple[list[Placed], int]:
    """With what was added to the times. Fills after a plan's last point are left out."""
    if not any(each.bars.length for each in plans):
        habit = _habit(plans, own)
        return [_by_day(plan, fills, *habit) for plan, fills in zip(plans, own, strict=True)], 0
    stamps, shift = _on_the_data_clock(plans, own)
    return [_by_time(*each) for each in zip(plans, own, stamps, strict=True)], shift


def _habit(plans: list[Plan], own: list[pl.DataFrame]) -> tuple[int, bool]:
    if sum(map(len, own)) < FEWEST_COMPARED or any((each.phases == 0).any() for each in plans):
        return HABITS[0]

    def error(habit: tuple[int, bool]) -> float:
        placed = [_by_day(plan, fills, *habit) for plan, fills in zip(plans, own, strict=True)]
        errors = np.concatenate([_apart(each.fills["price"].to_numpy(), each.quoted) for each in placed])
        return float(errors.mean()) / (1 if habit == HABITS[0] else CLEARLY) if len(errors) else np.inf

    return min(HABITS, key=error)


def _by_day(plan: Plan, fills: pl.DataFrame, bars: int, is_at_next_open: bool) -> Placed:
    rows = (np.searchsorted(plan.bars.times, fills["time"].to_numpy() // DAY * DAY) + bars).clip(0)
    is_known = rows <= min(plan.rows[-1], len(plan.bars.times) - 1 - is_at_next_open)
    fills, rows = fills.filter(is_known), rows[is_known]
    points, units, changes = (
        np.searchsorted(plan.rows, rows),
        fills["units"].to_numpy(),
        np.diff(plan.held, prepend=0.0),
    )
    # A day may have an open and a close. Where the plan is flat, the side that came first is the open's.
    following = (points + 1).clip(max=len(changes) - 1)
    _, first, days = np.unique(points, return_index=True, return_inverse=True)
    opening = np.where(changes[points] != 0, changes[points], -changes[following])
    opening = np.where(opening != 0, opening, units[first][days])
    points = np.where((plan.rows[following] == rows) & (opening * units < 0), following, points)
    rows = rows + is_at_next_open
    return Placed(fills, points, rows, plan.bars.opens[rows] if is_at_next_open else plan.prices[points])


def _by_time(plan: Plan, fills: pl.DataFrame, times: Ints) -> Placed:
    is_known = times <= plan.times[-1] + (plan.bars.length // 2 or DAY - 1)
    fills, times, ends = fills.filter(is_known), times[is_known], plan.bars.times[plan.rows]
    # A stop may be hit at any moment of its bar.
    during = np.searchsorted(ends, times).clip(max=len(ends) - 1)
    is_stopped = (plan.phases[during] == 0.5) & (
        np.diff(plan.held, prepend=0.0)[during] * fills["units"].to_numpy() > 0
    )
    points = np.where(is_stopped, during, _nearest(plan, times))
    return Placed(fills, points, plan.rows[points], plan.prices[points])


def _on_the_data_clock(plans: list[Plan], own: list[pl.DataFrame]) -> tuple[list[Ints], int]:
    """The fills' times, and the usual shift. Their prices tell the data's zone, and which end labels a bar."""
    times = [each["time"].to_numpy() for each in own]
    every, length = np.concatenate(times), max(each.bars.length for each in plans)
    if not (every % DAY).any() and length < DAY // 6:
        cause = say("the strategy trades within the day, and the fills have no time of day")
        raise NoModelError(cause, say("Export the fills with their times."))

    def errors(shift: int, step: int = 1) -> Floats:
        parts = zip(plans, times, own, strict=True)
        return np.concatenate([_errors(a, b[::step] + shift, c["price"].to_numpy()[::step]) for a, b, c in parts])

    shifts = {zone + end for zone in ZONES.tolist() for end in (0, length)}
    scores = {each: float(errors(each, len(every) // MOST_COMPARED + 1).mean()) for each in shifts}
    plain, best = min((0, length), key=scores.__getitem__), min(scores, key=lambda each: (scores[each], abs(each)))
    shift = best if scores[best] < CLEARLY * scores[plain] else plain
    # Summer time may have moved one clock and not the other, so a week may differ from the rest by an hour.
    weeks, choices = np.unique((every // DAY + 4) // 7, return_inverse=True)[1], shift + np.array([0, HOUR, -HOUR])
    sums = np.array([np.bincount(weeks, errors(each)) / (1 if each == shift else SURELY) for each in choices.tolist()])
    moved = every + choices[sums.argmin(axis=0) * (np.bincount(weeks) > 1)][weeks]
    return np.split(moved, np.cumsum([len(each) for each in times])[:-1]), shift


def _nearest(plan: Plan, times: Ints) -> Ints:
    own = plan.times
    if plan.bars.length:
        return np.asarray(np.searchsorted(own[:-1] + np.diff(own) // 2, times))
    return np.asarray(np.searchsorted(own, times // DAY * DAY).clip(max=len(own) - 1))


def _errors(plan: Plan, times: Ints, prices: Floats) -> Floats:
    """How far each price is from the market's at that time."""
    points = _nearest(plan, times)
    errors = _apart(prices, plan.prices[points])
    if plan.bars.length:  # Every hour of a night is nearest to the same close.
        errors = errors + 1e-4 * np.minimum(np.abs(times - plan.times[points]) / plan.bars.length, 10)
    return errors


def _apart(prices: Floats, quoted: Floats) -> Floats:
    return np.asarray(np.minimum(np.abs(np.log(np.maximum(prices, 1e-12) / quoted)), 0.5))
