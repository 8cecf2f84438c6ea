"""Runs the script: unchanged, on altered data, or with one of its own values disturbed."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from holdwater.servers.code.probe import futures
from holdwater.servers.code.probe.futures import Experiment
from holdwater.shared.observing.market import Market
from holdwater.shared.running.child.instrument import LAST_VALUES, NO_VALUES
from holdwater.shared.running.data.columns import Floats
from holdwater.shared.running.data.dataset import Changes, Dataset
from holdwater.shared.running.data.files import UnreadableError
from holdwater.shared.running.run import Run
from holdwater.shared.running.runner import Runner


@dataclass(frozen=True)
class Job:
    """With neither an experiment nor `changes`, the script reads its own files."""

    experiment: Experiment | None = None
    changes: Changes | None = None
    tamper: dict[str, Any] | None = None
    detail: int = NO_VALUES


class Lab:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.watched: list[int] | None = None
        self.least_detail = NO_VALUES
        self.load([])
        self._preload: list[str] = []
        self._seconds: float | None = None

    def first_run(self) -> Run:
        """The script as it is, with everything recorded. It shows which files there are to alter."""
        base = self.run(Job(detail=LAST_VALUES))
        if base.finished:
            self._preload, self._seconds = base["imported"], 10 + 8 * base["seconds"]
        return base

    def load(self, paths: list[str]) -> None:
        self.dataset = Dataset.load(paths, self._decode)
        self.market = Market(self.dataset.tables)

    def run(self, job: Job) -> Run:
        return next(self.run_all([job]))[1]

    def run_all(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, Run]]:
        """In order. Later jobs are already running while the caller looks at an earlier one."""
        running: deque[tuple[Job, int, Floats | None]] = deque()
        for job in jobs:
            running.append((job, *self._submit(job)))
            if len(running) > self.runner.workers - (self._seconds is None or self._seconds > 20):
                yield self._collect(*running.popleft())
        while running:
            yield self._collect(*running.popleft())

    def _submit(self, job: Job) -> tuple[int, Floats | None]:
        number, folder = self.runner.reserve()
        changes, cells = job.changes or {}, None
        if job.experiment:
            changes = {
                table: futures.altered(table, job.experiment, at) for at, table in enumerate(self.dataset.tables)
            }
            cells = self.market.under(changes)
        names, rewrites = self.dataset.write(changes, folder)
        request = {
            "task": "run",
            "detail": max(job.detail, self.least_detail),
            "watched": self.watched,
            "tamper": job.tamper,
        }
        self.runner.submit(
            number, request | {"names": names, "rewrites": rewrites, "preload": self._preload}, self._seconds
        )
        self._preload = []
        return number, cells

    def _collect(self, job: Job, number: int, cells: Floats | None) -> tuple[Job, Run]:
        run = self.runner.wait(number)
        run.cells = cells
        return job, run

    def _decode(self, path: str) -> Any:
        number, _ = self.runner.reserve()
        self.runner.submit(number, {"task": "read", "path": path, "preload": self._preload})
        run = self.runner.wait(number)
        if not run.finished:
            raise UnreadableError(run.failure or f"{run['error']['type']}: {run['error']['message']}")
        return run["returned"]
