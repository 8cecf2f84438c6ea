"""A position must not depend on anything known after its return begins."""

from functools import cached_property
from typing import Any

import numpy as np

from holdwater.servers.code.probe.futures import Experiment
from holdwater.servers.code.probe.watches.base import Violation, Watch, well_before
from holdwater.shared.observing.market import Index
from holdwater.shared.observing.sinks.products import Product
from holdwater.shared.running.child.jobs import Tamper
from holdwater.shared.running.data.columns import NO_DATE, Floats, Ints, Mask, moved, number_text
from holdwater.shared.running.data.tables import correlation
from holdwater.shared.running.run import Run


class ProductWatch(Watch):
    sink: Product

    def check(self, run: Run, experiment: Experiment) -> Violation | None:
        if (seen := self.sink.seen_in(run)) is None:
            return None
        positions, returns = seen
        self.responded |= not self.sink.earns_as_in(run)
        self.active |= not self.sink.decides_as_in(run)
        if self.sink.timing is None and experiment.future == "quiet":
            return self._check_impulse(run, experiment, positions, returns)
        assert run.cells is not None
        if self.sink.timing:
            expected = self.market.returns(self.sink.timing, run.cells)
            decided = self.sink.informative & (self.sink.starts < experiment.cut)
            over = decided & (self.market.instants[self.sink.timing.end] < experiment.cut)
            over &= (self.sink.times < experiment.time) | (self.sink.kind != "priced")
        else:
            expected = self.sink.returns
            decided = over = self.sink.informative & (self.sink.labels <= experiment.time)
        partners = self.sink.partners(expected, returns, decided)
        is_one_series = len(self.sink.shapes) == 1 and len(returns) == len(partners) and not experiment.ended
        if not self.sink.timing and is_one_series and np.count_nonzero(partners >= 0) < 0.1 * decided.sum():
            # A hedge ratio from the whole sample remakes the past returns too. The script's own dates still pair them.
            over = decided & (self.sink.labels != NO_DATE) & (self.sink.labels < well_before(self.market, experiment))
            partners = np.where(over, np.arange(len(over)), -1)
        paired = partners >= 0
        if paired.any() and self.sink.kind != "basket" and not self.sink.earns_as_in(run):
            self.cuts_judged += 1
            self.same_bar_judged += bool((paired & ~over).any())
        if survivor := self._check_universe(run, experiment, over, paired):
            return survivor
        if len(returns) != len(self.sink.returns) and not self._starts_alike(returns, partners):
            return None  # The sample has another length and another start: a split has moved, which proves nothing.
        after = np.where(paired, positions[partners], np.nan)
        offending = paired & moved(self.sink.positions, after)
        if experiment.ended:
            offending &= self.sink.times < well_before(self.market, experiment)
        if not offending.any() or not self.responded:
            return None
        if self.sink.position_is_white and self._reads_backwards(offending, experiment):
            return None
        kind = "same_bar" if not (offending & over).any() else "future"
        return self._violation(run, experiment, offending, after, kind, partners)

    def _starts_alike(self, returns: Floats, partners: Ints) -> bool:
        first = int(np.argmax(self.sink.informative))
        return bool(partners[first] == first or (len(self.sink.shapes) > 30 and partners[first] >= 0))

    def _check_universe(self, run: Run, experiment: Experiment, over: Mask, paired: Mask) -> Violation | None:
        """An asset that was held has vanished from the whole past, while another's past is there, or in its place."""
        if self.sink.timing is None or self.sink.kind == "priced" or not (over & ~paired).any():
            return None
        seen = self.sink.seen_in(run)
        assert seen is not None
        early = over & (self.sink.times < well_before(self.market, experiment))
        is_there = early & Index(seen[1]).holds(self.sink.returns, 1e-12)
        tracks, size = self.market.track[self.sink.timing.end], len(self.market.tracks)
        total, there, held = (
            np.bincount(tracks[mask], minlength=size) for mask in (early, is_there, early & self.sink.held)
        )
        gone = np.flatnonzero((there == 0) & (held > 0) & (total >= 5))
        if not len(gone):
            return None
        if not ((there == total) & (total >= total[gone].min())).any() and not self._is_swapped(seen[1], early, total):
            return None
        offending = early & self.sink.held & (tracks == gone[0])
        kind = "survivor" if self.market.tracks[gone[0]].asset in experiment.ended else "future"
        return self._violation(run, experiment, offending, np.full(len(offending), np.nan), kind, None)

    def _is_swapped(self, returns: Floats, early: Mask, traded: Ints) -> bool:
        if len(returns) != len(early) or (timing := self.market.time(returns[early], search=False)) is None:
            return False
        return bool(np.mean(timing.known & (traded[self.market.track[timing.end]] == 0)) > 0.8)

    def _reads_backwards(self, offending: Mask, experiment: Experiment) -> bool:
        """The sides may be the other way round: yesterday's return as the position, times a derived return."""
        scale = np.nanstd(self.sink.positions) / np.nanstd(self.sink.returns)
        is_recent = self.market.bars_between(int(self.sink.times[offending].min()), experiment.time) <= 1
        return bool(is_recent and 0.5 < scale < 2 and self.sink.timing is not None and self._position_lags)

    @cached_property
    def _position_lags(self) -> bool:
        width = self.sink.shapes[0][1]
        return abs(correlation(self.sink.positions[:-width], self.sink.returns[width:])) > 0.3

    def covering(self, returns: Floats) -> Mask:
        """The elements whose return spans a lone shock: they alone change by anything like its size."""
        size = min(len(returns), len(self.sink.returns))
        change = np.zeros(len(self.sink.returns))
        change[:size] = (
            np.nan_to_num(np.abs(returns[:size] - self.sink.returns[:size]), posinf=0.0) * self.sink.informative[:size]
        )
        if len(returns) != len(self.sink.returns):
            change[np.argmax(change > 1e-9) + 1 :] = 0
        usual = 1.5 * float(np.median(np.abs(self.sink.returns[self.sink.informative])))
        return (change > 0.5 * change.max()) & (change > usual)  # type: ignore[no-any-return]

    @cached_property
    def _bars_a_row(self) -> int:
        rows = np.unique(np.searchsorted(self.market.timeline, self.sink.times))
        return int(np.quantile(np.diff(rows), 0.9)) if len(rows) > 1 else 1

    def _check_impulse(self, run: Run, experiment: Experiment, positions: Floats, returns: Floats) -> Violation | None:
        earlier = self.sink.informative & (self.sink.times < well_before(self.market, experiment))
        if len(returns) == len(earlier) and earlier.any() and moved(self.sink.returns, returns)[earlier].mean() > 0.5:
            return None  # The shock has remade the whole series, so no element is the shocked bar's own.
        covering, timeline = self.covering(returns), self.market.timeline
        if (self.sink.labels != NO_DATE).any() or 0.8 * len(timeline) < len(covering) <= len(timeline):
            # Later returns may change too, where the shock sways what is picked next.
            covering &= np.searchsorted(timeline, self.sink.times) <= np.searchsorted(timeline, experiment.time) + max(
                2, self._bars_a_row
            )
        self.same_bar_judged += bool(covering.any())
        after = np.resize(positions, len(self.sink.positions))
        offending = covering & moved(self.sink.positions, after)
        if not offending.any() or (self.sink.position_is_white and self._position_lags):
            return None
        violation = self._violation(run, experiment, offending, after, "same_bar", np.arange(len(after)))
        violation.could_be_a_stop = True
        return violation

    def _violation(
        self, run: Run, experiment: Experiment, offending: Mask, after: Floats, kind: Any, partners: Ints | None
    ) -> Violation:
        elements = np.flatnonzero(offending)
        first = elements[np.argmin(self.sink.times[elements])]
        asset = self.market.tracks[self.market.track[self.sink.timing.end[first]]].asset if self.sink.timing else None
        is_dated = self.sink.timing is not None or self.sink.labels[first] != NO_DATE
        time = int(self.sink.times[first]) if is_dated else experiment.time if kind == "same_bar" else None
        violation = Violation(
            self.sink,
            experiment,
            run,
            kind,
            time,
            number_text(self.sink.positions[first]),
            number_text(after[first]),
            asset,
            elements,
        )
        if partners is not None and not self.sink.held[elements].any():
            violation.in_base, violation.elements = False, partners[elements]
        if kind == "same_bar":
            violation.could_be_a_stop = bool(
                (np.nan_to_num(self.sink.positions[elements] * after[elements]) == 0).all()
            )
        return violation

    def _amounts(self, elements: Ints) -> Tamper:
        """Large enough to show in any rounded figure, and never a loss of everything."""
        usual = (
            float(np.median(np.abs(self.sink.positions[self.sink.held] * self.sink.returns[self.sink.held])))
            if self.sink.trades
            else 0.01
        )
        amounts = (60 if len(elements) < 20 else 8) * usual * (np.arange(len(elements)) % 3 - 0.7) * -1
        return Tamper(self.sink.key, dict(zip(elements.tolist(), amounts.tolist(), strict=True)))

    def tamper(self, violation: Violation) -> Tamper:
        return self._amounts(violation.elements[:50_000])

    def tamper_late(self) -> Tamper:
        """Disturb the last eighth of what this product earns."""
        usable = np.flatnonzero(self.sink.informative & np.isfinite(self.sink.positions))
        return self._amounts(usable[self.sink.times[usable] >= np.quantile(self.sink.times[usable], 0.875)][:100_000])
