"""Where a value may get to within a function, by any arm of any test. This clears code, so it errs on the wide side."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import NamedTuple

from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    end_of,
    key_of,
    once,
    receiver_of,
)

_FILLS = ("append", "extend", "update", "add", "insert", "setdefault")


class Store(NamedTuple):
    name: str
    value: ast.AST
    reads: frozenset[str]


def names_in(node: ast.AST) -> frozenset[str]:
    return frozenset(map(key_of, ast.walk(node))) - {"", "self"}


def holder_of(target: ast.AST | None) -> str:
    """The variable that holds what is stored at `x`, `x[k]` or `x.loc[k]`. A field of `self` is a variable."""
    while isinstance(target, ast.Subscript | ast.Attribute) and key_of(target.value) != "self":
        target = target.value
    return key_of(target)


@once
def _stores(routine: Routine) -> list[Store]:
    pairs: list[tuple[ast.AST | None, ast.AST]] = [each for pairs in routine.settings.values() for each in pairs]
    pairs += [(each, node.value) for node in routine.nodes(ast.Assign) for each in node.targets if _is_an_item(each)]
    pairs += [(each.target, each.value) for each in routine.nodes(ast.AugAssign)]
    pairs += [(each.optional_vars, each.context_expr) for each in routine.nodes(ast.withitem)]
    pairs += [(receiver_of(call), each) for call in routine.calls_to(*_FILLS) for each in arguments(call)]
    stores = (Store(holder_of(target), value, names_in(value)) for target, value in pairs)
    return sorted((each for each in stores if each.name), key=lambda each: end_of(each.value))


def _is_an_item(target: ast.expr) -> bool:
    return isinstance(target, ast.Subscript) and not key_of(target)


class Spread:
    """The variables that come to hold something of some variables, or of one expression."""

    def __init__(self, routine: Routine, names: Iterable[str] = (), origin: ast.AST | None = None) -> None:
        self.routine = routine
        self.since = dict.fromkeys(names, (0, 0))
        self._around = {origin, *routine.ancestors(origin)} if origin else set()
        for name, value, reads in _stores(routine):
            if name not in self.since and (value in self._around or not reads.isdisjoint(self.since)):
                self.since[name] = end_of(value)

    def reaches(self, node: ast.AST) -> bool:
        here = end_of(node)
        return node in self._around or any(self.since.get(name, here) < here for name in names_in(node))

    def is_handed_back(self) -> bool:
        """It is returned, or kept on the object."""
        results = (*self.routine.nodes(ast.Return), *self.routine.nodes(ast.Yield))
        return any(map(self.reaches, results)) or any(name.startswith("self.") for name in self.since)
