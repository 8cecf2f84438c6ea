"""Holds one sink of the unchanged run against each altered run, and keeps count of what could be judged."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from holdwater.servers.code.probe.futures import Experiment
from holdwater.shared.observing.market import Market
from holdwater.shared.observing.sinks.base import Sink
from holdwater.shared.running.child.jobs import Tamper
from holdwater.shared.running.data.columns import Ints
from holdwater.shared.running.run import Run

# A script may drop an asset's last rows for want of a label. Survivorship has to show from further back than that.
LABEL_HORIZON_BARS = 70


@dataclass(eq=False)
class Violation:
    """A decision that differed although all that it could have known was the same.

    `time` is that of the earliest such decision, or of the end of the return that it earns.
    """

    sink: Sink
    experiment: Experiment
    run: Run
    kind: Literal["future", "same_bar", "survivor"]
    time: int | None
    before: str
    after: str
    asset: str | None = None
    elements: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    # The decision is there in the unchanged run; otherwise only in the altered one.
    in_base: bool = True
    could_be_a_stop: bool = False
    price: float | None = None
    cell: int | None = None
    # Where an order was given, and which columns of an output differed.
    place: tuple[str, int] | None = None
    columns: frozenset[str] = frozenset()


class Watch(ABC):
    """`responded`: what it earns has changed with the data. `active`: so have its decisions."""

    def __init__(self, sink: Sink) -> None:
        self.sink, self.base, self.market = sink, sink.base, sink.market
        self.responded = self.active = False
        self.cuts_judged = self.same_bar_judged = 0

    @abstractmethod
    def check(self, run: Run, experiment: Experiment) -> Violation | None:
        """Compare an altered run with the unchanged one."""

    def tamper(self, violation: Violation) -> Tamper | None:
        """How to disturb what the offending decisions earn, to see whether it counts. None if it surely does."""
        return None


def well_before(market: Market, experiment: Experiment) -> int:
    at = int(np.searchsorted(market.timeline, experiment.time))
    return int(market.timeline[max(at - min(LABEL_HORIZON_BARS, len(market.timeline) // 10), 0)])
