"""A difference is not yet a leak. These further runs rule out the innocent reasons for one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from holdwater.servers.code.probe.data.columns import moved
from holdwater.servers.code.probe.data.market import HIGH, RETURN
from holdwater.servers.code.probe.data.tables import CLOSE
from holdwater.servers.code.probe.lab import Job, Lab
from holdwater.servers.code.probe.runs import Run
from holdwater.servers.code.probe.sinks.base import SELECTION, Sink, Violation
from holdwater.servers.code.probe.sinks.decisions import Book
from holdwater.servers.code.probe.sinks.products import Product

# `input`: the product is a feature of a later decision, which is judged in its place. `aside`: it does read the future,
# beside a strategy that is reported without it. `innocent`: this one difference proves nothing.
Ruling = Literal["leak", "input", "aside", "innocent"]
CALIBRATION_BARS = 30


class Vetter:
    def __init__(self, lab: Lab, base: Run, sinks: Sequence[Sink], unsteady: set[object]) -> None:
        self.lab, self.base, self.sinks, self.unsteady = lab, base, sinks, unsteady
        self.market = lab.dataset.market
        self._late: dict[Sink, Run] = {}

    def rule(self, violation: Violation, is_clean_later: bool) -> Ruling:
        """`is_clean_later`: a cut near the end of this sink's life moved none of its past."""
        sink = violation.sink
        if (tamper := sink.tamper(violation)) is not None:
            reference = self.base if violation.in_base else violation.run
            jobs = [Job(None if violation.in_base else violation.experiment, tamper=tamper)]
            if isinstance(sink, Product) and sink not in self._late:
                jobs.append(Job(tamper=sink.tamper_late()))
            disturbed, *late = (run for _, run in self.lab.run_all(jobs))
            if late:
                self._late[sink] = late[0]
            if isinstance(sink, Product) and self._is_input(sink):
                return "input"
            # A result so disturbed that the script fails has certainly counted.
            touched = self._touched(reference, disturbed) if disturbed.finished else None
            if touched is not None and not touched and (not isinstance(sink, Product) or self._counts_late(sink)):
                return "innocent"
            if (
                touched is not None
                and isinstance(sink, Product)
                and is_clean_later
                and self._is_calibration(violation, sink, touched)
            ):
                return "aside"
        if violation.kind == "same_bar" and not self._reads_own_bar(violation):
            return "innocent"
        return "aside" if self._stands_beside_strategy(violation) else "leak"

    def _touched(self, reference: Run, disturbed: Run) -> set[object]:
        return reference.figures_changed_in(disturbed) - self.unsteady

    def _counts_late(self, sink: Product) -> bool:
        """The script's figures can show a disturbance at all. If they show none, nothing is excused by that."""
        late = self._late[sink]
        return not late.finished or bool(self._touched(self.base, late)) or len(self._others(sink)) > 0

    def _others(self, sink: Sink) -> list[Sink]:
        return [
            each
            for each in self.sinks
            if each is not sink and each.tier <= sink.tier and each.active and each.site is not sink.site
        ]

    def _is_input(self, sink: Product) -> bool:
        """Disturbing it changes another sink's decisions, and the returns of none."""
        late = self._late[sink]
        if not late.finished:
            return False
        others = [each for each in self.sinks if each is not sink and each.tier <= max(sink.tier, SELECTION)]
        steered = [each for each in others if not each.decides_as_in(late)]
        return any(
            not isinstance(each, Product) or each.timing is not None or each.earns_as_in(late) for each in steered
        )

    def _is_calibration(self, violation: Violation, sink: Product, touched: set[object]) -> bool:
        """The rows that a model was fitted on are reported, but apart from a later stretch that is clean."""
        late = self._late[sink]
        if (
            violation.time is None
            or self.market.bars_between(violation.time, violation.experiment.time) < CALIBRATION_BARS
        ):
            return False
        holdout = self._touched(self.base, late) if late.finished else set()
        return bool(holdout) and not holdout & touched

    def _reads_own_bar(self, violation: Violation) -> bool:
        sink, experiment = violation.sink, violation.experiment
        if isinstance(sink, Product) and not self._is_own_return(violation, sink):
            return False
        if not violation.could_be_a_stop or experiment.cut % 4 == CLOSE or not (self.market.field == HIGH).any():
            return True
        # A stop or a limit order answers to the bar's high and low, rightly. Keep those, and put the close back.
        wicks = self.lab.run(Job(replace(experiment, keeps_close=True)))
        if not wicks.finished:
            return False
        if isinstance(sink, Product):
            seen, altered = sink.seen_in(wicks), sink.seen_in(violation.run)
            if seen is None or altered is None or min(len(seen[0]), len(altered[0])) <= violation.elements.max():
                return False
            if moved(seen[0][violation.elements], altered[0][violation.elements]).any():
                return True
            return sink.timing is not None and self._is_entry(violation, sink)
        return sink.check(wicks, replace(experiment, keeps_close=True)) is None

    @staticmethod
    def _is_entry(violation: Violation, sink: Product) -> bool:
        """The position is held when the bar goes its way, and never is when it does not: no stop does that.

        A stop leaves a position alone on most losing bars; an entry on the bar's own high wins far too often.
        """
        profits = sink.positions[sink.held] * sink.returns[sink.held]
        width = sink.shapes[0][1]
        is_new = (np.nan_to_num(np.roll(sink.positions, width)) == 0)[sink.held]
        return bool(is_new.sum() >= 20 and abs(np.mean(profits[is_new] > 0) - 0.5) > 0.2)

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
            run = self.lab.run(Job(alone))
            return run.finished and sink.check(run, alone) is not None
        half = self.lab.run(Job(replace(experiment, shock=experiment.shock / 2)))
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
            if each is not sink and each.tier <= sink.tier and each.active and len(each.moments)
        ]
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
