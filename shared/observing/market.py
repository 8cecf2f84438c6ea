"""Recognises a script's numbers as the data's own prices and returns, which dates them without names or labels."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from holdwater.shared.running.data.columns import NO_DATE, Change, Floats, Ints, Mask
from holdwater.shared.running.data.tables import CLOSE as AT_CLOSE
from holdwater.shared.running.data.tables import Table, Track, instant, time_of

FIELDS = ("open", "high", "low", "close", "follower", "return")
OPEN, HIGH, LOW, CLOSE, FOLLOWER, RETURN = range(6)
Form = Literal["simple", "log", "percent", "short", "gross", "price"]
FORMS: tuple[Form, ...] = ("simple", "log", "percent", "short")
EXACT = 2e-13
MOST_SEARCH = 12_000_000


class Index:
    """Finds numbers in a list, to within rounding."""

    def __init__(self, values: Floats) -> None:
        self._order = np.argsort(values)
        self.sorted = values[self._order]

    def ranges(self, wanted: Floats, tolerance: float | Floats) -> tuple[Ints, Ints]:
        """The first position of each number, and how often it occurs."""
        if not len(self.sorted):
            return np.zeros(len(wanted), np.int64), np.zeros(len(wanted), np.int64)
        with np.errstate(invalid="ignore"):
            low = np.searchsorted(self.sorted, wanted - tolerance)
            counts = np.searchsorted(self.sorted, wanted + tolerance, side="right") - low
        return self._order[np.minimum(low, len(self._order) - 1)], np.where(np.isfinite(wanted), counts, 0)

    def holds(self, wanted: Floats, tolerance: float | Floats) -> Mask:
        return self.ranges(wanted, tolerance)[1] > 0

    def find(self, wanted: Floats, tolerance: float | Floats) -> Ints:
        """The position of each number that occurs exactly once, else -1."""
        first, counts = self.ranges(wanted, tolerance)
        return np.where(counts == 1, first, -1)


@dataclass(frozen=True)
class Timing:
    """For each element of a series of returns, the cells that it runs from and to, or -1."""

    start: Ints
    end: Ints
    form: Form
    bars: int | None
    # For the profits of a long or short position, each element's side.
    signs: Floats | float = 1.0

    @property
    def known(self) -> Mask:
        return self.start >= 0


class Market:
    """Every price and return in the data as one list of cells. Each field of each track is a run of cells."""

    def __init__(self, tables: list[Table], rounding: Callable[[Floats], Floats] = np.asarray) -> None:
        """`rounding` is what the script does to prices as it loads them."""
        self.rounded = rounding
        self.tracks: list[Track] = [track for table in tables for track in table.tracks]
        self._runs: list[tuple[int, int, int]] = []
        parts: list[tuple[Floats, Ints]] = []
        for number, track in enumerate(self.tracks):
            for name, at in (*track.fields.items(), *(("follower", at) for at in track.followers)):
                self._runs.append((number, FIELDS.index(name), at))
                parts.append((track.table.columns[at].values[track.rows], track.instants(name)))
        sizes = [len(values) for values, _ in parts]
        self.values: Floats = rounding(np.concatenate([values for values, _ in parts] or [np.empty(0)]))
        self.instants: Ints = np.concatenate([moments for _, moments in parts] or [np.empty(0, np.int64)])
        self.track, self.field = (np.repeat([run[at] for run in self._runs], sizes).astype(np.int64) for at in (0, 1))
        self._offsets = np.cumsum([0, *sizes])
        self.bar: Ints = np.arange(len(self.values)) - np.repeat(self._offsets[:-1], sizes)
        self.moments: Ints = np.unique(self.instants)
        self.timeline: Ints = np.unique(time_of(self.instants[self.field != OPEN]))
        if not self.tracks and tables:  # News or figures alone.
            known = np.unique(
                np.concatenate([each for table in tables for each in (table.known, *table.texts.values())])
            )
            self.timeline = known[known != NO_DATE]
            self.moments = instant(self.timeline, AT_CLOSE)
        self._tables: dict[tuple[int, int, int], tuple[Index, Ints, Ints]] = {}
        self._prices: dict[int, tuple[Index, Ints]] = {}

    def under(self, changes: dict[Table, Change]) -> Floats:
        """The value of every cell in an altered copy of the data."""
        parts = []
        for number, _, at in self._runs:
            track = self.tracks[number]
            parts.append(changes[track.table].numbers.get(at, track.table.columns[at].values)[track.rows])
        return self.rounded(np.concatenate(parts or [np.empty(0)]))

    def cut_after(self, moment: int) -> int | None:
        """The first instant after `moment` at which anything becomes known."""
        at = int(np.searchsorted(self.moments, moment, side="right"))
        return int(self.moments[at]) if at < len(self.moments) else None

    def bars_between(self, earlier: int, later: int) -> int:
        return int(np.searchsorted(self.timeline, later) - np.searchsorted(self.timeline, earlier))

    @cached_property
    def unrepeated(self) -> Mask:
        """For each cell, whether no later bar has its price, in any field."""
        _, groups = np.unique(self.values, return_inverse=True)
        last = np.full(len(groups), np.iinfo(np.int64).min)
        np.maximum.at(last, groups, time_of(self.instants))
        return np.asarray(last[groups] <= time_of(self.instants))

    def ranges(self, cells: Ints) -> Floats:
        """High over low, of the bar of each cell."""
        bars = [(self.tracks[self.track[cell]], self.bar[cell]) for cell in cells]
        return np.array(
            [
                track.values("high")[bar] / track.values("low")[bar]
                if "low" in track.fields and "high" in track.fields
                else 1
                for track, bar in bars
            ]
        )

    def _distinct(self, cells: Ints, values: Floats) -> Mask:
        """Drops what a second file repeats: the same number at the same instant."""
        order = np.lexsort((self.instants[cells], values))
        kept = np.isfinite(values)
        kept[order[1:]] &= (np.diff(values[order]) != 0) | (np.diff(self.instants[cells][order]) != 0)
        return kept

    def _open_again(self, cells: Ints) -> Mask:
        """Slow bars' opens that are also those of their first fast bars, which date them more exactly."""
        ends = np.concatenate([self.tracks[number].instants("close") for number, _, _ in self._runs] or [cells])
        order = np.lexsort((self.instants[cells], self.values[cells]))
        slow, fast, is_again = cells[order[:-1]], cells[order[1:]], np.zeros(len(cells), dtype=bool)
        is_again[order[:-1]] = (self.values[slow] == self.values[fast]) & (ends[fast] < ends[slow])
        return is_again

    def prices(self, field: int) -> tuple[Index, Ints]:
        if field not in self._prices:
            cells = np.flatnonzero(self.field == field)
            cells = cells[self._distinct(cells, self.values[cells])]
            cells = cells[~self._open_again(cells)] if field == OPEN else cells
            self._prices[field] = Index(self.values[cells]), cells
        return self._prices[field]

    def price_cells(self, wanted: Floats, field: int) -> Ints:
        index, cells = self.prices(field)
        found = index.find(wanted, np.abs(wanted) * EXACT)
        return np.where(found >= 0, cells[found], -1) if len(cells) else found

    def returns(self, timing: Timing, values: Floats) -> Floats:
        """What the timed elements come to, given the value of every cell."""
        if timing.form == "price":
            return values[timing.end]
        with np.errstate(all="ignore"):
            simple = np.where(
                self.field[timing.end] == RETURN, values[timing.end], values[timing.end] / values[timing.start] - 1
            )
            forms = {"simple": simple, "percent": 100 * simple, "short": -simple, "gross": 1 + simple}
            return timing.signs * (np.log1p(simple) if timing.form == "log" else forms[timing.form])

    def steps(self, first: int, last: int, bars: int) -> tuple[Index, Ints, Ints]:
        """Every return from one field to another, `bars` later, with the cells at its two ends."""
        if (first, last, bars) not in self._tables:
            firsts = {number: run for run, (number, field, _) in enumerate(self._runs) if field == first}
            starts, ends = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
            for run, (number, field, _) in enumerate(self._runs):
                if field == last and number in firsts:
                    steps = np.arange(max(self._offsets[run + 1] - self._offsets[run] - bars, 0))
                    starts.append(self._offsets[run if first == last else firsts[number]] + steps)
                    ends.append(self._offsets[run] + bars + steps)
            start, end = np.concatenate(starts), np.concatenate(ends)
            simple = self.returns(Timing(start, end, "simple", bars), self.values)
            kept = self._distinct(end, simple)
            self._tables[first, last, bars] = Index(simple[kept]), start[kept], end[kept]
        return self._tables[first, last, bars]

    def time(self, returns: Floats, search: bool = True) -> Timing | None:
        """Dates `returns`, if they are the data's own between any two prices of an asset."""
        present = returns[np.isfinite(returns) & (returns != 0)]
        if len(present) < 3:
            return None
        sample = present[:: len(present) // 60 + 1]
        for form in FORMS:
            for shape in ((CLOSE, CLOSE, 1), (RETURN, RETURN, 1)):
                if timing := self._timed(returns, sample, form, shape):
                    return timing
        for form in FORMS[:2]:
            index = self.steps(CLOSE, CLOSE, 1)[0]
            if index.holds(_simple(-sample, form), EXACT).mean() > 0.1:
                signs = np.where(index.holds(_simple(returns, form), EXACT), 1.0, -1.0)
                unsigned = (signs * returns)[np.isfinite(returns) & (returns != 0)]
                if timing := self._timed(signs * returns, unsigned[:: len(present) // 60 + 1], form, (CLOSE, CLOSE, 1)):
                    return replace(timing, signs=signs)
        for form in FORMS if search else ():
            probes = _simple(sample[:: len(sample) // 5 + 1], form)
            found = [self._search(each) for each in probes[:2]]
            if not any(found):
                continue
            pairs = [pair for pair in found + [self._search(each) for each in probes[2:]] if pair]
            shapes = Counter((int(self.field[a]), int(self.field[b]), int(self.bar[b] - self.bar[a])) for a, b in pairs)
            for shape, _ in shapes.most_common(3):
                if timing := self._timed(returns, sample, form, shape):
                    return timing
            if len(pairs) >= 0.7 * len(probes) and len(present) * len(self.values) <= MOST_SEARCH:
                ends = np.array([self._search(each) or (-1, -1) for each in _simple(returns, form)])
                ends[_are_constants(_simple(returns, form))] = -1
                return Timing(ends[:, 0], ends[:, 1], form, None)
        return None

    def time_prices(self, prices: Floats) -> Timing | None:
        """Dates `prices`, if they are the data's opens or closes. One that is carried forward is left undated."""
        present = prices[np.isfinite(prices)]
        sample = present[:: len(present) // 60 + 1]
        if len(present) < 10:
            return None
        shares = {each: self.prices(each)[0].holds(sample, np.abs(sample) * EXACT).mean() for each in (OPEN, CLOSE)}
        field = max(shares, key=lambda each: shares[each])
        if shares[field] < 0.9:
            return None
        cells = np.where(Index(prices).find(prices, 0.0) >= 0, self.price_cells(prices, field), -1)
        return Timing(cells, cells, "price", None) if (cells >= 0).sum() >= 10 else None

    def _timed(self, returns: Floats, sample: Floats, form: Form, shape: tuple[int, int, int]) -> Timing | None:
        if shape[0] in (HIGH, LOW) and shape[2] > 0:
            return None  # An order may rest at an earlier bar's high or low, and so fill at it later.
        index, start, end = self.steps(*shape)
        if index.holds(_simple(sample, form), EXACT).mean() < 0.8:
            return None
        found = np.where(returns != 0, index.find(_simple(returns, form), EXACT), -1)
        if shape[0] != RETURN:
            found[_are_constants(_simple(returns, form))] = -1
        if (found >= 0).sum() < 0.5 * np.count_nonzero(np.nan_to_num(returns)):
            return None  # Rounded returns repeat too often to be dated by value.
        return Timing(np.where(found >= 0, start[found], -1), np.where(found >= 0, end[found], -1), form, shape[2])

    @cached_property
    def _all_prices(self) -> tuple[Index, Ints]:
        cells = np.flatnonzero((self.field != RETURN) & (self.values > 0))
        # Where an open is also the bar's high, it is far more often meant as the open.
        cells = cells[np.argsort(np.isin(self.field[cells], (HIGH, LOW)), kind="stable")]
        _, first = np.unique(self.values[cells] + 1j * self.track[cells], return_index=True)
        return Index(self.values[cells[first]]), cells[first]

    def _search(self, simple: float) -> tuple[int, int] | None:
        """The one pair of an asset's prices whose return is `simple`."""
        index, cells = self._all_prices
        if not (np.isfinite(simple) and simple != 0 and len(cells)):
            return None
        targets = index.sorted * (1 + simple)
        near = np.minimum(np.searchsorted(index.sorted, targets * (1 - EXACT)), len(cells) - 1)
        hits = np.flatnonzero(np.abs(index.sorted[near] - targets) <= targets * EXACT)
        starts, ends = (cells[index.ranges(index.sorted[each], 0.0)[0]] for each in (hits, near[hits]))
        is_pair = (self.track[starts] == self.track[ends]) & (self.instants[starts] < self.instants[ends])
        is_pair &= ~np.isin(self.field[starts], (HIGH, LOW)) | (self.bar[starts] == self.bar[ends])
        pairs = set(zip(starts[is_pair].tolist(), ends[is_pair].tolist(), strict=True))
        return pairs.pop() if len(pairs) == 1 else None


def _are_constants(simple: Floats) -> Mask:
    """A round figure, or one that recurs far more than the rest, is a stop's, and equals a bar's by chance."""
    basis_points = simple * 1e4
    _, groups, counts = np.unique(np.nan_to_num(simple).round(11), return_inverse=True, return_counts=True)
    return np.asarray(
        (np.abs(basis_points - basis_points.round()) < 1e-8) | (counts[groups] > 4 * np.quantile(counts, 0.9))
    )


def _simple(returns: Floats, form: Form) -> Floats:
    with np.errstate(all="ignore"):
        return np.expm1(returns) if form == "log" else returns / {"simple": 1, "percent": 100, "short": -1}[form]
