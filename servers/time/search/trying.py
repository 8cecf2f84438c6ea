"""One guarded run of a backtest, written to the journal before it starts."""

import os
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from holdwater.shared.observing.profit import Profit
from holdwater.shared.observing.strategy import Strategy, observe
from holdwater.shared.running import recordings
from holdwater.shared.running.child.jobs import Policy, Subject
from holdwater.shared.running.child.record import Failure
from holdwater.shared.running.child.watch.stamps import HASHED_BYTES, stamp
from holdwater.shared.running.data.columns import FIRST_ROW
from holdwater.shared.running.project import Project
from holdwater.shared.running.run import Run
from holdwater.shared.running.runner import OutOfTimeError, Runner
from holdwater.shared.series import Series
from holdwater.shared.session import journal
from holdwater.shared.session.journal import Attempt, Door
from holdwater.shared.tables.times import Stamps
from holdwater.shared.watching.commands import inputs_named_by

# In days.
SHORTEST_SLOW_BAR = 5


@dataclass(frozen=True)
class Earned:
    """The dated returns that the script reports, and where it has them."""

    name: str
    returns: Series
    profit: Profit


@dataclass
class Try:
    """With `unreal`, which names data that was made up or is missing, the run is not counted."""

    attempt: Attempt
    run: Run
    earned: Earned | None = None
    unreal: list[str] = field(default_factory=list)
    unsealed: list[str] = field(default_factory=list)


def make_try(subject: Subject, policy: Policy, door: Door, audit_id: str | None) -> Try:
    attempt = Attempt(door=door, script=subject.script, cwd=subject.cwd, args=list(subject.args), audit_id=audit_id)
    attempt.python, attempt.module, attempt.variable = subject.python, subject.module, subject.returns
    attempt.sealed_at, attempt.inputs = policy.seal, inputs_named_by(attempt)
    recording = None if policy.allows_network else recordings.load(subject.root)
    earlier = journal.attempts(os.path.dirname(subject.script))
    journal.write(attempt)
    try:
        with Runner(subject, policy, recording.now if recording else None) as runner:
            project = Project(runner, recording)
            if project.seal and earlier:  # Or a whole run would be spent on learning what the script reads.
                project.seal.cover(earlier[-1].inputs)
            made = Try(attempt, project.first_run())
            _observe(made, project)
            recordings.save(subject.root, runner.now, map(vars, made.run.downloads))
    except OutOfTimeError:
        made = Try(attempt, Run(Failure(f"it had not ended after {policy.seconds:g} s; raise timeout_seconds")))
    if made.unreal:
        journal.withdraw(attempt)
        return made
    attempt.outcome = "finished" if made.run.finished else "failed"
    returns = made.earned.returns if made.earned else None
    dates = returns.dates.astype(str).tolist() if returns and returns.dates is not None else []
    journal.write(attempt, dict(zip(dates, returns.values.tolist(), strict=True)) if returns else None)
    return made


def _observe(made: Try, project: Project) -> None:
    attempt, run, subject = made.attempt, made.run, project.runner.subject
    made.unreal = [each.name for each in run.downloads if each.origin == "generated"] + run.invented
    made.unreal += [each.name for each in run.downloads if project.recording and project.recording.lacks(vars(each))]
    if not run.finished:
        made.unreal += [each.target for each in run.refused if each.kind == "network call"]
    if made.unreal:
        return
    for path, opened in (run.code | run.opened).items():
        with suppress(OSError):
            if path not in run.written:
                attempt.inputs[path] = opened.sha256 if opened.size <= HASHED_BYTES else stamp(path)
    attempt.downloads = [each.name for each in run.downloads]
    dataset = project.settle_on(run)
    if run.finished:
        made.earned = earned_in(observe(subject, run, dataset), subject.returns)
    last = max((int(each.known.max()) for each in dataset.tables if len(each.known)), default=None)
    is_known = not any(each.unknown for each in dataset.inputs) and (last or 0) < FIRST_ROW
    if is_known and (last is not None or not project.runner.policy.allows_network):
        attempt.saw_until = "" if last is None else str(np.datetime64(last, "ns").astype("M8[D]"))
    if project.seal:
        made.unsealed = [os.path.basename(each) for each in run.opened if project.seal.is_exposed(each)]
        if made.earned and made.earned.returns.dates is not None:
            is_late = _reaches(made.earned.returns.dates, project.seal.start, attempt.saw_until)
            made.unsealed += ["the data behind its returns"] * (is_late and not made.unsealed)
        if made.unsealed:
            attempt.sealed_at = attempt.saw_until = None


def _reaches(dates: Stamps, start: str, saw_until: str | None) -> bool:
    """A week or a month that the seal cuts short is still labelled by its end, which lies behind the seal."""
    if str(dates[-1]) < start:
        return False
    if len(dates) < 3 or not saw_until or not str(dates[-2]) < saw_until < start:
        return True
    *earlier, last = np.diff(dates).astype(int)
    return not (np.median(earlier) >= SHORTEST_SLOW_BAR and last <= max(earlier) + 3)


def earned_in(strategy: Strategy, named: str | None) -> Earned | None:
    trading = [each for each in strategy.sinks if each.trades]
    sinks = [each for each in trading if each.tier == min(other.tier for other in trading)]
    profit = Profit(strategy.run, strategy.flow, sinks, named) if sinks else None
    if profit is None or profit.reported is None or profit.series is None or profit.series.dates is None:
        return None
    return Earned(profit.reported.name, profit.series, profit)
