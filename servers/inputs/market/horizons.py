"""Horizons, as bars or durations, and the forward window that each gives every row."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from holdwater.servers.inputs.arrays import Flags, Floats, Ints
from holdwater.servers.inputs.market.rows import Market
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say
from holdwater.shared.text import counted, quote

SECOND = 1_000_000
UNITS = {"w": 604_800 * SECOND, "d": 86_400 * SECOND, "h": 3600 * SECOND, "m": 60 * SECOND, "s": SECOND}
HOUR, DAY, WEEK = UNITS["h"], UNITS["d"], UNITS["w"]
LONGEST_CLOSURE = 5 * DAY

_BARS = re.compile(r"(\d{1,9})(?:\.0)? ?(?:b|bars?|rows?|sessions?)?", re.I)
_DURATION = re.compile(
    r"(\d{1,9}(?:\.\d+)?) ?(s|secs?|seconds?|(?-i:m)|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)", re.I
)


@dataclass(frozen=True)
class Horizon:
    """A number of bars, or else a duration in microseconds."""

    bars: int = 0
    duration: int = 0

    @classmethod
    def parse(cls, text: str | float, argument: str) -> "Horizon":
        if (bars := _BARS.fullmatch(str(text).strip())) and int(bars[1]):
            return cls(bars=int(bars[1]))
        if (length := _DURATION.fullmatch(str(text).strip())) and 0 < float(length[1]) < 10**6:
            return cls(duration=max(round(float(length[1]) * UNITS[length[2][0].lower()]), 1))
        raise InputError(
            argument, f"{quote(text)} is not a horizon", "Write bars (12) or a duration (30m, 6h, 5d, 2w)."
        )


def show_duration(microseconds: float) -> str:
    unit = next((unit for unit in "dhm" if microseconds >= UNITS[unit]), "s")
    return f"{microseconds / UNITS[unit]:.4g}{unit}"


@dataclass(frozen=True)
class Clock:
    """How a market's rows are spaced."""

    times: Ints
    spacing: int
    # The longest wait for a price that is no hole in the data: a night, a weekend, a late row.
    longest_wait: int

    @classmethod
    def of(cls, times: Ints) -> "Clock":
        steps = np.diff(times)
        spacing = int(np.median(steps))
        # A closure comes back at least every other week; a holiday may lengthen it by half.
        rank = min(max(int(times[-1] - times[0]) // (2 * WEEK), 3), len(steps))
        closure = min(int(np.partition(steps, -rank)[-rank] * 1.5), LONGEST_CLOSURE)
        return cls(times, spacing, max(closure, spacing * 3 // 2))

    def holes(self) -> list[str]:
        steps = np.diff(self.times)
        if not (holes := steps[steps > self.longest_wait]).size:
            return []
        return [
            say(
                "The rows have {holes}, the longest of {longest}.",
                holes=counted(len(holes), "hole"),
                longest=show_duration(holes.max()),
            )
        ]


@dataclass(frozen=True)
class Windows:
    """Each row's window ends at row `exits`. It is `complete` unless the data ends, or has a hole, at that time."""

    label: str
    exits: Ints
    complete: Flags
    returns: Floats

    @classmethod
    def of(cls, market: Market, clock: Clock | None, horizon: Horizon, argument: str) -> "Windows":
        last = len(market) - 1
        if horizon.bars:
            exits = np.arange(len(market)) + horizon.bars
            complete = exits <= last
            label = counted(horizon.bars, "bar")
            if clock and clock.spacing < DAY / 2:
                label = say("{bars} ({duration})", bars=label, duration=show_duration(horizon.bars * clock.spacing))
        elif clock is None:
            raise InputError(argument, "a duration needs a time column", "Set time_field, or give the horizon in bars.")
        elif horizon.duration < clock.spacing / 2:
            cause = f"{show_duration(horizon.duration)} is shorter than a row ({show_duration(clock.spacing)})"
            raise InputError(argument, cause, "Give a longer duration, or a number of bars.")
        else:
            # Daily stamps move by an hour with summer time, which must not add a day.
            due = clock.times + horizon.duration - (HOUR if clock.spacing >= DAY - HOUR else 0)
            exits = np.searchsorted(clock.times, due)
            late = clock.times[np.minimum(exits, last)] - due
            complete = (exits <= last) & (late <= max(clock.longest_wait, horizon.duration // 4))
            label = show_duration(horizon.duration)
        exits = np.minimum(exits, last)
        return cls(label, exits, complete, market.prices[exits] / market.prices - 1)

    def exposure(self, stakes: Floats) -> Floats:
        """The position from each row to the next, if each row's stake is held until its window ends."""
        placed = np.zeros((len(stakes) + 1, *stakes.shape[1:]))
        np.cumsum(stakes, axis=0, out=placed[1:])
        closed: Floats = placed.take(self._closed, axis=0)
        return np.subtract(placed[1:-1], closed, out=closed)

    @cached_property
    def _closed(self) -> Ints:
        return np.cumsum(np.bincount(self.exits, minlength=len(self.exits)))[:-1]
