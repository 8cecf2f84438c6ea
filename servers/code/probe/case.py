"""All that an inquiry has found so far."""

from dataclasses import dataclass, field

from holdwater.servers.code.probe.fair_market import Fairness
from holdwater.servers.code.probe.futures import Experiment
from holdwater.servers.code.probe.models import Cause
from holdwater.servers.code.probe.origin import Link
from holdwater.servers.code.probe.start import StartDependence
from holdwater.servers.code.probe.variants import Pick, Sweep
from holdwater.servers.code.probe.watches.base import Violation, Watch
from holdwater.shared.observing.profit import Profit
from holdwater.shared.observing.sinks.base import Sink
from holdwater.shared.observing.strategy import Strategy
from holdwater.shared.running.child.jobs import Stage
from holdwater.shared.running.child.record import Site
from holdwater.shared.running.run import Run
from holdwater.shared.schemas.findings import Finding


@dataclass(frozen=True)
class Gap:
    """Why the probe cannot pass, and the step that mends it."""

    cause: Cause
    why: str
    step: str


@dataclass
class Leak:
    violation: Violation
    site: Site
    origin: Link | None = None


@dataclass
class Case:
    """`first` is the script as it is. The strategy's own run may be on rebuilt caches, or on prices told apart."""

    first: Run | None = None
    strategy: Strategy | None = None
    stages: list[Stage] = field(default_factory=list)
    # Why it could not go on, and what it cannot speak for even so.
    cause: Cause | None = None
    gaps: list[Gap] = field(default_factory=list)
    price_scale: float = 1.0
    seconds_needed: float = 0.0
    watches: dict[Sink, Watch] = field(default_factory=dict)
    judged: list[Sink] = field(default_factory=list)
    planned: int = 0
    completed: list[Experiment] = field(default_factory=list)
    failed: list[Run] = field(default_factory=list)
    leak: Leak | None = None
    asides: list[Violation] = field(default_factory=list)
    incidental: list[Sink] = field(default_factory=list)
    stopped: set[Sink] = field(default_factory=set)
    faint: tuple[Link, Experiment] | None = None
    sweep: Sweep | None = None
    pick: Pick | None = None
    profit: Profit | None = None
    fairness: Fairness | None = None
    start: StartDependence | None = None
    refuted: list[Finding] = field(default_factory=list)
    start_tested: bool = False
    is_cut_short: bool = False

    @property
    def sinks(self) -> list[Sink]:
        return list(self.watches)

    @property
    def base(self) -> Run | None:
        return self.strategy.run if self.strategy else self.first
