"""A difference is not yet a leak. These further runs rule out the innocent reasons for one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import numpy as np

from holdwater.servers.code.probe import futures
from holdwater.servers.code.probe.lab import Lab, Trial
from holdwater.servers.code.probe.watches.base import Violation, Watch
from holdwater.servers.code.probe.watches.products import ProductWatch
from holdwater.shared.observing.market import HIGH, RETURN
from holdwater.shared.observing.sinks.base import SELECTION, Sink
from holdwater.shared.observing.sinks.fills import Earning, Fill
from holdwater.shared.observing.sinks.orders import Book
from holdwater.shared.observing.sinks.products import Product
from holdwater.shared.running.data.columns import DAY, Floats, moved
from holdwater.shared.running.data.tables import CLOSE
from holdwater.shared.running.run import Run

# `input`: the product is unused, or a feature of a later decision. `aside`: it does read the future,
# beside a strategy that is reported without it. `innocent`: this one difference proves nothing.
# `in_sample`: only its training rows do, and they are reported apart.
# `stop`: it answers only to the bar's high and low, as a resting order does.
# `chance`: the price is another bar's, which happens to be the same.
Ruling = Literal["leak", "chance", "input", "aside", "in_sample", "innocent", "stop"]
CALIBRATION_BARS = 30
# The least of these that survives the script's rounding moves a price.
NUDGES = (1e-6, 1e-4, 1e-3, 1e-2, 0.1)


class Vetter:
    def __init__(self, lab: Lab, base: Run, watches: Mapping[Sink, Watch], unsteady: set[object]) -> None:
        self.lab, self.base, self.watches, self.sinks, self.unsteady = lab, base, watches, list(watches), unsteady
        self.market = lab.market
        self._late: dict[Sink, Run] = {}
        self._trained_until: dict[Sink, int] = {}

    def rule(self, violation: Violation, is_clean_later: bool) -> Ruling:
        """`is_clean_later`: a cut near the end of this sink's life moved none of its past."""
        sink = violation.sink
        if isinstance(sink, Product) and self.is_incidental(sink):
            return "input"
        if type(sink) is Fill and not self._is_that_bars_price(violation, sink):
            return "chance"
        if (tamper := self.watches[sink].tamper(violation)) is not None:
            reference = self.base if violation.in_base else violation.run
            disturbed = self.lab.run(Trial(None if violation.in_base else violation.experiment, tamper=tamper))
            # A result so disturbed that the script fails has counted. So has any, if the script shows no figures.
            if disturbed.finished and (self.base.figures or not isinstance(sink, Product)):
                if not (touched := self._touched(reference, disturbed)):
                    return "innocent"
                if isinstance(sink, Product) and is_clean_later and self._is_calibration(violation, sink, touched):
                    self._trained_until[sink] = max(self._trained_until.get(sink, 0), violation.experiment.cut)
                    return "in_sample"
        if violation.kind == "same_bar" and isinstance(sink, Product) and not self._is_own_return(violation, sink):
            return "innocent"
        if violation.could_be_a_stop and not self._is_more_than_a_stop(violation):
            return "stop"
        return "aside" if self._stands_beside_strategy(violation) else "leak"

    def _is_that_bars_price(self, violation: Violation, sink: Fill) -> bool:
        """A price is dated by its value. If that is right, changing it in that bar alone takes it out of the run."""
        market, cell = self.market, violation.cell
        assert cell is not None and violation.price is not None
        track, bar, price = market.tracks[market.track[cell]], market.bar[cell], market.values[cell]
        changes = {
            table: futures.unchanged(table)
            if violation.in_base
            else futures.altered(table, violation.experiment, number)
            for number, table in enumerate(self.lab.dataset.tables)
        }
        moved_to = next(
            (each for step in NUDGES if (each := market.rounded(np.array([price + step]))[0]) != price), price * 1.001
        )
        for own in (each for each in market.tracks if each is track or each.asset == track.asset):
            near = own.rows[np.abs(own.table.known[own.rows] - track.table.known[track.rows[bar]]) <= 5 * DAY]
            for at in (*own.fields.values(), *own.followers):
                numbers = changes[own.table].numbers.setdefault(at, own.table.columns[at].values.copy())
                numbers[near[market.rounded(numbers[near]) == price]] = moved_to
        run = self.lab.run(Trial(changes=changes))
        return not run.finished or not np.isclose(sink.used(run), violation.price, rtol=1e-11, atol=0).any()

    def _touched(self, reference: Run, disturbed: Run) -> set[object]:
        return reference.figures_changed_in(disturbed) - self.unsteady

    def is_incidental(self, sink: Product) -> bool:
        """Disturbing it shows in no figure; or it changes another sink's decisions, and that sink's returns stay."""
        if sink not in self._late:
            self._late[sink] = self.lab.run(Trial(tamper=ProductWatch(sink).tamper_late()))
        if not (late := self._late[sink]).finished:
            # Profits can be disturbed without harm, but a model's arithmetic may not survive it.
            return sink.timing is None and any(
                self.watches[each].active and not each.needs_impulses for each in self.sinks
            )
        if self.base.figures and not self._touched(self.base, late):
            return True
        # Long, short or flat times a return is a profit, whatever a report then selects or scales by it.
        is_profit = len(np.unique(sink.positions[sink.held])) <= 3 and not sink.is_oracle
        others = [
            each
            for each in self.sinks
            if each is not sink and each.tier <= max(sink.tier, 0 if is_profit else SELECTION)
        ]
        others = [each for each in others if each.kind != "scaled"]
        steered = [each for each in others if not each.decides_as_in(late)]
        return any(self._keeps_its_returns(each, late) for each in steered)

    @staticmethod
    def _keeps_its_returns(sink: Sink, run: Run) -> bool:
        """Otherwise it is a later step of the same accounts, such as leverage or a report on the profits."""
        if isinstance(sink, Product):
            is_varied = sink.timing is not None and len(sink.shapes) > 1 and isinstance(sink.timing.signs, float)
            return sink.kind != "basket" and (is_varied or sink.earns_as_in(run))
        return not isinstance(sink, Earning)

    def _is_calibration(self, violation: Violation, sink: Product, touched: set[object]) -> bool:
        """The rows that a model was fitted on are reported, but apart from a later stretch that is clean."""
        late = self._late[sink]
        reach = 0 if violation.time is None else self.market.bars_between(violation.time, violation.experiment.time)
        # A cut near the start leaves no room to reach far, but lies inside training rows that are already known.
        if reach < CALIBRATION_BARS and violation.experiment.cut >= self._trained_until.get(sink, 0):
            return False
        holdout = self._touched(self.base, late) if late.finished else set()
        # One file of results may hold both figures.
        apart = holdout - set(self.base.written) or holdout
        return bool(apart) and not apart & touched

    def _is_more_than_a_stop(self, violation: Violation) -> bool:
        sink, experiment = violation.sink, violation.experiment
        if experiment.cut % 4 == CLOSE or not (self.market.field == HIGH).any():
            return True
        # A stop or a limit order answers to the bar's high and low, rightly. Compare two runs that share those.
        alone = replace(experiment, future="quiet", is_lone=True)
        trials = [alone, replace(alone, real_close="kept"), replace(alone, real_close="in_range")]
        runs = [run for _, run in self.lab.run_all(map(Trial, trials))]
        if not all(run.finished for run in runs):
            return False
        if isinstance(sink, Product):
            seen = [sink.seen_in(run) for run in runs]
            if any(each is None or len(each[0]) <= violation.elements.max() for each in seen):
                return False
            lone, kept, shocked = (each[0][violation.elements] for each in seen if each)
            is_repeated = self._repeats(violation, sink, lone)
            follows_close = bool(moved(kept, shocked).any())
        else:
            found = [self.watches[sink].check(run, trial) is not None for run, trial in zip(runs, trials, strict=True)]
            is_repeated, follows_close = found[0], found[1] != found[2]
        if not is_repeated:
            violation.kind = "future"  # The shocked bar alone does not do it, so something later did.
        is_entry = isinstance(sink, Product) and sink.timing is not None and self._is_entry(sink)
        return follows_close or not is_repeated or is_entry

    @staticmethod
    def _repeats(violation: Violation, sink: Product, positions: Floats) -> bool:
        altered = sink.seen_in(violation.run)
        assert altered is not None
        return not moved(altered[0][violation.elements], positions).all()

    @staticmethod
    def _is_entry(sink: Product) -> bool:
        """The bars on which positions are opened win, or lose, far too often: the high or low decides the entry."""
        profits = sink.positions[sink.held] * sink.returns[sink.held]
        width = sink.shapes[0][1]
        is_new = (np.nan_to_num(np.roll(sink.positions, width)) == 0)[sink.held]
        return bool(is_new.sum() >= 20 and abs(np.mean(profits[is_new] > 0) - 0.5) > 0.12 + 1 / np.sqrt(is_new.sum()))

    def _is_own_return(self, violation: Violation, sink: Product) -> bool:
        """The return that moved with the position is really that of the shocked bar, and of its own column."""
        experiment = violation.experiment
        if sink.timing is not None:
            cell = (
                sink.timing.end[violation.elements[0]] if violation.in_base else sink.timing.end[sink.timing.known][0]
            )
            if self.market.field[cell] != RETURN or experiment.only:
                return True
            alone = replace(experiment, only=violation.asset)
            run = self.lab.run(Trial(alone))
            return run.finished and self.watches[sink].check(run, alone) is not None
        half = self.lab.run(Trial(replace(experiment, shock=experiment.shock / 2)))
        seen = [sink.seen_in(run) if run.finished else None for run in (violation.run, half)]
        if seen[0] is None or seen[1] is None or len(seen[1][1]) <= violation.elements.max():
            return False
        whole, part = (each[1][violation.elements] - sink.returns[violation.elements] for each in (seen[0], seen[1]))
        return bool(((part / whole > 0.35) & (part / whole < 0.75)).any())

    def _stands_beside_strategy(self, violation: Violation) -> bool:
        """A perfect-foresight benchmark, a report on the strategy's own profits, or a run on the training rows."""
        sink = violation.sink
        others = [
            each
            for each in self.sinks
            if each is not sink and each.tier <= sink.tier and self.watches[each].active and len(each.moments)
        ]
        others = [each for each in others if each.kind != "basket"]
        if (
            isinstance(sink, Product)
            and sink.is_oracle
            and any(not getattr(each, "is_oracle", False) for each in others)
        ):
            return True
        if not isinstance(sink, Product | Book) or not len(sink.moments):
            return False
        first, last = int(sink.moments[0]), int(sink.moments[-1])
        overlap = 0.02 * (last - first)
        return any(each.moments[0] >= last - overlap for each in others)
