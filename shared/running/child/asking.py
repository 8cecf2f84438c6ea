"""Calls an agent on one case. Its tools are run and recorded, or else answered from a record."""

from __future__ import annotations

import builtins
import contextvars
import datetime
import gc
import inspect
import json
import re
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from . import places, replies
from .entry import UnusableTargetError

HOOK = "__holdwater_tool__"
NOT_RECORDED = "No data is available."
# Where frameworks' tool objects keep their function.
WRAPPED = ("__func__", "func", "coroutine", "fn", "function", "entrypoint", "__wrapped__")
_inside_a_tool = contextvars.ContextVar("inside_a_tool", default=False)


def answer(module: Any, target: str, request: str) -> str:
    """The request has `input`, the names of further `tools`, and `recorded` calls with their `forms`, or null."""
    asked, function = json.loads(request), module
    for part in target.split("."):
        owner = function() if inspect.isclass(function) else function
        if (function := getattr(owner, part, None)) is None:
            raise UnusableTargetError(f"the file defines no {target}")
    desk = _Desk(asked["recorded"], asked["forms"])
    setattr(builtins, HOOK, desk)
    for tool, name in _tools(module, asked["tools"]).items():
        if tool is not getattr(function, "__func__", function):
            desk.take_over(tool, name)
    decision = _call(function, asked["input"])
    if inspect.iscoroutine(decision):
        import asyncio

        decision = asyncio.run(decision)
    if desk.unusable:
        raise UnusableTargetError(desk.unusable)
    found = {"calls": desk.calls, "forms": desk.forms, "unrecorded": desk.unrecorded}
    return json.dumps({"decision": replies.plain(decision), **found})


def _call(function: Any, case: Any) -> Any:
    """By keyword if the case's keys are the function's parameters; otherwise whole."""
    signature = inspect.signature(function)
    for args, kwargs in [((), case)] * isinstance(case, dict) + [((case,), {})]:
        try:
            signature.bind(*args, **kwargs)
        except TypeError:
            continue
        first = next(iter(signature.parameters.values()))
        if kwargs or isinstance(case, str):
            return function(*args, **kwargs)
        if isinstance(case, list) or first.name not in case:
            wants_text = first.annotation in (str, "str") or first.name in ("prompt", "text")
            return function(json.dumps(case, ensure_ascii=False) if wants_text else case)
    raise UnusableTargetError(f"it takes ({', '.join(signature.parameters)}), which the case does not fit")


def _tools(module: Any, named: list[str]) -> dict[FunctionType, str]:
    """The project's functions that are named, listed under a name such as TOOLS, or wrapped in a tool object."""
    own = [each for each in gc.get_objects() if type(each) is FunctionType and _is_the_projects(each)]
    if missing := set(named) - {each.__name__ for each in own}:
        raise UnusableTargetError(f"the project defines no function {sorted(missing)[0]}")
    found: list[Any] = list(named)
    keys: dict[int, str] = {}
    spaces = {id(each): each for each in [vars(module), *(function.__globals__ for function in own)]}
    for name, value in [pair for space in spaces.values() for pair in space.items()]:
        is_listed = re.search(r"(?i)(^|_)tool|^(available_)?functions$|^function_map$", name)
        if (is_listed and isinstance(value, (dict, list, tuple))) or type(value).__name__.endswith("Tool"):
            found += _mentioned(value)
            keys |= {id(each): str(key) for key, each in value.items()} if isinstance(value, dict) else {}
    names, listed = {each for each in found if isinstance(each, str)}, {id(each) for each in found}
    return {each: keys.get(id(each), each.__name__) for each in own if each.__name__ in names or id(each) in listed}


def _is_the_projects(function: FunctionType) -> bool:
    file = function.__code__.co_filename
    return not (file.startswith("<") or places.is_library(file))


def _mentioned(value: Any, depth: int = 4) -> Iterator[Any]:
    """Functions, and the names that schemas give."""
    if isinstance(value, dict):
        parts = [each for key, each in value.items() if key == "name" or not isinstance(each, str)]
    elif isinstance(value, (list, tuple)):
        parts = list(value)
    else:
        yield value
        parts = [each for name in (*WRAPPED, "name") if (each := getattr(value, name, None)) is not None]
    for part in parts if depth else ():
        yield from _mentioned(part, depth - 1)


