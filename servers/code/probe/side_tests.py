"""Two tests beside the search for leaks: profit on noise, and dependence on where the history starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from holdwater.servers.code.probe import futures
from holdwater.servers.code.probe.futures import Experiment
from holdwater.servers.code.probe.lab import Lab, Trial
from holdwater.shared.observing.sinks.base import Sink
from holdwater.shared.observing.sinks.products import Product
from holdwater.shared.running.data.columns import differs, number_text
from holdwater.shared.running.run import Run

# An honest strategy passes this bar about once in 740 runs, and has to pass it three times over.
NOISE_T, NOISE_RUNS = 3.0, 3
# A running total may happen to be near nothing at one start, so there are two.
DROPPED_SHARES, COMPARED_SHARE, START_TOLERANCE = (1 / 3, 0.17), 0.22, 0.01


@dataclass(frozen=True)
class Noise:
    sink: Product
    t_statistics: list[float]

    @property
    def is_profitable(self) -> bool:
        return len(self.t_statistics) == NOISE_RUNS and min(self.t_statistics) > NOISE_T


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


def profit_on_noise(lab: Lab, sinks: Sequence[Sink], runs: Sequence[tuple[Experiment, Run]]) -> Noise | None:
    sink = main_product(sinks)
    experiment, run = next(((each, run) for each, run in runs if each.future == "noise"), (None, None))
    if sink is None or experiment is None or run is None or not sink.is_bar_by_bar:
        return None
    found: list[float] = []
    while (t_statistic := _t_statistic(sink, run)) is not None:
        found.append(t_statistic)
        if t_statistic <= NOISE_T or len(found) == NOISE_RUNS:
            break
        run = lab.run(Trial(replace(experiment, seed=1000 + len(found))))
    return Noise(sink, found) if found else None


def _t_statistic(sink: Product, run: Run) -> float | None:
    """Of the gross profit, bar by bar. Each bar's sign is a fresh coin, so their sum is a martingale."""
    seen = sink.seen_in(run) if run.finished else None
    if seen is None or len(seen[0]) != len(sink.positions) or sink.timing is None:
        return None
    returns = np.expm1(seen[1]) if sink.timing.form == "log" else seen[1]
    profits = np.nan_to_num(seen[0] * returns, posinf=0.0, neginf=0.0)[sink.informative]
    by_bar = np.bincount(np.unique(sink.times[sink.informative], return_inverse=True)[1], profits)
    return float(by_bar.sum() / np.sqrt(by_bar @ by_bar)) if np.count_nonzero(by_bar) >= 30 else None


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
