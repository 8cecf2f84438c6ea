"""The frozen code's positions, as the points at which it may trade each asset."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from holdwater.shared.observing.holdings import Holdings
from holdwater.shared.observing.market import OPEN
from holdwater.shared.running.data.columns import DAY, Floats, Ints, Mask
from holdwater.shared.running.data.tables import Track


class NoModelError(Exception):
    """The fills cannot be matched. The rest of the record is still judged."""

    def __init__(self, cause: str, step: str) -> None:
        super().__init__(cause)
        self.cause, self.step = cause, step


@dataclass(frozen=True)
class Bars:
    """One asset's. Without opens, a bar opens at the close before it."""

    asset: str
    times: Ints
    opens: Floats
    closes: Floats
    lows: Floats
    highs: Floats
    # In nanoseconds, and 0 for bars of a day or more.
    length: int

    @classmethod
    def of(cls, track: Track) -> "Bars":
        """The prices as quoted, also where the script earns those of an adjusted column beside them."""
        times, closes = track.table.known[track.rows], track.values("close" if "close" in track.fields else "open")
        last = np.maximum.accumulate(np.where(closes > 0, np.arange(len(closes)), int(np.argmax(closes > 0))))
        closes = closes[last]

        def field(name: str, otherwise: Floats) -> Floats:
            return (
                np.where(track.values(name) > 0, track.values(name), otherwise) if name in track.fields else otherwise
            )

        opens = field("open", np.append(closes[0], closes[:-1]))
        lows, highs = field("low", np.minimum(opens, closes)), field("high", np.maximum(opens, closes))
        step = int(np.median(np.diff(times))) if len(times) > 1 else DAY
        length = step if step < 0.8 * DAY else 0
        return cls(track.asset, times if length else times // DAY * DAY, opens, closes, lows, highs, length)

    @property
    def farthest_fill(self) -> float:
        """From the price at which the backtest trades, as a share of it: adjusted dividends, and a few bars' moves."""
        return 0.02 + 3 * float(np.abs(np.diff(np.log(self.closes[-500:]))).mean())


@dataclass(frozen=True)
class Plan:
    """An element for each point: its bar, the price at which the backtest trades there, and what it then holds."""

    bars: Bars
    rows: Ints
    # How far through its bar each point lies: 0 at the open, 1 at the close, and a half for a stop or a limit.
    phases: Floats
    prices: Floats
    # A share of the capital. Where the script's own `equity` at each point is known, a number of units.
    held: Floats
    equity: Floats | None = None
    is_rough: bool = False

    @classmethod
    def at(cls, bars: Bars, is_at_open: bool, held: Floats) -> "Plan":
        """With one point a bar, for as many bars as `held` has."""
        rows = np.arange(len(held))
        prices = (bars.opens if is_at_open else bars.closes)[rows]
        return cls(bars, rows, np.full(len(rows), 0.0 if is_at_open else 1.0), prices, held)

    @cached_property
    def times(self) -> Ints:
        """An intraday bar is taken to be labelled by its end."""
        return np.asarray(self.bars.times[self.rows] - ((1 - self.phases) * self.bars.length).astype(np.int64))

    @property
    def days(self) -> Ints:
        return np.asarray(self.bars.times[self.rows] // DAY)

    @cached_property
    def order(self) -> Ints:
        """Sorts the points of all assets in time."""
        return np.asarray(self.bars.times[self.rows] + (2 * self.phases).astype(np.int64))

    @cached_property
    def turns(self) -> Mask:
        return np.asarray(np.abs(np.diff(self.held, prepend=0.0)) > 1e-9 * np.abs(self.held).max())

    @property
    def unit(self) -> Floats | float:
        """The share of the capital that one of `held` is."""
        return 1.0 if self.equity is None else self.prices / self.equity

    @property
    def earned(self) -> Floats:
        """From each point to the next, as a share of the capital."""
        return np.asarray((self.held * self.unit)[:-1] * np.diff(self.prices) / self.prices[:-1])


def break_even_of(plans: list[Plan], last_day: int) -> float | None:
    """What the positions earned up to that day, for each unit of value traded."""
    earned = traded = 0.0
    for plan in plans:
        is_past = plan.days <= last_day
        earned += float(plan.earned[is_past[1:]].sum())
        traded += float(np.abs(np.diff(plan.held, prepend=0.0) * plan.unit)[is_past].sum())
    return max(earned / traded, 0.0) if traded else None


def from_holdings(held: Holdings) -> list[Plan]:
    """A position is seen only in the return that it earns, so none is known at the last close."""
    market, plans, end = held.market, [], int(held.times.max())
    for number in np.unique(market.track[held.cells]):
        track, own = market.tracks[number], market.track[held.cells] == number
        bars, rows = Bars.of(track), market.bar[held.cells[own]]
        size = int(np.searchsorted(track.table.known[track.rows], end + 1000))
        weights, ends_at_open = np.zeros(size + 1), bool(market.field[held.cells[own][0]] == OPEN)
        weights[rows] = held.weights[own]
        if held.is_within_bars:
            plans.append(_flat_between(bars, weights[:size], np.zeros(size), _starts_a_session(bars)[1 : size + 1]))
        elif ends_at_open and _is_overnight(bars, rows, held.returns[own]):
            plans.append(_flat_between(bars, np.zeros(size - 1), weights[1:size], np.ones(size - 1, dtype=bool)))
        else:
            plans.append(Plan.at(bars, ends_at_open, weights[1:size]))
    return [each for each in plans if len(each.rows)]


def _starts_a_session(bars: Bars) -> Mask:
    """With one more element, for the bar after the last."""
    return np.concatenate([[True], np.diff(bars.times) > 1.5 * bars.length, [not bars.length]])


def _is_overnight(bars: Bars, rows: Ints, returns: Floats) -> bool:
    errors = [
        np.abs(np.abs(bars.opens[rows] / each[rows - 1] - 1) - np.abs(returns)) for each in (bars.closes, bars.opens)
    ]
    return bool(np.median(errors[0]) < np.median(errors[1]))


def _flat_between(bars: Bars, at_opens: Floats, at_closes: Floats, has_a_close: Mask) -> Plan:
    """Nobody sells at one minute's close to buy at the next one's open, so only a session's close is a point."""
    size = len(at_opens)
    kept = np.column_stack([np.ones(size, dtype=bool), has_a_close]).ravel()

    def woven(first: Floats, second: Floats) -> Floats:
        return np.asarray(np.column_stack([first[:size], second[:size]]).ravel()[kept])

    rows, phases = np.repeat(np.arange(size), 2)[kept], woven(np.zeros(size), np.ones(size))
    return Plan(bars, rows, phases, woven(bars.opens, bars.closes), woven(at_opens, at_closes))
