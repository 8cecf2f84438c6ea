"""TL03: a target that was booked although the bar may have reached the stop first.

A log does not state its levels, so they are read from the exits, in three ways that assume less and less.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdwater.servers.time.trades.hindsight import (
    CHANCE,
    FEWEST_FILLS,
    SAME,
    Share,
    commonest,
    is_beyond_chance,
    surprise,
)
from holdwater.shared.stats.serial import Floats

Mask = NDArray[np.bool_]

FEWEST_AT_A_LEVEL, LEAST_AT_A_LEVEL = 5, 0.25
# Targets and stops are in proportion if the spreads of their sizes differ by no more than this factor.
LIKE_SPREAD = 1.5
# A stop that is only inferred must be passed by this factor.
MARGIN = 1.1


@dataclass(frozen=True)
class Exits:
    """Prices as gains on the entry: of the exit, and of its bar's open, best, worst and last price."""

    day: NDArray[np.int64]
    gain: Floats
    start: Floats
    best: Floats
    worst: Floats
    close: Floats

    @classmethod
    def of(cls, exits: pl.DataFrame, in_percent: bool) -> "Exits":
        side, entry = exits["side"].to_numpy(), exits["entry"].to_numpy()
        gain, start, high, low, close = (
            side * (entry - exits[name].to_numpy()) / (entry if in_percent else 1)
            for name in ("price", "open", "high", "low", "close")
        )
        return cls(exits["day"].to_numpy(), gain, np.nan_to_num(start), np.fmax(high, low), np.fmin(high, low), close)

    @property
    def width(self) -> float:
        return SAME * float(np.median(self.best - self.worst))

    def reached(self, sign: int) -> Mask:
        """Exits at a level that the price came to within the day: targets for 1, stops for -1."""
        width = self.width
        is_within = (sign * (self.gain - self.start) > width) & (np.abs(self.gain - self.close) > width / 10)
        return np.asarray(is_within & (sign * self.gain > width))

    def are_common(self, won: Mask, lost: Mask) -> bool:
        return all(
            at.sum() >= max(FEWEST_AT_A_LEVEL, LEAST_AT_A_LEVEL * (sign * self.gain > 0).sum())
            for at, sign in ((won, 1), (lost, -1))
        )


@dataclass(frozen=True)
class Levels:
    won: Mask
    lost: Mask
    target: Floats | float
    stop: Floats | float


def target_first(fills: pl.DataFrame) -> Share | None:
    """Of the exits on a bar that touched both the target and the stop, those booked at the target, if far too many."""
    closing = fills.filter(pl.col("entry") > 0)
    if len(closing) < FEWEST_FILLS:
        return None
    for exits, levels in _readings(closing):
        if not exits.are_common(levels.won, levels.lost):
            continue
        both = (levels.won | levels.lost) & (exits.worst <= levels.stop) & (exits.best >= levels.target - exits.width)
        both &= (levels.stop < exits.start) & (exits.start < levels.target)  # Opening beyond a level leaves no doubt.
        # The level nearer the open tends to come first. Squares allow more for that than a gambler's ruin does.
        to_target, to_stop = (levels.target - exits.start)[both] ** 2, (exits.start - levels.stop)[both] ** 2
        expected, total = (to_target / (to_target + to_stop)).sum(), int(both.sum())
        stopped = int((both & levels.lost).sum())
        if stopped < expected / 4 and total * surprise(stopped / total, expected / total) > -math.log(CHANCE):
            return Share(total - stopped, total)
    return None


def stops_never_come_back(fills: pl.DataFrame) -> Share | None:
    """Whatever the levels: after an honest stop the price is as likely to recover as not, so the stop gains nothing on
    the close. Where the days that recovered were booked as wins, the stops that are left gain what the wins invented.
    """
    closing = fills.filter(pl.col("entry") > 0)
    if len(closing) < FEWEST_FILLS:
        return None
    exits = Exits.of(closing, in_percent=True)
    won, lost = exits.reached(1), exits.reached(-1)
    if not exits.are_common(won, lost):
        return None
    saved = exits.gain - exits.close
    # A market that trends within the day runs on past targets too, so only the difference counts.
    net = saved * np.where(won, lost.sum() / won.sum(), 1)
    if net[won | lost].sum() > exits.gain.sum() / 2 > 0 and is_beyond_chance(exits.day[won | lost], net[won | lost]):
        return Share(int((saved[lost] > 0).sum()), int(lost.sum()))
    return None


def _readings(closing: pl.DataFrame) -> Iterator[tuple[Exits, Levels]]:
    in_percent = Exits.of(closing, in_percent=True)
    for exits in (in_percent, Exits.of(closing, in_percent=False)):
        gain, width = exits.gain, exits.width
        won, lost = (commonest(np.where(sign * gain > width, gain, np.nan), width) for sign in (1, -1))
        if won.any() and lost.any():
            yield exits, Levels(won, lost, float(np.median(gain[won])), float(np.median(gain[lost])))
    if levels := _in_proportion(in_percent):
        yield in_percent, levels


def _in_proportion(exits: Exits) -> Levels | None:
    """Levels that change from trade to trade in one ratio, as multiples of the ATR or of the amount risked do."""
    won, lost = exits.reached(1), exits.reached(-1)
    if not exits.are_common(won, lost):
        return None
    wins, losses = (np.quantile(np.log(np.abs(exits.gain[each])), [0.1, 0.5, 0.9]) for each in (won, lost))
    if max(np.ptp(wins), np.ptp(losses)) > LIKE_SPREAD * min(np.ptp(wins), np.ptp(losses)):
        return None
    ratio, size = math.exp(wins[1] - losses[1]), np.abs(exits.gain)
    return Levels(won, lost, np.where(won, size, size * ratio), -np.where(won, MARGIN * size / ratio, size))
