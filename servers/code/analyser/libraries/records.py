"""The standard library's records and settings: namespaces, dataclasses, named tuples and argparse."""

from __future__ import annotations

import json
import tomllib
from dataclasses import dataclass, field
from typing import Any

from holdwater.servers.code.analyser.domain.alternatives import join
from holdwater.servers.code.analyser.domain.columns import opaque, raw
from holdwater.servers.code.analyser.domain.flow import (
    as_data,
    constant,
    is_series,
    text,
)
from holdwater.servers.code.analyser.domain.handles import Method
from holdwater.servers.code.analyser.domain.run import Call, Run
from holdwater.servers.code.analyser.domain.timing import BAR, Rows, Site
from holdwater.servers.code.analyser.domain.values import (
    FALSE,
    UNKNOWN,
    Class,
    Const,
    Data,
    External,
    Frame,
    Function,
    Handle,
    Instance,
    Map,
    Partial,
    Seq,
    Trait,
    Value,
)
from holdwater.servers.code.analyser.libraries.registry import (
    METHODS,
    Table,
    function,
    handle,
    method,
    short_name,
)
from holdwater.servers.code.analyser.libraries.strings import as_text
from holdwater.servers.code.analyser.operations.iteration import Items, Iterated, Iteration, rows_of
from holdwater.servers.code.analyser.operations.presence import tests_passed

LINES = "array of lines"


@function("types argparse", "SimpleNamespace Namespace")
def _namespace(call: Call) -> Value:
    return Instance(None, dict(call.kwargs), tests_passed(call.run))


@function("dataclasses pydantic attr attrs typer", "field Field ib Option Argument")
def _field(call: Call) -> Value:
    factory = call.arg(None, "default_factory")
    default = call.arg(0, "default") or UNKNOWN
    return call.apply(factory) if factory else UNKNOWN if constant(default) is Ellipsis else default


@function("dataclasses", "replace")
def _replace(call: Call) -> Value:
    owner = call.arg(0)
    return Instance(owner.of, owner.attrs | call.kwargs) if isinstance(owner, Instance) else UNKNOWN


def _settings_of(owner: Instance) -> dict[Any, Value]:
    declared = (each for cls in reversed(owner.of.lineage() if owner.of else ()) for each in cls.names.items())
    return {name: value for name, value in declared if isinstance(value, Const | Seq | Map | Instance)} | owner.attrs


@function("dataclasses attr attrs pydantic", "asdict model_dump")
def _as_dictionary(call: Call) -> Value:
    owner = call.arg(0)
    return Map(_settings_of(owner)) if isinstance(owner, Instance) else UNKNOWN


@function("pydantic", "model_validate")
def _validated(call: Call) -> Value:
    cls, given = call.args[0], call.arg(1)
    if not isinstance(given, Map):
        return given or UNKNOWN
    return call.apply(cls, **{str(key): value for key, value in given.entries.items()})


@function("enum", "auto")
def _auto(call: Call) -> Value:
    targets = getattr(call.run.statement, "targets", ())
    return Const(getattr(targets[0], "id", "").lower()) if targets else UNKNOWN


def complete(cls: Class) -> None:
    """What a library's base class adds to one of the project's."""
    if any(base.startswith("pydantic") for base in cls.external_bases()):
        for name in ("model_validate", "parse_obj"):
            cls.names.setdefault(name, Partial(External("pydantic.model_validate"), (cls,)))


@dataclass(eq=False)
class RecordType(Handle):
    fields: tuple[str, ...]


@function("collections", "namedtuple")
def _namedtuple(call: Call) -> Value:
    spec = call.arg(1)
    fields = [text(item) for item in spec.items] if isinstance(spec, Seq) else text(spec).replace(",", " ").split()
    return RecordType(tuple(fields))


@handle(RecordType)
def _make_namedtuple(maker: RecordType, call: Call) -> Value:
    fields = maker.fields
    given = dict(zip(fields, call.args, strict=False)) | call.kwargs
    return Seq(tuple(given.get(name, UNKNOWN) for name in fields), fields)


@dataclass(eq=False)
class Parser(Handle):
    defaults: dict[str, Value] = field(default_factory=dict)


@function("argparse", "ArgumentParser")
def _parser(call: Call) -> Value:
    return Parser()


@handle(Parser)
def _parse_arguments(parser: Parser, call: Call) -> Value:
    """A script is read as it runs with no arguments."""
    defaults = parser.defaults
    if call.name == "add_argument" and call.args:
        name = text(call.arg(None, "dest")) or max(map(text, call.args), key=len).lstrip("-").replace("-", "_")
        switch = {"store_true": Const(False), "store_false": Const(True)}.get(text(call.arg(None, "action")))
        if default := call.arg(None, "default") or switch:
            defaults[name] = default
    for name, value in call.kwargs.items() if call.name == "set_defaults" else ():
        is_a_command = isinstance(value, Function) and name in defaults
        defaults[name] = join(defaults[name], value) if is_a_command else value
    parsed = Instance(None, dict(defaults))
    return (
        parsed
        if call.name == "parse_args"
        else Seq.of((parsed, UNKNOWN))
        if call.name == "parse_known_args"
        else parser
    )


def _parsed(value: object, depth: int = 0) -> Value:
    if isinstance(value, dict | list) and not value:
        return UNKNOWN  # a file of state, which the script fills
    if isinstance(value, dict):
        return Map({key: _parsed(item, depth + 1) for key, item in value.items()}) if depth < 8 else UNKNOWN
    if isinstance(value, list):
        return Seq.of((_parsed(item, depth + 1) for item in value[:200]), len(value) <= 200) if depth < 8 else UNKNOWN
    return Const(value) if isinstance(value, str | int | float | None) else UNKNOWN


