"""Searching over trial counts."""

from collections.abc import Callable

from holdwater.shared.schemas.trials import MAX_TRIALS


def first_count(holds: Callable[[int], bool], start: int = 1) -> int | None:
    """The smallest count from `start` at which `holds` is true, given that it then stays true; or None."""
    if not holds(MAX_TRIALS):
        return None
    low, high = start - 1, MAX_TRIALS
    while high - low > 1:
        middle = min((low + high) // 2, 2 * low + 1)  # Most answers are small, so climb before halving.
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
