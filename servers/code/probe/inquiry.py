"""The probe from start to end: run, control, change the future, vet what differs, and trace it to its line."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from holdwater.servers.code.probe import futures, side_tests
from holdwater.servers.code.probe.futures import Experiment
from holdwater.servers.code.probe.lab import Job, Lab
from holdwater.servers.code.probe.origin import Link, Tracer
from holdwater.servers.code.probe.plan import Planner, at_fraction
from holdwater.servers.code.probe.sinks.base import BASKET, FILTER, STRATEGY, Sink, Violation
from holdwater.servers.code.probe.sinks.decisions import Book, Output
from holdwater.servers.code.probe.sinks.fills import Fill
from holdwater.servers.code.probe.sinks.survey import find_sinks
from holdwater.servers.code.probe.variants import Pick, Sweep, find_sweep
from holdwater.servers.code.probe.vetting import Vetter
from holdwater.shared.observing.flow import Flow
from holdwater.shared.running.child.instrument import ALL_VALUES, LAST_VALUES
from holdwater.shared.running.run import Run, Site
from holdwater.shared.running.runner import OutOfTimeError, Runner

FEWEST_CUTS = 3
# A probe may take this long, or this many plain runs, before it gives up cuts for speed.
PATIENT_SECONDS, PATIENT_RUNS = 40.0, 4
MOST_VETTINGS, MOST_NUDGES = 4, 8
FAR_BARS = 130
FURTHER_CUTS = (0.03, 0.18, 0.36, 0.44, 0.62, 0.8)
LATE_CUTS = (0.85, 0.85, 0.86, 0.86, 0.87, 0.87)


@dataclass
class Leak:
    violation: Violation
    site: Site
    origin: Link | None = None


@dataclass
class Record:
    """All that the inquiry found. `cause` names why it could not go on."""

    base: Run | None = None
    cause: str | None = None
    sinks: list[Sink] = field(default_factory=list)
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
    noise: side_tests.Noise | None = None
    start: side_tests.StartDependence | None = None
    start_tested: bool = False
    is_cut_short: bool = False


class Inquiry:
    def __init__(self, runner: Runner) -> None:
        self.runner, self.lab, self.record = runner, Lab(runner), Record()
        self._dismissed: set[Sink] = set()
        self._suspicions: list[Violation] = []
        self._vettings: Counter[Sink] = Counter()
        self._clean_late: set[Sink] = set()
        self._runs: list[tuple[Experiment, Run]] = []

    def conduct(self) -> Record:
        record = self.record
        try:
            record.cause = self._prepare() or self._experiment()
        except OutOfTimeError:
            record.is_cut_short = True
            if next(self._due(), None) or not self._runs:
                record.cause = "time_out"
        if record.leak or record.pick:
            record.cause = None
        elif record.cause is None:
            record.cause = self._shortfall()
        return record

    def _prepare(self) -> str | None:
        record, lab = self.record, self.lab
        self.base = record.base = base = lab.first_run()
        if not base.finished:
            return "crash"
        self.flow = Flow(base)
        lab.load(base["read"])
        self.market = lab.market
        if not len(self.market.timeline):
            return "no_dated_input"
        record.sinks, lab.watched = find_sinks(self.runner.subject, base, self.flow, self.market)
        record.sweep = find_sweep(base, record.sinks, self.flow)
        if any(isinstance(each, Output) and each.statement is not None for each in record.sinks):
            lab.least_detail = LAST_VALUES
        if not record.sinks:
            return "no_position"
        return None if any(each.trades for each in record.sinks) else "no_trades"

    def _live(self) -> list[Sink]:
        """The sinks of the best tier that are still taken for the strategy's."""
        left = [each for each in self.record.sinks if each not in self._dismissed and each.trades]
        best = min((each.tier for each in left if each.kind != "basket"), default=BASKET)
        return [each for each in left if each.tier == best]

    def _experiment(self) -> str | None:
        record, lab = self.record, self.lab
        self._dismiss_idle_fills()
        planner = Planner(lab.dataset, lab.market, self._live())
        experiments = planner.experiments()
        record.planned = len(experiments)
        seconds = self.base["seconds"]
        budget = min(max(PATIENT_SECONDS, PATIENT_RUNS * seconds), 0.7 * self.runner.seconds_left)
        affordable = max(int(budget * self.runner.workers / seconds) - 1, FEWEST_CUTS + 1)
        record.is_cut_short = len(experiments) > affordable
        experiments = experiments[:affordable]
        self.runner.expected = self.runner.started + len(experiments) + 3

        # One run records every line, to show a future that reaches a value without yet moving a position.
        jobs = [Job(each, detail=LAST_VALUES if number == 1 else 0) for number, each in enumerate(experiments)]
        control = Job(changes={table: futures.unchanged(table) for table in lab.dataset.tables})
        self.runner.activity = "Re-running the script unchanged, as a control"
        results = lab.run_all([control, *jobs])
        _, repeat = next(results)
        if not repeat.finished or not all(each.decides_as_in(repeat) for each in self._live()):
            return "not_repeatable"
        record.sinks = [each for each in record.sinks if each.decides_as_in(repeat)]
        self.vetter = Vetter(lab, self.base, record.sinks, self.base.figures_changed_in(repeat))
        self.runner.activity = "Changing the future"
        if self._examine(results):
            return None
        if not record.is_cut_short:
            self._follow_up(planner)
        return None

    def _dismiss_idle_fills(self) -> None:
        """Where fills are all there is, keep those whose prices show in the figures. The rest only feed decisions."""
        sinks = self.record.sinks
        if not self.base.figures or any(each.tier == STRATEGY and not isinstance(each, Fill) for each in sinks):
            return
        fills = sorted((each for each in sinks if isinstance(each, Fill)), key=lambda each: -each.started)
        sites = list(dict.fromkeys(each.site.number for each in fills))[:MOST_NUDGES]
        # Nudging no site at all shows which figures differ anyway, as a printed time does.
        jobs = [Job(tamper={"sites": chosen, "price": None}) for chosen in ([], *([site] for site in sites))]
        plain, *nudged = [run for _, run in self.lab.run_all(jobs)] if sites else [self.base]
        unsteady = self.base.figures_changed_in(plain) if plain.finished else set()
        for site, run in zip(sites, nudged, strict=True):
            if run.finished and not self.base.figures_changed_in(run) - unsteady:
                self._dismissed.update(each for each in fills if each.site.number == site)

    def _follow_up(self, planner: Planner) -> None:
        record, lab = self.record, self.lab
        if (live := self._live()) and planner.sinks and planner.sinks[0] not in live:
            planner = Planner(
                lab.dataset, lab.market, live
            )  # The cuts were aimed at what proved to be a side calculation.
            if self._try(planner.experiments()):
                return
        if not (live := self._live()) or not planner.sinks:
            return
        record.faint = self._faint(live)
        if (record.faint or self._rests_on_a_choice(live)) and self._try(planner.more(FURTHER_CUTS)):
            return
        if record.sweep and record.sweep.choices:
            late = at_fraction(planner.sinks[0].moments, 0.84)
            record.pick = record.sweep.picked(self._runs, late)
            if record.pick is None:
                if self._try(planner.more(LATE_CUTS, exactly=True)):
                    return
                record.pick = record.sweep.picked(self._runs, late)
        if record.pick is None:
            self.runner.activity = "Testing on noise and on a shorter history"
            # Without the losses that its stops book elsewhere, a product would seem to earn on noise.
            whole = [each for each in live if each not in record.stopped]
            record.noise = side_tests.profit_on_noise(lab, whole, self._runs)
            record.start_tested, record.start = side_tests.start_dependence(lab, live)

    def _rests_on_a_choice(self, live: list[Sink]) -> bool:
        """A winner may survive several futures, so a position that depends on one gets more."""
        upstream = self.flow.upstream(each for sink in live for each in self.flow.feeding(sink.site, sink.side))
        made = self.base["choices"]
        most = len(self.market.timeline) / 4
        choices = [self.base.sites[site] for site in made if made[site][0] and made[site][0][0] < most]
        return any(
            each.statement in upstream and (len(made[each.number]) == 1 or self.record.sweep) for each in choices
        )

    def _settle(self) -> bool:
        for violation in self._due():
            if self._vet(violation):
                self._trace(violation)
                return True
        return False

    def _try(self, experiments: list[Experiment]) -> bool:
        return self._examine(self.lab.run_all(map(Job, experiments)))

    def _examine(self, results: Iterable[tuple[Job, Run]]) -> bool:
        """True once a leak is proven."""
        for job, run in results:
            assert job.experiment is not None
            if not run.finished:
                self.record.failed.append(run)
                continue
            self.record.completed.append(job.experiment)
            self._runs.append((job.experiment, run))
            for sink in self.record.sinks:
                if violation := sink.check(run, job.experiment):
                    self._suspicions.append(violation)
                elif (
                    len(sink.moments)
                    and job.experiment.future == "wild"
                    and job.experiment.cut >= at_fraction(sink.moments, 0.72)
                ):
                    self._clean_late.add(sink)
            if self._settle():
                return True
        return False

    def _due(self) -> Iterator[Violation]:
        """Suspicions about the sinks now judged, last to run first. Others wait, in case those are dismissed."""
        while due := [each for each in self._suspicions if each.sink in self._live() and not self._is_settled(each)]:
            violation = max(due, key=lambda each: each.sink.started)
            yield violation
            self._suspicions.remove(violation)

    def _is_settled(self, violation: Violation) -> bool:
        """A stop flips with every shock. Once that has been shown a few times, further flips are taken for it."""
        return violation.could_be_a_stop and self._vettings[violation.sink] >= MOST_VETTINGS

    def _vet(self, violation: Violation) -> bool:
        sink = violation.sink
        if sink.tier == BASKET and violation.kind != "survivor":
            return False
        self.runner.activity = "Checking a difference"
        ruling = self.vetter.rule(violation, sink in self._clean_late)
        self._vettings[sink] += violation.could_be_a_stop
        if ruling == "input":
            self.record.incidental.append(sink)
        if ruling == "stop":
            self.record.stopped.add(sink)
        if ruling in ("input", "aside"):
            self._dismissed.add(sink)
        if ruling in ("aside", "in_sample"):
            self.record.asides.append(violation)
        return ruling == "leak"

    def _trace(self, violation: Violation) -> None:
        site = violation.sink.site
        if violation.place and (statements := self.flow.at(*violation.place)):
            site = self.flow.sites[statements[0]]
        self.record.leak = leak = Leak(violation, site)
        self.runner.activity = "Tracing the leak to its line"
        jobs = [Job(detail=ALL_VALUES), Job(violation.experiment, detail=ALL_VALUES)]
        before, after = (run for _, run in self.lab.run_all(jobs))
        if before.finished and after.finished:
            leak.origin = Tracer(before, after, self.market, violation.experiment.time).origin(violation, site)
        sink = violation.sink
        if leak.origin is None and (isinstance(sink, Fill) or sink.kind == "priced"):
            # A broker's helper trades at whatever price it is given.
            leak.site = self.flow.supplier(site, sink.side if isinstance(sink, Fill) else 1 - sink.side) or site
        if leak.origin is None and self.record.sweep and isinstance(violation.sink, Book):
            leak.site = self.record.sweep.site  # The engine's own optimiser made the choice.

    def _faint(self, live: list[Sink]) -> tuple[Link, Experiment] | None:
        starts = {each for sink in live for each in self.flow.feeding(sink.site, sink.side)}
        for experiment, run in self._runs:
            if run["statements"] and not experiment.ended:
                link = Tracer(self.base, run, self.market, experiment.time).far_ahead(starts, FAR_BARS)
                return (link, experiment) if link else None
        return None

    def _shortfall(self) -> str | None:
        """Why a probe that proved no leak cannot be called a pass."""
        record = self.record
        live = [each for each in self._live() if each.tier != BASKET]
        # A filter or a factor that never responds is a calendar, a sector or a unit, not a position.
        live = [each for each in live if each.active or not (each.tier == FILTER or each.kind == "scaled")]
        record.judged = [each for each in live if each.cuts_judged >= FEWEST_CUTS - 1]
        if len(record.completed) < FEWEST_CUTS:
            return "time_out" if record.is_cut_short else "breaks_on_altered_data"
        if not live:
            return "no_position"
        if not record.judged:
            return "no_response"
        return None
