"""A sink is a place where a decision meets the market. This is what every kind of sink can be asked."""

from abc import ABC, abstractmethod

from holdwater.shared.observing.market import Market
from holdwater.shared.running.child.record import Site
from holdwater.shared.running.data.columns import Ints
from holdwater.shared.running.run import Run

# How surely a sink is the strategy's. A lower tier is judged only where no higher one is left.
STRATEGY, SELECTION, FILTER, BASKET = range(4)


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

    @property
    def name(self) -> str:
        return self.site.side_texts[self.side] if self.site.side_texts else self.site.text

    @property
    def trades(self) -> bool:
        return len(self.moments) > 0

    @abstractmethod
    def decides_as_in(self, run: Run) -> bool:
        """Every decision is the same as in the unchanged run."""
