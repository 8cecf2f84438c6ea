"""Which asset of the script, and which of its points, each live fill belongs to."""

import re

import numpy as np
import polars as pl

from holdwater.servers.time.live.plans import NoModelError, Plan
from holdwater.shared.i18n import say
from holdwater.shared.running.data.columns import DAY, SECOND, Floats, Ints
from holdwater.shared.tables.names import listed

HOUR = 3600 * SECOND
ZONES = np.arange(-28, 29) * HOUR // 2
# Another clock is believed only where it leaves this share of the error in the prices, or less.
CLEARLY = 0.3
MOST_COMPARED = 2000


def tickers_of(plans: list[Plan], tickers: list[str]) -> list[list[str]]:
    """The log's names for each plan's asset."""
    if len(plans) == len(tickers) == 1:
        return [tickers]

    def words(name: str) -> list[str]:
        return re.findall(r"[^\W_]+", name.casefold())

    names, found = [words(each.bars.asset) for each in plans], [list[str]() for _ in plans]
    for ticker in tickers:
        own = words(ticker)
        same = [at for at, name in enumerate(names) if "".join(name) == "".join(own)]
        same = same or [
            at for at, name in enumerate(names) if own and name and ({*own} <= {*name} or {*name} <= {*own})
        ]
        if len(same) == 1:
            found[same[0]].append(ticker)
    return found


def by_price(plan: Plan, fills: pl.DataFrame) -> list[list[str]]:
    """Data of one asset often has no name. Its ticker is then the one whose fills are at its prices."""
    errors = {
        own["ticker"][0]: float(np.median(_errors(plan, own["time"].to_numpy(), own["price"].to_numpy())))
        for own in fills.partition_by("ticker")
    }
    return [[min(errors, key=errors.__getitem__)]]


def no_names(plans: list[Plan], tickers: list[str]) -> NoModelError:
    ours, theirs = listed(tickers), listed([each.bars.asset for each in plans])
    cause = say("the log trades {tickers}, and the script {assets}", tickers=ours, assets=theirs)
    return NoModelError(cause, say("Give the tickers the names that they have in the script's data."))


def on_the_data_clock(plans: list[Plan], own: list[pl.DataFrame]) -> tuple[list[Ints], int]:
    """The fills' times, and the usual shift. Their prices tell the data's zone, and which end labels a bar."""
    times = [each["time"].to_numpy() for each in own]
    every, length = np.concatenate(times), max(each.bars.length for each in plans)
    if not (every % DAY).any():
        if length and length < DAY // 6:
            cause = say("the strategy trades within the day, and the fills have no time of day")
            raise NoModelError(cause, say("Export the fills with their times."))
        return times, 0
    step = len(every) // MOST_COMPARED + 1

    def errors(shift: int, step: int = 1) -> Floats:
        parts = zip(plans, times, own, strict=True)
        return np.concatenate([_errors(a, b[::step] + shift, c["price"].to_numpy()[::step]) for a, b, c in parts])

    scores = {int(zone + end): float(errors(int(zone + end), step).mean()) for zone in ZONES for end in {0, length}}
    plain, best = min((0, length), key=scores.__getitem__), min(scores, key=lambda each: (scores[each], abs(each)))
    # Summer time may have moved one clock and not the other, so a week may differ from the rest by an hour.
    weeks = np.unique((every // DAY + 4) // 7, return_inverse=True)[1]

    def by_week(shift: int) -> tuple[Ints, float]:
        choices = shift + np.array([0, HOUR, -HOUR])
        sums = np.array([np.bincount(weeks, errors(each)) for each in choices]) / np.array([[1], [CLEARLY], [CLEARLY]])
        chosen = sums.argmin(axis=0) * (np.bincount(weeks) > 1)
        return choices[chosen][weeks], float(sums[chosen, np.arange(len(chosen))].sum())

    shift = best if scores[best] < (1 - CLEARLY if length else CLEARLY) * scores[plain] else plain
    shifts = by_week(shift)[0] if length else np.full(len(every), shift)
    return np.split(every + shifts, np.cumsum([len(each) for each in times])[:-1]), shift


def points_of(plan: Plan, times: Ints, units: Floats) -> Ints:
    points, changes = _nearest(plan, times), np.diff(plan.held, prepend=0.0)
    if plan.bars.length:
        # A stop may be hit at any moment of its bar.
        ends = plan.bars.times[plan.rows]
        during = np.searchsorted(ends, times).clip(max=len(ends) - 1)
        return np.where((plan.phases[during] == 0.5) & (changes[during] * units > 0), during, points)
    # A day may have an open and a close. Where the plan is flat, the side that came first is the open's.
    following = (points + 1).clip(max=len(changes) - 1)
    _, first, days = np.unique(points, return_index=True, return_inverse=True)
    opening = np.where(changes[points] != 0, changes[points], -changes[following])
    opening = np.where(opening != 0, opening, units[first][days])
    return np.where((plan.rows[following] == plan.rows[points]) & (opening * units < 0), following, points)


def _nearest(plan: Plan, times: Ints) -> Ints:
    own = plan.times
    if plan.bars.length:
        return np.asarray(np.searchsorted(own[:-1] + np.diff(own) // 2, times))
    return np.asarray(np.searchsorted(own, times // DAY * DAY).clip(max=len(own) - 1))


def _errors(plan: Plan, times: Ints, prices: Floats) -> Floats:
    """How far each price is from the market's at that time."""
    points = _nearest(plan, times)
    errors = np.abs(np.log(np.maximum(prices, 1e-12) / plan.prices[points]))
    if plan.bars.length:  # Every hour of a night is nearest to the same close.
        errors = errors + 1e-4 * np.minimum(np.abs(times - plan.times[points]) / plan.bars.length, 10)
    return np.asarray(np.minimum(errors, 0.5))