class _Desk:
    """Stands between the agent and its tools."""

    def __init__(self, recorded: dict[str, list[dict[str, Any]]] | None, forms: dict[str, list[str]]) -> None:
        self.recorded, self.forms = recorded, forms
        self.calls: dict[str, list[dict[str, Any]]] = {}
        self.unrecorded: list[str] = []
        self.unusable = ""
        self._originals: list[tuple[str, Any]] = []
        self._served: list[tuple[str, int]] = []

    def take_over(self, tool: FunctionType, name: str) -> None:
        """The function's code is swapped, so every reference to it is covered, wherever a framework keeps one."""
        original = FunctionType(tool.__code__, tool.__globals__, tool.__name__, tool.__defaults__, tool.__closure__)
        original.__kwdefaults__ = tool.__kwdefaults__
        self._originals.append((name, original))
        # New code must have as many free variables as the old.
        free = ", ".join(f"v{number}" for number in range(len(tool.__closure__ or ())))
        call = f"({len(self._originals) - 1}, args, kwargs)"
        body = f"await {HOOK}.serve_async{call}" if inspect.iscoroutinefunction(tool) else f"{HOOK}.serve{call}"
        kind = "async def" if inspect.iscoroutinefunction(tool) else "def"
        space: dict[str, Any] = {}
        exec(f"def outer({free}):\n {kind} tool(*args, **kwargs):\n  [{free}]\n  return {body}\n return tool", space)
        tool.__dict__["__signature__"] = inspect.signature(tool)
        tool.__code__ = space["outer"](*(tool.__closure__ or ())).__code__

    def serve(self, number: int, args: Any, kwargs: Any) -> Any:
        name, original = self._originals[number]
        if _inside_a_tool.get():
            return original(*args, **kwargs)
        arguments = _arguments(original, args, kwargs)
        if self.recorded is not None:
            return self._replay(name, arguments)
        token = _inside_a_tool.set(True)
        try:
            result = original(*args, **kwargs)
        except Exception as error:
            result = error
        finally:
            _inside_a_tool.reset(token)
        return self._record(name, arguments, result)

    async def serve_async(self, number: int, args: Any, kwargs: Any) -> Any:
        name, original = self._originals[number]
        if _inside_a_tool.get():
            return await original(*args, **kwargs)
        if self.recorded is not None:
            return self.serve(number, args, kwargs)
        token = _inside_a_tool.set(True)
        try:
            result = await original(*args, **kwargs)
        except Exception as error:
            result = error
        finally:
            _inside_a_tool.reset(token)
        return self._record(name, _arguments(original, args, kwargs), result)

    def _record(self, name: str, arguments: dict[str, Any], result: Any) -> Any:
        try:
            form, value = replies.pack(result)
        except TypeError as error:
            self.unusable = f"the reply of {name} cannot be recorded: {error}"  # The agent may swallow an exception.
            return result
        self.calls.setdefault(name, []).append({"arguments": arguments, "result": value})
        self.forms.setdefault(name, []).append(form)
        if isinstance(result, Exception):
            raise result
        return replies.unpack(form, value)  # The baseline sees it as every other run will.

    def _replay(self, name: str, arguments: dict[str, Any]) -> Any:
        """A model words its calls anew each time, so it gets the closest recorded one that it has not yet had."""
        calls = (self.recorded or {}).get(name, [])
        if not calls:
            self.unrecorded.append(name)
            return NOT_RECORDED

        def closeness(at: int) -> tuple[int, bool]:
            shared = _words(calls[at]["arguments"]) & _words(arguments)
            return len(shared), (name, at) not in self._served

        at = max(range(len(calls)), key=closeness)
        self._served.append((name, at))
        return replies.unpack(self.forms[name][at], calls[at]["result"])


def _words(arguments: dict[str, Any]) -> set[str]:
    return set(re.findall(r"[\w.-]+", str(list(arguments.values())).lower()))


def _arguments(function: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    """Those that are data: not `self`, a client or a whole table."""
    given = inspect.signature(function).bind(*args, **kwargs).arguments
    is_data = (str, int, float, list, dict, datetime.date)
    return {name: replies.plain(value, str) for name, value in given.items() if isinstance(value, is_data)}
