"""What a script saves is what it, or another script of the project, later reads back."""

from __future__ import annotations

import re
from dataclasses import replace
from fnmatch import fnmatch

from holdwater.servers.code.analyser.domain.columns import opaque
from holdwater.servers.code.analyser.domain.flow import combine, is_series, text, with_rows
from holdwater.servers.code.analyser.domain.handles import Model
from holdwater.servers.code.analyser.domain.run import Call, Run
from holdwater.servers.code.analyser.domain.values import NONE, UNKNOWN, Frame, Map, Value
from holdwater.servers.code.analyser.libraries.records import File, keep_as_text, read_back
from holdwater.servers.code.analyser.libraries.registry import FUNCTIONS, function
from holdwater.servers.code.analyser.libraries.scripts import follow_script, take
from holdwater.servers.code.analyser.operations.deciding import under_guards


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


@function("json", "dump")
def _dump_as_text(call: Call) -> Value:
    if is_series(call.data(0)):
        save(call.run, call.arg(1, "fp"), call.args[0])
    return NONE


@function("numpy", "save savez savez_compressed")
def _save_arrays(call: Call) -> Value:
    save(call.run, call.arg(0, "file"), call.arg(1) or Map(dict(call.kwargs.items())))
    return UNKNOWN


@function("json", "load")
def _load_text(call: Call) -> Value:
    return saved_as(call, call.arg(0, "fp")) or FUNCTIONS["json", "loads"](call)


@function("joblib pickle cloudpickle dill torch", "load")
def _load(call: Call) -> Value:
    given = call.arg(0, "filename", "file", "f")
    if (saved := saved_as(call, given)) is not None:
        return saved
    is_a_cache = call.run.source.mentions(".dump(")  # It holds what the other arm of the test computes.
    if is_a_cache or call.run.uncalled is not None or call.data(0).reads:
        return combine(call.operands())
    return opaque("pickled")


@function("pickle cloudpickle dill", "dumps")
def _as_bytes(call: Call) -> Value:
    return keep_as_text(call.run, call.arg(0), combine(call.operands()))


@function("pickle cloudpickle dill", "loads")
def _from_bytes(call: Call) -> Value:
    return read_back(call.run, call.arg(0)) or combine(call.operands())


@function("io", "StringIO BytesIO")
def _buffer(call: Call) -> Value:
    return call.arg(0) or File(f"buffer{call.run.new_base()}")


def saved_as(call: Call, path: Value | None) -> Value | None:
    """What was saved under this name. The scripts that may have saved it are followed first."""
    run, name = call.run, place_of(path)
    if not name:
        return None
    writers = [path for pattern, paths in run.project.named.writers.items() if _match(pattern, name) for path in paths]
    for writer in writers if run.path not in writers else ():  # A script that saves it too keeps it as a cache.
        if _found(run, name) is None:
            follow_script(run, writer, call.site)
    found = _found(run, name)
    take(run, found)
    return with_rows(found, found.rows) if isinstance(found, Frame) else found


def _match(first: str, second: str) -> bool:
    return first == second or ("*" in first + second and (fnmatch(first, second) or fnmatch(second, first)))


def _found(run: Run, name: str) -> Value | None:
    return run.saved.get(name) or next((value for key, value in run.saved.items() if _match(key, name)), None)
