"""Whether the script trades at a price must not depend on anything known after that price."""

from functools import cached_property

import numpy as np

from holdwater.servers.code.probe.futures import Experiment
from holdwater.servers.code.probe.watches.base import Violation, Watch, well_before
from holdwater.shared.i18n import named, say
from holdwater.shared.observing.market import CLOSE, EXACT, FIELDS, HIGH, LOW, OPEN, RETURN, Index
from holdwater.shared.observing.sinks.fills import Earning, Fill, tolerance
from holdwater.shared.running.child.jobs import Tamper
from holdwater.shared.running.data.columns import Floats, Ints, Mask
from holdwater.shared.running.data.tables import CLOSE as AT_CLOSE
from holdwater.shared.running.data.tables import instant, time_of
from holdwater.shared.running.run import Run

RECENT_BARS = 12


class FillWatch(Watch):
    sink: Fill

    @cached_property
    def _rests(self) -> bool:
        prices = self.market.values[self.sink.cells]
        return self.sink.field != OPEN and bool(self.sink.ledger.levels.holds(prices, prices * EXACT).mean() > 0.5)

    def _at_stake(self, run: Run, experiment: Experiment) -> tuple[Ints, Floats, Floats]:
        """The cells just before the cut, with their values in each run."""
        market = self.market
        cells = market.prices(self.sink.field)[1]
        if self.sink.field in (HIGH, LOW):
            is_recent = market.instants[cells] == experiment.cut - 1
        else:
            earliest = market.timeline[max(int(np.searchsorted(market.timeline, experiment.time)) - RECENT_BARS, 0)]
            is_recent = (market.instants[cells] < experiment.cut) & (time_of(market.instants[cells]) >= earliest)
        cells = cells[is_recent & (not self._rests)]
        # On a coarse grid a price recurs. Only one that no later bar has is surely of the past.
        cells = cells[(market.price_cells(market.values[cells], self.sink.field) == cells) & market.unrepeated[cells]]
        assert run.cells is not None
        cells = cells[~np.isin(market.values[cells], run.cells[market.instants >= experiment.cut])]
        if self.sink.field != CLOSE:
            cells = cells[
                ~np.isin(market.values[cells], market.values[market.instants == instant(experiment.time, AT_CLOSE)])
            ]
        return cells, market.values[cells], market.values[cells]

    def check(self, run: Run, experiment: Experiment) -> Violation | None:
        if experiment.ended:
            return self._check_universe(run, experiment)
        self.responded = self.active = self.responded or not self.sink.decides_as_in(run)
        cells, *values = self._at_stake(run, experiment)
        runs = self.base, run
        logs = [self.sink.used(each) for each in runs]
        has = [Index(log).holds(each, tolerance(each)) for log, each in zip(logs, values, strict=True)]
        self.cuts_judged += self.responded and bool(has[0].any())
        self.same_bar_judged += bool((has[0] & self._is_open(cells, experiment)).any())
        if not self._is_comparable(run, has, cells):
            return None
        for at in np.flatnonzero(has[0] != has[1])[:50]:
            lacking = int(has[0][at])
            # A trade that is still open at the end never shows its entry, so later trades have to follow.
            if not self._goes_on(logs[lacking], runs[lacking], int(cells[at]), experiment):
                continue
            stored = (runs[lacking].operands(str(each)) for each in self.sink.ledger.put_by.get(self.sink, ()))
            if any(each and np.isclose(each[0], values[lacking][at], rtol=1e-12, atol=0).any() for each in stored):
                continue  # It was opened all the same, and has not been closed.
            own = self.sink.site.number, self.sink.side
            if self.sink.ledger.uses_elsewhere(
                runs[lacking], runs[1 - lacking], values[lacking][at], values[1 - lacking][at], own
            ):
                continue
            return self._violation(
                run, experiment, int(cells[at]), bool(lacking), values[1 - lacking][at], logs[1 - lacking]
            )
        return None

    def _is_open(self, cells: Ints, experiment: Experiment) -> Mask:
        """What is earned from these cells on is not yet known at the cut."""
        return np.ones(len(cells), dtype=bool)

    def _settled(self) -> tuple[Ints, Floats]:
        """Every cell that it may have used, with its value in the real data."""
        return self.sink.cells, self.market.values[self.sink.cells]

    def _check_universe(self, run: Run, experiment: Experiment) -> Violation | None:
        """An asset whose history was ended has vanished from the whole past, while the others are still traded."""
        market = self.market
        cells, values = self._settled()
        before, after = (Index(self.sink.used(each)).holds(values, tolerance(values)) for each in (self.base, run))
        before &= time_of(market.instants[cells]) < well_before(market, experiment)
        is_ended = np.array([each.asset in experiment.ended for each in market.tracks])[market.track[cells]]
        gone = np.flatnonzero(before & is_ended)
        if len(gone) < 3 or after[gone].any() or after[before & ~is_ended].sum() < 0.5 * (before & ~is_ended).sum() + 1:
            return None
        first = gone[np.argmin(market.instants[cells[gone]])]
        violation = self._violation(run, experiment, int(cells[first]), True, values[first], self.sink.used(self.base))
        violation.kind = "survivor"
        return violation

    def _is_comparable(self, run: Run, has: list[Mask], cells: Ints) -> bool:
        return True

    def _goes_on(self, log: Floats, run: Run, cell: int, experiment: Experiment) -> bool:
        """In that same asset, where the log holds prices."""
        market = self.market
        if type(self.sink) is Fill:
            later = (market.track == market.track[cell]) & (market.instants >= experiment.cut)
            prices = np.unique((market.values if run.cells is None else run.cells)[later])
            return int(Index(log).holds(prices, tolerance(prices)).sum()) >= 2
        if run is not self.base:
            return int((~Index(self.sink.used(self.base)).holds(np.unique(log), 0.0)).sum()) >= 2
        return int((self.sink.moments > experiment.cut).sum()) >= 2

    def _violation(
        self, run: Run, experiment: Experiment, cell: int, in_base: bool, value: float, log: Floats
    ) -> Violation:
        market = self.market
        time = int(time_of(market.instants[cell]))
        texts = [self._text(value), say("no trade")][:: 1 if in_base else -1]
        asset = market.tracks[market.track[cell]].asset
        kind = "same_bar" if time >= experiment.time else "future"
        violation = Violation(self.sink, experiment, run, kind, time, texts[0], texts[1], asset, in_base=in_base)  # type: ignore[arg-type]
        violation.cell = cell
        violation.price = float(log[np.nanargmin(np.abs(log - value))])
        return violation

    def _text(self, value: float) -> str:
        field = named("the " + FIELDS[self.sink.field].replace("follower", "price"))
        return say("a trade at {field}, {price:.8g}", field=field, price=value)

    def tamper(self, violation: Violation) -> Tamper:
        return Tamper(sites=(self.sink.site.number,), price=violation.price)


