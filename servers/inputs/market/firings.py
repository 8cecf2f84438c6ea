"""When a signal fires, and how firings group into episodes."""

from dataclasses import dataclass

import numpy as np

from holdwater.servers.inputs.arrays import Flags, Floats, Ints, Sides
from holdwater.servers.inputs.market.rows import Market, MarketArgs
from holdwater.shared.errors import InputError
from holdwater.shared.text import quote

DEFAULT_THRESHOLD = 1.5
WARM_UP_ROWS = 20
# Left to itself, the tool takes a signal for a z-score if its mean and spread are within these.
Z_SCORE_MEAN, Z_SCORE_SPREAD = 1.0, (0.5, 2.5)


@dataclass(frozen=True)
class Rule:
    """Fires low at or under `low` and high at or over `high`. A one-sided rule has an infinite bound."""

    low: float
    high: float
    standardize: bool

    def mirrored(self) -> "Rule":
        return Rule(-self.high, -self.low, self.standardize)

    def apply(self, signal: Floats) -> tuple[Sides, Flags]:
        """Each row's side, and whether the signal had a value there."""
        values = standardised(signal) if self.standardize else signal
        return (values >= self.high).astype(np.int8) - (values <= self.low), ~np.isnan(values)

    @property
    def sides(self) -> list[int]:
        return [side for side, bound in ((1, self.high), (-1, self.low)) if np.isfinite(bound)]

    def describe(self) -> str:
        bounds = {1: f"high at {self.high:g} or more", -1: f"low at {self.low:g} or less"}
        subject = "The signal's z-score against past rows" if self.standardize else "The signal"
        return f"{subject} fires {' and '.join(bounds[side] for side in self.sides)}."


def rule_for(market: Market, args: MarketArgs) -> Rule:
    assert market.signal is not None
    values = market.signal[~np.isnan(market.signal)]
    if not len(values) or values.min() == values.max():
        cause = f"the signal {quote(market.reading.columns['signal'])} is {'constant' if len(values) else 'empty'}"
        raise InputError("signal_field", cause, "A signal that never changes cannot be tested: name another column.")
    if args.low is not None or args.high is not None:
        if args.threshold is not None:
            raise InputError("threshold", "it cannot be combined with low or high", "Give one or the other.")
        low, high = -np.inf if args.low is None else args.low, np.inf if args.high is None else args.high
        if low >= high:
            raise InputError("low", "it is not under high", "Give low < high, as in 30 and 70.")
        return Rule(low, high, bool(args.standardize))
    standardize = args.standardize
    if args.threshold is None and not standardize and np.isin(values, (-1, 0, 1)).all():
        return Rule(-1 if values.min() < 0 else -np.inf, 1 if values.max() > 0 else np.inf, standardize=False)
    if standardize is None:
        is_z_score = abs(values.mean()) <= Z_SCORE_MEAN and Z_SCORE_SPREAD[0] <= values.std() <= Z_SCORE_SPREAD[1]
        standardize = args.threshold is None and not is_z_score
    threshold = args.threshold or DEFAULT_THRESHOLD
    return Rule(-threshold, threshold, standardize)


def standardised(signal: Floats) -> Floats:
    """Each value's z-score among the values up to its own row. NaN until there are enough of them to vary."""
    known = ~np.isnan(signal)
    values = signal[known] - signal[known][0]  # Keeps the sums of squares small, whatever the level.
    count = np.arange(1, len(values) + 1)
    mean = np.cumsum(values) / count
    variance = (np.cumsum(values**2) - count * mean**2) / np.maximum(count - 1, 1)
    usable = (count >= WARM_UP_ROWS) & (variance > 0)
    scores = np.full(len(signal), np.nan)
    scores[known] = (values - mean) / np.sqrt(np.where(usable, variance, np.nan))
    return scores


def episodes(sides: Sides, gap: int, times: Ints | None = None, longest_pause: int = 0) -> Ints:
    """Each firing's episode number. One ends on a change of side, over `gap` quiet rows, or a hole in the data."""
    rows = np.flatnonzero(sides)
    starts = (np.diff(rows) > gap + 1) | (np.diff(sides[rows]) != 0)
    if times is not None:
        starts |= np.diff(times[rows]) > longest_pause
    return np.concatenate([[0], np.cumsum(starts)])[: len(rows)]
