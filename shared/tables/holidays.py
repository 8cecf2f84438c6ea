"""Which missing dates a market's calendar explains. No list is kept: a holiday goes missing each year."""

from collections import Counter
from datetime import date, timedelta

import numpy as np

from holdwater.shared.tables.cadence import weekdays
from holdwater.shared.tables.times import Stamps

MONDAY, FRIDAY = 0, 4
RECURRING, FEWEST_HOLIDAYS_A_YEAR = 0.6, 3


def unexplained(missing: Stamps, held: Stamps) -> Stamps:
    """The `missing` days, less the weekdays that `held` never has and the holidays that it always skips."""
    missing = missing[np.isin(weekdays(missing), weekdays(held))]
    years = float((held[-1] - held[0]).astype(int)) / 365.25
    names = [_names(day) for day in missing.tolist()]
    seen = Counter(name for each in names for name in each)
    is_holiday = np.array([max(map(seen.__getitem__, each)) >= max(2, RECURRING * years) for each in names], bool)
    if is_holiday.sum() < FEWEST_HOLIDAYS_A_YEAR * years:
        return missing
    # A market that keeps other holidays than its benchmark also closes for the odd storm or funeral.
    return missing[:0] if (~is_holiday).sum() <= years else missing[~is_holiday]


def _names(day: date) -> set[tuple[object, ...]]:
    """Every rule by which a holiday could fall on this day."""
    weekday = day.weekday()
    moved = {MONDAY: (0, -1, -2), MONDAY + 1: (0, -2), FRIDAY: (0, 1)}.get(weekday, (0,))
    names: set[tuple[object, ...]] = {(each.month, each.day) for each in (day + timedelta(by) for by in moved)}
    names.add((day.month, weekday, (day.day - 1) // 7))
    if (day + timedelta(7)).month != day.month:
        names.add((day.month, weekday, "last"))
    if weekday in (MONDAY, FRIDAY) and (3, 20) <= (day.month, day.day) <= (4, 26):
        names.add(("Easter", weekday))
    return names
