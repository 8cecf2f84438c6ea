"""What a strategy held, bar by bar, where it multiplies positions by the data's own returns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from holdwater.shared.observing.market import Market
from holdwater.shared.observing.sinks.base import Sink
from holdwater.shared.observing.sinks.products import Product
from holdwater.shared.running.data.columns import DAY, FIRST_ROW, Floats, Ints
from holdwater.shared.running.data.tables import time_of
from holdwater.shared.running.run import Run

FEWEST_DAYS = 10


@dataclass(frozen=True)
class Holdings:
    """One element for each asset and bar: the cell at which its return ends, the weight, and that return."""

    market: Market
    cells: Ints
    weights: Floats
    returns: Floats
    # It is flat between bars, so all of each weight is bought and sold again.
    is_within_bars: bool = False
    is_in_logs: bool = False
    # Worked out from the reported returns, and so only roughly right.
    is_implied: bool = False

    @classmethod
    def of(cls, sink: Sink | None, run: Run) -> "Holdings | None":
        if not isinstance(sink, Product) or not sink.is_bar_by_bar or (seen := seen_whole(sink, run)) is None:
            return None
        assert sink.timing is not None
        ends = end_cells(sink)
        chosen = np.flatnonzero((ends >= 0) & np.isfinite(seen[0]) & np.isfinite(seen[1]))
        chosen = chosen[chosen >= last_evaluation(sink).start]
        returns = seen[1][chosen] / (100 if sink.timing.form == "percent" else 1)
        side = -1 if sink.timing.form == "short" else 1
        return (
            cls(
                sink.market,
                ends[chosen],
                side * seen[0][chosen],
                side * returns,
                sink.timing.bars == 0,
                sink.timing.form == "log",
            )
            if len(chosen)
            else None
        )

    @cached_property
    def times(self) -> Ints:
        return np.asarray(time_of(self.market.instants[self.cells]))

    @cached_property
    def _days(self) -> tuple[Ints, Ints]:
        return np.unique(self.times // DAY, return_inverse=True)

    @property
    def days(self) -> Ints:
        return self._days[0]

    def daily(self, amounts: Floats) -> Floats:
        return np.bincount(self._days[1], amounts).astype(float)

    @property
    def earlier(self) -> Floats:
        """The weight that each asset had one bar before."""
        held = np.zeros(len(self.market.values))
        held[self.cells] = self.weights
        return np.asarray(held[self.cells - 1] * (self.market.bar[self.cells] > 0))

    @property
    def traded(self) -> Floats:
        return 2 * np.abs(self.weights) if self.is_within_bars else np.abs(self.weights - self.earlier)

    def within(self, first_day: int, last_day: int) -> "Holdings":
        kept = (self.times // DAY >= first_day) & (self.times // DAY <= last_day)
        return replace(self, cells=self.cells[kept], weights=self.weights[kept], returns=self.returns[kept])

    def sharpe_ratios(self) -> tuple[float | None, float | None]:
        """Annual and before costs: as written, and with each position held one bar later."""
        days = self.days
        if len(days) < FEWEST_DAYS or days[0] >= FIRST_ROW // DAY:
            return None, None
        root = np.sqrt((len(days) - 1) / ((days[-1] - days[0]) / 365.25))
        both = [self.daily(each * self.returns) for each in (self.weights, self.earlier)]
        written, lagged = (
            round(float(each.mean() / each.std(ddof=1) * root), 2) if each.std() > 0 else None for each in both
        )
        return written, lagged


def seen_whole(sink: Product, run: Run) -> tuple[Floats, Floats] | None:
    """The sink may have been found on other data with the same rows."""
    seen = sink.seen_in(run)
    return seen if seen and len(seen[0]) == len(sink.positions) else None


def last_evaluation(sink: Product) -> slice:
    """All of its elements, unless its evaluations cover the same rows again and again, as in a sweep."""
    repeats = len(sink.shapes) > 1 and len(np.unique(sink.returns[sink.informative])) < 0.7 * sink.informative.sum()
    return slice(len(sink.returns) - sink.shapes[-1][0] * sink.shapes[-1][1] if repeats else 0, None)


def end_cells(sink: Product) -> Ints:
    """The cell at which each return ends. One that its value does not date, as a zero, goes by its neighbours."""
    assert sink.timing is not None
    ends, market, start = sink.timing.end.copy(), sink.market, 0
    for rows, width in sink.shapes if sink.shapes[0][0] > 1 else [(len(ends) // sink.shapes[0][1], sink.shapes[0][1])]:
        for column in ends[start : start + rows * width].reshape(rows, width).T:
            if len(known := np.flatnonzero(column >= 0)) in (0, rows):
                continue
            places, offsets = np.arange(rows), column[known] - known
            before, after = (
                offsets[(np.searchsorted(known, places) - each).clip(0, len(known) - 1)] for each in (1, 0)
            )
            guess = (places + before).clip(0, len(market.values) - 1)
            is_sure = (before == after) & (guess - market.bar[guess] == (column - market.bar[column])[known[0]])
            column[:] = np.where((column < 0) & is_sure & (guess == places + before), guess, column)
        start += rows * width
    return ends
