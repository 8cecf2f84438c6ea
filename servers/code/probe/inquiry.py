"""The probe from start to end: run, control, change the future, vet what differs, and trace it to its line."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from holdwater.servers.code.probe import aiming, causes, futures, start
from holdwater.servers.code.probe.case import Case, Leak
from holdwater.servers.code.probe.fair_market import FairMarket
from holdwater.servers.code.probe.futures import Experiment
from holdwater.servers.code.probe.lab import Lab, Trial
from holdwater.servers.code.probe.models import Cause
from holdwater.servers.code.probe.origin import Link, Tracer
from holdwater.servers.code.probe.plan import Planner, at_fraction
from holdwater.servers.code.probe.preparing import Preparation
from holdwater.servers.code.probe.variants import find_sweep
from holdwater.servers.code.probe.vetting import Vetter
from holdwater.servers.code.probe.watches import watch_of
from holdwater.servers.code.probe.watches.base import Violation
from holdwater.shared.observing.profit import Profit
from holdwater.shared.observing.sinks.base import BASKET, FILTER, STRATEGY, Sink
from holdwater.shared.observing.sinks.fills import Fill
from holdwater.shared.observing.sinks.orders import Book
from holdwater.shared.observing.universe import moves_with_its_bar
from holdwater.shared.running.child.jobs import ALL_VALUES, LAST_VALUES, Tamper
from holdwater.shared.running.data.tables import time_of
from holdwater.shared.running.project import Project
from holdwater.shared.running.run import Run
from holdwater.shared.running.runner import OutOfTimeError
from holdwater.shared.schemas.findings import Finding
from holdwater.shared.series import Series

FEWEST_CUTS, FEWEST_JUDGED = 4, 2
# To vet a difference and trace it to its line.
RUNS_FOR_A_PROOF = 4
ROUNDS_FOR_FAIR_MARKETS = 10
# A probe may take this long, or this many plain runs, before it gives up cuts for speed.
PATIENT_SECONDS, PATIENT_RUNS = 40.0, 4
MOST_VETTINGS, MOST_NUDGES = 4, 8
FAR_BARS = 130
SLOW_SECONDS = 8.0
FURTHER_CUTS = (0.03, 0.18, 0.36, 0.44, 0.62, 0.8)
LATE, LATE_CUTS = 0.84, (0.85, 0.85, 0.86, 0.86, 0.87, 0.87)


class Inquiry:
    def __init__(
        self,
        project: Project,
        suspects: Sequence[Finding] = (),
        audited: Series | None = None,
        first: Sequence[Experiment] = (),
    ) -> None:
        """`suspects` are the analyser's findings, to aim tests at. `audited` are the returns that are claimed.

        The experiments in `first` run before those that are planned.
        """
        self._suspects, self._audited, self._first = suspects, audited, first
        self._late: int | None = None
        self._excused: dict[Sink, int] = {}
        self.project, self.runner, self.case = project, project.runner, Case()
        self._dismissed: set[Sink] = set()
        self._suspicions: list[Violation] = []
        self._vettings: Counter[Sink] = Counter()
        self._clean_late: set[Sink] = set()
        self._runs: list[tuple[Experiment, Run]] = []

    def conduct(self) -> Case:
        case = self.case
        try:
            case.cause = self._prepare() or self._experiment()
            if not (case.cause or case.leak or case.pick or self._shortfall()):
                self._try_fair_markets()
        except OutOfTimeError:
            case.is_cut_short = True
            if not self._runs or next(self._due(), None) or case.fairness is None:
                case.cause = "time_out"
        if case.leak or case.pick:
            case.cause = None
        elif case.cause is None:
            case.cause = self._shortfall()
        return case

    def _prepare(self) -> Cause | None:
        case = self.case
        Preparation(self.project, case).prepare()
        if (strategy := case.strategy) is None:
            return "crash"
        self.base, self.flow, self.market = strategy.run, strategy.flow, strategy.market
        if not len(self.market.timeline):
            return "no_dated_input"
        self.lab = Lab(self.project, strategy)
        case.watches = {sink: watch_of(sink) for sink in strategy.sinks}
        case.sweep = find_sweep(self.base, case.sinks, self.flow)
        if not case.sinks:
            return "no_position"
        if not any(each.trades for each in case.sinks):
            return "no_trades"
        rounds = math.ceil((1 + FEWEST_CUTS) / self.runner.workers)
        case.seconds_needed = 1.25 * self.base.seconds * (1 + rounds + RUNS_FOR_A_PROOF)
        # Later runs record less and import nothing, so they may be quicker.
        if 0.8 * rounds * self.base.seconds > self.runner.seconds_left:
            return "time_out"
        return "files_changed" if self.project.changed_files() else None

    def _live(self) -> list[Sink]:
        """The sinks of the best tier that are still taken for the strategy's."""
        left = [each for each in self.case.sinks if each not in self._dismissed and each.trades]
        best = min((each.tier for each in left if each.kind != "basket"), default=BASKET)
        return [each for each in left if each.tier == best]

    def _experiment(self) -> Cause | None:
        case, lab = self.case, self.lab
        self._dismiss_idle_fills()
        planner = Planner(lab.dataset, lab.market, self._live())
        experiments = [*self._first, *planner.experiments()]
        case.planned = len(experiments)
        seconds = self.base.seconds
        budget = min(max(PATIENT_SECONDS, PATIENT_RUNS * seconds), 0.55 * self.runner.seconds_left)
        affordable = max(int(budget * self.runner.workers / seconds) - 1, FEWEST_CUTS)
        case.is_cut_short = len(experiments) > affordable
        experiments = experiments[:affordable]
        if case.is_cut_short and case.sweep and case.sweep.choices:
            experiments[2:2] = planner.more(LATE_CUTS, exactly=True)  # Or time would run out before the pick is tested.
            self._late = at_fraction(planner.sinks[0].moments, LATE)
        self.runner.expected = self.runner.started + len(experiments) + 3

        # One run records every line, to show a future that reaches a value without yet moving a position.
        trials = [Trial(each, detail=LAST_VALUES if number == 1 else 0) for number, each in enumerate(experiments)]
        control = Trial(changes={table: futures.unchanged(table) for table in lab.dataset.tables})
        self.runner.activity = "Re-running the script unchanged, as a control"
        results = lab.run_all([control, *trials])
        _, repeat = next(results)
        if not repeat.finished or not all(each.decides_as_in(repeat) for each in self._live()):
            return "not_repeatable"
        case.watches = {sink: watch for sink, watch in case.watches.items() if sink.decides_as_in(repeat)}
        self.vetter = Vetter(lab, self.base, case.watches, self.base.figures_changed_in(repeat) | self._indicators())
        self.runner.activity = "Changing the future"
        if self._examine(results):
            return None
        self._follow_up(planner)
        return None

    def _dismiss_idle_fills(self) -> None:
        """Where fills are all there is, keep those whose prices show in the figures. The rest only feed decisions."""
        sinks = self.case.sinks
        if not self.base.figures or any(each.tier == STRATEGY and not isinstance(each, Fill) for each in sinks):
            return
        fills = sorted((each for each in sinks if isinstance(each, Fill)), key=lambda each: -each.started)
        sites = list(dict.fromkeys(each.site.number for each in fills))[:MOST_NUDGES]
        # Nudging no site at all shows which figures differ anyway, as a printed time does.
        trials = [Trial(tamper=Tamper(sites=chosen)) for chosen in ((), *((site,) for site in sites))]
        plain, *nudged = [run for _, run in self.lab.run_all(trials)] if sites else [self.base]
        unsteady = self._indicators() | (self.base.figures_changed_in(plain) if plain.finished else set())
        for site, run in zip(sites, nudged, strict=True):
            if run.finished and not self.base.figures_changed_in(run) - unsteady:
                self._dismissed.update(each for each in fills if each.site.number == site)

    def _indicators(self) -> set[object]:
        """Figures that are rounded bar by bar on their way to a decision, rather than to the user."""
        sinks = self.case.sinks
        tests = {number for each in sinks for number in each.site.controls if self.flow.sites[number].kind == "test"}
        positions = {
            number for each in sinks if not isinstance(each, Fill) for number in self.flow.feeding(each.site, each.side)
        }
        deciding = self.flow.upstream((tests | positions) & set(self.flow.statements))
        return {("total", site) for site in self.base.totals if self.base.sites[site].statement in deciding}

    def _follow_up(self, planner: Planner) -> None:
        case, lab = self.case, self.lab
        if (live := self._live()) and planner.sinks and planner.sinks[0] not in live:
            planner = Planner(
                lab.dataset, lab.market, live
            )  # The cuts were aimed at what proved to be a side calculation.
            if self._try(planner.experiments()):
                return
        if not (live := self._live()) or not planner.sinks:
            return
        if self._try(planner.own_rows()):
            return
        case.faint = self._faint(live)
        is_suspect = case.faint or self._rests_on_a_choice(live)
        if is_suspect and self._try(planner.more(FURTHER_CUTS)[: self._spare_runs(RUNS_FOR_A_PROOF + 1)]):
            return
        if case.sweep and case.sweep.choices and self._late is None:
            late = at_fraction(planner.sinks[0].moments, LATE)
            case.pick = case.sweep.picked(self._runs, late)
            if case.pick is None:
                if self._try(planner.more(LATE_CUTS, exactly=True)):
                    return
                case.pick = case.sweep.picked(self._runs, late)
        if case.pick is None and self._spare_runs(ROUNDS_FOR_FAIR_MARKETS) >= len(FURTHER_CUTS) + 2:
            self.runner.activity = "Testing on a shorter history"
            case.start_tested, case.start = start.start_dependence(lab, live)
            case.refuted = aiming.refuted(lab, planner, self._suspects)

    def _spare_runs(self, kept: int) -> int:
        """How many more can be afforded, with time `kept` for so many rounds."""
        rounds = self.runner.seconds_left / self._seconds_a_run()
        return 0 if self.case.is_cut_short else max(int((rounds - kept) * self.runner.workers), 0)

    def _seconds_a_run(self) -> float:
        return max(self.base.seconds, *(run.seconds for _, run in self._runs), 1e-3)

    def _try_fair_markets(self) -> None:
        case = self.case
        assert case.first is not None
        self.runner.activity = "Running on fair markets"
        case.profit = Profit(case.first, self.flow, case.judged, self.runner.subject.returns, self._audited)
        if self.runner.subject.target is not None:
            return
        # Rows that a model was trained on may earn. They end before the first cut that moved nothing.
        excused = max((cut for sink, cut in self._excused.items() if sink in case.judged), default=None)
        clean = [
            each.time for each in case.completed if excused is not None and each.cut > excused and each.future == "wild"
        ]
        since = None if excused is None else min(clean, default=int(time_of(excused)))
        # The last market to start must have time to end.
        seconds = self.runner.seconds_left - 1.5 * self._seconds_a_run() - 1
        case.fairness = fair = FairMarket(self.lab, case.profit, since, bool(case.stopped), seconds).test()
        rounds = (fair.markets_needed + 1) / self.runner.workers + 2
        case.seconds_needed = 1.25 * (self.runner.policy.seconds - seconds + rounds * self._seconds_a_run())

    def _rests_on_a_choice(self, live: list[Sink]) -> bool:
        """A winner may survive several futures, so a position that depends on one gets more."""
        upstream = self.flow.upstream(each for sink in live for each in self.flow.feeding(sink.site, sink.side))
        made = self.base.choices
        most = len(self.market.timeline) / 4
        choices = [self.base.sites[site] for site in made if (first := made[site][0]) and first[0] < most]
        return any(each.statement in upstream and (len(made[each.number]) == 1 or self.case.sweep) for each in choices)

    def _settle(self) -> bool:
        for violation in self._due():
            if self._vet(violation) and not self._may_be_lagged(violation):
                self._trace(violation)
                return True
        return False

    def _may_be_lagged(self, violation: Violation) -> bool:
        """It reads a column in the row of the bar that it trades. That is a leak unless the file has it lagged."""
        if not violation.experiment.own_row or (
            violation.kind == "future" and (violation.time or 0) < self._bar_before(violation)
        ):
            return False
        columns = [(table, at) for table in self.lab.dataset.tables for at in table.unlagged]
        read = {
            symbol[1:]
            for each in self.flow.upstream(self.flow.feeding(violation.sink.site, violation.sink.side))
            for symbol in self.flow.sites[each].reads
        }
        columns = [(table, at) for table, at in columns if table.columns[at].name in read] or columns
        if any(moves_with_its_bar(table, at) for table, at in columns):
            return False
        gap = causes.of_own_row([table.naming(table.columns[at].name) for table, at in columns])
        self.case.gaps += [gap] * (gap not in self.case.gaps)
        return True

    def _bar_before(self, violation: Violation) -> int:
        timeline = self.market.timeline
        return int(timeline[max(int(timeline.searchsorted(violation.experiment.time)) - 1, 0)])

    def _try(self, experiments: list[Experiment]) -> bool:
        return self._examine(self.lab.run_all(map(Trial, experiments)))

    def _examine(self, results: Iterable[tuple[Trial, Run]]) -> bool:
        """True once a leak is proven."""
        for trial, run in results:
            assert trial.experiment is not None
            if not run.finished:
                self.case.failed.append(run)
                continue
            self.case.completed.append(trial.experiment)
            self._runs.append((trial.experiment, run))
            for sink, watch in self.case.watches.items():
                if violation := watch.check(run, trial.experiment):
                    self._suspicions.append(violation)
                elif (
                    len(sink.moments)
                    and trial.experiment.future == "wild"
                    and trial.experiment.cut >= at_fraction(sink.moments, 0.72)
                ):
                    self._clean_late.add(sink)
            if self._settle():
                return True
            if self._late is not None and self.case.sweep:
                self.case.pick = self.case.sweep.picked(self._runs[-1:], self._late)
                if self.case.pick:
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
            self.case.incidental.append(sink)
        if ruling in ("innocent", "in_sample") and violation.kind == "future":
            self._excused[sink] = max(self._excused.get(sink, 0), violation.experiment.cut)
        if ruling == "stop":
            self.case.stopped.add(sink)
        if ruling in ("input", "aside"):
            self._dismissed.add(sink)
        if ruling in ("aside", "in_sample"):
            self.case.asides.append(violation)
        return ruling == "leak"

    def _trace(self, violation: Violation) -> None:
        site = violation.sink.site
        if violation.place and (statements := self.flow.at(*violation.place)):
            site = self.flow.sites[statements[0]]
        self.case.leak = leak = Leak(violation, site)
        self.runner.activity = "Tracing the leak to its line"
        # Recording every step is slow, and most leaks show in the first values of their line.
        for detail in (LAST_VALUES, ALL_VALUES) if self.base.seconds > SLOW_SECONDS else (ALL_VALUES,):
            trials = [Trial(violation.experiment, detail=detail), Trial(detail=detail)][: 1 + (detail == ALL_VALUES)]
            after, before, *_ = (*(run for _, run in self.lab.run_all(trials)), self.base)
            if before.finished and after.finished:
                leak.origin = Tracer(before, after, self.market, violation.experiment.time).origin(violation, site)
            if leak.origin:
                break
        sink = violation.sink
        if leak.origin is None and (isinstance(sink, Fill) or sink.kind == "priced"):
            # A broker's helper trades at whatever price it is given.
            leak.site = self.flow.supplier(site, sink.side if isinstance(sink, Fill) else 1 - sink.side) or site
        if leak.origin is None and self.case.sweep and isinstance(violation.sink, Book):
            leak.site = self.case.sweep.site  # The engine's own optimiser made the choice.

    def _faint(self, live: list[Sink]) -> tuple[Link, Experiment] | None:
        starts = {each for sink in live for each in self.flow.feeding(sink.site, sink.side)}
        for experiment, run in self._runs:
            if run.statements and not experiment.ended:
                link = Tracer(self.base, run, self.market, experiment.time).far_ahead(starts, FAR_BARS)
                return (link, experiment) if link else None
        return None

    def _shortfall(self) -> Cause | None:
        """Why a probe that proved no leak cannot be called a pass."""
        case = self.case
        live = [each for each in self._live() if each.tier != BASKET]
        # A filter or a factor that never responds is a calendar, a sector or a unit, not a position.
        live = [
            each for each in live if case.watches[each].active or not (each.tier == FILTER or each.kind == "scaled")
        ]
        case.judged = [each for each in live if case.watches[each].cuts_judged >= FEWEST_JUDGED]
        if len(case.completed) < min(FEWEST_CUTS, case.planned) or len(case.failed) > len(case.completed) / 2:
            return "time_out" if case.is_cut_short and not case.failed else "breaks_on_altered_data"
        if not live:
            return "no_position"
        return None if any(case.watches[each].active for each in case.judged) else "no_response"
