"""Arrives at the run that the probe compares with: the script as it is, with its caches and earlier stages rebuilt."""

import os
import re
from collections import Counter

import numpy as np

from holdwater.servers.code.probe.case import Case, Gap
from holdwater.shared.i18n import say
from holdwater.shared.observing.market import CLOSE, FOLLOWER
from holdwater.shared.observing.sinks.products import Product
from holdwater.shared.observing.strategy import Strategy, observe
from holdwater.shared.running.child.jobs import LAST_VALUES, Job, Stage
from holdwater.shared.running.data.columns import Change
from holdwater.shared.running.data.dataset import Input
from holdwater.shared.running.data.tables import Table
from holdwater.shared.running.project import Project
from holdwater.shared.running.run import Run
from holdwater.shared.running.stages import Stages

# A first run that takes more of the limit than this leaves no time for the rest.
FIRST_RUN_SHARE = 0.4
MOST_ROUNDS, MOST_ALIKE = 4, 50
REPEATED_SHARE, LEGIBLE_SHARE, DITHER, ENLARGED = 0.15, 0.7, 1e-7, 1e5


class Preparation:
    def __init__(self, project: Project, case: Case) -> None:
        self.project, self.case, self.subject = project, case, project.runner.subject
        self._spare = (1 - FIRST_RUN_SHARE) * project.runner.policy.seconds
        self._stages, self._hidden = Stages(self.subject), list[str]()
        self._tried: set[str] = set()

    def prepare(self) -> None:
        """Leaves the case without a strategy if the script fails."""
        case = self.case
        case.first = self.project.first_run(spare=self._spare)
        while not case.first.finished:
            if not self._fetch_missing(case.first):
                return
        case.strategy = self._settle(case.first)
        for _ in range(MOST_ROUNDS):
            if not (self._rebuild_caches(case.strategy) or self._run_stages(case.strategy)):
                break
        else:
            why = say("Its inputs come of more stages than are followed.")
            step = say("Write one script that runs the stages in order, and probe that.")
            case.gaps.append(Gap("needs_stage", why, step))
        case.strategy = self._told_apart(case.strategy)

    def _fetch_missing(self, failed: Run) -> bool:
        """A clone often lacks the data that another of its scripts downloads or prepares."""
        assert failed.failure is not None
        name = re.search(r"'([^']+)'$", failed.failure.message) if failed.failure.type == "FileNotFoundError" else None
        stage = self._stages.writer_of(name[1], False, is_missing=True) if name else None
        if stage is None or stage in self.case.stages or len(self.case.stages) >= MOST_ROUNDS:
            return False
        self.case.stages = [stage, *self.case.stages]
        self.case.first = self.project.first_run(self.case.stages, spare=self._spare)
        return True

    def _settle(self, run: Run) -> Strategy:
        return observe(self.subject, run, self.project.settle_on(run, self.case.stages, self._hidden))

    def _untried(self, strategy: Strategy) -> list[Input]:
        inputs = [each for each in self.project.dataset.inputs if not each.is_download and each.path not in self._tried]
        return [each for each in inputs if not strategy.sinks or strategy.flow.may_reach(each.lines, strategy.upstream)]

    def _rebuild_caches(self, strategy: Strategy) -> bool:
        """Hide the files that the script could do without, and see whether it then writes them."""
        run = strategy.run
        could_write = any(each.saves and each.number not in run.statements for each in run.sites)

        def is_optional(each: Input) -> bool:
            is_tried = any(run.sites[at].is_tried for line in each.lines for at in strategy.flow.at(*line))
            return (
                could_write and (run.opened[each.path].was_checked or is_tried)
            ) or f"{os.sep}joblib{os.sep}" in each.path

        optional = [
            each for each in self._untried(strategy) if is_optional(each) and f"?{each.path}" not in self._tried
        ]
        self._tried.update(f"?{each.path}" for each in optional)
        derived = [each for each in optional if not each.has_only_prices and (each.tables or each.unknown)]
        attempts = [each for each in (optional, derived) if each]
        for number, inputs in enumerate(attempts):
            if number and len(derived) == len(optional):
                break
            rebuilt = self._run_without(inputs, self.case.stages)
            written = [each for each in inputs if each.path in rebuilt.written]
            if rebuilt.finished and 0 < len(written) < len(inputs):
                inputs, rebuilt = written, self._run_without(written, self.case.stages)
            is_downloaded = bool(rebuilt.downloads) and any(each.has_only_prices for each in inputs)
            if rebuilt.finished and written and not is_downloaded and len(rebuilt.refused) <= len(run.refused):
                self._adopt(rebuilt, inputs)
                return True
        return False

    def _run_stages(self, strategy: Strategy) -> bool:
        inputs = self._untried(strategy)
        self._tried.update(each.path for each in inputs)
        # Of many files with the same columns, as for each asset, a few stand for the rest.
        kinds = Counter[tuple[object, ...]]()
        inputs = [each for each in inputs if _tally(kinds, each) <= MOST_ALIKE]
        writers = {
            each.path: writer
            for each in inputs
            if (writer := self._stages.writer_of(each.path, each.has_only_prices, each.derived_columns))
            and writer not in self.case.stages
        }
        if not (inputs := [each for each in inputs if each.path in writers]):
            return False
        stages = [*dict.fromkeys(writers.values()), *self.case.stages]
        stage = os.path.basename(stages[0].script)
        self.project.runner.activity = f"Running {stage}, which writes an input"
        rebuilt = self._run_without(inputs, stages)
        if rebuilt.finished and all(each.path in rebuilt.written for each in inputs):
            self.case.stages = stages
            self._adopt(rebuilt, inputs)
            return True
        outcome = (
            say("did not write it") if rebuilt.finished else say("could not be run ({error})", error=rebuilt.error)
        )
        why = say(
            "{name} is computed by {stage}, which {outcome}. A leak there would not show.",
            name=inputs[0].name,
            stage=stage,
            outcome=outcome,
        )
        step = say(
            "Make {stage} run on local data, with no arguments or by a command in the README or Makefile. Or call its "
            "steps from the script. Then probe again.",
            stage=stage,
        )
        self.case.gaps.append(Gap("needs_stage", why, step))
        return False

    def _run_without(self, inputs: list[Input], stages: list[Stage]) -> Run:
        return self.project.first_run(stages, [*self._hidden, *(each.path for each in inputs)])

    def _adopt(self, rebuilt: Run, inputs: list[Input]) -> None:
        case = self.case
        assert case.strategy is not None
        self._hidden += [each.path for each in inputs]
        before, case.strategy = case.strategy, self._settle(rebuilt)
        same_sites = [
            each for each in before.sinks if each.trades and rebuilt.sites[each.site.number :][:1] == [each.site]
        ]
        if (
            not rebuilt.is_on_generated_data
            and same_sites
            and not any(each.decides_as_in(rebuilt) for each in same_sites)
        ):
            names = ", ".join(each.name for each in inputs[:5])
            why = say(
                "The script decides otherwise once {names} is rebuilt, so the saved file is not of this code.",
                names=names,
            )
            step = say("Rebuild {names}, run the backtest again, and probe again.", names=names)
            case.gaps.append(Gap("needs_stage", why, step))

    def _told_apart(self, strategy: Strategy) -> Strategy:
        """Prices are recognised by value. Where many repeat, each is moved by a trifle: a leak shows on any data."""
        market, dataset = strategy.market, self.project.dataset
        prices = market.values[(market.field == CLOSE) | (market.field == FOLLOWER)]
        prices = np.unique(prices + 1j * market.instants[(market.field == CLOSE) | (market.field == FOLLOWER)]).real
        products = [each for each in strategy.sinks if isinstance(each, Product) and each.timing]
        is_legible = any(each.informative.mean() > LEGIBLE_SHARE for each in products)
        if (
            self.subject.target
            or strategy.run.books
            or is_legible
            or len(np.unique(prices)) >= (1 - REPEATED_SHARE) * len(prices)
        ):
            return strategy
        # A script that rounds would undo a trifle, unless the prices are made large.
        scale = 1.0 if market.rounded is np.asarray else ENLARGED
        dataset.rebase({table: _dithered(table, number, scale) for number, table in enumerate(dataset.tables)})
        run = self.project.runner.wait(self.project.submit({}, Job(detail=LAST_VALUES)))
        if run.finished and (twin := observe(self.subject, run, dataset)).is_dated:
            self.case.price_scale = scale
            return twin
        dataset.rebase({})
        return strategy


def _tally(kinds: Counter[tuple[object, ...]], data: Input) -> int:
    kind = os.path.dirname(data.path), *(column.name for table in data.tables for column in table.columns)
    kinds[kind] += 1
    return kinds[kind]


def _dithered(table: Table, number: int, scale: float) -> Change:
    change, random = Change(np.ones(len(table.known), dtype=bool)), np.random.default_rng(number)
    for track in (each for each in table.tracks if "close" in each.fields):
        shifts = {name: random.uniform(-DITHER, DITHER, len(track.rows)) for name in ("open", "close")}
        shifts |= {
            name: side * random.uniform(1, 2, len(track.rows)) * DITHER for name, side in (("high", 1), ("low", -1))
        }
        for name, at in (*track.fields.items(), *(("close", at) for at in track.followers)):
            numbers = change.numbers.setdefault(at, table.columns[at].values.copy())
            numbers[track.rows] *= scale * (1 + shifts[name])
    return change
