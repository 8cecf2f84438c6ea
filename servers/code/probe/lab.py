"""Runs the script: unchanged, on altered data, or with one of its own values disturbed."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from holdwater.servers.code.probe import futures
from holdwater.servers.code.probe.futures import Experiment
from holdwater.shared.observing.sinks.orders import Output
from holdwater.shared.observing.strategy import Strategy
from holdwater.shared.running.child.jobs import LAST_VALUES, NO_VALUES, Job, Tamper
from holdwater.shared.running.child.record import Line
from holdwater.shared.running.data.columns import Change, Floats
from holdwater.shared.running.data.tables import Table
from holdwater.shared.running.project import Project
from holdwater.shared.running.run import Run

QUICK_SECONDS = 1.25


@dataclass(frozen=True)
class Trial:
    """With neither an experiment nor `changes`, the script reads its own data."""

    experiment: Experiment | None = None
    changes: dict[Table, Change] | None = None
    tamper: Tamper | None = None
    detail: int = NO_VALUES
    kept: frozenset[int] | None = None
    aimed: frozenset[Line] = frozenset()


class Lab:
    def __init__(self, project: Project, strategy: Strategy) -> None:
        self.project, self.runner, self.dataset, self.market = project, project.runner, project.dataset, strategy.market
        self._watched = frozenset(strategy.watched)
        is_named = any(isinstance(each, Output) and each.statement is not None for each in strategy.sinks)
        self._least_detail = LAST_VALUES if is_named else NO_VALUES
        # A quick script leaves a core idle while its result is read, so one more run is kept waiting.
        self._most_running = self.runner.workers + (strategy.run.seconds < QUICK_SECONDS)

    def run(self, trial: Trial) -> Run:
        return next(self.run_all([trial]))[1]

    def run_all(self, trials: Iterable[Trial]) -> Iterator[tuple[Trial, Run]]:
        """In order. Later trials are already running while the caller looks at an earlier one."""
        running: deque[tuple[Trial, int, Floats | None]] = deque()
        for trial in trials:
            running.append((trial, *self._submit(trial)))
            if len(running) >= self._most_running:
                yield self._collect(*running.popleft())
        while running:
            yield self._collect(*running.popleft())

    def _submit(self, trial: Trial) -> tuple[int, Floats | None]:
        changes, cells = trial.changes or {}, None
        if trial.experiment:
            changes = {
                table: futures.altered(table, trial.experiment, at) for at, table in enumerate(self.dataset.tables)
            }
            cells = self.market.under(changes)
        job = Job(
            detail=max(trial.detail, self._least_detail),
            watched=self._watched,
            tamper=trial.tamper,
            kept=trial.kept,
            aimed=trial.aimed,
        )
        return self.project.submit(changes, job), cells

    def _collect(self, trial: Trial, number: int, cells: Floats | None) -> tuple[Trial, Run]:
        run = self.runner.wait(number)
        run.cells = cells
        return trial, run
