"""What a script saves is what it, or another script of the project, later reads back."""

from __future__ import annotations

import re
from dataclasses import replace
from fnmatch import fnmatch

from holdwater.servers.code.analyser.domain.flow import combine, text, with_rows
from holdwater.servers.code.analyser.domain.handles import Model
from holdwater.servers.code.analyser.domain.run import Call, OutOfBudgetError, Run
from holdwater.servers.code.analyser.domain.values import UNKNOWN, Const, Frame, Map, Scope, Value
from holdwater.servers.code.analyser.libraries.records import File
from holdwater.servers.code.analyser.libraries.registry import function
from holdwater.servers.code.analyser.operations.deciding import under_guards
from holdwater.shared.i18n import say
from holdwater.shared.source.text import UnreadableError


def place_of(path: Value | None) -> str:
    """A file's or a table's name, with a star for each part that is not known."""
    written = path.name if isinstance(path, File) else text(path)
    name = re.sub(r"\{[^{}]*\}", "*", written).rpartition("/")[2].lower()
    return "" if name.partition(".")[0] in ("", "*") else name


def save(run: Run, path: Value | None, value: Value) -> None:
    if name := place_of(path):
        run.saved[name] = _copied(run, value)


def _copied(run: Run, value: Value) -> Value:
    if isinstance(value, Model):
        return replace(value, sources=frozenset(run.sources))
    if isinstance(value, Map):
        return value.holding(
            {key: _copied(run, item) if isinstance(item, Model) else item for key, item in value.entries.items()}
        )
    return with_rows(value, value.rows) if isinstance(value, Frame) else value


@function("joblib pickle cloudpickle dill torch", "dump save")
def _dump(call: Call) -> Value:
    saved = under_guards(call.run, call.arg(0) or UNKNOWN, call.site.node)
    save(call.run, call.arg(1, "filename", "file", "f"), saved)
    return UNKNOWN


@function("numpy", "save savez savez_compressed")
def _save_arrays(call: Call) -> Value:
    save(call.run, call.arg(0, "file"), call.arg(1) or Map(dict(call.kwargs.items())))
    return UNKNOWN


@function("joblib pickle cloudpickle dill torch", "load")
def _load(call: Call) -> Value:
    return saved_as(call, call.arg(0, "filename", "file", "f")) or combine(call.operands())


def saved_as(call: Call, path: Value | None) -> Value | None:
    """What was saved under this name. The scripts that may have saved it are followed first."""
    run, name = call.run, place_of(path)
    if not name:
        return None
    writers = [path for pattern, paths in run.project.named.writers.items() if _match(pattern, name) for path in paths]
    for writer in writers if run.path not in writers else ():  # A script that saves it too keeps it as a cache.
        if _found(run, name) is None and writer not in run.scripts:
            _follow(call, writer)
    found = _found(run, name)
    return with_rows(found, found.rows) if isinstance(found, Frame) else found


def _match(first: str, second: str) -> bool:
    return first == second or ("*" in first + second and (fnmatch(first, second) or fnmatch(second, first)))


def _found(run: Run, name: str) -> Value | None:
    return run.saved.get(name) or next((value for key, value in run.saved.items() if _match(key, name)), None)


def _follow(call: Call, path: str) -> None:
    """Run a script only for what it saves. Its own decisions are judged in its own review."""
    run = call.run
    run.scripts.update((path, run.path))
    run.facts.files.add(path)
    script = Scope(path, {"__name__": Const("__main__")})
    steps = run.steps_abroad
    other = Run(
        run.project, path, script, run.engine, run.allowance, steps=steps, steps_abroad=steps, steps_again=steps
    )
    other.serial, other.scripts, other.modules = run.serial, run.scripts, {path: script}
    try:
        run.engine.execute(other, run.project.source(path).tree.body)
    except UnreadableError:
        pass  # Its own review reports this.
    except (OutOfBudgetError, RecursionError):
        why = say("the script that saves this, {file}, takes too many steps to follow", file=path.rpartition("/")[2])
        (run.give_up if run.allowance.is_full else run.put_off)(call.site, why)
    run.serial, run.steps_abroad = other.serial, max(other.steps + other.steps_abroad - steps, 0)
    run.saved = other.saved | run.saved
    run.outcome_names |= other.outcome_names
    run.lengths |= other.lengths
    run.facts.files.update(other.modules, other.facts.files)
