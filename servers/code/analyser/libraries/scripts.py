"""What a script leaves behind for others. It is followed once, and its summary serves every file that reads from it."""

from __future__ import annotations

from dataclasses import dataclass

from holdwater.servers.code.analyser.domain.allowance import Allowance
from holdwater.servers.code.analyser.domain.linear import Lin
from holdwater.servers.code.analyser.domain.run import OutOfBudgetError, Run
from holdwater.servers.code.analyser.domain.timing import Rows, Site
from holdwater.servers.code.analyser.domain.values import Const, Data, Frame, Scope, Value
from holdwater.shared.i18n import say
from holdwater.shared.source.text import UnreadableError

# A script numbers its symbols from the next round number, so that its summary suits readers at any point below that.
SERIAL_BLOCK = 1_000_000


@dataclass
class Summary:
    saved: dict[str, Value]
    outcome_names: set[str]
    lengths: dict[Lin, Rows]
    files: set[str]  # all that were followed
    serial: int
    steps: int
    is_whole: bool
    wanted: set[str]  # the scripts that it would read from in its turn
    passed_over: set[str]  # those of them that its reader had dealt with


def follow_script(run: Run, path: str, site: Site) -> None:
    """Take in what a script saves. Its own decisions are judged in its own review."""
    run.scripts_wanted.add(path)
    if path in run.scripts or path == run.path:
        return
    run.scripts.add(path)
    run.facts.files.add(path)
    summary = _summary(run, path) if run.steps_in_scripts < run.allowance.scripts else None
    if summary is None or not summary.is_whole:
        why = say("the script that saves this, {file}, takes too many steps to follow", file=path.rpartition("/")[2])
        (run.give_up if run.allowance.is_full else run.put_off)(site, why)
    if summary is not None:
        run.serial = summary.serial
        run.steps_in_scripts += summary.steps
        run.saved = summary.saved | run.saved
        run.outcome_names |= summary.outcome_names
        run.lengths |= summary.lengths
        run.scripts_wanted |= summary.wanted
        run.facts.files |= summary.files


def take(run: Run, value: Value | None) -> None:
    """A reader may change a saved model or list, so the next reader needs its own."""
    if not isinstance(value, Data | Frame | Const):
        for kept in run.project.summaries.values():
            kept[:] = [summary for summary in kept if value not in summary.saved.values()]


def _summary(run: Run, path: str) -> Summary:
    first, done = (run.serial // SERIAL_BLOCK + 1) * SERIAL_BLOCK, run.scripts | {run.path}
    kept: list[Summary] = run.project.summaries.setdefault((path, run.allowance, first), [])
    found = next((each for each in kept if each.wanted & done == each.passed_over), None)
    if found is None:
        kept.append(found := _followed(run, path, run.allowance, first, done))
    return found


def _followed(reader: Run, path: str, allowance: Allowance, first: int, done: set[str]) -> Summary:
    script, steps = Scope(path, {"__name__": Const("__main__")}), allowance.script
    run = Run(
        reader.project, path, script, reader.engine, allowance, steps=steps, steps_abroad=steps, steps_again=steps
    )
    run.serial, run.scripts, run.modules = first, set(done), {path: script}
    is_whole = True
    try:
        run.engine.execute(run, run.project.source(path).tree.body)
    except UnreadableError:
        pass  # Its own review reports this.
    except (OutOfBudgetError, RecursionError):
        is_whole = False
    files, wanted = {*run.modules, *run.facts.files}, run.scripts_wanted
    spent = steps - run.steps + run.steps_in_scripts
    return Summary(run.saved, run.outcome_names, run.lengths, files, run.serial, spent, is_whole, wanted, wanted & done)