@dataclass(eq=False)
class File(Iterated):
    """An open file, or its text."""

    name: str

    def iterate(self, run: Run, site: Site) -> Iteration:
        if not self.name.endswith(".csv"):
            return Items((UNKNOWN,), False)
        return rows_of(run, Frame({}, raw(LINES, Rows(), Trait.ARRAY), Rows(), Trait.ARRAY))


def is_a_line(row: Table) -> bool:
    return isinstance(row, Frame) and row.rows is None and row.rest is not None and row.rest.name == LINES


@method("split strip rstrip")
def _fields(line: Table, call: Call) -> Value:
    are_prices = isinstance(line, Data) and is_series(line) and {read.source for read in line.reads} == {BAR}
    return line if is_a_line(line) or (are_prices and call.name != "split") else as_text(line, call)


@function("builtins", "open")
def _open(call: Call) -> Value:
    return File(text(call.arg(0, "file")))


@handle(File)
def _file_method(file: File, call: Call) -> Value:
    return file if call.name in ("read", "decode", "strip", "format") else UNKNOWN


@function("pathlib", "Path")
def _path(call: Call) -> Value:
    return call.args[-1] if call.args and text(call.args[-1]) else UNKNOWN


@function("os", "join")
def _joined(call: Call) -> Value:
    return _path(call)


@function("json tomllib tomli toml yaml omegaconf", "load loads safe_load full_load")
def _loads(call: Call) -> Value:
    given = call.arg(0)
    if (kept := read_back(call.run, given)) is not None:
        return kept
    if call.run.loops and isinstance(given, Data) and given.rows is None and given.flags & Trait.SIGNAL and given.reads:
        return given.but(name="")  # an agent's answer
    path = given.name if isinstance(given, File) else text(given)
    if (found := call.run.project.named.settings.get(path.rpartition("/")[2])) is not None:
        return _parsed(found)
    try:
        return _parsed((json if call.name.startswith("json") else tomllib).loads(text(given) or "?"))
    except (ValueError, RecursionError):
        return opaque("settings")


@dataclass(eq=False)
class Ini(Handle):
    """A file of settings in sections, or one section."""

    entries: dict[str, Any] | None = None


@function("configparser", "ConfigParser RawConfigParser")
def _ini(call: Call) -> Value:
    return Ini()


@handle(Ini)
def _ini_method(ini: Ini, call: Call) -> Value:
    if call.name == "read":
        call.run.change(ini, entries=call.run.project.named.settings.get(text(call.arg(0)).rpartition("/")[2]))
    found: Any = ini.entries
    if found is None or "get" not in call.name:
        return UNKNOWN
    for key in map(text, call.args):
        found = found.get(key, found.get(key.lower())) if isinstance(found, dict) else found
    if not isinstance(found, str):
        return Ini(found) if found is not None else call.arg(None, "fallback") or UNKNOWN
    if call.name == "getboolean":
        return Const(found.lower() in ("1", "yes", "true", "on"))
    return (
        call.apply(External("builtins.int"), Const(found))
        if call.name == "getint"
        else UNKNOWN
        if call.name == "getfloat"
        else Const(found)
    )


@function("json yaml", "dumps safe_dump")
def _dumps(call: Call) -> Value:
    """Text has no rows."""
    return keep_as_text(call.run, call.arg(0), Data(call.data(0).reads))


def keep_as_text(run: Run, value: Value | None, written: Data) -> Data:
    """Text or bytes, from which the value can be read back."""
    if value is None or not as_data(value).reads:
        return written
    name = f"<text {run.new_base()}>"
    run.saved[name] = value
    return written.but(name=name)


def read_back(run: Run, written: Value | None) -> Value | None:
    return run.saved.get(written.name) if isinstance(written, Data) and written.name.startswith("<text ") else None


@function("os", "get getenv")
def _environment(call: Call) -> Value:
    """A script is read as it runs with nothing set."""
    return call.arg(1, "default") or UNKNOWN


@function("streamlit", "slider number_input checkbox toggle")
def _widget(call: Call) -> Value:
    """An app is read as it first appears."""
    is_a_switch = short_name(call) in ("checkbox", "toggle")
    return call.arg(1 if is_a_switch else 3, "value") or (FALSE if is_a_switch else call.arg(1, "min_value")) or UNKNOWN


@dataclass(eq=False)
class Option(Handle):
    """One of click's decorators."""

    defaults: dict[str, Value]


@function("click", "option")
def _option(call: Call) -> Value:
    names = [text(each) for each in call.args]
    name = next((each for each in names if each.isidentifier()), max(names, key=len, default=""))
    default = call.arg(None, "default")
    return Option({name.partition("/")[0].lstrip("-").replace("-", "_"): default} if default else {})


@dataclass(eq=False)
class MethodCaller(Handle):
    call: Call


@function("operator", "methodcaller")
def _methodcaller(call: Call) -> Value:
    return MethodCaller(call)


@handle(MethodCaller)
def _call_by_name(caller: MethodCaller, call: Call) -> Value:
    made = caller.call
    bound = Method(call.arg(0) or UNKNOWN, text(made.arg(0)))
    return call.apply(bound, *made.args[1:], **made.kwargs)


@function("operator", "mul add sub truediv gt ge lt le eq ne and_ or_")
def _operator(call: Call) -> Value:
    first = call.arg(0)
    return METHODS[short_name(call)](
        first if isinstance(first, Frame) else as_data(first), call.like(short_name(call), call.args[1:])
    )
