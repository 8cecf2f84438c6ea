"""The standard library's records and settings: namespaces, dataclasses, named tuples and argparse."""

from __future__ import annotations

import json
import tomllib
from dataclasses import dataclass, field

from holdwater.servers.code.analyser.domain.columns import opaque
from holdwater.servers.code.analyser.domain.flow import (
    as_data,
    text,
)
from holdwater.servers.code.analyser.domain.handles import Method
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.values import (
    UNKNOWN,
    Const,
    Frame,
    Handle,
    Instance,
    Map,
    Seq,
    Value,
)
from holdwater.servers.code.analyser.libraries.registry import METHODS, function, handle, short_name


@function("types argparse", "SimpleNamespace Namespace")
def _namespace(call: Call) -> Value:
    return Instance(None, dict(call.kwargs))


@function("dataclasses", "field")
def _field(call: Call) -> Value:
    factory = call.arg(None, "default_factory")
    return call.apply(factory) if factory else call.arg(None, "default") or UNKNOWN


@function("dataclasses", "replace")
def _replace(call: Call) -> Value:
    owner = call.arg(0)
    return Instance(owner.of, owner.attrs | call.kwargs) if isinstance(owner, Instance) else UNKNOWN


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
    parsed = Instance(None, dict(defaults))
    return (
        parsed
        if call.name == "parse_args"
        else Seq.of((parsed, UNKNOWN))
        if call.name == "parse_known_args"
        else parser
    )


def _parsed(value: object, depth: int = 0) -> Value:
    if isinstance(value, dict):
        return Map({key: _parsed(item, depth + 1) for key, item in value.items()}) if depth < 8 else UNKNOWN
    if isinstance(value, list):
        return Seq.of((_parsed(item, depth + 1) for item in value[:200]), len(value) <= 200) if depth < 8 else UNKNOWN
    return Const(value) if isinstance(value, str | int | float | None) else UNKNOWN


@function("json tomllib", "loads")
def _loads(call: Call) -> Value:
    try:
        return _parsed((json if call.name.startswith("json") else tomllib).loads(text(call.arg(0)) or "?"))
    except (ValueError, RecursionError):
        return opaque("settings")


@function("os", "get getenv")
def _environment(call: Call) -> Value:
    """A script is read as it runs with nothing set."""
    return call.arg(1, "default") or UNKNOWN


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
