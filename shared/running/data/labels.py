"""Tells the columns that merely name or number the rows from those that hold data."""

import re

import numpy as np

from holdwater.shared.running.data.columns import DAY, Column, Ints

# Known in advance, so a strategy may read them ahead.
SCHEDULED = re.compile(
    r"(?i)year|day|week|month|quarter|minute|hour|session|expir|fomc|schedul|earnings$|split|dividend|capital gains"
)
IDENTIFIER = re.compile(r"(?i)(^|[_ ])(id|code|ticker|symbol|asset|pair|contract|exchange|currency|isin|cusip)$|代码")
PRICE_OR_VOLUME = re.compile(r"(?i)open$|high$|low$|close$|price|volume")
FEW_VALUES = 64
FEWEST_FOR_A_CYCLE = 40


def is_fixed(column: Column, known: Ints, entities: dict[str, Ints]) -> bool:
    """Constants, codes, counters and calendar fields. Changing them could move a row into the past."""
    values = column.values
    if len(values) == 1:
        return column.name != "document" and column.kind == "text" and bool(IDENTIFIER.search(column.name))
    is_text = column.kind == "text"
    runs = [values[rows] if is_text else values[rows][np.isfinite(values[rows])] for rows in entities.values()]
    if any(len(each) > 1 for each in runs) and all((each == each[:1]).all() for each in runs):
        return True
    if not is_text and any((each % 1).any() for each in runs):
        return False
    if IDENTIFIER.search(column.name):
        return True
    if not is_text and all((np.diff(each) >= 0).all() for each in runs) and not is_flag(column):
        return True
    distinct = len(set(values[:5000].tolist()))
    if SCHEDULED.search(column.name) and distinct <= (FEW_VALUES if is_text else 400):
        return True
    return distinct <= FEW_VALUES and _follows_the_calendar(column, known)


def is_flag(column: Column) -> bool:
    """A few whole numbers, such as a signal or a membership."""
    present = column.values[np.isfinite(column.values)]
    if (present % 1).any() or PRICE_OR_VOLUME.search(column.name):
        return False
    return len(np.unique(present)) <= min(FEW_VALUES, len(present) / 3)


def _follows_the_calendar(column: Column, known: Ints) -> bool:
    values, times = column.values[:5000].tolist(), known[:5000]
    months = times.astype("M8[ns]").astype("M8[M]")
    is_month_end = np.append(months[1:] != months[:-1], True)
    cycles = times // DAY % 7, months.astype(np.int64) % 12, times % DAY, is_month_end, np.roll(is_month_end, 1)
    for cycle in (each[1:-1].tolist() for each in cycles):
        phases = len(set(cycle))
        if (
            len(cycle) >= max(FEWEST_FOR_A_CYCLE, 4 * phases)
            and len(set(zip(cycle, values[1:-1], strict=True))) == phases
        ):
            return True
    return False
