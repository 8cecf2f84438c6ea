"""The values that a setting takes, followed to where they are written: callers, constants, imports and files."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

from holdwater.servers.code.analyser.outline.functions.callers import callers_of
from holdwater.servers.code.analyser.outline.functions.graph import imported_texts
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, literal, name_of

MAX_HOPS = 5
Value = int | float | str
_WRAPPERS = ("int", "str", "list", "tuple", "sorted", "Timestamp", "to_datetime")
_WRITTEN = r"""(\d+\b(?![.\d]| *[-+*/])|["'][\w:-]+["']|[\[(][\d, ]+[\])])"""


def values_of(routine: Routine, node: ast.AST | None, hops: int = MAX_HOPS) -> list[Value]:
    """Each of them, if it is a list or walks through one. Empty if any is not seen."""
    if isinstance(value := literal(node), Value):
        return [value]
    if node is None or not hops:
        return []
    if isinstance(node, ast.List | ast.Tuple):
        return _all_of([values_of(routine, each, hops - 1) for each in node.elts])
    if isinstance(node, ast.BoolOp):
        return next(filter(None, (values_of(routine, each, hops - 1) for each in node.values)), [])
    if isinstance(node, ast.Call):
        return _of_a_call(routine, node, hops - 1)
    if not (key := key_of(node)):
        return []
    if (made := routine.definition(node)) is not None:
        return values_of(routine, made, hops - 1)
    if key in routine.parameters:
        return _as_given(routine, key, hops - 1)
    homes = (each for each in routine.file if each.owner is routine.owner and each.name == "__init__")
    for home in homes if key.startswith("self.") else routine.file[:1]:
        if settings := home.settings.get(key):
            return _all_of([values_of(home, made, hops - 1) for _, made in settings])
    return _by_name(routine, key.rpartition(".")[2])


def _of_a_call(routine: Routine, call: ast.Call, hops: int) -> list[Value]:
    name, first = name_of(call), next(iter(call.args), None)
    if name == "get" and isinstance(key := literal(first), str):
        return _by_name(routine, key) or values_of(routine, next(iter(call.args[1:]), None), hops)
    if name == "max" and len(call.args) == 1:
        numbers = [each for each in values_of(routine, first, hops) if not isinstance(each, str)]
        return [max(numbers)] if numbers else []
    return values_of(routine, first, hops) if name in _WRAPPERS else []


def _as_given(routine: Routine, name: str, hops: int) -> list[Value]:
    """A parameter is what its callers pass. With none of those, it is its default."""
    default = values_of(routine, routine.defaults.get(name), hops)
    passed = [(caller, routine.given(call).get(name)) for caller, call in callers_of(routine)]
    found = [default if value is None else values_of(caller, value, hops) for caller, value in passed]
    return _all_of(found) if found else default


def _all_of(parts: list[list[Value]]) -> list[Value]:
    return list(dict.fromkeys(value for part in parts for value in part)) if all(parts) else []


def _by_name(routine: Routine, name: str) -> list[Value]:
    """A constant, field, key or option of that name, in the nearest place that has one."""
    if len(name) < 4:
        return []
    if filed := [each for table in routine.project.named.settings.values() for each in _filed(table, name)]:
        return filed
    word = re.escape(name)
    ways = (
        rf"^[ \t]*{word}(?: *:[^=\n]+)? +=",
        rf"""["']{word}["'] *:""",
        rf"--{word.replace('_', '[_-]')}[\"'][^()]*default=",
    )
    pattern = re.compile(rf"(?m)(?:{'|'.join(ways)}) *{_WRITTEN}")
    for texts in ([routine.source.text], imported_texts(routine.file[0]).values()):
        if written := [each for text in texts for each in pattern.findall(text)]:
            return _all_of([_read(each) for each in written])
    return []


def _read(written: str) -> list[Value]:
    return [written[1:-1]] if written[0] in "\"'" else [int(each) for each in re.findall(r"\d+", written)]


def _filed(table: dict[Any, Any], name: str) -> Iterator[Value]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _filed(value, name)
        elif key == name:
            yield from (each for each in (value if isinstance(value, list) else [value]) if isinstance(each, Value))


def numbers_of(routine: Routine, node: ast.AST | None) -> list[float]:
    values = values_of(routine, node)
    return [] if any(isinstance(each, str) for each in values) else [float(each) for each in values]
