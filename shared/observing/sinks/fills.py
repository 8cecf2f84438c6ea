"""Trades made in the script's own loops: a price, or a bar's return, that enters the account only now and then."""

from functools import cached_property

import numpy as np

from holdwater.shared.i18n import say
from holdwater.shared.observing.market import (
    CLOSE,
    EXACT,
    FOLLOWER,
    HIGH,
    LOW,
    OPEN,
    Index,
    Market,
    Timing,
)
from holdwater.shared.observing.sinks.base import SELECTION, Sink
from holdwater.shared.running.child.record import Site
from holdwater.shared.running.data.columns import Floats, Ints, moved
from holdwater.shared.running.run import Run

# In a tie the open wins: where it equals the last close, it is the later of the two, and so accuses least.
PRICE_FIELDS = (OPEN, CLOSE, FOLLOWER, LOW, HIGH)
ARITHMETIC = ("mul", "truediv", "floordiv", "sub")
EARNING = ("use", "mul", "reduce")
EVERY_BAR = 0.97


class Ledger:
    """Finds the sites that trade, and knows all those at which a price may enter the results."""

    def __init__(self, base: Run, market: Market, counted: set[int]) -> None:
        self.base, self.market = base, market
        self.fills: list[Fill] = []
        self.routine: set[tuple[int, int]] = set()
        self.ignored: set[int] = set()
        for number in base.scalars:
            site = base.sites[number]
            if site.text == "compare" or site.statement not in counted or not self._read(site):
                self.ignored.add(number)
        self.put_by = {fill: self._where_put_by(fill) for fill in self.fills if type(fill) is Fill}

    def _where_put_by(self, fill: "Fill") -> list[int]:
        """The lines that store the prices of these trades, as `entry = price` does when one is opened."""
        prices, found = np.unique(fill.used(self.base)), []
        for number in (each for each in self.base.scalars if self.base.sites[each].text in ("use", "put")):
            stored = np.unique(np.frombuffer(self.base.scalars[number])[::2])
            is_occasional = len(stored) < 0.8 * np.count_nonzero(self.market.field == fill.field)
            if self.base.started[number] < fill.started and is_occasional and np.isin(prices, stored).mean() > 0.9:
                found.append(number)
        return found

    def _read(self, site: Site) -> bool:
        sides = self.base.operands(str(site.number))
        assert sides is not None
        is_relevant = False
        for side, values in enumerate(sides):
            distinct = np.unique(values[np.isfinite(values) & (values != 0)])
            sample = distinct[:: len(distinct) // 100 + 1]
            if not len(sample):
                continue
            if sample[0] < 0 < sample[-1]:
                timing = self.market.time(values, search=site.text != "mul") if site.text in EARNING else None
                if timing and isinstance(timing.signs, float) and self._is_selective(timing):
                    self.fills.append(Earning(site, side, self, timing))
                    is_relevant = True
                continue
            shares = [self.market.prices(field)[0].holds(sample, sample * EXACT).mean() for field in PRICE_FIELDS]
            if site.text not in ARITHMETIC or max(shares) < 0.25:
                continue
            field = PRICE_FIELDS[int(np.argmax(shares))]
            cells = self.market.price_cells(distinct, field)
            matched = self.market.prices(field)[0].holds(distinct, distinct * EXACT).sum()
            if not self._is_occasional(cells[cells >= 0], matched, len(values)):
                self.routine.add((site.number, side))
                continue
            is_relevant = True
            ratio = float(np.nanmedian(sides[1 - side]) / np.nanmedian(values))
            is_trade = 0.5 < ratio < 2 or site.text == "mul" or (site.text != "sub" and side == 1)
            if field in (HIGH, LOW):
                # A high or low is more often a stop's distance. It is an entry if it divides, or meets a later exit.
                is_trade = (site.text.endswith("div") and side == 1) or self._is_held(values, field, sides[1 - side])
            if is_trade and (cells >= 0).sum() >= 2:
                self.fills.append(Fill(site, side, self, field, cells[cells >= 0]))
        return is_relevant

    def _is_held(self, entries: Floats, field: int, exits: Floats) -> bool:
        first = self.market.price_cells(entries, field)
        last = np.maximum.reduce([self.market.price_cells(exits, each) for each in (OPEN, CLOSE, HIGH, LOW)])
        return bool(np.mean((first >= 0) & (last >= 0) & (self.market.bar[last] > self.market.bar[first] + 1)) > 0.4)

    def _is_selective(self, timing: Timing) -> bool:
        """Some of the returns, each about once. A rolling window takes all of them, many times over."""
        ends = timing.end[timing.known]
        return len(ends) >= 5 and len(np.unique(ends)) > 0.5 * len(ends) and self._is_occasional(np.unique(ends))

    def _is_occasional(self, cells: Ints, distinct: int = 0, evaluations: int = 0) -> bool:
        """Not something that is computed for every bar, as an indicator or a valuation is."""
        if not len(cells):
            return True
        market = self.market
        moments = market.instants[cells]
        alike = (market.field == market.field[cells[0]]) & np.isin(market.track, market.track[cells])
        alike &= (market.instants >= moments.min()) & (market.instants <= moments.max())
        available = len(np.unique(market.values[alike])) if distinct else int(alike.sum())
        return (
            bool(max(distinct, len(cells)) < EVERY_BAR * available and evaluations < EVERY_BAR * alike.sum())
            or len(cells) < 3
        )

    @cached_property
    def levels(self) -> Index:
        """Prices that the script compares with a later high or low: limits and stops, at which orders rest."""
        market, found = self.market, [np.empty(0)]
        for number in (each for each in self.base.scalars if self.base.sites[each].text == "compare"):
            sides = self.base.operands(str(number))
            assert sides is not None
            for own, other in (sides, sides[::-1]):
                for own_fields, fields in (((OPEN, CLOSE), (HIGH, LOW)), ((HIGH, LOW), (HIGH, LOW, CLOSE))):
                    if max(market.prices(each)[0].holds(other, other * EXACT).mean() for each in fields) > 0.8:
                        later = np.maximum.reduce([market.price_cells(other, each) for each in fields])
                        cells = np.maximum.reduce([market.price_cells(own, each) for each in own_fields])
                        found.append(own[(cells >= 0) & (later >= 0) & (market.bar[cells] < market.bar[later])])
        return Index(np.concatenate(found))

    def uses_elsewhere(self, run: Run, other: Run, price: float, other_price: float, own: tuple[int, int]) -> bool:
        """`run` has the price in its accounts all the same, by another line."""
        for number in (each for each in run.scalars if each not in self.ignored):
            sides, others = run.operands(str(number)), other.operands(str(number))
            assert sides is not None
            for side, values in enumerate(sides):
                if (number, side) != own and (number, side) not in self.routine and _holds(values, price):
                    # An exit at the close on which another trade opens excuses nothing, if both runs have it.
                    is_exit_too = others is not None and _holds(others[side], other_price) and (number, 1 - side) == own
                    if not is_exit_too:
                        return True
        return False


def tolerance(values: Floats | float) -> Floats:
    return np.asarray(1e-12 * np.maximum(np.abs(values), 1))


def _holds(values: Floats, wanted: float) -> bool:
    return bool((np.abs(values - wanted) <= tolerance(wanted)).any())


class Fill(Sink):
    def __init__(self, site: Site, side: int, ledger: Ledger, field: int, cells: Ints) -> None:
        super().__init__(site, ledger.base, ledger.market)
        self.side, self.ledger, self.field, self.cells = side, ledger, field, cells
        self.started = self.base.started[site.number]
        self.moments = self.turns = np.unique(self.market.instants[cells]) + 1
        self.description = say("trades at `{name}`", name=self.name)
        # A trade after a long pause was most likely set off by its own bar, and so is the easiest to take away.
        bars = np.unique(cells)
        pauses = np.diff(bars, prepend=bars[0] - 1)
        bars = bars[pauses >= max(np.median(pauses) + (field in (HIGH, LOW)), 2)]
        if (is_clear := self.market.unrepeated[bars]).sum() >= 3:
            bars = bars[is_clear]
        if field in (HIGH, LOW) and len(bars) > 8:
            room = self.market.ranges(bars)
            bars = bars[room >= np.quantile(room, 0.6)]
        if len(bars) >= 3:
            self.turns = np.unique(self.market.instants[bars]) + 1

    def used(self, run: Run) -> Floats:
        sides = run.operands(str(self.site.number))
        return np.empty(0) if sides is None else sides[self.side]

    def decides_as_in(self, run: Run) -> bool:
        before, after = self.used(self.base), self.used(run)
        return len(before) == len(after) and not moved(before, after).any()


class Earning(Fill):
    """Returns that count only under a condition, as in `r if long else 0` or `returns.loc[day, picks].mean()`."""

    tier = SELECTION

    def __init__(self, site: Site, side: int, ledger: Ledger, timing: Timing) -> None:
        market, start, end = ledger.market, timing.start[timing.known], timing.end[timing.known]
        super().__init__(site, side, ledger, int(market.field[end[0]]), start)
        self.description = say("earns `{name}` selectively", name=self.name)
        lengths = market.bar[end] - market.bar[start]
        short, usual, long = np.quantile(lengths, (0.1, 0.5, 0.9))
        self._is_periodic = timing.bars is not None or long - short <= 0.2 * usual
        if timing.bars is not None:
            # Those that it did not take are at stake too.
            index, start, end = market.steps(int(market.field[start[0]]), self.field, timing.bars)
            simple = market.returns(Timing(start, end, "simple", timing.bars), market.values)
            is_clear = (index.find(simple, EXACT) >= 0) & (simple != 0)
            start, end = start[is_clear], end[is_clear]
        self.timing = Timing(start, end, timing.form, timing.bars)
