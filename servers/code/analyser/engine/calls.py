"""Calling the project's own functions and classes, and reading their attributes."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial

from holdwater.servers.code.analyser.domain.alternatives import join_all
from holdwater.servers.code.analyser.domain.columns import opaque
from holdwater.servers.code.analyser.domain.flow import as_data, combine, depend
from holdwater.servers.code.analyser.domain.handles import Method, Super
from holdwater.servers.code.analyser.domain.linear import WIDTH
from holdwater.servers.code.analyser.domain.run import NORMAL, Activation, Call, Ending, OutOfBudgetError, Run
from holdwater.servers.code.analyser.domain.timing import Site
from holdwater.servers.code.analyser.domain.values import (
    NONE,
    UNKNOWN,
    Class,
    Const,
    Count,
    Data,
    External,
    Frame,
    Function,
    Instance,
    Map,
    Module,
    OneOf,
    Partial,
    Scope,
    Seq,
    Style,
    Trait,
    Value,
    attributes_of,
)
from holdwater.servers.code.analyser.engine.branches import commit, tentatively
from holdwater.servers.code.analyser.engine.names import member
from holdwater.servers.code.analyser.engine.stand_ins import is_put_off, stand_in
from holdwater.servers.code.analyser.libraries import dispatch, frameworks
from holdwater.servers.code.analyser.libraries.unknown import unfollowed
from holdwater.servers.code.analyser.operations.iteration import yielded
from holdwater.servers.code.analyser.operations.presence import presence_of, tests_passed
from holdwater.shared.i18n import say

MAX_DEPTH = 14
MAX_DEPTH_UNCALLED = 6
MAX_OPTIONS = 40
CONTAINERS = {"TypedDict": "builtins.dict", "dict": "builtins.dict", "list": "builtins.list"}


def invoke(run: Run, callee: Value, args: list[Value], kwargs: dict[str, Value], node: ast.AST) -> Value:
    if isinstance(callee, Function):
        return depend(call_function(run, callee, args, kwargs, node), callee.chosen)
    if isinstance(callee, OneOf):
        return _each(run, callee, node, lambda option: invoke(run, option, args, dict(kwargs), node))
    if isinstance(callee, Partial):
        return invoke(run, callee.function, [*callee.args, *args], callee.kwargs | kwargs, node)
    if isinstance(callee, External):
        return dispatch.call_external(Call(run, callee.path, args, kwargs, run.site(node)))
    if isinstance(callee, Class):
        return instantiate(run, callee, args, kwargs, node)
    if isinstance(callee, Instance) and callee.of is not None:
        for name in ("__call__", "forward"):
            if callee.of.find(name):
                return invoke(run, attribute(run, callee, name, node), args, kwargs, node)
    if isinstance(callee, Method):
        return call_method(run, callee.of, callee.name, args, kwargs, node)
    return dispatch.call_value(callee, Call(run, "__call__", args, kwargs, run.site(node)))


def _each(run: Run, value: OneOf, node: ast.AST, action: Callable[[Value], Value]) -> Value:
    """Follow each of the things that a value may be, as the arms of a test."""
    options = value.options[-MAX_OPTIONS:]
    if len(value.options) > MAX_OPTIONS:
        run.give_up(run.site(node), say("any of {n} functions may be called here", n=len(value.options)))
    results: list[Value] = []

    def attempt(option: Value) -> Ending:
        results.append(action(option))
        return NORMAL

    commit(run, [tentatively(run, partial(attempt, option))[1] for option in options])
    return join_all(results)


def call_method(run: Run, owner: Value, name: str, args: list[Value], kwargs: dict[str, Value], node: ast.AST) -> Value:
    if isinstance(owner, OneOf):
        return _each(run, owner, node, lambda option: call_method(run, option, name, args, dict(kwargs), node))
    if isinstance(owner, Instance) and name not in owner.attrs and not (owner.of and owner.of.find(name)):
        return dispatch.call_inherited(owner, Call(run, name, args, kwargs, run.site(node)))
    if isinstance(owner, Class) and name == "__subclasses__":
        return Seq.of(owner.subclasses, exact=False)
    if isinstance(owner, Instance | Class | Module | External | Super):
        return invoke(run, attribute(run, owner, name, node), args, kwargs, node)
    return dispatch.call_method(owner, Call(run, name, args, kwargs, run.site(node)))


def call_function(run: Run, function: Function, args: list[Value], kwargs: dict[str, Value], node: ast.AST) -> Value:
    definition = function.node
    site = Site(function.scope.file, definition)
    is_abroad = site.file != run.path
    if is_put_off(run, function, (*args, *kwargs.values())):
        return stand_in(Call(run, function.name, args, kwargs, run.site(node)))
    run.called.add(site)
    recursive = sum(each.function is not None and each.function.node is definition for each in run.stack) > 1
    if recursive or len(run.stack) >= (MAX_DEPTH_UNCALLED if run.uncalled else MAX_DEPTH):
        call = Call(run, function.name or "lambda", args, kwargs, run.site(node))
        if recursive and not any(read.cause for data in call.operands() for read in data.reads):
            return combine(call.operands())  # Two rounds moved nothing ahead, so further ones will not.
        return unfollowed(call, say("calls are nested too deeply here"))
    scope = Scope(function.scope.file, {}, function.scope, owner=function.owner)
    activation = Activation(function, len(run.guards), len(run.loops))
    caller, statement, steps, abroad = run.scope, run.statement, run.steps, run.steps_abroad
    run.scope = scope
    run.stack.append(activation)
    try:
        _bind_arguments(run, function, args, kwargs)
        if isinstance(definition, ast.Lambda):
            return run.engine.evaluate(run, definition.body)
        if run.engine.execute(run, definition.body) == NORMAL:
            activation.returns.append(NONE)
    except OutOfBudgetError:
        if run.uncalled is None and (args or kwargs or not run.allowance.is_thrifty):  # `main` would run out again.
            run.called.discard(site)  # The rest of it is still to be followed, in its own right.
        raise
    finally:
        run.stack.pop()
        if is_abroad:
            run.steps_abroad = abroad - (steps - run.steps)
        del run.guards[activation.guards :]
        run.scope, run.statement = caller, statement
    for name, value in list(caller.names.items()) if activation.written else ():
        if value in activation.written and value in args:
            run.write(caller.names, name, activation.written[value])
    if activation.generates:
        return yielded(run, activation)
    result = join_all(activation.returns)
    if run.uncalled is not None and run.stack and isinstance(result, Data | Frame) and function.name:
        run.handed_on.append((function, result))
    return result


def _bind_arguments(run: Run, function: Function, args: list[Value], kwargs: dict[str, Value]) -> None:
    spec, names = function.node.args, run.scope.names
    positional = spec.posonlyargs + spec.args if spec.posonlyargs else spec.args
    for parameter, value in zip(positional, args, strict=False):
        names[parameter.arg] = value
    left = function.options | kwargs if function.options else dict(kwargs)
    unknown = left.pop("**", None)
    defaults: list[ast.expr | None] = [
        *[None] * (len(positional) - len(spec.defaults)),
        *spec.defaults,
        *spec.kw_defaults,
    ]
    for parameter, default in zip(positional + spec.kwonlyargs, defaults, strict=True):
        name = parameter.arg
        if name in left:
            names[name] = left.pop(name)
        elif name not in names:
            found = run.engine.evaluate(run, default) if default is not None else opaque(name)
            numeric = isinstance(found, Const) and type(found.value) in (int, float)
            chosen = tuple(read for read in as_data(unknown).reads if read.cause and not read.per_row)
            if unknown is not None and (numeric or (default is None and chosen)):
                found = Data(chosen, lin=run.fresh(WIDTH))
            names[name] = found
    if spec.vararg:
        names[spec.vararg.arg] = Seq.of(args[len(positional) :])
    if spec.kwarg:
        names[spec.kwarg.arg] = Map(dict(left.items()))


def fields_of(cls: Class) -> list[str]:
    return [
        statement.target.id
        for each in reversed(cls.lineage())
        for statement in each.node.body
        if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name)
    ]


def _container_of(cls: Class) -> str | None:
    """The built-in container that a class is, if it adds no behaviour."""
    base = cls.bases[0] if len(cls.bases) == 1 else None
    if isinstance(base, Class):
        made = _container_of(base)
    else:
        made = CONTAINERS.get(base.path.rpartition(".")[2]) if isinstance(base, External) else None
    return None if made is None or any(isinstance(each, Function) for each in cls.names.values()) else made


def instantiate(run: Run, cls: Class, args: list[Value], kwargs: dict[str, Value], node: ast.AST) -> Value:
    if (plain := _container_of(cls)) is not None:
        return invoke(run, External(plain), args, kwargs, node)
    instance = Instance(cls, {}, tests_passed(run))
    frameworks.prepare(run, instance, args, kwargs)
    if cls.find("__init__"):
        invoke(run, attribute(run, instance, "__init__", node), [] if "datas" in instance.attrs else args, kwargs, node)
    else:
        fields = fields_of(cls)
        instance.attrs |= dict(zip(fields, args, strict=False)) | kwargs
        if len(args) > len(fields):  # A library's constructor keeps them.
            instance.attrs["args"] = Seq.of(args[len(fields) :])
        if any(base.endswith("NamedTuple") for base in cls.external_bases()):
            return Seq(tuple(attribute(run, instance, name, node) for name in fields), tuple(fields))
        if cls.find("__post_init__"):
            invoke(run, attribute(run, instance, "__post_init__", node), [], {}, node)
    return frameworks.finish(run, instance, node)


def _bound(run: Run, found: Value, instance: Value | None, cls: Class, node: ast.AST) -> Value:
    if not isinstance(found, Function) or found.style == Style.STATIC:
        return found
    if found.style == Style.CLASS:
        return Partial(found, (cls,))
    if instance is None:
        return found
    return (
        call_function(run, found, [instance], {}, node)
        if found.style == Style.PROPERTY
        else Partial(found, (instance,))
    )


def _is_running(run: Run, function: Value) -> bool:
    return any(each.function is function for each in run.stack)


def attribute(run: Run, owner: Value, name: str, node: ast.AST) -> Value:
    if isinstance(owner, Instance):
        found = owner.attrs.get(name)
        if found is not None:
            return found
        if owner.of is not None and (found := owner.of.find(name)) is not None:
            return _bound(run, found, owner, owner.of, node)
        if name == "__dict__":
            return attributes_of(owner)
        if owner.of is not None and (getter := owner.of.find("__getattr__")) and not _is_running(run, getter):
            return invoke(run, getter, [owner, Const(name)], {}, node)
        found = owner.attrs[name] = opaque("self." + name)
        return found
    if isinstance(owner, Class):
        found = owner.find(name)
        return (
            _bound(run, found, None, owner, node)
            if found
            else Const(owner.node.name)
            if name == "__name__"
            else UNKNOWN
        )
    if isinstance(owner, OneOf):
        found = join_all(attribute(run, option, name, node) for option in owner.options)
        chosen = presence_of(run, owner)
        return depend(found, chosen.reads, Trait.SIGNAL) if chosen and isinstance(found, Count) else found
    if isinstance(owner, Module):
        return member(run, owner, name)
    if isinstance(owner, Super):
        cls, instance = owner.of, owner.instance
        found = next((each.names[name] for each in cls.lineage()[1:] if name in each.names), None)
        if found is not None:
            return _bound(run, found, instance, cls, node)
        is_setup = name.startswith("__") or frameworks.engine_of(cls) or not cls.external_bases()
        return External("builtins.object" if is_setup else f"{dispatch.INHERITED}.{name}")
    return dispatch.attribute(run, owner, name, run.site(node))
