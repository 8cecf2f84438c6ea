"""Whether recent positions depend on where the history starts. That is no leak, but a live system will differ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from holdwater.servers.code.probe import futures
from holdwater.servers.code.probe.lab import Lab, Trial
from holdwater.shared.observing.sinks.base import Sink
from holdwater.shared.observing.sinks.products import Product
from holdwater.shared.running.data.columns import differs, number_text
from holdwater.shared.running.run import Run

# A running total may happen to be near nothing at one start, so there are two.
DROPPED_SHARES, COMPARED_SHARE, START_TOLERANCE = (1 / 3, 0.17), 0.22, 0.01


@dataclass(frozen=True)
class StartDependence:
    sink: Product
    dropped_until: int
    time: int
    before: str
    after: str


def main_product(sinks: Sequence[Sink]) -> Product | None:
    """The last product to run that earns the data's own returns."""
    products = [each for each in sinks if isinstance(each, Product) and each.kind not in ("priced", "basket")]
    return max(products, key=lambda each: (each.timing is not None, len(each.turns) > 2, each.started), default=None)


def start_dependence(lab: Lab, sinks: Sequence[Sink]) -> tuple[bool, StartDependence | None]:
    """Whether it could be tested, and a recent position that differs when the oldest rows are left out."""
    sink, timeline = main_product(sinks), lab.market.timeline
    if sink is None:
        return False, None
    starts = [int(timeline[int(share * len(timeline))]) for share in DROPPED_SHARES]
    trials = [
        Trial(changes={table: futures.started_late(table, start) for table in lab.dataset.tables}) for start in starts
    ]
    found = [_compared(sink, start, run) for start, (_, run) in zip(starts, lab.run_all(trials), strict=True)]
    return any(tested for tested, _ in found), next((each for _, each in found if each), None)


def _compared(sink: Product, start: int, run: Run) -> tuple[bool, StartDependence | None]:
    timeline = sink.market.timeline
    if (seen := sink.seen_in(run) if run.finished else None) is None:
        return False, None
    recent = sink.informative & (sink.times >= timeline[int((1 - COMPARED_SHARE) * len(timeline))])
    partners = sink.partners(sink.returns, seen[1], recent)
    after = seen[0][partners]
    usual = float(np.median(np.abs(sink.positions[sink.held])))
    changed = np.flatnonzero((partners >= 0) & differs(sink.positions, after, START_TOLERANCE, START_TOLERANCE * usual))
    if not len(changed):
        return bool((partners >= 0).any()), None
    last = changed[np.argmax(sink.times[changed])]
    return True, StartDependence(
        sink, start, int(sink.times[last]), number_text(sink.positions[last]), number_text(after[last])
    )
