"""What every kind of sink can be asked."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from holdwater.servers.code.probe.futures import Experiment
from holdwater.shared.observing.market import Market
from holdwater.shared.running.data.columns import Ints
from holdwater.shared.running.run import Run, Site

# How surely a sink is the strategy's. A lower tier is judged only where no higher one is left.
STRATEGY, SELECTION, FILTER, BASKET = range(4)
# A script may drop an asset's last rows for want of a label. Survivorship has to show from further back than that.
LABEL_HORIZON_BARS = 70


@dataclass(eq=False)
class Violation:
    """A decision that differed although all that it could have known was the same.

    `time` is that of the earliest such decision, or of the end of the return that it earns.
    """

    sink: "Sink"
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
    # Where an order was given, and which columns of an output differed.
    place: tuple[str, int] | None = None
    columns: frozenset[str] = frozenset()


class Sink(ABC):
    """`moments` holds, in order, the cuts that would test each decision; `turns` those where the decision changes."""

    tier = STRATEGY
    kind = ""
    side = 0
    moments: Ints
    turns: Ints
    started: int
    description: str
    # Its returns could not be dated, so only a lone shock shows whether a decision reads its own bar.
    needs_impulses = False

    def __init__(self, site: Site, base: Run, market: Market) -> None:
        self.site, self.base, self.market = site, base, market
        self.responded = self.active = False
        self.cuts_judged = self.same_bar_judged = 0

    @property
    def name(self) -> str:
        return self.site.side_texts[self.side] if self.site.side_texts else self.site.text

    @property
    def trades(self) -> bool:
        return len(self.moments) > 0

    @abstractmethod
    def check(self, run: Run, experiment: Experiment) -> Violation | None:
        """Compare an altered run with the unchanged one."""

    @abstractmethod
    def decides_as_in(self, run: Run) -> bool:
        """Every decision is the same as in the unchanged run."""

    def tamper(self, violation: Violation) -> dict[str, Any] | None:
        """How to disturb what the offending decisions earn, to see whether it counts. None if it surely does."""
        return None


def well_before(market: Market, experiment: Experiment) -> int:
    at = int(np.searchsorted(market.timeline, experiment.time))
    return int(market.timeline[max(at - min(LABEL_HORIZON_BARS, len(market.timeline) // 10), 0)])