class EarningWatch(FillWatch):
    sink: Earning

    def _at_stake(self, run: Run, experiment: Experiment) -> tuple[Ints, Floats, Floats]:
        market, timing = self.market, self.sink.timing
        # Where trades end by a rule, or a file's return may be the coming one, only finished returns are certain.
        is_unsure = not self.sink._is_periodic or (
            self.sink.field == RETURN and any(each.table.others for each in market.tracks)
        )
        chosen = market.instants[timing.end if is_unsure else timing.start] < experiment.cut
        assert run.cells is not None
        return (
            timing.end[chosen],
            market.returns(timing, market.values)[chosen],
            market.returns(timing, run.cells)[chosen],
        )

    def _violation(
        self, run: Run, experiment: Experiment, cell: int, in_base: bool, value: float, log: Floats
    ) -> Violation:
        violation = super()._violation(run, experiment, cell, in_base, value, log)
        violation.could_be_a_stop = violation.kind == "same_bar"
        return violation

    def _is_comparable(self, run: Run, has: list[Mask], cells: Ints) -> bool:
        assert run.cells is not None
        before, after = (self.market.returns(self.sink.timing, each) for each in (self.market.values, run.cells))
        is_new = np.abs(before - after) > 1e-12
        if is_new.sum() > 20 and not Index(self.sink.used(run)).holds(after[is_new], tolerance(after[is_new])).any():
            return False  # The altered returns are not recognised, so one cannot be called missing.
        # A difference that lies wholly before the other run's first return is a split that has moved.
        moments = [self.market.instants[cells[each]] for each in (has[0] != has[1], has[0] & has[1])]
        return not (len(moments[0]) and len(moments[1]) and moments[0].max() < moments[1].min())

    def _is_open(self, cells: Ints, experiment: Experiment) -> Mask:
        return self.market.instants[cells] >= experiment.cut

    def _settled(self) -> tuple[Ints, Floats]:
        return self.sink.timing.end, self.market.returns(self.sink.timing, self.market.values)

    def _text(self, value: float) -> str:
        return say("its return is earned")
